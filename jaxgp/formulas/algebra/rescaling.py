"""Equal forms of a term in which a scale stands elsewhere: within a sum, a root or a logarithm, or outside.

The results are for spelling only. They are not in normal form, and arithmetic would move the scales back.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction

from jaxgp.formulas.algebra.terms import (
    LOG,
    UNIT,
    Base,
    Call,
    Column,
    Factor,
    Sum,
    Term,
    as_term,
    is_whole,
    raised,
    times,
)
from jaxgp.formulas.nodes import Exact

HIGHEST_ROOT = 6
CANCELLED = 1e-9
"""The share of its terms under which a sum is taken for 0."""


def rescalings(term: Term) -> Iterator[Term]:
    """Each has one scale moved, at any depth."""
    yield from _under_one_root(term)
    for at, (base, exponent) in enumerate(term.factors):
        before, after = term.factors[:at], term.factors[at + 1 :]
        for unit, new in _changed(base, raised(abs(term.coefficient), -1 / exponent)):
            yield _product(term.coefficient * raised(unit, exponent), [*before, (new, exponent), *after])


def with_numbers_changed(term: Term, change: Callable[[float], float]) -> Term:
    """`change` gets every coefficient and exponent."""
    factors = [
        (_with_terms(base, [with_numbers_changed(inner, change) for inner in base.terms]), change(exponent))
        for base, exponent in term.factors
    ]
    return Term(change(term.coefficient), tuple(factors))


def _changed(base: Base, absorbing: float) -> Iterator[tuple[float, Base]]:
    """Pairs of a unit and a base, whose product is this base. `absorbing` would leave no number outside."""
    if isinstance(base, Sum):
        for unit in _units(base.terms, absorbing):
            yield unit, Sum(_over(base.terms, unit))
    for summands in _with_logarithms_rescaled(base.terms if isinstance(base, Sum) else (as_term(base),)):
        yield 1, Sum(summands)
    for at, inner in enumerate(base.terms):
        for new in rescalings(inner):
            yield 1, _with_terms(base, [*base.terms[:at], new, *base.terms[at + 1 :]])


def _with_logarithms_rescaled(summands: tuple[Term, ...]) -> Iterator[list[Term]]:
    """`a*log(u) + d` is `a*log(u/unit) + d + a*log(unit)`."""
    offset = sum(term.coefficient for term in summands if not term.factors)
    for term in summands:
        if not (isinstance(base := term.lone_base, Call) and base.operator is LOG):
            continue
        others, inside = [each for each in summands if each.factors and each is not term], base.terms[0]
        for unit in _units(inside.summands, raised(math.e, -offset / term.coefficient)):
            logarithm = Call(LOG, (as_term(Sum(_over(inside.summands, unit))),))
            shifted = offset + term.coefficient * math.log(unit)
            rest = [Term(shifted)] if abs(shifted) > CANCELLED * abs(offset) else []
            yield [*others, Term(term.coefficient, ((logarithm, UNIT),)), *rest]


def _under_one_root(term: Term) -> Iterator[Term]:
    """`c*x**(1/3)/y**(2/3)` as `(c**3*x/y**2)**(1/3)`."""
    ratios = [Fraction(exponent).limit_denominator(HIGHEST_ROOT) for _, exponent in term.factors]
    order = math.lcm(*[ratio.denominator for ratio in ratios])
    is_rational = all(math.isclose(ratio, e) for ratio, (_, e) in zip(ratios, term.factors, strict=True))
    if not (is_rational and 1 < order <= HIGHEST_ROOT):
        return
    pairs = list(zip(term.factors, ratios, strict=True))
    inside = [(base, Exact(ratio * order)) for (base, _), ratio in pairs if ratio.denominator > 1]
    root = Sum([_product(raised(abs(term.coefficient), order), inside)]), Exact(1 / order)
    outside = [factor for factor, ratio in pairs if ratio.denominator == 1]
    yield Term(math.copysign(1, term.coefficient), (*outside, root))


def _product(coefficient: float, factors: Sequence[Factor]) -> Term:
    """Without needless brackets, as in `a*(b*x)` or `a*(-x - y)`."""
    kept: list[Factor] = []
    for base, exponent in factors:
        if not (isinstance(base, Sum) and is_whole(exponent)):
            kept.append((base, exponent))
        elif len(base.terms) == 1:
            coefficient *= raised(base.terms[0].coefficient, exponent)
            kept += [(inner, times(power, exponent)) for inner, power in base.terms[0].factors]
        else:
            sign = -1 if all(term.coefficient < 0 for term in base.terms) else 1
            coefficient *= raised(sign, exponent)
            kept.append((Sum(_over(base.terms, sign)), exponent))
    return Term(coefficient, tuple(kept))


def _units(summands: tuple[Term, ...], another: float) -> list[float]:
    """Those that make one of the coefficients ±1, and another."""
    units = dict.fromkeys([*[abs(term.coefficient) for term in summands], another])
    return [unit for unit in units if 0 < unit < math.inf and unit != 1]


def _over(summands: tuple[Term, ...], unit: float) -> list[Term]:
    return [Term(term.coefficient / unit, term.factors) for term in summands]


def _with_terms(base: Base, terms: list[Term]) -> Base:
    if isinstance(base, Column):
        return base
    return Call(base.operator, tuple(terms)) if isinstance(base, Call) else Sum(terms)
