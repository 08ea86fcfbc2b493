"""A long formula that fits well usually has a short part that is right. What it leaves is easier to find."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxgp.formulas.algebra.arithmetic import add, call, multiply, scale
from jaxgp.formulas.algebra.rewriting import columns_in, expanded
from jaxgp.formulas.algebra.terms import EXP, MINUS, ONE, UNIT, Call, Term
from jaxgp.formulas.evaluation import linearize
from jaxgp.formulas.nodes import Exact, Nodes
from jaxgp.search.dictionaries.library import commonest
from jaxgp.search.sample import Sample
from jaxgp.selection.prior import SHORT

SHARE_SIZES = (0.02, 3)
"""A target of such a size may be a share, a gain or an efficiency."""


class Remainder(NamedTuple):
    sample: Sample
    """With the target that one part of the formula should have."""
    put: Callable[[Term], Term]
    """The whole formula, given that part."""
    known: Term
    """The rest of the formula, by which to tell remainders apart."""


def commonest_remainders(sample: Sample, formulas: Sequence[Nodes], count: int) -> list[Remainder]:
    """The remainders that most formulas agree on."""
    options = {each.known: each for nodes in formulas for each in _remainders(sample, nodes)}
    return [options[known] for known in commonest([known for known in options if known.factors], count)]


def shifted_by_one(sample: Sample) -> list[Remainder]:
    """`y - 1` and `y + 1`, where the target is of a size for that."""
    is_share = SHARE_SIZES[0] < np.median(np.abs(sample.y)) < SHARE_SIZES[1]
    return [_after_summand(sample, one, lambda term: term) for one in (ONE, Term(MINUS)) if is_share]


def _remainders(sample: Sample, nodes: Nodes) -> Iterator[Remainder]:
    """For each sum or product that holds most of a formula: what is left once its trusted parts are kept."""
    grammar, formula = sample.grammar, linearize(nodes, sample.X, sample.root_weights)
    residual = sample.root_weights * (sample.y - formula.prediction)
    for at, end in enumerate(formula.ends):
        if 2 * (end - at) < len(nodes) or (at and _is_one_chain(nodes[at - 1], nodes[at])):
            continue

        def put(term: Term, at: int = at, end: int = end) -> Term:
            return grammar.read((*nodes[:at], *grammar.spell_freely(term), *nodes[end:]))

        adjoint, part = formula.adjoints[at], grammar.read(nodes[at:end])
        aimed = sample.aimed_at(formula.values[at] + residual / adjoint, adjoint)
        for kept in _trusted(expanded(part).summands, grammar.cost):
            yield _after_summand(aimed, add(*map(_near_whole, kept)), put)
        for kept in _trusted(_factors(part), grammar.cost):
            yield _after_factor(aimed, multiply(*kept), put)


def _is_one_chain(outer: object, inner: object) -> bool:
    return any({str(outer), str(inner)} <= set(signs) for signs in ("+-", "*/"))


def _trusted(parts: Sequence[Term], cost: Callable[[Term], float]) -> Iterator[list[Term]]:
    """The short parts; and those that share no column with the dearest, as they can hardly make up for it."""
    dearest = columns_in(max(parts, key=cost, default=ONE))
    for kept in [p for p in parts if cost(p) < SHORT], [p for p in parts if not columns_in(p) & dearest]:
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


def _after_summand(sample: Sample, kept: Term, put: Callable[[Term], Term]) -> Remainder:
    view = sample.aimed_at(sample.y - sample.values(kept), sample.root_weights)
    return Remainder(view, lambda term: put(add(scale(1.0, kept), term)), put(kept))


def _after_factor(sample: Sample, kept: Term, put: Callable[[Term], Term]) -> Remainder:
    values = sample.values(kept)
    view = sample.aimed_at(sample.y / values, sample.root_weights * values)
    return Remainder(view, lambda term: put(multiply(kept, term)), put(scale(1.0, kept)))


def _near_whole(term: Term) -> Term:
    nearest = round(term.coefficient) if abs(term.coefficient) < 3 else 0
    return Term(Exact(nearest), term.factors) if nearest and abs(term.coefficient - nearest) < 0.03 else term
