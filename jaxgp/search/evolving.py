"""Evolution on one sample: children are made as arrays, raced through the fitting kernel, and archived."""

import collections
import functools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxgp.evolution.splicing import gene_hashes
from jaxgp.formulas.algebra.rewriting import thawed
from jaxgp.formulas.algebra.terms import Term
from jaxgp.formulas.nodes import Nodes
from jaxgp.genomes.packing import CAPACITY
from jaxgp.genomes.population import Population
from jaxgp.problem.noise import rounding_error
from jaxgp.search.archive import ParetoArchive, Plateau
from jaxgp.search.dictionaries.library import Library
from jaxgp.search.edits.blind import blind_edits
from jaxgp.search.edits.generation import Generation
from jaxgp.search.edits.guided import guided_edits, plain_edits, shortening_edits
from jaxgp.search.edits.kit import Kit
from jaxgp.search.sample import Sample
from jaxgp.search.seeds.exponents import FreeExponents
from jaxgp.search.settings import Heat
from jaxgp.selection.criterion import Criterion
from jaxgp.selection.grammar import Candidate
from jaxgp.selection.identities import rewritings
from jaxgp_kernels.encoding import CONSTANT, FIXED

Found = list[Candidate]


class Evolution:
    """For measured data, the archive ranks formulas by the error to expect on new rows."""

    def __init__(
        self, sample: Sample, criterion: Criterion, rng: np.random.Generator, is_measured: bool = False
    ) -> None:
        self.sample, self._criterion, self._rng, self._is_measured = sample, criterion, rng, is_measured
        self._grammar, self._settings = sample.grammar, sample.settings
        floor = max(sample.floor, rounding_error(sample.y, sample.objective.weights))
        self.archive = archive = (Plateau if sample.is_distilled else ParetoArchive)(floor, sample.settings)
        # A closure over `self` would be a cycle, and keep the dictionaries in memory long after the episode.
        self._library = Library(
            sample, lambda: [sample.grammar.read(each.nodes) for each in archive.front], rng
        )
        self._tries, self._edited = collections.Counter[int](), set[int]()

    @property
    def pace(self) -> float:
        """On more rows there are fewer generations and parents, so that episodes take about equally long."""
        return min(1, self._settings.exact_rows / len(self.sample.y)) ** self._settings.pace_exponent

    @property
    def law_cost(self) -> float:
        """A cap on parents, for a law. Past the shortest description, the front only fits noise."""
        shortest = min(self.archive.front, key=self.sample.description_length)
        return min(self._settings.short_law, shortest.cost + self._settings.past_the_shortest)

    def evolve(self, most_cost: float) -> Found:
        """One generation: edit a few parents in every way, and race the children."""
        settings, rng = self._settings, self._rng
        parents = self.archive.parents(max(2, round(settings.parents * self.pace)), most_cost, rng)
        generation = Generation(self._kit, parents, rng)
        fresh = [at for at, parent in enumerate(parents) if parent.form not in self._edited]
        self._edited.update(parent.form for parent in parents)
        guided = guided_edits(generation, settings.measured_discount**self._is_measured)
        edits = [*guided, *plain_edits(generation, fresh), *blind_edits(generation)]
        edits += shortening_edits(generation) if self.sample.is_distilled else []
        children, costs = generation.children(edits)
        is_raced = self._is_worth_fitting(children) & (costs < most_cost + settings.overshoot)
        found = self._race(children[is_raced], costs[is_raced], settings.heats)
        if rng.random() < settings.rewriting:
            term = self._grammar.read(parents[0].nodes)
            loosened = self._free_exponents.fitted(self._free_exponents.loosened(term, rng), 1)
            found += self._admit([*loosened, thawed(term), *rewritings(term)])
        return found

    def polished(self, candidate: Candidate) -> Found:
        return self._keep(self._grammar.fitted([candidate.nodes], self.sample.objective, 100, 0))

    @functools.cached_property
    def _kit(self) -> Kit:
        return Kit(self.sample, self._library)

    @functools.cached_property
    def _free_exponents(self) -> FreeExponents:
        return FreeExponents(self.sample)

    def _is_worth_fitting(self, children: Population) -> Bool[np.ndarray, " children"]:
        # A rare child with more numbers than formulas of its size tend to have would cost a compile.
        most_numbers = max(CAPACITY, self._grammar.max_size // 3 + 1)
        is_new = self._count_tries(children) <= self._settings.tries
        return is_new & ((children.tokens == CONSTANT).sum(axis=1) <= most_numbers)

    def _count_tries(self, population: Population) -> Int[np.ndarray, " formulas"]:
        """How often each genome has come up, whatever its fitted numbers."""
        used = np.flatnonzero(((population.tokens != FIXED) | (population.constants != 0)).any(axis=0))
        counts, genes = [], gene_hashes(population.tokens[:, used], population.constants[:, used], used)
        for key in genes.sum(axis=1).tolist():
            self._tries[key] += 1
            counts.append(self._tries[key])
        return np.array(counts, int)

    def _carry_over(self, formulas: Sequence[Nodes]) -> Found:
        """Formulas that were fitted to other rows."""
        return self._keep(self._grammar.fitted(formulas, self.sample.objective, *self._settings.refit))

    def _admit(self, terms: Sequence[Term]) -> Found:
        if not (terms := self._grammar.allowed(terms)):
            return []
        population = self._grammar.pack(list(map(self._grammar.spell, terms)))
        return self._race(
            population, np.array(list(map(self._grammar.cost, terms))), [self._settings.seed_heat]
        )

    def _race(
        self, population: Population, costs: Float[np.ndarray, " formulas"], heats: Sequence[Heat]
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
            risks = [self._criterion.risk(each.nodes, self.sample.objective) for each in found]
            found = [each._replace(error=each.error * risk) for each, risk in zip(found, risks, strict=True)]
        self.archive.add(found)
        return found
