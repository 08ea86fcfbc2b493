"""Rewrites of a whole term that keep its value."""

import math
from collections.abc import Callable, Iterable, Iterator

from jaxgp.formulas.algebra.arithmetic import add, call, divide, multiply, power, product
from jaxgp.formulas.algebra.terms import (
    UNIT,
    Base,
    Call,
    Column,
    Factor,
    Sum,
    Term,
    as_term,
    is_exactly,
    is_whole,
    times,
)
from jaxgp.formulas.nodes import Exact


def rebuilt(term: Term, change: Callable[[Term], Term]) -> Term:
    """The term with `change` applied to every term in it, innermost first."""
    if all(isinstance(base, Column) for base, _ in term.factors):
        return change(term)
    powers = [power(_rebuilt_base(base, change), exponent) for base, exponent in term.factors]
    whole = multiply(Term(term.coefficient), *powers)
    return whole if len(term.summands) > 1 else change(whole)


def _rebuilt_base(base: Base, change: Callable[[Term], Term]) -> Term:
    if isinstance(base, Column):
        return as_term(base)
    terms = [rebuilt(term, change) for term in base.terms]
    return call(base.operator, *terms) if isinstance(base, Call) else add(*terms)


def variants(term: Term, changes: Callable[[Term], Iterable[Term]]) -> Iterator[Term]:
    """The term with one of the `changes` of one term in it, for each in turn."""
    yield from changes(term)
    for at, (base, exponent) in enumerate(term.factors):
        rest = Term(term.coefficient, term.factors[:at] + term.factors[at + 1 :])
        for place, inner in enumerate(base.terms):
            for new in variants(inner, changes):
                terms = *base.terms[:place], new, *base.terms[place + 1 :]
                yield multiply(
                    rest,
                    power(call(base.operator, *terms) if isinstance(base, Call) else add(*terms), exponent),
                )


def subterms(term: Term) -> Iterator[Term]:
    yield term
    for base, _ in term.factors:
        for inner in base.terms:
            yield from subterms(inner)


def columns_in(term: Term) -> set[int]:
    return {base.index for inner in subterms(term) for base, _ in inner.factors if isinstance(base, Column)}


def with_free_coefficient(term: Term) -> Term:
    return product(float(term.coefficient), term.factors) if type(term.coefficient) is Exact else term


def thawed(term: Term) -> Term:
    """The term with every coefficient open to fitting."""
    return rebuilt(term, with_free_coefficient)


def snapped(term: Term, reach: float) -> Term:
    """The term with its fitted coefficient made ±1, if that is within `reach`."""
    is_near = type(term.coefficient) is not Exact and abs(abs(term.coefficient) - 1) < reach
    return Term(Exact(math.copysign(1, term.coefficient)), term.factors) if is_near else term


def expanded(term: Term) -> Term:
    """Products multiplied out over their sums, where a product has just one."""

    def expand(term: Term) -> Term:
        sums = [(b, e) for b, e in term.factors if isinstance(b, Sum) and is_exactly(e, 1)]
        if len(sums) != 1:
            return term
        rest = Term(term.coefficient, tuple(factor for factor in term.factors if factor != sums[0]))
        return add(*[multiply(rest, summand) for summand in sums[0][0].terms])

    return rebuilt(term, expand)


def without_nested_fractions(term: Term) -> Term:
    """`1/(a/x + b)` as `x/(a + b*x)`."""

    def cleared(base: Base, exponent: float) -> Term:
        if not (isinstance(base, Sum) and is_exactly(exponent, -1)):
            return power(as_term(base), exponent)
        divisors = {
            b.shape: (b, Exact(-e)) for t in base.terms for b, e in t.factors if e < 0 and is_whole(e)
        }
        common = product(UNIT, divisors.values())
        return divide(common, add(*[multiply(common, summand) for summand in base.terms]))

    return rebuilt(
        term, lambda inner: multiply(Term(inner.coefficient), *[cleared(*f) for f in inner.factors])
    )


def factored(term: Term) -> Term:
    """The term with factors moved into or out of each sum, so that they are written least often."""
    factors = [(_factored_base(base), exponent) for base, exponent in term.factors]
    for at, (base, exponent) in enumerate(factors[:]):
        if isinstance(base, Sum) and len(base.terms) > 1 and type(exponent) is Exact:
            common = _best_to_take_out(base, exponent, factors)
            inverse = [(b, Exact(-e)) for b, e in common]
            if common:
                factors[at] = (
                    Sum([product(t.coefficient, [*t.factors, *inverse]) for t in base.terms]),
                    exponent,
                )
                factors += [(b, times(e, exponent)) for b, e in common]
    return term if tuple(factors) == term.factors else product(term.coefficient, factors)


def _factored_base(base: Base) -> Base:
    if isinstance(base, Column) or (terms := tuple(map(factored, base.terms))) == base.terms:
        return base
    if isinstance(base, Sum):
        return Sum(terms)
    inner = call(base.operator, *terms)
    return inner.lone_base if inner.coefficient == 1 and inner.lone_base else base


def _best_to_take_out(inner: Sum, outer_exponent: float, outside: list[Factor]) -> list[Factor]:
    powers: dict[tuple, tuple[Base, list[float]]] = {}
    for at, term in enumerate(inner.terms):
        for base, exponent in term.factors:
            powers.setdefault((base.shape, base.numbers), (base, [0.0] * len(inner.terms)))[1][at] = exponent
    common: list[Factor] = []
    for key, (base, exponents) in powers.items():
        already = sum(e for b, e in outside if (b.shape, b.numbers) == key)
        if not already and exponents.count(0) == len(exponents) - 1:
            continue  # it is written only once
        if not (base.is_positive or is_whole(outer_exponent)) or any(
            e and type(e) is not Exact for e in exponents
        ):
            continue

        def length(taken: float, exponents: list[float] = exponents, already: float = already) -> float:
            written = [already + taken * outer_exponent, *[exponent - taken for exponent in exponents]]
            return sum(_WRITING.get(abs(exponent), 2) + 0.01 * (exponent < 0) for exponent in written)

        best = min([0.0, *exponents, -already / outer_exponent], key=length)
        if best and (base.is_positive or float(best).is_integer()):
            common.append((base, Exact(best)))
    return common


_WRITING = {0: 0.0, UNIT: 1.0, 2: 1.5, 0.5: 1.5}
"""How much text a factor takes, by the size of its exponent."""
