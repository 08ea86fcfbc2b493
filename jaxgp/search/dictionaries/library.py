"""The dictionaries of one sample. Each is built when first needed, and learns from the best formulas."""

import collections
import functools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from jaxgp.formulas.algebra.arithmetic import divide
from jaxgp.formulas.algebra.rewriting import subterms
from jaxgp.formulas.algebra.terms import UNIT, Column, Term, as_term
from jaxgp.search.dictionaries.dictionary import Dictionary
from jaxgp.search.dictionaries.factors import broad_factors, fine_factors
from jaxgp.search.dictionaries.products import products
from jaxgp.search.sample import Sample
from jaxgp.selection.prior import SHORT

CHEAP_PRODUCTS = 400
"""How many of them are looked through for monomials."""


class Library:
    def __init__(self, sample: Sample, best: Callable[[], list[Term]], rng: np.random.Generator) -> None:
        self._sample, self._settings, self._best, self._rng = sample, sample.settings, best, rng
        rows, few = len(sample.y), sample.settings.exact_rows
        self._rows = int((few * max(rows, few)) ** 0.5) if rows <= 4 * few else rows

    @functools.cached_property
    def products(self) -> Dictionary:
        bases = [base for formula in self._best() for term in subterms(formula) for base, _ in term.factors]
        atoms = [as_term(base) for base in bases if not isinstance(base, Column)]
        learned = commonest(
            [atom for atom in atoms if self._sample.grammar.cost(atom) < SHORT], self._settings.learned_atoms
        )
        return products(
            self._sample,
            learned,
            max(self._settings.product_cells // self._rows, self._settings.fewest_products),
        )

    @functools.cached_property
    def monomials(self) -> list[Term]:
        """The cheapest products of powers of columns."""
        cheap = map(self.products.entry, range(1, min(len(self.products), CHEAP_PRODUCTS)))
        return [term for term in cheap if all(isinstance(base, Column) for base, _ in term.factors)]

    @functools.cached_property
    def factors(self) -> Dictionary:
        return broad_factors(self._sample, self.products, self._settings.factor_cells // self._rows)

    @functools.cached_property
    def fine_factors(self) -> Dictionary:
        """On the inner products of the best formulas, and then on the plainest products of all."""
        learned = commonest(
            [core for formula in self._best() for core in _cores(formula)], self._settings.learned_cores
        )
        plain = [
            term
            for term in self.monomials
            if len(term.factors) == 1 or all(abs(e) == 1 for _, e in term.factors)
        ]
        cores = {
            core.shape: core
            for core in [*learned, *plain]
            if self._sample.grammar.allows(core, is_whole=False)
        }
        return fine_factors(
            self._sample, list(cores.values()), self._rng, self._settings.fine_factor_cells // self._rows
        )


def commonest(terms: Iterable[Term], count: int) -> list[Term]:
    """The last term of each of the `count` commonest forms."""
    terms = list(terms)
    latest = {term.shape: term for term in terms}
    return [
        latest[shape] for shape, _ in collections.Counter(term.shape for term in terms).most_common(count)
    ]


def _cores(formula: Term) -> Iterator[Term]:
    """What a formula bends or adds up, free of fitted numbers: its inner products, or their ratios."""
    for term in subterms(formula):
        for base, _ in term.factors:
            inner = [Term(UNIT, part.factors) for part in base.terms]
            ratios = [divide(a, b) for a in inner for b in inner if a is not b and len(inner) < 4]
            yield from (core for core in ratios or inner if core.factors and not core.numbers)
