"""Formulas in a normal form, a coefficient times powers, in which fitted numbers differ from exact ones.

Operators are unrestricted here: `spelling` turns a term back into the ones that a user allows.
"""

import math
import zlib
from collections.abc import Iterable
from typing import Any

from jaxgp.formulas.nodes import Exact
from jaxgp_kernels.operators import OPERATORS, Operator

EXP, LOG, ABS = OPERATORS["exp"], OPERATORS["log"], OPERATORS["abs"]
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
    """A column less its `origin`, which arithmetic never takes apart."""

    __slots__ = ("index", "origin")
    terms: tuple[Term, ...] = ()

    def __init__(self, index: int, is_positive: bool, origin: float = 0.0) -> None:
        self.index, self.origin, self.shape = index, origin, 2 * index + bool(origin)
        self.numbers, self.is_positive, self.spelled = (), is_positive, None


class Call(Part):
    __slots__ = ("operator", "terms")

    def __init__(self, operator: Operator, terms: tuple[Term, ...]) -> None:
        self.operator, self.terms = operator, terms
        numbers = sum([term.numbers for term in terms], ())
        code = zlib.crc32(operator.name.encode())  # the hash of a string differs from run to run
        self._describe([code, *[term.shape for term in terms]], numbers, operator in (EXP, ABS))


class Sum(Part):
    """Two or more terms; or one, where a root of it cannot be split over its factors."""

    __slots__ = ("terms",)

    def __init__(self, terms: Iterable[Term]) -> None:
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
    def summands(self) -> tuple[Term, ...]:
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
    except OverflowError, ValueError:
        return math.nan
    return Exact(value) if type(number) is Exact and (is_whole(exponent) or number == 1) else value
