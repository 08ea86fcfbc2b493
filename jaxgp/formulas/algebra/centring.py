"""Rewrites a term so that its numbers are those that a scientist reads off: centres, widths and heights.

The result is for spelling only. It is not in normal form, and arithmetic on it would multiply it out again.
"""

import math

from jaxgp.formulas.algebra.arithmetic import add, call, multiply, power, scale
from jaxgp.formulas.algebra.terms import (
    EXP,
    LOG,
    MINUS,
    ONE,
    TWO,
    UNIT,
    Base,
    Call,
    Column,
    Factor,
    Sum,
    Term,
    as_term,
    is_exactly,
    raised,
)
from jaxgp.formulas.nodes import Exact
from jaxgp_kernels.operators import OPERATORS

_WAVES, _TANH = (OPERATORS["sin"], OPERATORS["cos"]), OPERATORS["tanh"]
LARGEST_HEIGHT = 60
"""The logarithm of the largest factor that is taken out of `exp`."""


def centred(term: Term, is_inner: bool = False) -> Term:
    """With `k*(x - c)` for each line inside a function, and `((x - c)/w)**2` or `(x/w)**p + 1` for a bump."""
    coefficient, factors = term.coefficient, list[Factor]()
    for base, exponent in term.factors:
        if isinstance(base, Sum) and exponent < 0 and (level := _level(base, type(coefficient) is not Exact)):
            coefficient *= raised(level, exponent) if level != 1 else 1
            base = Sum([_absorbed(scale(1 / level, part)) if part.factors else ONE for part in base.terms])
        elif isinstance(base, Call) and base.operator is EXP and not is_inner:
            *rates, height = sorted(base.terms[0].summands, key=lambda part: not part.factors)
            if not height.factors and abs(height.coefficient) < LARGEST_HEIGHT:
                coefficient, base = coefficient * math.exp(height.coefficient), Call(EXP, (add(*rates),))
        factors.append(_centred_factor(base, exponent, is_inner))
    if is_inner and type(coefficient) is not Exact and len(factors) == 1 and _has_width(*term.factors[0]):
        return _over_width(coefficient, *factors[0])
    return Term(coefficient, tuple(factors))


def as_logistic(term: Term) -> Term:
    """`a*tanh(k*x + c)` as `2*a/(1 + exp(-2*(k*x + c))) - a`."""
    base = term.lone_base
    if not (isinstance(base, Call) and base.operator is _TANH and _line(base.terms[0].summands)):
        return term
    step = power(add(ONE, call(EXP, scale(Exact(-2), base.terms[0]))), MINUS)
    return add(multiply(Term(2.0 * term.coefficient), step), Term(-float(term.coefficient)))


def _centred_factor(base: Base, exponent: float, is_inner: bool) -> Factor:
    if isinstance(base, Column):
        return base, exponent
    if isinstance(base, Call):
        return Call(base.operator, tuple(_centred_operand(term, base) for term in base.terms)), exponent
    if line := _line(base.terms):
        slope, difference = line
        if abs(slope) == 1 and type(slope) is Exact:
            return (
                difference if slope > 0 else Sum([scale(MINUS, part) for part in difference.terms])
            ), exponent
        if is_exactly(exponent, 2):
            return Sum([_divided(difference, 1 / abs(slope))]), exponent
    return Sum([centred(part, is_inner or not is_exactly(exponent, 1)) for part in base.terms]), exponent


def _centred_operand(term: Term, function: Call) -> Term:
    line = _line(term.summands)
    if not line or function.operator is LOG:
        return centred(term, is_inner=True)
    if function.operator in _WAVES:
        angle, phase = sorted(term.summands, key=lambda part: not part.factors)
        term = add(angle, Term(math.remainder(phase.coefficient, math.tau)) if phase.numbers else phase)
        if not (getattr(angle.lone_base, "origin", 0) and (line := _line(term.summands))):
            return term
    return Term(line[0], ((line[1], UNIT),))


def _line(parts: tuple[Term, ...]) -> tuple[float, Sum] | None:
    """`k*u + d` as `k` and `u - c`, where `u` is a column or a function of one."""
    if len(parts) != 2:
        return None
    varied, constant = sorted(parts, key=lambda part: not part.factors)
    base = varied.lone_base
    if constant.factors or not constant.numbers or not (isinstance(base, Column) or _is_logarithm(base)):
        return None
    shift = constant.coefficient / varied.coefficient
    if isinstance(base, Column):
        base, shift = Column(base.index, False), shift - base.origin
    return varied.coefficient, Sum([as_term(base), Term(shift)])  # type: ignore[arg-type]


def _is_logarithm(base: Base | None) -> bool:
    return isinstance(base, Call) and base.operator is LOG and isinstance(base.terms[0].lone_base, Column)


def _has_width(base: Base, exponent: float) -> bool:
    """Whether a multiple of this power is better read as a width: that of a peak, or a half-way point."""
    if isinstance(base, Sum):
        return is_exactly(exponent, 2) and bool(line := _line(base.terms)) and type(line[0]) is Exact  # type: ignore[index]
    return isinstance(base, Column) and type(exponent) is not Exact and abs(exponent) > 0.2


def _level(total: Sum, is_free: bool) -> float:
    """The constant of `bump + constant`, where it can be made 1; else 0."""
    varied, constant = (
        sorted(total.terms, key=lambda part: not part.factors)[:2] if len(total.terms) == 2 else (ONE, ONE)
    )
    if constant.factors or len(varied.factors) != 1 or not (constant.coefficient > 0 < varied.coefficient):
        return 0
    is_bump = _has_width(*varied.factors[0]) or _is_growth(varied)
    can_change = (is_free and bool(constant.numbers)) or (
        constant.coefficient == 1 and type(varied.coefficient) is not Exact
    )
    return constant.coefficient if is_bump and can_change else 0


def _is_growth(term: Term) -> bool:
    """Whether it is a multiple of `exp(k*x + d)`."""
    base = term.lone_base
    if not (isinstance(base, Call) and base.operator is EXP):
        return False
    return bool(_line(add(base.terms[0], Term(math.e)).summands))


def _absorbed(term: Term) -> Term:
    """`a*exp(k*x)` as `exp(k*x + log(a))`."""
    if not _is_growth(term) or type(term.coefficient) is Exact:
        return term
    return as_term(Call(EXP, (add(term.factors[0][0].terms[0], Term(math.log(term.coefficient))),)))


def _over_width(coefficient: float, base: Base, exponent: float) -> Term:
    """`±(u/w)**p`, or `±(w/u)**-p` where `p` is negative."""
    width, sign = raised(abs(coefficient), -1 / exponent), Exact(math.copysign(1, coefficient))
    if exponent < 0:
        return Term(sign, ((Sum([Term(width, ((base, MINUS),))]), -exponent),))
    return Term(sign, ((Sum([_divided(base, width)]), TWO if is_exactly(exponent, 2) else exponent),))


def _divided(base: Base, number: float) -> Term:
    return Term(UNIT, ((base, UNIT), (Sum([Term(number)]), MINUS)))
