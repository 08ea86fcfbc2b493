"""Edits chosen by linear algebra: at each site, the entry of a bank that would best mend the residual.

To first order, putting `c * g` at a site changes the formula by `c * slope * g`. So one matrix product
scores every entry at every site, allowing for the other constants to be refitted.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from jaxgp.fitting.linear import nearest_multiple, safe_log, solve
from jaxgp.formulas.algebra.arithmetic import add, call, multiply, power, scale
from jaxgp.formulas.algebra.terms import EXP, ONE, Column, Term
from jaxgp.formulas.nodes import Exact
from jaxgp.search.dictionaries.bank import Bank, Question
from jaxgp.search.sample import Sample
from jaxgp.search.sites import Site, freedoms_of

MOST_QUESTIONS, ANSWERS = 20, 3
BENDS = (-1, -1, 0.5, -0.5, 2, -2)


class Edit(NamedTuple):
    question: Question
    make: Callable[[Term, float], Iterator[Term]]
    """The edited formulas, from an entry and its coefficient."""
    saving: float = 0.0
    """The cost of what the entry replaces."""


def guided_edits(
    sample: Sample,
    sites: list[Site],
    products: Bank,
    factors: Bank,
    rng: np.random.Generator,
    count: int,
    thrift: float,
) -> list[Term]:
    """The formulas that the `count` most promising edits give."""
    residual = sample.root_weights * (sample.y - sites[0].values)
    offers = []
    for bank, edits in ((products, _with_products), (factors, _with_factors)):
        asked = [edit for site in sites for edit in edits(sample, sites, site, residual, rng)]
        asked = [asked[at] for at in rng.permutation(len(asked))[: MOST_QUESTIONS // (1 + (bank is factors))]]
        reach = len(bank) // int(rng.choice([2, 4, 8, 16]) if bank is factors else rng.choice([1, 4, 4, 16]))
        found = bank.ask([edit.question for edit in asked], ANSWERS, thrift, reach)
        for edit, answers in zip(asked, found, strict=True):
            for place, (entry, loss) in enumerate(answers):
                score = (
                    math.log(loss + 1e-300) + thrift * (bank.costs[entry] - edit.saving) + 2 * thrift * place
                )
                offers.append((score, bank, edit, entry))
    formulas: list[Term] = []
    for _, bank, (question, make, _), entry in sorted(offers, key=lambda offer: offer[0])[:count]:
        line = question.multiplier * bank.values[:, entry]
        coefficient = solve(np.array([line, *question.known]), question.target)[0][0] / bank.sizes[entry]
        if math.isfinite(coefficient) and coefficient:
            formulas += make(bank.term(entry), float(coefficient))
    return formulas


def _lines(lines: list[np.ndarray], like: np.ndarray) -> np.ndarray:
    return np.array(lines).reshape(-1, len(like))


def _weight(term: Term) -> float:
    return sum(1.2 if isinstance(base, Column) else 3 for base, _ in term.factors)


def _with_products(
    sample: Sample, sites: list[Site], site: Site, residual: np.ndarray, rng: np.random.Generator
) -> Iterator[Edit]:
    term, put, effect = site.term, site.put, site.slope * site.values
    known = _lines([*freedoms_of(sites), effect], residual)

    def gently(g: Term, c: float) -> Term:
        # Starting near the parent makes the first step of the fit the one that was promised.
        return scale(c if g.numbers else 0.1 * c, g)

    def added(g: Term, c: float) -> Iterator[Term]:
        yield put(add(term, gently(g, c)))

    def bent(g: Term, c: float) -> Iterator[Term]:
        free, exponent = scale(1.0, term), BENDS[rng.integers(len(BENDS))]
        size = np.abs(c * sample.values(g)).max()
        c /= max(1, size / 5)
        yield put(multiply(free, add(ONE, gently(g, c))))
        yield put(multiply(free, power(add(ONE, scale(0.1 * c / exponent, g)), Exact(exponent))))
        if rng.random() < 0.5:
            yield put(multiply(free, call(EXP, gently(g, c))))
        else:
            yield put(multiply(scale(nearest_multiple(effect * sample.values(g), effect), term), g))

    def replaced(g: Term, c: float) -> Iterator[Term]:
        yield put(scale(c, g))

    if not site.is_summand:
        yield Edit(Question(residual, site.slope, known), added)
    if site.is_product and term.factors:
        yield Edit(Question(residual, effect, known), bent)
    if site.path and (site.is_product or not isinstance(term.lone_base, Column) or rng.random() < 0.3):
        others = _lines(freedoms_of(sites, outside=site), residual)
        yield Edit(Question(residual + effect, site.slope, others), replaced, _weight(term))


def _with_factors(
    sample: Sample, sites: list[Site], site: Site, residual: np.ndarray, rng: np.random.Generator
) -> Iterator[Edit]:
    """A factor `g**b` joins a product, or takes the place of one; the powers of its columns may shift."""
    if not (site.is_product or not site.path):
        return
    effect = site.slope * site.values
    shifting = [b for b, _ in site.term.factors if isinstance(b, Column) and rng.random() < 0.7]
    shifts = [effect * sample.logs[:, column.index] for column in shifting]

    def joined(rest: Term, question: Question, g: Term, b: float) -> Iterator[Term]:
        values = sample.values(g)
        mix = solve(np.array([effect * safe_log(values), *question.known]), question.target)[0]
        if not (np.abs(mix[: 1 + len(shifts)]) < 20).all():
            return
        moves = [(column, Exact(round(a))) for column, a in zip(shifting, mix[1:], strict=False) if round(a)]
        steps = 2 if values.min() >= 0 else 1
        for exponent in {Exact(round(steps * b) / steps or math.copysign(1, b)), *[b] * (steps - 1)}:
            new = multiply(rest, Term(Exact(1), tuple(moves)), power(g, exponent))
            yield site.put(site.nearest(sample, new))

    question = Question(residual, effect, np.array([*shifts, effect, *freedoms_of(sites)]))
    yield Edit(question, functools.partial(joined, site.term, question))
    for inner in sites if site.is_product else ():
        if inner.path[:-1] == site.path and inner.path and not isinstance(inner.term.lone_base, Column):
            at, factors = inner.path[-1], site.term.factors
            rest = Term(site.term.coefficient, factors[:at] + factors[at + 1 :])
            target = residual + effect * factors[at][1] * safe_log(inner.values)
            question = Question(
                target, effect, np.array([*shifts, effect, *freedoms_of(sites, outside=inner)])
            )
            yield Edit(question, functools.partial(joined, rest, question), _weight(inner.term))
