"""Which form some groups support: that of least description length, each group's numbers included."""

import math
from collections.abc import Sequence

import numpy as np

from jaxgp.fitting.group_errors import ROUNDING, GroupNoise
from jaxgp.fitting.groups import GlobalFit, Mask
from jaxgp.formulas.algebra.terms import Term
from jaxgp.formulas.evaluation import linearize
from jaxgp.formulas.nodes import Nodes, columns_of, fitted_numbers
from jaxgp.genomes.packing import numbers_of
from jaxgp.problem.groups import Groups
from jaxgp.problem.model import Model
from jaxgp.problem.noise import neighbour_correlation
from jaxgp.problem.objective import Objective
from jaxgp.selection.grammar import Grammar
from jaxgp.selection.oddities import handicap
from jaxgp.selection.plausibility import implausibility
from jaxgp.selection.prior import CURVE_COLUMNS
from jaxgp.selection.sharing import best_sharing, described
from jaxgp.selection.solutions import LEADERS, Solution
from jaxgp.selection.textbook import is_textbook_curve
from jaxgp_kernels.damping import Stop
from jaxgp_kernels.losses import SQUARED

SHORT_SIZE, SHORT_NUMBERS = 20, 5
"""Where even the best form of this size leaves smooth errors, rows count for less: more of them would only
buy a longer approximation."""
FEWEST_ROWS, FEWEST_IN_ALL = 20, 100
"""What they still count for, in each group and in all."""
SMOOTH = (0.05, 0.2)
"""The correlations of neighbouring errors between which those turn from chance into misfit."""
READABLE, PATCH = 25, 0.03
"""Every group shows much the same misfit, so together they would buy any patch for it. An odd curve that
still leaves one must lower the error by the second, as a logarithm, for each nat beyond the first."""
HOPE = 1.5
"""Nats for each group that sharing a number may save, by which forms are picked to try that."""


class GroupCriterion:
    """A solution's one part is its form, and its numbers have a line for each group."""

    def __init__(self, grammar: Grammar, groups: Groups, known: Sequence[Solution] = ()) -> None:
        """Rows are weighted by the noise that the first known solution leaves, or else by group scale."""
        self.grammar, self.groups, self.inflation = grammar, groups, 1.0
        self.weighted = groups.weighted(groups.rows.weights / groups.squares[groups.codes])
        if known:
            fit, values = GlobalFit(Model.untied(known[0].parts[0]), groups), known[0].numbers
            self.weighted = GroupNoise.likeliest(fit, values, own_numbers(known[0])).weighted(fit, values)
        if short := [
            each for each in known if each.size <= SHORT_SIZE and len(each.numbers.T) <= SHORT_NUMBERS
        ]:
            smoothness = float(np.clip(self.correlation(min(short, key=lambda each: each.loss)), 0, 0.99))
            most = max(len(groups.codes) / max(FEWEST_ROWS * len(groups), FEWEST_IN_ALL), 1)
            self.inflation = min((1 + smoothness) / (1 - smoothness), most)
        self.objectives = [Objective(self.weighted.rows_of(at), SQUARED) for at in range(len(groups))]

    def fitted(self, formulas: Sequence[Nodes], first: int) -> list[Solution]:
        """With all numbers each group's own. They spread from the `first` group to like ones, and back."""
        if not formulas:
            return []
        population, steps = self.grammar.pack(formulas), self.groups.tree(first)
        constants = np.tile(population.constants, (len(self.groups), 1, 1))
        errors = np.full(constants.shape[:2], np.inf)
        for source, target in [(first, first), *steps, *[step[::-1] for step in reversed(steps)], *steps]:
            starts = population.with_genes(population.tokens, constants[source])
            found, new = self.objectives[target].fit(starts, 30, 1e-5)
            is_better = new < 0.99 * errors[target]
            constants[target, is_better] = found.constants[is_better]
            errors[target, is_better] = new[is_better]
        numbers = np.array([numbers_of(population.with_genes(population.tokens, each)) for each in constants])
        return [
            self.solution(nodes, numbers[:, at, : fitted_numbers(nodes)])
            for at, nodes in enumerate(formulas)
            if errors[:, at].sum() < np.inf
        ]

    def solution(self, nodes: Nodes, values: np.ndarray) -> Solution:
        fit = GlobalFit(Model.untied(nodes), self.weighted)
        length = described(fit, values, np.ptp(values, axis=0) > 0, self.inflation).length
        nodes = fit.model.filled(values[0]).nodes
        if not (length < math.inf and math.isfinite(sum((term := self.grammar.read(nodes)).numbers))):
            return Solution((nodes,), values, math.inf, math.inf)
        loss = fit._replace(groups=self.groups).losses(values).sum() / self.groups.rows.weights.sum()
        found = Solution((nodes,), values, float(loss), length)
        return found._replace(length=length + self._length_of_form(term, found))

    def shared(self, solutions: Sequence[Solution]) -> list[Solution]:
        """Those that have most to hope from it, with their numbers shared as far as that pays."""

        def hope(solution: Solution) -> float:
            return solution.length - HOPE * len(self.groups) * own_numbers(solution).sum()

        forms = {each.form: each for each in sorted(solutions, key=hope, reverse=True)}
        found = []
        for (nodes,), values, *_ in sorted(forms.values(), key=hope)[:LEADERS]:
            fit = GlobalFit(Model.untied(nodes), self.weighted)
            values = fit.apart(values, np.ones(values.shape[1], bool), Stop(10, 1e-4))
            found.append(self.solution(nodes, best_sharing(fit, values, self.inflation).values))
        return found

    def correlation(self, solution: Solution) -> float:
        """Of each row's error with those of its nearest neighbours in its group."""
        (X, y, weights, _), codes = self.weighted.rows, self.groups.codes
        prediction = GlobalFit(Model.untied(solution.parts[0]), self.groups).predictions(solution.numbers)
        X, errors = X[:, columns_of(solution.parts[0])[:6] or [0]], np.sqrt(weights) * (y - prediction)
        each = [neighbour_correlation(X[codes == at], errors[codes == at]) for at in range(len(self.groups))]
        return float(np.mean(each))

    def is_exact(self, solution: Solution) -> bool:
        shares = GlobalFit(Model.untied(solution.parts[0]), self.weighted).shares(solution.numbers)
        return len(solution.numbers.T) + 2 < self.groups.sizes.max() and shares.max() < 100 * ROUNDING

    def _length_of_form(self, term: Term, solution: Solution) -> float:
        """In nats, with the handicaps for odd parts and for a curve that only patches a misfit."""
        (nodes,), rows = solution.parts, len(self.groups.codes) / self.inflation
        formula = linearize(nodes, self.objectives[0].X)
        cost = self.grammar.cost(term, self.grammar.spell(term) or nodes)
        length = cost + implausibility(term, formula)
        oddness = math.log(handicap(term, formula, cost))
        is_odd_curve = len(columns_of(nodes)) <= CURVE_COLUMNS and not is_textbook_curve(term)
        if is_odd_curve and length > READABLE and not self.is_exact(solution):
            oddness += PATCH * (length - READABLE) * np.interp(self.correlation(solution), SMOOTH, [0, 1])
        return length + rows / 2 * float(oddness)


def own_numbers(solution: Solution) -> Mask:
    return np.ptp(solution.numbers, axis=0) > 0


def of_group(solution: Solution, group: int) -> Nodes:
    return Model.untied(solution.parts[0]).filled(solution.numbers[group]).nodes
