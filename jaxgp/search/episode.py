"""The first two stages on one weighted sample of the rows."""

import collections
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from jaxgp.fitting.noise import loss_floor
from jaxgp.formulas.rewriting import expanded, subterms
from jaxgp.formulas.terms import ONE, Term
from jaxgp.search.archive import Archive
from jaxgp.search.banks.shelf import Shelf
from jaxgp.search.edits.guided import guided_edits
from jaxgp.search.edits.mutations import Mutator
from jaxgp.search.edits.pruning import prunings
from jaxgp.search.exponents import fit_loose
from jaxgp.search.language import Candidate
from jaxgp.search.sample import Sample
from jaxgp.search.seeds.peeling import commonest_remainders, shifted_by_one
from jaxgp.search.seeds.polynomials import polynomials, rationals
from jaxgp.search.seeds.power_laws import lone_factors, plain_powers, power_laws, products_of_factors
from jaxgp.search.seeds.skeletons import skeletons
from jaxgp.search.seeds.sums import ratios, straight_lines, sums, sums_of_found_terms, with_lines
from jaxgp.search.seeds.transforms import LOGARITHM, PLAIN, POWERS, SQUARE, TRANSFORMS, targets
from jaxgp.search.sites import sites_of

PARENTS, SURVIVORS = 3, 24
GUIDED_EDITS, MUTANTS = 16, 24
"""For each parent."""
TRIES = 2
"""How often one shape is fitted, from different starting numbers."""
RESTART_COST = 22

Doubt = Callable[[Sample, Candidate], Candidate]
Found = list[Candidate]
Steps = Iterator[Found]
"""Work that pauses often, with what it has found since the last pause."""


