"""The seeds that an episode can add to its evolution. Each stage gives the formulas that it found."""

from collections.abc import Iterator, Sequence

import numpy as np

from jaxgp.formulas.algebra.rewriting import columns_in, expanded, subterms
from jaxgp.formulas.algebra.terms import ONE, Term
from jaxgp.formulas.nodes import Nodes
from jaxgp.search.archive import ParetoArchive
from jaxgp.search.evolving import Evolution, Found
from jaxgp.search.sample import Sample
from jaxgp.search.sampling import sample_for_a_law
from jaxgp.search.seeds import curves, peeling, polynomials, power_laws, sums
from jaxgp.search.seeds.bent_powers import bent_powers
from jaxgp.search.seeds.skeletons import skeletons
from jaxgp.search.seeds.transforms import LOGARITHM, PLAIN, POWERS, SQUARE, TRANSFORMS, Target, targets
from jaxgp.search.settings import Pursuit
from jaxgp.selection.grammar import Candidate
from jaxgp.selection.prior import ANGLE_RANGES


class Stages(Evolution):
    aside: Sequence[Candidate] = ()
    """Formulas fitted to more rows than the sample, which may be too few to show their worth."""

    def start(self, known: Sequence[Nodes], guesses: Sequence[Nodes] = ()) -> Found:
        """Known formulas, guesses and lines through them, a constant, lines, polynomials and power laws."""
        sample = self.sample.near(constant := (self.sample.objective.constant,))
        found = self._carry_over([constant, *known, *guesses])
        lines = sums.with_lines(sample, list(map(self._grammar.read, guesses))) + sums.straight_lines(sample)
        lines += curves.baselines(sample) if len(sample.focus) == 1 else []
        return found + self._admit([*lines, *power_laws.power_laws(sample)])

    def seed_laws(self) -> Iterator[Found]:
        """Products of factors, and sums and ratios of products."""
        yield self._admit(power_laws.products_of_factors(self._linear, self._library.factors))
        yield from self._seed_sums(ONE)

    def seed_laws_with_outer_factors(self) -> Iterator[Found]:
        """The same after dividing out what seems to be a factor of the law, and then the dearer seeds."""
        sample, best = self._linear, self._grammar.read(self.archive.front[-1].nodes)
        outsides = power_laws.plain_powers(sample), power_laws.lone_factors(best)
        for outside in {outside.shape: outside for outside in outsides if outside.factors}.values():
            yield from self._seed_sums(outside)
        for target in targets(sample, [PLAIN]):
            yield self._admit(sums.quadratic_roots(target, self._library.products))
        yield self._admit(skeletons(sample, self._rng))
        yield self._admit(power_laws.products_of_factors(sample, self._library.fine_factors))

    def seed_angles(self) -> Iterator[Found]:
        """Polynomials and their ratios again, with each column in turn as an angle in radians."""
        outside = power_laws.plain_powers(sample := self._linear)
        inside = [column for column in sample.focus if column not in columns_in(outside)]
        for angle in inside if len(inside) <= self._settings.angle_columns else ():
            if ANGLE_RANGES[0] < np.ptp(sample.X[:, angle]) < ANGLE_RANGES[1]:
                found = polynomials.polynomials(sample, POWERS, outside, angle)
                yield self._admit(found + polynomials.rationals(sample, TRANSFORMS, outside, angle))

    def seed_long_sums(self) -> Iterator[Found]:
        """For measured data, where many small effects add up."""
        yield from self.recombine()
        sample, settings = self._linear, self._settings
        for target in targets(sample, [PLAIN, LOGARITHM]):
            yield self._admit(self._sums([target], settings.long_sums))
        for target in targets(sample, POWERS[:4], power_laws.plain_powers(sample)):
            yield self._admit(self._sums([target], settings.measured_inner_sums))
        yield self._admit(power_laws.products_of_factors(sample, self._library.factors))

    def seed_curves(self) -> Iterator[Found]:
        """Bent powers; then sums of like features, and then of any, from the baselines up."""
        sample, depth, alike = self._for_curves(self._settings.feature_rows), self._settings.feature_depth, []
        if self._criterion.objective.is_squared and (laws := bent_powers(self._criterion)):
            yield self._set_aside(self._grammar.fitted(laws, sample.objective))
        for found in curves.like_terms(sample, depth + 1):
            alike += found
            yield self._set_aside(found)
        view = sample.near(self.archive.front[0].nodes)
        starts = sample.candidates([*curves.baselines(view), *power_laws.power_laws(view)[-1:]])
        self._set_aside(starts)
        starts += curves.best_unlike(sample, alike, 1)
        yield from map(self._set_aside, curves.curves(sample, self._for_curves(), starts, depth))

    def extend_curves(self) -> Iterator[Found]:
        """The best formula, and two others, with a further feature."""
        front = sorted(self.archive.front, key=lambda each: self._criterion.description_length(each.nodes))
        starts = [front[at] for at in sorted({0, *self._rng.integers(len(front), size=2).tolist()})]
        yield from map(self._keep, curves.curves(self.sample, self._for_curves(), starts, 1))

    def peel(self) -> Iterator[Found]:
        """Seeds again, for what is left of the target after the trusted parts of the best formulas."""
        best = [member.nodes for member in self.archive.front[-self._settings.peeled_formulas :]]
        remainders = peeling.commonest_remainders(self._linear, best, self._settings.peeled_sites)
        for rest, put, _ in [*remainders, *peeling.shifted_by_one(self._linear)]:
            found = power_laws.products_of_factors(rest, self._library.factors)
            found += polynomials.polynomials(rest, POWERS, power_laws.plain_powers(rest))
            found += self._sums(targets(rest, [PLAIN, SQUARE, LOGARITHM]), self._settings.peeled_sums)
            yield self._admit(list(map(put, found)))

    def recombine(self) -> Iterator[Found]:
        """Add up the best terms of different formulas."""
        formulas = [
            self._grammar.read(each.nodes)
            for each in self.archive.nearest_the_front(self._settings.recombined)
        ]
        found = [term for formula in formulas for term in (*expanded(formula).summands, *subterms(formula))]
        yield self._admit(sums.sums_of_found_terms(self._linear, found))

    def _seed_sums(self, outside: Term) -> Iterator[Found]:
        sample, settings = self._linear, self._settings
        yield self._admit(self._sums(plain := targets(sample, [PLAIN], outside), settings.sums))
        found = polynomials.polynomials(sample, TRANSFORMS, outside)
        yield self._admit(found + polynomials.rationals(sample, TRANSFORMS, outside))
        yield self._admit(self._sums(targets(sample, TRANSFORMS[1:], outside), settings.inner_sums))
        yield self._admit([term for target in plain for term in sums.ratios(target, self._library.products)])

    def _sums(self, aims: Sequence[Target], pursuit: Pursuit) -> list[Term]:
        return [term for aim in aims for term in sums.sums(aim, self._library.products, **pursuit._asdict())]

    @property
    def _linear(self) -> Sample:
        return self.sample.near(self.archive.front[-1].nodes)

    def _for_curves(self, rows: int = 0) -> Sample:
        """That many of the criterion's rows, or all."""
        leader = min((member.nodes for member in self.archive.front), key=self._criterion.description_length)
        sample = sample_for_a_law(
            self._criterion, leader, rows or len(self._criterion.y), self._settings, self._rng
        )
        return Sample(self._grammar, sample.objective, self.sample.focus, self._settings)

    def _set_aside(self, found: Found) -> Found:
        archive, old = ParetoArchive(self.archive.floor, self._settings, [*self.aside, *found]), self.aside
        self.aside = sorted(archive.nearest_the_front(self._settings.set_aside), key=lambda each: -each.error)
        return self._carry_over([member.nodes for member in self.aside if member not in old])
