"""One form for many groups. Each turn searches from another group's rows, with fits that span several."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jaxgp.evolution import Task
from jaxgp.fitting.group_errors import ROUNDING, Estimates, GroupNoise
from jaxgp.fitting.groups import GlobalFit
from jaxgp.formulas.algebra.centring import centred
from jaxgp.formulas.algebra.rewriting import expanded, without_nested_fractions
from jaxgp.formulas.evaluation import linearize
from jaxgp.formulas.nodes import Nodes, columns_of, fitted_numbers, rounded
from jaxgp.genomes.packing import numbers_of
from jaxgp.problem import noise
from jaxgp.problem.groups import Companion, GroupedObjective, Groups
from jaxgp.problem.model import Model
from jaxgp.problem.objective import Objective
from jaxgp.search.turns import Solution, pareto, survivors
from jaxgp.selection.grammar import Grammar
from jaxgp.selection.neighbours import neighbours
from jaxgp.selection.plausibility import implausibility
from jaxgp.selection.sharing import best_sharing, described
from jaxgp_kernels.damping import Stop

JUDGED_GROUPS, JUDGED_ROWS = 16, 2048
"""Forms are compared on the largest groups, and on so many rows in all."""
FEWEST_ROWS = 6
COMPANIONS, COMPANION_ROWS = 4, 128
LEADERS, PRUNINGS = 5, 6
"""Forms for which sharing is tried after a turn; and how often the best may give way to a neighbour."""
LAW_SHARE = 0.02
"""The most of the groups' variance that a form may leave, for what is left to be taken for noise."""
MOST_NUMBERS = 1_000_000
"""Of all covariances on the front. Past that, the members that are furthest from the choice are left out."""
_STOP = Stop(100, 1e-10)


class GroupMember(NamedTuple):
    estimates: Estimates
    loss: float
    r2: float
    """The share of the variance within the groups that it explains."""
    description_length: float


