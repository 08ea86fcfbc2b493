"""Writes a term in the operators that a user allows, the way a person would."""

import functools
import math
from collections.abc import Iterable, Sequence
from fractions import Fraction

from jaxgp.formulas.algebra.arithmetic import add, scale
from jaxgp.formulas.algebra.terms import (
    EXP,
    LOG,
    MINUS,
    UNIT,
    Base,
    Call,
    Column,
    Factor,
    Sum,
    Term,
    abs_of,
    is_exactly,
    is_whole,
)
from jaxgp.formulas.nodes import Exact, Nodes
from jaxgp_kernels.operators import Operator

LONGEST_REPEATED_PRODUCT = 8


class Speller:
    def __init__(self, operators: Iterable[Operator]) -> None:
        self.operators = {operator.name: operator for operator in operators}

    def __call__(self, term: Term) -> Nodes | None:
        """The term's nodes in prefix order, or None if the operators cannot express it."""
        try:
            return self._term(term)
        except KeyError:
            return None

    def _apply(self, name: str, *operands: Nodes) -> Nodes:
        return sum(operands, (self.operators[name],))

    def _term(self, term: Term, unsigned: bool = False) -> Nodes:
        unsigned = unsigned and term.coefficient < 0
        if term.spelled is None or term.spelled[:2] != (self, unsigned):
            coefficient = abs_of(term.coefficient) if unsigned else term.coefficient
            term.spelled = self, unsigned, self._signed_product(coefficient, term.factors)
        return term.spelled[2]

    def _signed_product(self, coefficient: float, factors: Sequence[Factor]) -> Nodes:
        if coefficient < 0:
            for at, (base, exponent) in enumerate(factors):
                if isinstance(base, Sum) and is_exactly(abs_of(exponent), 1) and not base.is_positive:
                    turned = Sum([scale(MINUS, term) for term in base.terms]), exponent
                    if any(term.coefficient > 0 for term in turned[0].terms):
                        return self._product(abs_of(coefficient), [*factors[:at], turned, *factors[at + 1 :]])
        return self._product(coefficient, factors)

    def _product(self, coefficient: float, factors: Sequence[Factor]) -> Nodes:
        divides = "/" in self.operators
        above: list[Nodes] = []
        below: list[Nodes] = []
        roots = [factor for factor in factors if is_exactly(abs_of(factor[1]), 0.5)]
        for base, exponent in factors:
            if len(roots) > 1 and (base, exponent) in roots:
                continue
            if exponent < 0 and divides and type(exponent) is Exact:
                below.append(self._power(self._base(base), Exact(-exponent)))
            else:
                above.append(self._power(self._base(base), exponent))
        if len(roots) > 1:
            sign = 1 if any(exponent > 0 for _, exponent in roots) or not divides else -1
            radicand = self._product(UNIT, [(base, Exact(2 * sign * exponent)) for base, exponent in roots])
            (above if sign > 0 else below).append(self._power(radicand, Exact(0.5)))
        upper, lower = self._number(coefficient)
        if upper == [(MINUS,)] and type(coefficient) is Exact and above and "neg" in self.operators:
            above[0], upper = self._apply("neg", above[0]), []
        above, below = upper + above, lower + below
        numerator = self._chain("*", above or [(UNIT,)])
        return self._apply("/", numerator, self._chain("*", below)) if below else numerator

    def _number(self, value: float) -> tuple[list[Nodes], list[Nodes]]:
        """What stands above and below the line, for a number such as `3/2` or `1/(4*pi)` or any other."""
        if is_exactly(value, 1):
            return [], []
        if not (type(value) is Exact and "/" in self.operators and (found := as_multiple_of_pi(value))):
            return [(value,)], []
        ratio, power = found
        upper, lower = ([(Exact(n),)] * (n != 1) for n in (ratio.numerator, ratio.denominator))
        pi = [self._power((Exact(math.pi),), Exact(abs(power)))] if power else []
        return [*upper, *pi * (power > 0)], [*lower, *pi * (power < 0)]

    def _chain(self, name: str, operands: list[Nodes]) -> Nodes:
        if len(operands) == 1:
            return operands[0]
        return sum(operands, (self.operators[name],) * (len(operands) - 1))

    def _power(self, base: Nodes, exponent: float) -> Nodes:
        if type(exponent) is Exact:
            if exponent == 1:
                return base
            if (name := {2: "square", 0.5: "sqrt"}.get(exponent)) in self.operators:
                return self._apply(name, base)
            if "pow" not in self.operators and 1 < exponent <= LONGEST_REPEATED_PRODUCT:
                return self._apply("*", self._power(base, Exact(exponent - 1)), base)
            if "/" in self.operators and not is_whole(exponent) and (3 * exponent).is_integer():
                return self._apply("pow", base, self._apply("/", (Exact(3 * exponent),), (Exact(3),)))
        return self._apply("pow", base, (exponent,))

    def _base(self, base: Base) -> Nodes:
        if isinstance(base, Column):
            return self._apply("-", (base.index,), (Exact(base.origin),)) if base.origin else (base.index,)
        if base.spelled is None or base.spelled[0] is not self:
            base.spelled = self, self._sum(base) if isinstance(base, Sum) else self._call(base)
        return base.spelled[1]

    def _sum(self, base: Sum) -> Nodes:
        first, *others = sorted(base.terms, key=_reading_order)
        nodes = self._term(first)
        for term in others:
            subtracts = "-" in self.operators and (term.coefficient < 0 or "+" not in self.operators)
            if subtracts and term.coefficient > 0:
                nodes = self._apply("-", nodes, self._term(scale(MINUS, term)))
            else:
                nodes = self._apply("-" if subtracts else "+", nodes, self._term(term, unsigned=subtracts))
        return nodes

    def _call(self, base: Call) -> Nodes:
        if base.operator is EXP and "pow" in self.operators:
            summands = base.terms[0].summands
            for summand in summands:
                for inner, exponent in summand.factors:
                    if isinstance(inner, Call) and inner.operator is LOG and is_exactly(exponent, 1):
                        rest = [factor for factor in summand.factors if factor[0] is not inner]
                        raised = self._signed_product(summand.coefficient, rest)
                        nodes = self._apply("pow", self._term(inner.terms[0]), raised)
                        others = [other for other in summands if other is not summand]
                        return (
                            self._apply("*", nodes, self._call(Call(EXP, (add(*others),))))
                            if others
                            else nodes
                        )
        return self._apply(base.operator.name, *map(self._term, base.terms))


def _reading_order(term: Term) -> tuple:
    """Positive terms first, then by column and falling power, and the constant last."""
    return (
        term.coefficient < 0,
        not term.factors,
        [(base.shape, -exponent) for base, exponent in term.factors],
    )


@functools.lru_cache(1024)
def as_multiple_of_pi(
    value: float, precision: float = 1e-15, largest: float = math.inf
) -> tuple[Fraction, int] | None:
    """A small ratio and a power of π, perhaps 0, whose product is the number."""
    for power in (0, 1, -1, 2, -2) if math.isfinite(value) else ():
        ratio = Fraction(multiple := value / math.pi**power).limit_denominator(64)
        is_small = 0 < abs(ratio.numerator) < min(100, largest / ratio.denominator)
        if is_small and math.isclose(ratio, multiple, rel_tol=precision):
            return ratio, power
    return None