class Episode:
    """With `doubt`, the rows are noisy, and formulas are ranked by the loss that it expects on new ones."""

    def __init__(self, sample: Sample, rng: np.random.Generator, doubt: Doubt | None = None) -> None:
        self.sample, self.archive = sample, Archive(loss_floor(sample.y, sample.weights))
        self._rng, self._doubt, self._mutator = rng, doubt, Mutator(sample, rng)
        self._banks = Shelf(sample, lambda: [member.term for member in self.archive.front()], rng)
        self._tries = collections.Counter[int]()
        self._peeled: set[int] = set()
        self._short: list[Candidate] = []

    def admit(self, terms: Sequence[Term]) -> Found:
        return self._keep(self.sample.candidates(terms))

    def start(self, known: Sequence[Term] = (), guesses: Sequence[Term] = ()) -> Steps:
        sample = self.sample.around(constant := Term(self.sample.objective.constant))
        yield self.admit(
            [*known, *with_lines(sample, guesses), constant, *straight_lines(sample), *power_laws(sample)]
        )

    def seed_laws(self) -> Steps:
        """Stage one, from the cheapest method to the dearest."""
        sample, banks = self._linear, self._banks
        yield self.admit(products_of_factors(sample, banks.factors))
        outsides = [ONE, plain_powers(sample), lone_factors(self.archive.front()[-1].term)]
        for outside in {outside.shape: outside for outside in outsides}.values():
            for target in (plain := targets(sample, [PLAIN], outside)):
                yield self.admit(sums(target, banks.products, depth=7, width=4))
            yield self.admit(
                polynomials(sample, TRANSFORMS, outside) + rationals(sample, TRANSFORMS, outside)
            )
            for target in targets(sample, TRANSFORMS[1:], outside):
                yield self.admit(sums(target, banks.products, depth=4, width=3))
            for target in plain:
                yield self.admit(ratios(target, banks.products))
        yield self._keep(fit_loose(sample, skeletons(sample, self._rng), 10))
        yield self.admit(products_of_factors(sample, banks.fine_factors))

    def seed_long_sums(self) -> Steps:
        """Stage one for measured data, where many small effects add up."""
        yield self.recombine()
        sample = self._linear
        for target in targets(sample, [PLAIN, LOGARITHM]):
            yield self.admit(sums(target, self._banks.products, depth=12, width=2, thrift=0.02))
        for target in targets(sample, POWERS[:4], plain_powers(sample)):
            yield self.admit(sums(target, self._banks.products, depth=3, width=2, thrift=0.05))
        yield self.admit(products_of_factors(sample, self._banks.factors))

    def peel(self) -> Steps:
        """Stage one again, on what is left of the target after the trusted parts of the best formulas."""
        best = [member.term for member in self.archive.front()[-8:]]
        remainders = commonest_remainders(self._linear, best, 3, self._peeled)
        remainders += [] if self._peeled else shifted_by_one(self._linear)
        self._peeled.update(remainder.known.shape for remainder in remainders)
        for rest, put, _ in remainders:
            found = products_of_factors(rest, self._banks.factors) + polynomials(
                rest, POWERS, plain_powers(rest)
            )
            for target in targets(rest, [PLAIN, SQUARE, LOGARITHM]):
                found += sums(target, self._banks.products, depth=3, width=3)
            yield self._race(list(map(put, found)))

    def evolve(self, most_cost: float) -> Found:
        """Stage two, one generation: edit a few parents in every way, and race the children."""
        rng, banks = self._rng, self._banks
        donors = [
            inner for member in self.archive.front() for inner in subterms(member.term) if inner.factors
        ]
        children, loose = list[Term](), list[Term]()
        for _ in range(PARENTS):
            parent = self.archive.choose(rng, most_cost).term
            sites = sites_of(sample := self.sample.around(parent), parent)
            factors = banks.factors if rng.random() < 0.6 else banks.fine_factors
            # Under noise every edit gains little, so a cheap one cannot be asked to gain much more.
            thrift = float(rng.choice([0.05, 0.15, 0.4])) / (10 if self._doubt else 1)
            children += prunings(sample, sites)
            children += guided_edits(sample, sites, banks.products, factors, rng, GUIDED_EDITS, thrift)
            children += self._mutator.mutants(sites, donors or sample.language.columns, MUTANTS)
            loose += self._mutator.loosened(sites)
        found = self._race([child for child in children if self._is_worth_trying(child)])
        return found + self._keep(fit_loose(self.sample, loose, 2))

    def recombine(self) -> Found:
        """Add up the best terms of different formulas."""
        formulas = [member.term for member in self.archive.members()[::-1]]
        found = [term for formula in formulas for term in (*expanded(formula).summands, *subterms(formula))]
        return self.admit(sums_of_found_terms(self._linear, found))

    def restart(self) -> None:
        """Forget all but a few short formulas at random, so that the search takes another road."""
        cheapest, *others = self.archive.members()
        self._short += [cheapest, *[member for member in others if member.cost < RESTART_COST]]
        self.archive, self._tries = Archive(self.archive.floor), collections.Counter[int]()
        self.archive.add(
            [cheapest, *[self._short[at] for at in self._rng.integers(len(self._short), size=3)]]
        )

    @property
    def _linear(self) -> Sample:
        return self.sample.around(self.archive.front()[-1].term)

    def _keep(self, found: Found) -> Found:
        self.archive.add([self._doubt(self.sample, member) for member in found] if self._doubt else found)
        return found

    def _is_worth_trying(self, term: Term) -> bool:
        self._tries[term.shape] += 1
        return self._tries[term.shape] <= TRIES

    def _race(self, terms: list[Term]) -> Found:
        """A few steps of fitting for all, more for those nearest the front, and a place for the best."""
        sample, archive = self.sample, self.archive
        if not (entrants := [sample.language.candidate(term) for term in sample.language.admitted(terms)]):
            return []
        costs, fits = np.array([e.cost for e in entrants]), sample.fit([e.nodes for e in entrants], 7, 1e-2)
        leaders = np.argsort(archive.margins(costs, fits.losses), kind="stable")[: 2 * SURVIVORS]
        fits = sample.refit(fits.batch.take(leaders), 40, 1e-4)
        leaders = np.argsort(archive.margins(costs[leaders], fits.losses), kind="stable")[:SURVIVORS]
        return self._keep(sample.candidates_from(fits, leaders))
