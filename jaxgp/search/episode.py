"""One run of the first two stages, on one weighted sample of the rows."""

import collections
import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from jaxgp.formulas.rewriting import expanded, subterms
from jaxgp.formulas.terms import ONE, UNIT, Column, Term, divide
from jaxgp.search import seeds
from jaxgp.search.archive import Archive
from jaxgp.search.bank import Bank
from jaxgp.search.cost import cost_of
from jaxgp.search.exponents import fit_loose
from jaxgp.search.factors import broad_factor_bank, fine_factor_bank
from jaxgp.search.guided import guided_edits
from jaxgp.search.judge import Judge
from jaxgp.search.mutations import Mutator
from jaxgp.search.products import product_bank
from jaxgp.search.pruning import prunings
from jaxgp.search.sample import Candidate, Sample
from jaxgp.search.sites import sites_of
from jaxgp.search.skeletons import skeletons

PRODUCT_CELLS, FACTOR_CELLS, FINE_CELLS = 2_000_000, 6_000_000, 3_000_000
"""Entries times rows in each bank."""
PARENTS, GUIDED, MUTANTS, SURVIVORS, TRIES = 3, 16, 24, 8, 2
Doubt = Callable[[Sample, Candidate], Candidate]
import os
OFF = os.environ.get("OFF", "").split(",")


class Episode:
    def __init__(self, sample: Sample, focus: Sequence[int], rng: np.random.Generator, doubt: Doubt | None) -> None:
        self.sample, self.focus, self.rng, self._doubt = sample, focus, rng, doubt
        self.archive = Archive(Judge.floor_of(sample))
        self._mutator = Mutator(sample, focus, rng)
        self._tries = collections.Counter[int]()

    @functools.cached_property
    def products(self) -> Bank:
        return product_bank(self.sample, self.focus, max(PRODUCT_CELLS // max(len(self.sample.y), 128), 3000))

    @functools.cached_property
    def factors(self) -> Bank:
        return broad_factor_bank(self.sample, self.products, FACTOR_CELLS // max(len(self.sample.y), 128))

    @functools.cached_property
    def fine_factors(self) -> Bank:
        """On the inner products of the best short formulas so far, and then on the simplest of all."""
        learned = collections.Counter[int]()
        cores: dict[int, Term] = {}
        for member in self.archive.front():
            for core in cores_of(member.term):
                cores.setdefault(core.shape, core)
                learned[core.shape] += 1
        chosen = {shape: cores[shape] for shape, _ in learned.most_common(16)}
        for core in map(self.products.term, range(1, min(len(self.products), 400))):
            if all(isinstance(base, Column) and abs(exponent) == 1 for base, exponent in core.factors):
                chosen.setdefault(core.shape, core)
        size = FINE_CELLS // max(len(self.sample.y), 128)
        return fine_factor_bank(self.sample, list(chosen.values()), self.rng, size)

    def admit(self, terms: Sequence[Term]) -> None:
        self._keep(self.sample.candidates(terms))

    def _keep(self, candidates: list[Candidate]) -> None:
        self.archive.add(candidates if self._doubt is None else [self._doubt(self.sample, c) for c in candidates])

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
            self._keep(fit_loose(sample, skeletons(sample, focus, self.rng, 128 * 128 // max(len(sample.y), 128)), 10))
            yield "skeletons"
        if "fine" not in OFF:
            self.admit(seeds.products_of_factors(sample, focus, self.fine_factors))
            yield "fine"

    def seed_long_sums(self) -> Iterator[str]:
        """Stage one for measured data, where many small effects add up."""
        self.admit([*seeds.simplest(self.sample, self.focus), *seeds.sums_of_found_terms(self.sample, [])])
        for transform in (seeds.PLAIN, seeds.POWERS[-1]):
            self.admit(seeds.sums(self.sample, self.products, transform, depth=12, width=2, thrift=0.02))
            yield "sums"

    def recombine(self) -> None:
        members = self.archive.members()
        found = [term for member in members[::-1] for term in (*expanded(member.term).summands, *subterms(member.term))]
        self.admit(seeds.sums_of_found_terms(self.sample, found))

    def evolve(self, most_cost: float) -> None:
        """Stage two, one generation: edit a few parents, race the children, and fit the best in full."""
        sample, archive, rng = self.sample, self.archive, self.rng
        donors = [inner for member in archive.front() for inner in subterms(member.term) if inner.factors]
        children, loose = list[Term](), list[Term]()
        for _ in range(PARENTS):
            sites = sites_of(sample, archive.choose(rng, most_cost).term)
            children += prunings(sample, sites)
            if "guided" not in OFF:
                children += guided_edits(sample, sites, self.products, self.factors if rng.random() < 0.6 else self.fine_factors, rng, GUIDED, 0.1 if self._doubt else 1.0)
            if "mutants" not in OFF:
                children += self._mutator.mutants(sites, donors or sample.language.columns, MUTANTS)
            if "loose" not in OFF and (loosened := self._mutator.loosened(sites)):
                loose.append(loosened)
        self._keep(self._race([child for child in children if self._is_worth_trying(child)]))
        self._keep(fit_loose(sample, loose, 2))

    def _is_worth_trying(self, term: Term) -> bool:
        self._tries[term.shape] += 1
        return self._tries[term.shape] <= TRIES and self.sample.language.allows(term)

    def _race(self, terms: list[Term]) -> list[Candidate]:
        if not terms:
            return []
        spelled = [self.sample.language.spell(term) or () for term in terms]
        costs = np.array(list(map(cost_of, terms, spelled)))
        fits = self.sample.fit(spelled, 7, 1e-2)
        leaders = np.argsort(self.archive.margins(costs, fits.losses), kind="stable")[: 2 * PARENTS * SURVIVORS]
        fits = self.sample.fit_genes(fits.tokens[leaders], fits.constants[leaders], 40, 1e-4)
        margins = self.archive.margins(costs[leaders], fits.losses)
        leaders = np.argsort(margins, kind="stable")[: PARENTS * SURVIVORS]
        return self.sample.candidates_from(fits, leaders[np.isfinite(margins[leaders])])


def cores_of(formula: Term) -> Iterator[Term]:
    """What a formula bends or adds up, free of fitted numbers: its inner products, and their ratios."""
    for term in subterms(formula):
        for base, _ in term.factors:
            inner = [Term(UNIT, t.factors) for t in getattr(base, "terms", ())]
            ratios = [divide(a, b) for a in inner for b in inner if a is not b and len(inner) < 4]
            yield from (core for core in (ratios or inner) if core.factors and not core.numbers)
