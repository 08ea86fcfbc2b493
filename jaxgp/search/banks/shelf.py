"""The banks of one sample. Each is built when first needed, and learns from the best formulas by then."""

import collections
import functools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from jaxgp.formulas.algebra import divide
from jaxgp.formulas.rewriting import subterms
from jaxgp.formulas.terms import UNIT, Column, Term, as_term
from jaxgp.search.banks.bank import Bank
from jaxgp.search.banks.factors import broad_factor_bank, fine_factor_bank
from jaxgp.search.banks.products import product_bank
from jaxgp.search.cost import SHORT
from jaxgp.search.sample import Sample

PRODUCT_CELLS, FACTOR_CELLS, FINE_CELLS = 2_000_000, 6_000_000, 3_000_000
"""Entries times rows in each bank."""
FEWEST_PRODUCTS, LEARNED_ATOMS, LEARNED_CORES = 3000, 4, 16


class Shelf:
    def __init__(self, sample: Sample, best: Callable[[], list[Term]], rng: np.random.Generator) -> None:
        self._sample, self._best, self._rng = sample, best, rng
        self._rows = int((128 * max(len(sample.y), 128)) ** 0.5) if len(sample.y) <= 512 else len(sample.y)

    @functools.cached_property
    def products(self) -> Bank:
        bases = [base for formula in self._best() for term in subterms(formula) for base, _ in term.factors]
        atoms = [as_term(base) for base in bases if not isinstance(base, Column)]
        learned = commonest(
            [atom for atom in atoms if self._sample.language.cost(atom) < SHORT], LEARNED_ATOMS
        )
        return product_bank(self._sample, learned, max(PRODUCT_CELLS // self._rows, FEWEST_PRODUCTS))

    @functools.cached_property
    def factors(self) -> Bank:
        return broad_factor_bank(self._sample, self.products, FACTOR_CELLS // self._rows)

    @functools.cached_property
    def fine_factors(self) -> Bank:
        """On the inner products of the best formulas, and then on the plainest products of all."""
        learned = commonest([core for formula in self._best() for core in _cores(formula)], LEARNED_CORES)
        cheap = map(self.products.term, range(1, min(len(self.products), 400)))
        plain = [
            core for core in cheap if all(isinstance(b, Column) and abs(e) == 1 for b, e in core.factors)
        ]
        cores = {
            core.shape: core
            for core in [*learned, *plain]
            if self._sample.language.allows(core, is_whole=False)
        }
        return fine_factor_bank(self._sample, list(cores.values()), self._rng, FINE_CELLS // self._rows)


def commonest(terms: Iterable[Term], count: int) -> list[Term]:
    """The last term of each of the `count` commonest shapes."""
    terms = list(terms)
    latest = {term.shape: term for term in terms}
    return [
        latest[shape] for shape, _ in collections.Counter(term.shape for term in terms).most_common(count)
    ]


def _cores(formula: Term) -> Iterator[Term]:
    """What a formula bends or adds up, free of fitted numbers: its inner products, or their ratios."""
    for term in subterms(formula):
        for base, _ in term.factors:
            inner = [Term(UNIT, t.factors) for t in base.terms]
            ratios = [divide(a, b) for a in inner for b in inner if a is not b and len(inner) < 4]
            yield from (core for core in ratios or inner if core.factors and not core.numbers)