class GroupViews:
    """A solution's one part is its form, and its numbers have a line for each judged group."""

    count = 1

    def __init__(self, task: Task, groups: Groups) -> None:
        self._task, self._all, self._grammar = task, groups, Grammar(task)
        order = np.lexsort([np.random.default_rng(0).random(len(groups)), -groups.sizes])[:JUDGED_GROUPS]
        if np.sum(groups.sizes >= FEWEST_ROWS) < 2:
            raise ValueError(f"A search by groups needs at least two groups of {FEWEST_ROWS} rows or more")
        self._chosen = np.sort(order[groups.sizes[order] >= max(FEWEST_ROWS, groups.sizes[order[1]] // 4)])
        self._groups = groups.take(self._chosen).thinned(JUDGED_ROWS // len(self._chosen))
        self._pivots = np.argsort(-self._groups.sizes, kind="stable")

    def first(self, seed: int) -> list[Solution]:
        self._weigh(None)
        return self._solutions([(float(self._groups.rows.y.mean()),)], 0)

    def view(self, turn: int, known: list[Solution]) -> Task:
        self._weigh(known[0] if turn else None)
        pivot, thin = self._pivot(turn), self._weighted.thinned(COMPANION_ROWS)
        steps = self._groups.tree(pivot)[:COMPANIONS]
        order = [pivot, *[target for _, target in steps]]
        companions = [
            Companion(Objective(thin.rows_of(target), self._task.loss), order.index(source))
            for source, target in steps
        ]
        X, y, weights, _ = self._all.rows_of(self._chosen[pivot])
        guesses = [*self._task.guesses, *[self._nodes(solution, pivot) for solution in known]]
        objective = functools.partial(GroupedObjective, companions=companions)
        return replace(self._task, X=X, y=y, weights=weights, guesses=guesses, objective=objective)

    def judged(self, turn: int, view: Task, found: list[Nodes], known: list[Solution]) -> list[Solution]:
        pivot = self._pivot(turn)
        forms = {each.form: each.nodes for each in filter(None, map(self._grammar.candidate, found))}
        solutions = [*known, *self._solutions([*forms.values()], pivot)]
        self._weigh(
            min((self._solution(each.parts[0], each.numbers) for each in solutions), key=lambda s: s.length)
        )
        solutions, tried = self._shared([], solutions), set()
        while (best := solutions[0]).form not in tried and len(tried) < PRUNINGS:
            tried.add(best.form)
            nodes, (X, _, weights, _) = self._nodes(best, pivot), self._weighted.rows_of(pivot)
            rivals = [*neighbours(self._grammar, nodes, X, np.sqrt(weights)), *self._spellings(nodes)]
            solutions = self._shared(solutions, self._solutions(rivals, pivot))
        return solutions

    def whole(self, solution: Solution) -> Nodes:
        return self._nodes(solution, 0)

    def is_exact(self, solution: Solution) -> bool:
        is_evidence = fitted_numbers(solution.parts[0]) + 2 < self._groups.sizes.max()
        return is_evidence and self._fit(solution.parts[0]).shares(solution.numbers).max() < 100 * ROUNDING

    def leaves_noise(self, solution: Solution) -> bool:
        (X, y, weights, _), codes = self._weighted.rows, self._groups.codes
        errors = np.sqrt(weights) * (y - self._fit(solution.parts[0]).predictions(solution.numbers))
        inputs = X[:, columns_of(solution.parts[0])[:6] or [0]]
        lagged = [
            noise.neighbour_correlation(inputs[codes == at], errors[codes == at])
            for at in range(len(self._groups))
        ]
        return solution.loss < LAW_SHARE * _variance_within(self._groups) and np.mean(lagged) < 1 / np.sqrt(
            len(y)
        )

    @np.errstate(all="ignore")
    def finished(self, solutions: list[Solution]) -> list[GroupMember]:
        """The front, fitted to every row of every group."""
        self._weigh(solutions[0])
        size, members, room = self._grammar.rules.complexity, list[GroupMember](), MOST_NUMBERS
        if self.is_exact(solutions[0]):
            solutions = [each for each in solutions if size(each.parts[0]) <= size(solutions[0].parts[0])]
        for at in sorted(pareto(solutions, [size(each.parts[0]) for each in solutions])):
            if not members or room >= len(self._all) * solutions[at].numbers.shape[1] ** 2:
                members += filter(None, [self._member(solutions[at])])
                room = MOST_NUMBERS - sum(member.estimates.directions.size for member in members)
        members = members or [*filter(None, [self._member(self.first(0)[0])])]
        marks = [Solution((), np.empty(0), each.loss, each.description_length) for each in members]
        return [members[at] for at in pareto(marks, [size(each.estimates.model.nodes) for each in members])]

    def _member(self, solution: Solution) -> GroupMember | None:
        fit = GlobalFit(Model.untied(solution.parts[0]), self._all)
        is_own = np.ptp(solution.numbers, axis=0) > 0
        values = (
            solution.numbers
            if len(self._chosen) == len(self._all)
            else fit.from_donors(solution.numbers, is_own, Stop(30, 1e-4))
        )
        if not fit.losses(values).sum() < np.inf:
            return None
        weighted = fit._replace(groups=GroupNoise.likeliest(fit, values, is_own).weighted(fit, values))
        # The judged rows may be too few to show that a number differs.
        inflation = self._inflation * max(self._all.sizes.mean() / JUDGED_ROWS, 1)
        rival = best_sharing(
            weighted, weighted.apart(values, np.ones_like(is_own), Stop(15, 1e-4)), inflation
        )
        values = weighted.together(values, is_own, Stop(15, 1e-4))
        if rival.length < described(weighted, values, is_own, inflation).length:
            values, is_own = rival.values, rival.is_own
        found = GroupNoise.likeliest(fit, values, is_own)
        values = fit._replace(groups=found.weighted(fit, values)).together(
            values, is_own, _STOP._replace(steps=30)
        )
        values = _with_few_digits(fit, values, is_own)
        loss = float(fit.losses(values).sum() / self._all.rows.weights.sum())
        r2 = 1 - loss / variance if (variance := _variance_within(self._all)) else 1.0
        return GroupMember(Estimates.of(fit, values, is_own, found), loss, r2, solution.length)

    def _pivot(self, turn: int) -> int:
        return int(self._pivots[turn % len(self._pivots)])

    def _fit(self, nodes: Nodes) -> GlobalFit:
        return GlobalFit(Model.untied(nodes), self._weighted)

    def _nodes(self, solution: Solution, group: int) -> Nodes:
        return Model.untied(solution.parts[0]).filled(solution.numbers[group]).nodes

    def _weigh(self, leader: Solution | None) -> None:
        """By the noise that the leader leaves. With none, each group counts the same."""
        groups, self._inflation = self._groups, 1.0
        self._weighted = groups.weighted(groups.rows.weights / groups.squares[groups.codes])
        if leader is not None:
            fit, values = GlobalFit(Model.untied(leader.parts[0]), groups), leader.numbers
            self._weighted = GroupNoise.likeliest(fit, values, np.ptp(values, axis=0) > 0).weighted(
                fit, values
            )
        self._objectives = [
            Objective(self._weighted.rows_of(at), self._task.loss) for at in range(len(groups))
        ]

    def _solutions(self, formulas: Sequence[Nodes], pivot: int) -> list[Solution]:
        """With all numbers fitted to each group, from those of the groups that are most like it."""
        if not formulas:
            return []
        population, steps = self._grammar.pack(formulas), self._groups.tree(pivot)
        constants = np.tile(population.constants, (len(self._groups), 1, 1))
        errors = np.full(constants.shape[:2], np.inf)
        for source, target in [(pivot, pivot), *steps, *[step[::-1] for step in reversed(steps)], *steps]:
            fitted, new = self._objectives[target].fit(
                population.with_genes(population.tokens, constants[source]), 40, 1e-6
            )
            is_better = new < 0.99 * errors[target]
            constants[target, is_better], errors[target, is_better] = (
                fitted.constants[is_better],
                new[is_better],
            )
        numbers = np.array([numbers_of(population.with_genes(population.tokens, each)) for each in constants])
        return [
            self._solution(nodes, numbers[:, at, : fitted_numbers(nodes)])
            for at, nodes in enumerate(formulas)
            if errors[:, at].sum() < np.inf
        ]

    def _solution(self, nodes: Nodes, values: np.ndarray) -> Solution:
        fit, is_own = self._fit(nodes), np.ptp(values, axis=0) > 0
        length, nodes = (
            described(fit, values, is_own, self._inflation).length,
            fit.model.filled(values[0]).nodes,
        )
        if not length < np.inf:
            return Solution((nodes,), values, np.inf, np.inf)
        term, rows = self._grammar.read(nodes), self._groups.rows_of(0)
        length += self._grammar.cost(term, self._grammar.spell(term) or nodes) + implausibility(
            term, linearize(nodes, rows.X)
        )
        loss = fit._replace(groups=self._groups).losses(values).sum() / self._groups.rows.weights.sum()
        return Solution((nodes,), values, float(loss), length)

    def _shared(self, done: list[Solution], new: list[Solution]) -> list[Solution]:
        """All the solutions, with the best sharing for those new ones that have most to hope from it."""

        def hope(solution: Solution) -> float:
            owns = np.sum(np.ptp(solution.numbers, axis=0) > 0)
            return solution.length - 1.5 * len(self._groups) * owns

        new = [self._solution(each.parts[0], each.numbers) for each in new] if not done else new
        known = {each.form for each in done if not (np.ptp(each.numbers, axis=0) > 0).all()}
        leaders = sorted(
            {
                each.form: each for each in sorted(new, key=hope, reverse=True) if each.form not in known
            }.values(),
            key=hope,
        )
        for each in leaders[:LEADERS]:
            fit, is_own = self._fit(each.parts[0]), np.ones(each.numbers.shape[1], bool)
            values = best_sharing(
                fit, fit.apart(each.numbers, is_own, Stop(10, 1e-4)), self._inflation
            ).values
            new = [*new, self._solution(each.parts[0], values)]
        return survivors([*done, *new], LEADERS)

    def _spellings(self, nodes: Nodes) -> list[Nodes]:
        """Whether a number can be shared depends on how the form is written."""
        term = self._grammar.read(nodes)
        forms = [term, without_nested_fractions(term), expanded(term)]
        spelled = map(self._grammar.spell, [*map(centred, forms), *forms])
        return [each for each in dict.fromkeys(spelled) if each and self._grammar.allows_nodes(each)]


def _with_few_digits(fit: GlobalFit, values: np.ndarray, is_own: np.ndarray) -> np.ndarray:
    """The shared values, which stand in the formula, with no more digits than keep every group's fit."""
    most = fit.shares(values) * (1 + 1e-4) + 1e-28
    trials = (np.where(is_own, values, rounded(values[0].tolist(), digits)) for digits in range(2, 16))
    return next((trial for trial in trials if (fit.shares(trial) <= most).all()), values)


def _variance_within(groups: Groups) -> float:
    _, y, weights, _ = groups.rows
    means = groups.sums(weights * y) / groups.sums(weights)
    return float(np.average((y - means[groups.codes]) ** 2, weights=weights))
