"""Stages that search an easier problem, and put what they find there back into the whole."""

from collections.abc import Iterator

import numpy as np

from jaxgp.fitting.linear import Vector
from jaxgp.formulas.algebra.arithmetic import multiply, power
from jaxgp.formulas.algebra.terms import MINUS
from jaxgp.formulas.evaluation import values_of
from jaxgp.formulas.nodes import Nodes, columns_of, substituted
from jaxgp.problem.noise import relative_noise
from jaxgp.search.edits.sites import regrouped
from jaxgp.search.evolving import Found
from jaxgp.search.sample import Sample
from jaxgp.search.seeds.short_forms import ShortForms
from jaxgp.search.seeds.splitting import MOST_PARTS, Similarity, long_parts, similarities
from jaxgp.search.stages import Stages

PUT_BACK = 4
"""Formulas from each easier problem."""


class Subproblems(Stages):
    def split(self, nodes: Nodes = ()) -> Iterator[Found]:
        """Short forms for the curve in a formula, by default the best, or else for its long parts."""
        if not self._can_split:
            return
        best = regrouped(nodes or self.archive.front[-1].nodes, self._grammar, self._rng, by_columns=True)
        found, formulas = similarities(self.sample, best, self._rng), [best]
        yield from (self._seed_curve_of(found[at]) for at in self._rng.permutation(len(found))[:MOST_PARTS])
        for place, inner, *aim in long_parts(self.sample, best) if len(found) < MOST_PARTS else ():
            if inner:
                forms = self._curves_of(inner, *aim)
            else:
                forms = self._short_forms(self.sample.with_target(*aim, columns_of(best[place])))
            formulas = [
                (*old[: place.start], *new, *old[place.stop :]) for old in formulas for new in [best[place], *forms]
            ]
            yield self._admit(list(map(self._grammar.read, formulas)))

    def invert(self) -> Iterator[Found]:
        """Search `1/y`, for a `y` with poles among the rows: no fit can move a pole past a row."""
        if not self._can_split:
            return
        y = 1 / self.sample.y
        weights = relative_noise(y, quantile=0.5).weights(y)
        inverse = self._on(self.sample.with_target(y, np.sqrt(weights), self.sample.focus))
        for _ in inverse._whole_search():
            best = inverse.archive.front[-PUT_BACK:]
            yield self._admit([power(self._grammar.read(each.nodes), MINUS) for each in best])

    @property
    def _can_split(self) -> bool:
        """Units and shapes hold for a whole formula, and say nothing of its parts."""
        rules = self._grammar.rules
        return self.sample.objective.is_squared and self._kit.can_guide and not (rules.units or rules.shapes)

    def _on(self, sample: Sample) -> "Subproblems":
        return Subproblems(sample, self._criterion, self._rng)

    def _whole_search(self) -> Iterator[Found]:
        yield self.start(())
        yield from self.seed_laws()
        yield from self.seed_laws_with_outer_factors()
        yield from (self.evolve(self.law_cost) for _ in range(self._settings.generations))

    def _seed_curve_of(self, similarity: Similarity) -> Found:
        sample, grammar, scale = self.sample, self._grammar, self.sample.values(similarity.outside)
        forms = self._curves_of(grammar.spell_freely(similarity.group), sample.y / scale, sample.root_weights * scale)
        return self._admit([multiply(similarity.outside, grammar.read(form)) for form in forms])

    def _curves_of(self, quantity: Nodes, y: Vector, root_weights: Vector) -> list[Nodes]:
        """Short forms in a quantity. One of its columns stands for it, a signed one if any is."""
        column = min(columns_of(quantity), key=lambda at: self._grammar.columns[at].is_positive)
        X = self.sample.X.copy(order="F")
        X[:, column] = values_of(quantity, X)
        forms = self._short_forms(self.sample.with_target(y, root_weights, [column], X))
        return [substituted(form, *[quantity] * X.shape[1]) for form in forms]

    def _short_forms(self, sample: Sample) -> list[Nodes]:
        part, settings = self._on(sample), self._settings
        if not (
            np.isfinite(sample.X).all() and part._carry_over([(float(sample.objective.weights @ sample.y),)])
        ):
            return []
        part._race(*ShortForms(part._kit, self._rng).best(), settings.form_heats)
        for _ in range(settings.form_generations):
            part.evolve(part.law_cost)
        merits = {
            each: np.log(each.error) + settings.form_cost_weight * each.cost for each in part.archive.front
        }
        return [each.nodes for each in sorted(merits, key=merits.__getitem__)[:PUT_BACK]]
