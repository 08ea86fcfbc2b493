"""The things that an episode can do. Each adds formulas to its archive, and gives those that it found."""

import collections
import functools
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float

from jaxgp.formulas.algebra.rewriting import expanded, subterms, thawed
from jaxgp.formulas.algebra.terms import ONE, Term
from jaxgp.formulas.nodes import Nodes
from jaxgp.genomes.population import Population
from jaxgp.problem.noise import rounding_error
from jaxgp.search.archive import ParetoArchive
from jaxgp.search.dictionaries.library import Library
from jaxgp.search.edits.breeding import Breeder
from jaxgp.search.sample import Sample
from jaxgp.search.sampling import sample_for_a_law
from jaxgp.search.seeds import curves, peeling, polynomials, power_laws, sums
from jaxgp.search.seeds.exponents import FreeExponents
from jaxgp.search.seeds.skeletons import skeletons
from jaxgp.search.seeds.transforms import LOGARITHM, PLAIN, POWERS, SQUARE, TRANSFORMS, targets
from jaxgp.selection.criterion import Criterion
from jaxgp.selection.grammar import Candidate
from jaxgp.selection.pruning import rewritings
from jaxgp_kernels.encoding import FIXED

Found = list[Candidate]
ASIDE = 16


class Stages:
    """For measured data, the archive ranks formulas by the error to expect on new rows."""

    def __init__(
        self, sample: Sample, criterion: Criterion, rng: np.random.Generator, is_measured: bool = False
    ) -> None:
        self.sample, self._criterion, self._rng, self._is_measured = sample, criterion, rng, is_measured
        self._grammar, self._settings = sample.grammar, sample.settings
        self.archive = ParetoArchive(rounding_error(sample.y, sample.objective.weights), sample.settings)
        self.aside: Found = []
        """Formulas fitted to more rows than the sample, which may be too few to show their worth."""
        self._library = Library(sample, lambda: self._terms(self.archive.front), rng)
        self._tries, self._peeled = collections.Counter[int](), set[int]()

    def start(self, known: Sequence[Nodes]) -> Found:
        """Some known formulas, a constant, straight lines and power laws."""
        sample = self.sample.near(constant := (self.sample.objective.constant,))
        guesses = sums.with_lines(sample, list(map(self._grammar.read, known))) if len(known) < 20 else []
        found = self._keep(self._grammar.fitted([constant, *known], sample.objective, 10, 1e-4))
        return found + self._admit([*guesses, *sums.straight_lines(sample), *power_laws.power_laws(sample)])

    def seed_laws(self) -> Iterator[Found]:
        """Products of factors, and sums and ratios of products."""
        if self._settings.seeding:
            yield self._admit(power_laws.products_of_factors(self._linear, self._library.factors))
            yield from self._seed_sums(ONE)

    def seed_laws_with_outer_factors(self) -> Iterator[Found]:
        """The same after dividing out what seems to be a factor of the law, and then the dearer seeds."""
        if not self._settings.seeding:
            return
        sample = self._linear
        outsides = (
            power_laws.plain_powers(sample),
            power_laws.lone_factors(*self._terms(self.archive.front[-1:])),
        )
        for outside in {outside.shape: outside for outside in outsides if outside.factors}.values():
            yield from self._seed_sums(outside)
        for target in targets(sample, [PLAIN]):
            yield self._admit(sums.quadratic_roots(target, self._library.products))
        yield self._admit(skeletons(sample, self._rng))
        yield self._admit(power_laws.products_of_factors(sample, self._library.fine_factors))

    def seed_long_sums(self) -> Iterator[Found]:
        """For measured data, where many small effects add up."""
        if not self._settings.seeding:
            return
        yield from self.recombine()
        sample, products = self._linear, self._library.products
        for target in targets(sample, [PLAIN, LOGARITHM]):
            yield self._admit(sums.sums(target, products, depth=12, width=2, cost_weight=0.02))
        for target in targets(sample, POWERS[:4], power_laws.plain_powers(sample)):
            yield self._admit(sums.sums(target, products, depth=3, width=2, cost_weight=0.05))
        yield self._admit(power_laws.products_of_factors(sample, self._library.factors))

    def seed_curves(self) -> Iterator[Found]:
        """Sums of like features, and then of any, from the baselines up."""
        if not self._settings.seeding:
            return
        sample, depth, alike = self._for_curves(self._settings.feature_rows), self._settings.feature_depth, []
        for found in curves.like_terms(sample, depth + 1):
            alike += found
            yield self._set_aside(found)
        view = sample.near(self.archive.front[0].nodes)
        starts = sample.candidates([*curves.baselines(view), *power_laws.power_laws(view)[-1:]])
        self._set_aside(starts)
        starts += curves.best_unlike(sample, alike, 1)
        yield from map(self._set_aside, curves.curves(sample, self._every_row(), starts, depth))

    def extend_curves(self) -> Iterator[Found]:
        """The best formulas with a further feature."""
        if not self._settings.seeding:
            return
        front = sorted(
            self.archive.front, key=lambda member: self._criterion.description_length(member.nodes)
        )
        starts = dict.fromkeys([front[0], *[front[at] for at in self._rng.integers(len(front), size=2)]])
        yield from map(self._keep, curves.curves(self.sample, self._every_row(), list(starts), 1))

    def peel(self) -> Iterator[Found]:
        """Seeds again, for what is left of the target after the trusted parts of the best formulas."""
        if not self._settings.seeding:
            return
        best = [member.nodes for member in self.archive.front[-8:]]
        remainders = peeling.commonest_remainders(
            self._linear, best, self._settings.peeled_sites, self._peeled
        )
        remainders += [] if self._peeled else peeling.shifted_by_one(self._linear)
        self._peeled.update(remainder.known.shape for remainder in remainders)
        for rest, put, _ in remainders:
            found = power_laws.products_of_factors(rest, self._library.factors)
            found += polynomials.polynomials(rest, POWERS, power_laws.plain_powers(rest))
            for target in targets(rest, [PLAIN, SQUARE, LOGARITHM]):
                found += sums.sums(target, self._library.products, depth=3, width=3)
            yield self._admit(list(map(put, found)))

    def recombine(self) -> Iterator[Found]:
        """Add up the best terms of different formulas."""
        if self._settings.seeding:
            formulas = self._terms(self.archive.nearest_the_front(60))
            found = [
                term for formula in formulas for term in (*expanded(formula).summands, *subterms(formula))
            ]
            yield self._admit(sums.sums_of_found_terms(self._linear, found))

    def evolve(self, most_cost: float) -> Found:
        """One generation: edit a few parents in every way, and race the children."""
        count = max(
            2, round(self._settings.parents * min(1, (self._settings.exact_rows / len(self.sample.y)) ** 0.3))
        )
        parents = self.archive.parents(count, most_cost, self._rng)
        children, costs = self._breeder.children(parents)
        is_new = (self._count_tries(children) <= self._settings.tries) & (
            costs < most_cost + self._settings.overshoot
        )
        found = self._race(children[is_new], costs[is_new], self._settings.heats)
        if self._rng.random() < self._settings.rewriting:
            term = self._grammar.read(parents[0].nodes)
            loosened = self._free_exponents.fitted(self._free_exponents.loosened(term, self._rng), 1)
            found += self._admit([*loosened, thawed(term), *rewritings(term)])
        return found

    def polished(self, candidate: Candidate) -> Found:
        return self._keep(self._grammar.fitted([candidate.nodes], self.sample.objective, 100, 0))

    def _seed_sums(self, outside: Term) -> Iterator[Found]:
        sample, products = self._linear, self._library.products
        for target in (plain := targets(sample, [PLAIN], outside)):
            yield self._admit(sums.sums(target, products, depth=7, width=4))
        found = polynomials.polynomials(sample, TRANSFORMS, outside)
        yield self._admit(found + polynomials.rationals(sample, TRANSFORMS, outside))
        others = targets(sample, TRANSFORMS[1:], outside)
        yield self._admit(
            [term for target in others for term in sums.sums(target, products, depth=4, width=3)]
        )
        for target in plain:
            yield self._admit(sums.ratios(target, products))

    @functools.cached_property
    def _breeder(self) -> Breeder:
        discount = self._settings.measured_discount if self._is_measured else 1
        return Breeder(self.sample, self._library, self._rng, discount)

    @functools.cached_property
    def _free_exponents(self) -> FreeExponents:
        return FreeExponents(self.sample)

    @property
    def _linear(self) -> Sample:
        return self.sample.near(self.archive.front[-1].nodes)

    def _terms(self, members: Sequence[Candidate]) -> list[Term]:
        return [self._grammar.read(member.nodes) for member in members]

    def _for_curves(self, rows: int) -> Sample:
        leader = min((member.nodes for member in self.archive.front), key=self._criterion.description_length)
        sample = sample_for_a_law(self._criterion, leader, rows, self._settings, self._rng)
        return Sample(self._grammar, sample.objective, self.sample.focus, self._settings)

    def _every_row(self) -> Sample:
        return self._for_curves(len(self._criterion.y))

    def _set_aside(self, found: Found) -> Found:
        archive = ParetoArchive(self.archive.floor, self._settings, [*self.aside, *found])
        old, self.aside = self.aside, sorted(archive.nearest_the_front(ASIDE), key=lambda each: -each.error)
        new = [member.nodes for member in self.aside if member not in old]
        return self._keep(self._grammar.fitted(new, self.sample.objective, 10, 1e-4))

    def _count_tries(self, population: Population) -> np.ndarray:
        genes = np.where(population.tokens == FIXED, 0.37 + population.constants, population.tokens)
        counts = []
        for key in (genes @ np.sin(np.arange(1, 1 + population.length)) * 2**36).astype(np.int64).tolist():
            self._tries[key] += 1
            counts.append(self._tries[key])
        return np.array(counts)

    def _admit(self, terms: Sequence[Term]) -> Found:
        if not (terms := self._grammar.allowed(terms)):
            return []
        population = self._grammar.pack(list(map(self._grammar.spell, terms)))
        heats = ((30, 1e-5, 2 * self._settings.heats[-1][2]),)
        return self._race(population, np.array(list(map(self._grammar.cost, terms))), heats)

    def _race(
        self, population: Population, costs: Float[np.ndarray, " formulas"], heats: Sequence[tuple]
    ) -> Found:
        """A few steps of fitting for all, more for those nearest the front, and a place for the best."""
        for steps, tolerance, count in heats:
            if not len(population):
                return []
            population, errors = self.sample.objective.fit(population, steps, tolerance)
            best = self.archive.most_promising(costs, errors, count)
            population, costs, errors = population[best], costs[best], errors[best]
        return self._keep(self._grammar.candidates(population, errors))

    def _keep(self, found: Found) -> Found:
        if self._is_measured:
            found = [
                each._replace(error=each.error * self._criterion.risk(each.nodes, self.sample.objective))
                for each in found
            ]
        self.archive.add(found)
        return found
