"""Arithmetic on terms, which keeps them simplified. SymPy is too slow to call for every candidate."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from jaxgp.formulas.algebra.terms import (
    ABS,
    EXP,
    HALF,
    LOG,
    MINUS,
    TWO,
    UNIT,
    ZERO,
    Base,
    Call,
    Column,
    Factor,
    Sum,
    Term,
    abs_of,
    as_term,
    is_exactly,
    is_whole,
    plus,
    raised,
    times,
)
from jaxgp.formulas.nodes import Exact, Node, fold
from jaxgp_kernels.operators import OPERATORS, Operator

_ODD = {OPERATORS[name] for name in ("sin", "tan", "tanh", "arcsin", "arctan", "arccot")}
_EVEN = {OPERATORS["cos"], ABS}
LARGEST_TAKEN_OUT = 4
"""A larger constant stays inside `exp`: outside, it would swing by orders of magnitude with the rate."""


def scale(coefficient: float, term: Term) -> Term:
    return product(times(coefficient, term.coefficient), term.factors)


def multiply(*terms: Term) -> Term:
    coefficient: float = UNIT
    for term in terms:
        coefficient = times(coefficient, term.coefficient)
    return product(coefficient, [factor for term in terms for factor in term.factors])


def divide(numerator: Term, denominator: Term) -> Term:
    return multiply(numerator, power(denominator, MINUS))


def product(coefficient: float, factors: Iterable[Factor]) -> Term:
    """The term with equal bases merged, one `exp` at most, and no two numbers doing the same job."""
    merged: dict[tuple, Factor] = {}
    exponentials = []
    for base, exponent in factors:
        if type(base) is Call and base.operator is EXP:
            exponentials.append((base, exponent))
            continue
        key = base.shape, base.numbers
        merged[key] = (base, plus(merged[key][1], exponent) if key in merged else exponent)
    kept = [factor for factor in merged.values() if factor[1] != 0]
    if len(exponentials) > 1 or (exponentials and not is_exactly(exponentials[0][1], 1)):
        exponential = call(EXP, add(*[scale(exponent, base.terms[0]) for base, exponent in exponentials]))
        return product(times(coefficient, exponential.coefficient), [*kept, *exponential.factors])
    if (
        exponentials
        and type(coefficient) is not Exact
        and coefficient
        and _holds_a_number(exponentials[0][0])
    ):
        exponential = call(EXP, add(exponentials[0][0].terms[0], Term(math.log(abs(coefficient)))))
        sign = Exact(math.copysign(1, coefficient))
        return product(times(sign, exponential.coefficient), [*kept, *exponential.factors])
    kept += exponentials
    if coefficient == 0:
        return Term(coefficient)
    for at, (base, exponent) in enumerate(kept):
        if type(base) is Column:
            continue
        if is_whole(exponent) and _is_needless_wrapper(base, exponent):
            inner = power(base.terms[0], exponent)
            return product(
                times(coefficient, inner.coefficient), [*kept[:at], *kept[at + 1 :], *inner.factors]
            )
        if type(base) is Sum:
            exact = sum([type(term.coefficient) is Exact for term in base.terms])
            if len(kept) == 1 and is_exactly(exponent, 1):
                if exact <= (type(coefficient) is not Exact) or is_exactly(coefficient, -1):
                    return add(*[scale(coefficient, term) for term in base.terms])
            elif not exact and type(coefficient) is not Exact:
                kept[at], unit = _without_scale(base, exponent)
                coefficient *= unit
    return Term(coefficient, tuple(sorted(kept, key=lambda factor: factor[0].shape)))


def _holds_a_number(exponential: Base) -> bool:
    return any(not summand.factors for summand in exponential.terms[0].summands)


def _is_needless_wrapper(base: Base, whole_exponent: float) -> bool:
    if isinstance(base, Call):
        return base.operator is ABS and whole_exponent % 2 == 0
    return len(base.terms) == 1


def _without_scale(base: Sum, exponent: float) -> tuple[Factor, float]:
    """A power of a sum with one coefficient made ±1, and the number that this takes out of it."""
    pivot = max(base.terms, key=lambda term: len(term.factors) > 0)
    unit = abs(pivot.coefficient)
    terms = [
        Term(
            Exact(math.copysign(1, term.coefficient)) if term is pivot else term.coefficient / unit,
            term.factors,
        )
        for term in base.terms
    ]
    return (Sum(terms), exponent), raised(unit, exponent)


def add(*terms: Term) -> Term:
    merged: dict[tuple, Term] = {}
    for term in terms:
        for summand in term.summands:
            key = tuple([(base.shape, base.numbers, exponent) for base, exponent in summand.factors])
            if key in merged:
                summand = Term(plus(merged[key].coefficient, summand.coefficient), summand.factors)
            merged[key] = summand
    kept = [term for term in merged.values() if term.coefficient != 0]
    return as_term(Sum(kept)) if kept else ZERO


def combination(coefficients: Iterable[float], terms: Iterable[Term]) -> Term:
    return add(*map(scale, coefficients, terms, strict=True))


def subtract(a: Term, b: Term) -> Term:
    return add(a, scale(MINUS, b))


def power(term: Term, exponent: float) -> Term:
    if is_exactly(exponent, 1):
        return term
    if is_whole(exponent):
        return product(raised(term.coefficient, exponent), [(b, times(e, exponent)) for b, e in term.factors])
    # A root splits only over factors that cannot be negative, and over one more, which then cannot be either.
    signed = [(b, e) for b, e in term.factors if not b.is_positive and is_whole(e)]
    if term.coefficient > 0 and (not signed or (len(signed) == 1 and signed[0][1] % 2 == 1)):
        signed = []
    factors = [(b, times(e, exponent)) for b, e in term.factors if (b, e) not in signed]
    if signed or term.coefficient < 0:
        inner = product(UNIT if term.coefficient > 0 else MINUS, signed)
        factors.append((Sum(inner.summands), exponent))
    return product(raised(abs_of(term.coefficient), exponent), factors)


def call(operator: Operator, *terms: Term) -> Term:
    """Any operator of the table, applied to terms."""
    if operator.name in _ALGEBRAIC:
        return _ALGEBRAIC[operator.name](*terms)
    if not any(term.factors for term in terms):
        with np.errstate(all="ignore"):
            value = float(operator.numpy(*[term.coefficient for term in terms]))
        return Term(Exact(value) if value in (0, 1) and not terms[0].numbers else value)
    term, inner = terms[0], terms[0].lone_base
    if operator is EXP:
        return _exponential(term)
    if operator is LOG and isinstance(inner, Call) and inner.operator is EXP and term.coefficient > 0:
        return add(inner.terms[0], call(LOG, Term(term.coefficient)))
    if operator is ABS and term.is_positive:
        return term
    if term.coefficient < 0 and (operator in _ODD or operator in _EVEN):
        return scale(MINUS if operator in _ODD else UNIT, call(operator, scale(MINUS, term)))
    return as_term(Call(operator, terms))


def _exponential(term: Term) -> Term:
    """`exp`, with small constants and multiples of logarithms taken out as factors."""
    outside, inside = [], []
    for summand in term.summands:
        base = summand.lone_base
        if not summand.factors and abs(summand.coefficient) <= LARGEST_TAKEN_OUT:
            outside.append(call(EXP, summand))
        elif isinstance(base, Call) and base.operator is LOG:
            outside.append(power(base.terms[0], summand.coefficient))
        else:
            inside.append(summand)
    if not outside:
        return as_term(Call(EXP, (term,)))
    return multiply(*outside, call(EXP, add(*inside)))


def _any_power(base: Term, exponent: Term) -> Term:
    if exponent.factors:
        return call(EXP, multiply(exponent, call(LOG, base)))
    return power(base, exponent.coefficient)


_ALGEBRAIC: dict[str, Callable[..., Term]] = {
    "+": add,
    "-": subtract,
    "*": multiply,
    "/": divide,
    "pow": _any_power,
    "neg": lambda term: scale(MINUS, term),
    "square": lambda term: power(term, TWO),
    "sqrt": lambda term: power(term, HALF),
}


def from_nodes(nodes: Sequence[Node], columns: Sequence[Term]) -> Term:
    return fold(nodes, columns.__getitem__, Term, call)
