"""Smaller neighbours of a formula: without one of its parts, or with a fitted number made a round one."""

import functools
from collections.abc import Iterator

import numpy as np

from jaxgp.fitting.noise import loss_floor
from jaxgp.formulas.algebra import add, call, product, scale
from jaxgp.formulas.nodes import Exact
from jaxgp.formulas.rewriting import expanded, factored, rebuilt, snapped
from jaxgp.formulas.terms import LOG, ZERO, Call, Sum, Term, abs_of, as_term, is_exactly
from jaxgp.search.exponents import with_round_exponents
from jaxgp.search.judge import Judge
from jaxgp.search.language import Candidate
from jaxgp.search.linear import typical
from jaxgp.search.sample import Sample
from jaxgp.search.sites import Site, sites_of

NEAR_ONE = 0.1


def pruned(judge: Judge, sample: Sample, candidate: Candidate) -> list[Candidate]:
    """The steps of dropping parts and rounding numbers, for as long as the description gets shorter."""
    language, floor = sample.language, loss_floor(sample.y, sample.weights)
    steps, shortest = [candidate], judge.description_length(candidate.nodes)
    while True:
        smaller = {term.shape: term for term in prunings(sample, sites_of(sample, steps[-1].term))}
        rivals = [language.candidate(term) for term in smaller.values() if language.allows(term)]
        if not (rivals := [rival for rival in rivals if rival.cost < steps[-1].cost - 0.01]):
            return steps
        losses = np.maximum(sample.fit([rival.nodes for rival in rivals], 4, 1e-3).losses, floor)
        roughly = min(len(sample.y), 500) / 4 * np.log(losses) + [rival.cost for rival in rivals]
        rivals = sample.candidates(
            [rivals[at].term for at in np.argsort(roughly, kind="stable")[:4]], 20, 1e-5
        )
        lengths = [judge.description_length(rival.nodes) for rival in rivals]
        if not lengths or not min(lengths) < shortest - 1e-3:
            return steps
        steps.append(rivals[int(np.argmin(lengths))])
        shortest = min(lengths)


def prunings(sample: Sample, sites: list[Site]) -> Iterator[Term]:
    whole = sites[0].term
    yield with_round_exponents(sample, whole, 0.05)
    yield rebuilt(whole, functools.partial(snapped, reach=0.01))
    yield factored(expanded(whole))
    for site in sites:
        term = site.term
        if site.is_summand:
            yield site.put(ZERO)
        if not site.is_product:
            if isinstance(base := term.lone_base, Call):
                yield site.put(site.nearest(sample, base.terms[0]))
                yield from [site.put(base.terms[0])] if base.operator.recipe else []  # one may undo another
                if (
                    base.operator is LOG
                    and len(inner := base.terms[0].factors) == 1
                    and inner[0][0].is_positive
                ):
                    yield site.put(
                        site.nearest(sample, call(LOG, as_term(inner[0][0])))
                    )  # c*log(x**2) as c*log(x)
            elif isinstance(base, Sum):
                yield from map(site.put, _with_shared_coefficient(base))
            continue
        if (plain := snapped(term, NEAR_ONE)) is not term:
            yield site.put(plain)
        for at, (base, exponent) in enumerate(term.factors):
            before, after = term.factors[:at], term.factors[at + 1 :]
            yield site.put(site.nearest(sample, Term(1.0, before + after)))
            for new in _round_exponents(exponent):
                coefficient = term.coefficient * typical(sample.values(base), exponent - new)
                coefficient = term.coefficient if type(term.coefficient) is Exact else coefficient
                yield site.put(product(coefficient, [*before, (base, new), *after]))


def _with_shared_coefficient(total: Sum) -> Iterator[Term]:
    """`c*x + c*y + d` as `c*(x + y + d/c)`, for each coefficient that several summands nearly share."""
    for pivot in total.terms:
        unit = abs(pivot.coefficient)
        summands = [snapped(Term(term.coefficient / unit, term.factors), NEAR_ONE) for term in total.terms]
        if unit != 1 and sum(is_exactly(abs_of(term.coefficient), 1) for term in summands) > 1:
            yield scale(unit, add(*summands))


def _round_exponents(exponent: float) -> set[float]:
    if type(exponent) is Exact or not abs(exponent) < 100:
        return set()
    nearest = [
        (round(parts * exponent) / parts, reach)
        for parts, reach in ((1, 0.3), (2, 0.1), (3, 0.004), (4, 0.002))
    ]
    return {Exact(value) for value, reach in nearest if value and abs(value - exponent) < reach}
