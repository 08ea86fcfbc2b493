"""One run of the first two stages, on one weighted sample of the rows."""

import collections
import functools
from collections.abc import Iterator, Sequence

import numpy as np

from jaxgp.formulas.rewriting import subterms
from jaxgp.formulas.terms import ONE, Term
from jaxgp.search import seeds
from jaxgp.search.archive import Archive
from jaxgp.search.bank import Bank
from jaxgp.search.exponents import fit_loose
from jaxgp.search.factors import factor_bank
from jaxgp.search.guided import guided_edits
from jaxgp.search.judge import Judge
from jaxgp.search.mutations import Mutator
from jaxgp.search.products import product_bank
from jaxgp.search.pruning import prunings
from jaxgp.search.sample import Candidate, Sample
from jaxgp.search.sites import sites_of
from jaxgp.search.skeletons import skeletons

PRODUCT_CELLS, FACTOR_CELLS = 2_000_000, 6_000_000
"""Entries times rows in each bank."""
PARENTS, GUIDED, MUTANTS, SURVIVORS, TRIES = 3, 16, 24, 8, 2
import os
OFF = os.environ.get("OFF", "").split(",")


class Episode:
    def __init__(self, sample: Sample, focus: Sequence[int], rng: np.random.Generator) -> None:
        self.sample, self.focus, self.rng = sample, focus, rng
        self.archive = Archive(Judge.floor_of(sample))
        self._mutator = Mutator(sample, focus, rng)
        self._tries = collections.Counter[int]()

    @functools.cached_property
    def products(self) -> Bank:
        return product_bank(self.sample, self.focus, PRODUCT_CELLS // max(len(self.sample.y), 128))

    @functools.cached_property
    def factors(self) -> Bank:
        return factor_bank(self.sample, self.products, FACTOR_CELLS // max(len(self.sample.y), 128))

    def admit(self, terms: Sequence[Term]) -> None:
        self.archive.add(self.sample.candidates(terms))

    def seed(self) -> Iterator[str]:
        """Stage one, from the cheapest method to the dearest, with a pause after each."""
        sample, focus = self.sample, self.focus
        self.admit(seeds.simplest(sample, focus))
        yield "simplest"
        self.admit(seeds.products_of_factors(sample, focus, self.factors))
        yield "factors"
        outsides = [ONE, *[seeds.plain_factors(sample, member.term) for member in self.archive.front()[::-1]]]
        for outside in list({outside.shape: outside for outside in outsides}.values())[:2]:
            for transform in (seeds.PLAIN, *seeds.POWERS, *(seeds.ANGLES if outside is ONE else ())):
                self.admit(seeds.sums(sample, self.products, transform, outside, 7 if transform is seeds.PLAIN else 4))
                yield "sums"
            if "ratios" not in OFF:
                self.admit(seeds.ratios(sample, self.products, seeds.PLAIN, outside))
                yield "ratios"
        if "skeletons" not in OFF:
            self.archive.add(fit_loose(sample, skeletons(sample, focus, self.rng, 128 * 128 // max(len(sample.y), 128)), 10))
            yield "skeletons"

    def evolve(self) -> None:
        """Stage two, one generation: edit a few parents, race the children, and fit the best in full."""
        sample, archive, rng = self.sample, self.archive, self.rng
        donors = [inner for member in archive.front() for inner in subterms(member.term) if inner.factors]
        children, loose = list[Term](), list[Term]()
        for _ in range(PARENTS):
            sites = sites_of(sample, archive.choose(rng).term)
            children += prunings(sample, sites)
            if "guided" not in OFF:
                children += guided_edits(sample, sites, self.products, self.factors, rng, GUIDED)
            if "mutants" not in OFF:
                children += self._mutator.mutants(sites, donors or sample.language.columns, MUTANTS)
            if "loose" not in OFF and (loosened := self._mutator.loosened(sites)):
                loose.append(loosened)
        archive.add(self._race([child for child in children if self._is_worth_trying(child)]))
        archive.add(fit_loose(sample, loose, 2))

    def _is_worth_trying(self, term: Term) -> bool:
        self._tries[term.shape] += 1
        return self._tries[term.shape] <= TRIES and self.sample.language.allows(term)

    def _race(self, terms: list[Term]) -> list[Candidate]:
        if not terms:
            return []
        spelled = [self.sample.language.spell(term) or () for term in terms]
        costs = np.array([len(nodes) + len(term.numbers) for nodes, term in zip(spelled, terms, strict=True)])
        fits = self.sample.fit(spelled, 7, 1e-2)
        leaders = np.argsort(self.archive.margins(costs, fits.losses), kind="stable")[: 2 * PARENTS * SURVIVORS]
        fits = self.sample.fit_genes(fits.tokens[leaders], fits.constants[leaders], 40, 1e-4)
        margins = self.archive.margins(costs[leaders], fits.losses)
        leaders = np.argsort(margins, kind="stable")[: PARENTS * SURVIVORS]
        return self.sample.candidates_from(fits, leaders[np.isfinite(margins[leaders])])
