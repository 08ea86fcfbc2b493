"""A long formula that fits well usually has a short part that is right. What it leaves is easier to find."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxgp.formulas.algebra import add, call, multiply, scale
from jaxgp.formulas.nodes import Exact
from jaxgp.formulas.rewriting import columns_of, expanded
from jaxgp.formulas.terms import EXP, MINUS, ONE, UNIT, Call, Term
from jaxgp.search.banks.shelf import commonest
from jaxgp.search.cost import SHORT
from jaxgp.search.sample import Sample
from jaxgp.search.sites import Put, Site, sites_of


class Remainder(NamedTuple):
    sample: Sample
    """With the target that one part of the formula should have."""
    put: Put
    known: Term
    """The rest of the formula, by which to tell remainders apart."""


def commonest_remainders(
    sample: Sample, formulas: Sequence[Term], count: int, done: set[int]
) -> list[Remainder]:
    """The remainders that most formulas agree on, but for those whose known part has a shape in `done`."""
    options = {r.known: r for formula in formulas for r in _remainders(sample, formula)}
    fresh = [known for known in options if known.factors and known.shape not in done]
    return [options[known] for known in commonest(fresh, count)]


def shifted_by_one(sample: Sample) -> list[Remainder]:
    """`y - 1` and `y + 1`, where the target is of a size to be a share, a gain or an efficiency."""
    whole = sites_of(sample, ONE)[0]._replace(values=sample.y)
    return [
        _after_summand(sample, one, whole)
        for one in (ONE, Term(MINUS))
        if 0.02 < np.median(np.abs(sample.y)) < 3
    ]


def _remainders(sample: Sample, formula: Term) -> Iterator[Remainder]:
    """For each sum or product that holds most of a formula: what is left once its trusted parts are kept."""
    cost = sample.language.cost
    sites = sites_of(sample, formula)
    residual = sample.root_weights * (sample.y - sites[0].values)
    for site in sites:
        if cost(site.term) < cost(formula) / 2:
            continue
        target = site.values + np.where(site.slope != 0, residual / site.slope, 0)
        aimed = site._replace(values=target)
        for kept in _trusted(expanded(site.term).summands, cost):
            yield _after_summand(sample, add(*map(_near_whole, kept)), aimed)
        for kept in _trusted(_factors(site.term), cost) if site.is_product else ():
            yield _after_factor(sample, multiply(*kept), aimed)


def _trusted(parts: Sequence[Term], cost: Callable[[Term], float]) -> Iterator[list[Term]]:
    """The short parts; and those that share no column with the dearest, as they can hardly make up for it."""
    dearest = columns_of(max(parts, key=cost, default=ONE))
    for kept in [p for p in parts if cost(p) < SHORT], [p for p in parts if not columns_of(p) & dearest]:
        if 0 < len(kept) < len(parts):
            yield kept


def _factors(term: Term) -> list[Term]:
    """Each factor as a term, and the `exp` of a sum as one for each summand."""
    factors = []
    for base, exponent in term.factors:
        if isinstance(base, Call) and base.operator is EXP:
            factors += [call(EXP, summand) for summand in base.terms[0].summands]
        else:
            factors.append(Term(UNIT, ((base, exponent),)))
    return factors


def _after_summand(sample: Sample, kept: Term, site: Site) -> Remainder:
    view = sample.aimed_at(site.values - sample.values(kept), site.slope)
    return Remainder(view, lambda term: site.put(add(scale(1.0, kept), term)), site.put(kept))


def _after_factor(sample: Sample, kept: Term, site: Site) -> Remainder:
    values = sample.values(kept)
    view = sample.aimed_at(site.values / values, site.slope * values)
    return Remainder(view, lambda term: site.put(multiply(kept, term)), site.put(scale(1.0, kept)))


def _near_whole(term: Term) -> Term:
    nearest = round(term.coefficient) if abs(term.coefficient) < 3 else 0
    return Term(Exact(nearest), term.factors) if nearest and abs(term.coefficient - nearest) < 0.03 else term
