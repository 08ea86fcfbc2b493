"""Products of powers, which are sums in logarithms."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from jaxgp.fitting.linear import safe_log, solve
from jaxgp.formulas.algebra.arithmetic import call, multiply, power
from jaxgp.formulas.algebra.rewriting import columns_in, thawed
from jaxgp.formulas.algebra.terms import ABS, UNIT, Term
from jaxgp.formulas.nodes import Exact
from jaxgp.search.dictionaries.dictionary import Dictionary
from jaxgp.search.dictionaries.pursuit import pursue
from jaxgp.search.sample import Sample
from jaxgp.search.seeds.exponents import roundings


class InLogarithms:
    """A sample as `log|y|` against `log|x|`, weighted so that errors count as they do on `y` itself."""

    def __init__(self, sample: Sample) -> None:
        self.sample, self.root = sample, sample.root_weights * np.abs(sample.y)
        self.columns = [column for column in sample.focus if sample.X[sample.y != 0, column].all()]
        self.target = self.root * safe_log(sample.y)
        self.base = np.array([self.root, *(sample.logs[:, self.columns].T * self.root)])

    def exponents(self) -> np.ndarray:
        """Those of the best power law."""
        return solve(self.base, self.target)[0][1:]

    def terms(self, exponents: np.ndarray, factors: Sequence[tuple[Term, float]] = ()) -> Iterator[Term]:
        """A product with these exponents, rounded more or less, and with its inner numbers fixed or free."""
        sample = self.sample
        columns = [sample.grammar.columns[column] for column in self.columns]
        sizes = [
            power(g if (sample.values(g) >= 0).all() else call(ABS, g), float(exponent))
            for g, exponent in [*zip(columns, exponents, strict=True), *factors]
        ]
        for term in map(sample.rescaled, roundings(sample, multiply(*sizes))):
            yield from (term, thawed(term)) if factors else [term]


def power_laws(sample: Sample) -> list[Term]:
    """`c * Π x**a`"""
    logs = InLogarithms(sample)
    return list(logs.terms(logs.exponents()))


def products_of_factors(sample: Sample, factors: Dictionary) -> list[Term]:
    """`c * Π x**a * Π g**b`, with up to three factors `g` from the dictionary."""
    logs, terms = InLogarithms(sample), list[Term]()
    for path in pursue(factors, logs.target, logs.base, [logs.root], depth=3, width=6):
        chosen = [factors.entry(entry) for _, entry in path.picks]
        terms += logs.terms(path.base[1:], list(zip(chosen, path.coefficients, strict=True)))
    return terms


def plain_powers(sample: Sample) -> Term:
    """The powers of those columns along which `log|y|` is straight: factors that can be divided out."""
    logs = InLogarithms(sample)
    count = len(logs.columns)
    pairs = list(itertools.combinations_with_replacement(range(count), 2))
    lines = np.array([*logs.base, *[logs.base[1 + i] * sample.logs[:, logs.columns[j]] for i, j in pairs]])
    _, slopes, curvatures = np.split(solve(lines, logs.target)[0], [1, 1 + count])
    bends = np.zeros(count)
    for pair, bend in zip(
        pairs, np.abs(curvatures) * np.linalg.norm(lines[1 + count :], axis=1), strict=True
    ):
        bends[list(pair)] = np.maximum(bends[list(pair)], bend)
    exponents = np.round(2 * slopes) / 2
    plain = np.flatnonzero((bends < 0.2 * bends.max(initial=0)) & (np.abs(exponents - slopes) < 0.1))
    return multiply(*[power(sample.grammar.columns[logs.columns[at]], Exact(exponents[at])) for at in plain])


def lone_factors(formula: Term) -> Term:
    """The factors of a good formula whose column occurs nowhere else in it: likely factors of the law too."""
    owned = [columns_in(Term(UNIT, (factor,))) for factor in formula.factors]
    lone = [
        factor
        for factor, columns in zip(formula.factors, owned, strict=True)
        if len(columns) == 1
        and type(factor[1]) is Exact
        and sum(bool(columns & other) for other in owned) == 1
    ]
    return Term(UNIT, tuple(lone))
