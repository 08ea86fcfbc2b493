"""Stages that search an easier problem, and put what they find there back into the whole."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from jaxgp.fitting.linear import Vector
from jaxgp.formulas.algebra.arithmetic import multiply, power
from jaxgp.formulas.algebra.terms import MINUS, Term
from jaxgp.formulas.evaluation import values_of
from jaxgp.formulas.nodes import Nodes, columns_of, substituted
from jaxgp.problem.noise import relative_noise
from jaxgp.search.dictionaries.forms import natural_forms, random_forms
from jaxgp.search.edits.sites import regrouped
from jaxgp.search.evolving import Found
from jaxgp.search.sample import Sample
from jaxgp.search.seeds.short_forms import ShortForms
from jaxgp.search.seeds.similarity import Similarity, similarities
from jaxgp.search.seeds.splitting import MOST_PARTS, long_parts
from jaxgp.search.stages import Stages
from jaxgp.selection import prior

PUT_BACK = 4
"""Formulas from each easier problem."""


class Subproblems(Stages):
    _fewest_groups = math.inf
    """Of the reductions that were tried."""

    def split(self, nodes: Nodes = ()) -> Iterator[Found]:
        """Short forms for the curve in a formula, by default the best, or else for its long parts."""
        if not self._can_split:
            return
        best = regrouped(nodes or self.archive.front[-1].nodes, self._grammar, self._rng, by_columns=True)
        found = similarities(self.sample, best, self._rng) if len(columns_of(best)) > 1 else []
        curves = list({each.outside: each for each in found if len(each.groups) == 1}.values())
        for at in self._rng.permutation(len(curves))[:MOST_PARTS]:
            sample, restore = self._reduced(curves[at])
            yield self._admit(list(map(restore, self._short_forms(sample))))
        formulas = [best]
        for place, inner, target, roots in long_parts(self.sample, best) if len(curves) < MOST_PARTS else ():
            if inner:
                sample, restore_part = self._in_terms_of([inner], target, roots)
                forms = list(map(restore_part, self._short_forms(sample)))
            else:
                forms = self._short_forms(self.sample.with_target(target, roots, columns_of(best[place])))
            formulas = [
                (*old[: place.start], *new, *old[place.stop :])
                for old in formulas
                for new in [best[place], *forms]
            ]
            yield self._admit(list(map(self._grammar.read, formulas)))

    def reduce(self, nodes: Nodes) -> Iterator[Found]:
        """Search anew in the few quantities that a formula seems to depend on. Seeds reach further there."""
        found = similarities(self.sample, nodes, self._rng) if self._can_split else []
        merging = [each for each in found if len(each.groups) > 1 and each.merges_columns]
        if merging and len(merging[0].groups) < self._fewest_groups:
            self._fewest_groups = len(merging[0].groups)
            sample, restore = self._reduced(merging[0])
            inner = self._on(sample)
            stages = (
                inner.seed_laws(),
                inner.seed_angles(),
                inner._generations(self._settings.reduced_generations),
            )
            yield from self._put_back(inner, itertools.chain(*stages), restore)

    def invert(self) -> Iterator[Found]:
        """Search `1/y`, for a `y` with poles among the rows: no fit can move a pole past a row."""
        if not self._can_split:
            return
        y = 1 / self.sample.y
        weights = relative_noise(y, quantile=0.5).weights(y)
        inner = self._on(self.sample.with_target(y, np.sqrt(weights), self.sample.focus))
        stages = (
            inner.seed_laws(),
            inner.seed_laws_with_outer_factors(),
            inner._generations(self._settings.generations),
        )
        yield from self._put_back(
            inner, itertools.chain(*stages), lambda form: power(self._grammar.read(form), MINUS)
        )

    @property
    def _can_split(self) -> bool:
        """Units and shapes hold for a whole formula, and say nothing of its parts."""
        rules = self._grammar.rules
        return self.sample.objective.is_squared and self._kit.can_guide and not (rules.units or rules.shapes)

    def _on(self, sample: Sample) -> Subproblems:
        return Subproblems(sample, self._criterion, self._rng)

    def _generations(self, count: int) -> Iterator[Found]:
        return (self.evolve(self.law_cost) for _ in range(count))

    def _put_back(
        self, inner: Subproblems, stages: Iterator[Found], restore: Callable[[Nodes], Term]
    ) -> Iterator[Found]:
        """The best of an easier problem after each of its stages, until it is solved."""
        inner.start(())
        for _ in itertools.chain([[]], stages) if inner.archive.front else ():
            best = inner.archive.front[-PUT_BACK:]
            yield self._admit([restore(each.nodes) for each in best])
            if best[-1].error <= inner.archive.floor:
                return

    def _reduced(self, similarity: Similarity) -> tuple[Sample, Callable[[Nodes], Term]]:
        """The problem for the function of the groups, and from a formula for that to one for the whole."""
        sample, grammar, scale = self.sample, self._grammar, self.sample.values(similarity.outside)
        groups = list(map(grammar.spell_freely, similarity.groups))
        reduced, restore = self._in_terms_of(groups, sample.y / scale, sample.root_weights * scale)
        return reduced, lambda form: multiply(similarity.outside, grammar.read(restore(form)))

    def _in_terms_of(
        self, quantities: list[Nodes], y: Vector, root_weights: Vector
    ) -> tuple[Sample, Callable[[Nodes], Nodes]]:
        """A problem whose columns stand for some quantities, and from a formula in them to one in ours.

        The algebra trusts a column's sign, so each is stood for by a column of its own kind if one is free.
        """
        X, columns = self.sample.X.copy(order="F"), self._grammar.columns
        meanings: dict[int, Nodes] = {}
        for quantity in quantities:
            values, free = values_of(quantity, self.sample.X), set(range(len(columns))) - set(meanings)
            at = min(
                free,
                key=lambda at: (
                    columns[at].is_positive != (values.min() >= 0),
                    at not in columns_of(quantity),
                ),
            )
            X[:, at], meanings[at] = np.nan_to_num(values, posinf=0, neginf=0), quantity
        every = [meanings.get(at, (at,)) for at in range(len(columns))]
        sample = self.sample.with_target(y, root_weights, sorted(meanings), X)
        return sample, lambda form: substituted(form, *every)

    def _short_forms(self, sample: Sample) -> list[Nodes]:
        part, settings = self._on(sample), self._settings
        if not part._carry_over([(float(sample.objective.weights @ sample.y),)]):
            return []
        part._race(*ShortForms(part._kit, random_forms, prior.LINKS, self._rng).best(), settings.form_heats)
        if sample.grammar.number_cost > prior.FITTED:
            forms = ShortForms(part._kit, natural_forms, prior.NATURAL_LINKS, self._rng)
            part._race(*forms.best(), settings.form_heats)
        for _ in range(settings.form_generations):
            part.evolve(part.law_cost)
        return [each.nodes for each in part.archive.best_for_their_cost(PUT_BACK)]
