"""Formulas in a normal form, a coefficient times powers, which the constructors keep simplified.

SymPy would do the same a hundred times slower, and would not tell fitted numbers from exact ones.
Operators are unrestricted here: `spelling` turns a term back into the ones that a user allows.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from jaxgp.formulas.nodes import Exact, Node, fold
from jaxgp_kernels.operators import OPERATORS, Operator

EXP, LOG, ABS = OPERATORS["exp"], OPERATORS["log"], OPERATORS["abs"]
_ODD = {OPERATORS[name] for name in ("sin", "tan", "tanh", "arcsin", "arctan", "arccot")}
_EVEN = {OPERATORS["cos"], ABS}
_CODES = {operator: code for code, operator in enumerate(OPERATORS.values())}
UNIT, MINUS, HALF, TWO = Exact(1), Exact(-1), Exact(0.5), Exact(2)


class Part:
    """Any part of a formula. Parts never change, so that formulas can share them."""

    __slots__ = ("is_positive", "numbers", "shape", "spelled")
    shape: int
    """A hash of everything but the values of fitted numbers."""
    numbers: tuple[float, ...]
    """The fitted numbers."""
    is_positive: bool
    """Known never to be negative on the table."""
    spelled: Any

    def _describe(self, outline: Iterable[Any], numbers: tuple[float, ...], is_positive: bool) -> None:
        self.shape = abs(hash(tuple(outline))) | 1 << 32  # above any column's, so that columns sort first
        self.numbers, self.is_positive, self.spelled = numbers, is_positive, None


class Column(Part):
    __slots__ = ("index",)

    def __init__(self, index: int, is_positive: bool) -> None:
        self.index = self.shape = index
        self.numbers, self.is_positive, self.spelled = (), is_positive, None


class Call(Part):
    __slots__ = ("operator", "terms")

    def __init__(self, operator: Operator, terms: tuple["Term", ...]) -> None:
        self.operator, self.terms = operator, terms
        numbers = sum([term.numbers for term in terms], ())
        self._describe([_CODES[operator], *[term.shape for term in terms]], numbers, operator in (EXP, ABS))


class Sum(Part):
    """Two or more terms; or one, where a root of it cannot be split over its factors."""

    __slots__ = ("terms",)

    def __init__(self, terms: Iterable["Term"]) -> None:
        self.terms = terms = tuple(sorted(terms, key=lambda term: term.shape))
        numbers = sum([term.numbers for term in terms], ())
        self._describe([term.shape for term in terms], numbers, all([term.is_positive for term in terms]))  # noqa: C419


Base = Column | Call | Sum
Factor = tuple[Base, float]


class Term(Part):
    """`coefficient * Π base**exponent`. A number is fitted unless it is `Exact`."""

    __slots__ = ("coefficient", "factors")

    def __init__(self, coefficient: float, factors: tuple[Factor, ...] = ()) -> None:
        self.coefficient, self.factors = coefficient, factors
        numbers = [] if type(coefficient) is Exact else [coefficient]
        # The offset is there because Python hashes -1 and -2 alike.
        outline: list[Any] = [0.1 if numbers else coefficient + 0.3]
        is_positive = coefficient > 0
        for base, exponent in factors:
            numbers += base.numbers
            if type(exponent) is Exact:
                outline += base.shape, exponent + 0.3
                is_positive = is_positive and (base.is_positive or exponent % 2 != 1)
            else:
                outline += base.shape, 0.1
                numbers.append(exponent)
        self._describe(outline, tuple(numbers), is_positive)

    @property
    def lone_base(self) -> Base | None:
        """The only factor, if it has no exponent."""
        if len(self.factors) == 1 and is_exactly(self.factors[0][1], 1):
            return self.factors[0][0]
        return None

    @property
    def summands(self) -> tuple["Term", ...]:
        base = self.lone_base
        return base.terms if isinstance(base, Sum) and is_exactly(self.coefficient, 1) else (self,)


ONE, ZERO = Term(UNIT), Term(Exact(0))


def is_exactly(number: float, value: float) -> bool:
    return number == value and type(number) is Exact


def is_whole(number: float) -> bool:
    return type(number) is Exact and number.is_integer()


def as_term(base: Base) -> Term:
    return base.terms[0] if isinstance(base, Sum) and len(base.terms) == 1 else Term(UNIT, ((base, UNIT),))


def times(a: float, b: float) -> float:
    return Exact(a * b) if type(a) is type(b) is Exact else a * b


def plus(a: float, b: float) -> float:
    return Exact(a + b) if type(a) is type(b) is Exact else a + b


def abs_of(number: float) -> float:
    return Exact(abs(number)) if type(number) is Exact else abs(number)


def raised(number: float, exponent: float) -> float:
    try:
        value = math.pow(number, exponent)
    except (OverflowError, ValueError):
        return math.nan
    return Exact(value) if type(number) is Exact and (is_whole(exponent) or number == 1) else value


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


def _is_needless_wrapper(base: Call | Sum, whole_exponent: float) -> bool:
    return len(base.terms) == 1 if isinstance(base, Sum) else base.operator is ABS and whole_exponent % 2 == 0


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
    """`exp`, with constants and multiples of logarithms taken out as factors."""
    outside, inside = [], []
    for summand in term.summands:
        base = summand.lone_base
        if not summand.factors:
            outside.append(call(EXP, summand))
        elif isinstance(base, Call) and base.operator is LOG:
            outside.append(power(base.terms[0], summand.coefficient))
        else:
            inside.append(summand)
    if not outside:
        return as_term(Call(EXP, (term,)))
    return multiply(*outside, *([as_term(Call(EXP, (add(*inside),)))] if inside else []))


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
