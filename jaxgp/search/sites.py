"""The places in a formula that an edit can change, each with how the formula's value answers to it."""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from jaxgp.formulas.algebra import add, call, multiply, power, scale
from jaxgp.formulas.nodes import Exact
from jaxgp.formulas.terms import Base, Call, Sum, Term, as_term
from jaxgp.search.linear import nearest_multiple, safe_log
from jaxgp.search.sample import Sample

Put = Callable[[Term], Term]


class Site(NamedTuple):
    term: Term
    values: np.ndarray
    slope: np.ndarray
    """The weighted change of the whole formula for each unit of change here."""
    put: Put
    """The whole formula with another term here."""
    path: tuple[int, ...]
    is_product: bool
    """Whether this is a term with its coefficient, as opposed to a whole sum or one factor's base."""
    is_summand: bool
    freedoms: list[np.ndarray]
    """The weighted change of the whole formula along each fitted number that belongs to this site."""

    def nearest(self, sample: Sample, term: Term) -> Term:
        """The multiple of another term that would change the formula least, were it here."""
        return scale(nearest_multiple(self.slope * sample.values(term), self.slope * self.values), term)


def sites_of(sample: Sample, formula: Term) -> list[Site]:
    """Every site, the whole formula first."""
    values = functools.partial(sample.values, known={})

    def within_term(
        term: Term, slope: np.ndarray, put: Put, path: tuple, is_summand: bool = False
    ) -> Iterator[Site]:
        if len(term.summands) > 1:
            yield from within_base(term.factors[0][0], slope, put, path)
            return
        effect = slope * values(term)
        freedoms = [effect] if type(term.coefficient) is not Exact else []
        freedoms += [effect * safe_log(values(b)) for b, e in term.factors if type(e) is not Exact]
        yield Site(term, values(term), slope, put, path, True, is_summand, freedoms)
        for at, (base, exponent) in enumerate(term.factors):
            rest = Term(term.coefficient, term.factors[:at] + term.factors[at + 1 :])
            inner = slope * values(rest) * float(exponent) * values(base) ** (exponent - 1)

            def put_base(new: Term, rest: Term = rest, exponent: float = exponent) -> Term:
                return put(multiply(rest, power(new, exponent)))

            yield from within_base(base, np.where(np.isfinite(inner), inner, 0), put_base, (*path, at))

    def within_base(base: Base, slope: np.ndarray, put: Put, path: tuple) -> Iterator[Site]:
        yield Site(as_term(base), values(base), slope, put, path, False, False, [])
        for at, term in enumerate(base.terms):

            def put_term(new: Term, at: int = at) -> Term:
                terms = *base.terms[:at], new, *base.terms[at + 1 :]
                return put(call(base.operator, *terms) if isinstance(base, Call) else add(*terms))

            inner = slope * _slope_of(base, at, values) if isinstance(base, Call) else slope
            yield from within_term(term, inner, put_term, (*path, at), isinstance(base, Sum))

    return list(within_term(formula, sample.root_weights, lambda term: term, ()))


def freedoms_of(sites: list[Site], outside: Site | None = None) -> list[np.ndarray]:
    """The directions in which fitting can move the formula, less those at or within the site `outside`."""
    kept = sites if outside is None else [s for s in sites if s.path[: len(outside.path)] != outside.path]
    return [line for site in kept for line in site.freedoms]


def _slope_of(base: Call, at: int, values: Callable[[Term], np.ndarray]) -> np.ndarray:
    """A one-sided difference: these slopes only rank edits, and compile nothing."""
    operands = [values(term) for term in base.terms]
    step = -1e-6 * operands[at] + 1e-8 * (operands[at] == 0)
    moved = base.operator.numpy(*operands[:at], operands[at] + step, *operands[at + 1 :])
    return np.nan_to_num((moved - base.operator.numpy(*operands)) / step, posinf=0, neginf=0)
