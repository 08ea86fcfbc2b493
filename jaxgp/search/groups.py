"""One form for many groups. Each turn searches from another group's rows, with fits that span several."""

import functools
from dataclasses import replace

import numpy as np

from jaxgp.evolution import Task
from jaxgp.formulas.algebra.centring import centred
from jaxgp.formulas.algebra.rewriting import expanded, without_nested_fractions
from jaxgp.formulas.nodes import Nodes, distinct
from jaxgp.problem.groups import Companion, GroupedObjective, Groups
from jaxgp.problem.objective import Objective
from jaxgp.search.settings import Settings
from jaxgp.selection.grammar import Grammar
from jaxgp.selection.group_criterion import GroupCriterion, of_group
from jaxgp.selection.group_finish import GroupMember, finish_groups
from jaxgp.selection.pruning import neighbours
from jaxgp.selection.solutions import Solution, survivors

JUDGED_GROUPS, JUDGED_ROWS, FEWEST_ROWS = 16, 2048, 6
"""Forms are compared on the largest groups and on so many rows in all. A group needs the last to count."""
COMPANIONS, COMPANION_ROWS = 4, 128
PRUNINGS = 6
"""How often after a turn the best form may give way to a neighbour."""
ROUND_NUMBERS = (0.5, 1, 2)
"""A number that the groups share, or could, is also tried as one of these."""
PLAIN_COST = 16
"""A form this cheap that leaves only noise needs no second opinion."""


class GroupViews:
    count = 1

    def __init__(self, task: Task, groups: Groups) -> None:
        if np.sum(groups.sizes >= FEWEST_ROWS) < 2:
            raise ValueError(f"A search by groups needs at least two groups of {FEWEST_ROWS} rows or more")
        self._task, self._all, self._grammar = task, groups, Grammar(task)
        order = np.lexsort([np.random.default_rng(0).random(len(groups)), -groups.sizes])[:JUDGED_GROUPS]
        fewest = max(FEWEST_ROWS, int(groups.sizes[order[1]]) // 4)
        self._chosen = np.sort(order[groups.sizes[order] >= fewest])
        self._groups = groups.take(self._chosen).thinned(JUDGED_ROWS // len(self._chosen))

    def first(self, seed: int) -> list[Solution]:
        return self._criterion([]).fitted([(float(self._groups.rows.y.mean()),)], 0)

    def view(self, turn: int, known: list[Solution]) -> Task:
        pivot = self._pivot(turn)
        thin = self._criterion(known if turn else []).weighted.thinned(COMPANION_ROWS)
        steps = self._groups.tree(pivot)[:COMPANIONS]
        order = [pivot, *[target for _, target in steps]]
        companions = [
            Companion(Objective(thin.rows_of(target), self._task.loss), order.index(source))
            for source, target in steps
        ]
        X, y, weights, _ = self._all.rows_of(self._chosen[pivot])
        guesses = [*self._task.guesses, *[of_group(solution, pivot) for solution in known]]
        objective = functools.partial(GroupedObjective, companions=companions)
        return replace(self._task, X=X, y=y, weights=weights, guesses=guesses, objective=objective)

    def judged(self, turn: int, view: Task, found: list[Nodes], known: list[Solution]) -> list[Solution]:
        pivot, criterion = self._pivot(turn), self._criterion(known if turn else [])
        forms = {each.form: each.nodes for each in filter(None, map(self._grammar.candidate, found))}
        solutions = [
            *[criterion.solution(each.parts[0], each.numbers) for each in known],
            *criterion.fitted([*forms.values()], pivot),
        ]
        criterion = self._criterion(sorted(solutions, key=lambda each: each.length))
        new = [criterion.solution(each.parts[0], each.numbers) for each in solutions]
        solutions, tried = survivors([*new, *criterion.shared(new)]), set[tuple]()
        while (best := solutions[0]).form not in tried and len(tried) < PRUNINGS:
            tried.add(best.form)
            nodes, rows = of_group(best, pivot), criterion.objectives[pivot]
            rivals = neighbours(self._grammar, nodes, rows.X, rows.root_weights, ROUND_NUMBERS)
            new = criterion.fitted([*[each.nodes for each in rivals], *self._spellings(nodes)], pivot)
            solutions = survivors(
                [*solutions, *new, *criterion.shared([each for each in new if each.form != best.form])]
            )
        return solutions

    def whole(self, solution: Solution) -> Nodes:
        return of_group(solution, 0)

    def is_exact(self, solution: Solution) -> bool:
        return self._criterion([]).is_exact(solution)

    def patience(self, solution: Solution) -> int:
        is_random = self._criterion([solution]).correlation(solution) < len(self._groups.codes) ** -0.5
        if not (is_random and solution.loss < Settings.measured_share * self._groups.variance_within):
            return 2
        return int(self._grammar.cost(self._grammar.read(solution.parts[0]), solution.parts[0]) > PLAIN_COST)

    def finished(self, solutions: list[Solution]) -> list[GroupMember]:
        return finish_groups(self._criterion(solutions), solutions, self._all)

    @np.errstate(all="ignore")
    def _criterion(self, known: list[Solution]) -> GroupCriterion:
        return GroupCriterion(self._grammar, self._groups, [each for each in known if each.length < np.inf])

    def _pivot(self, turn: int) -> int:
        return int(np.argsort(-self._groups.sizes, kind="stable")[turn % len(self._groups)])

    def _spellings(self, nodes: Nodes) -> list[Nodes]:
        """Whether a number can be shared depends on how the form is written."""
        term = self._grammar.read(nodes)
        forms = [term, without_nested_fractions(term), expanded(term)]
        spelled = map(self._grammar.spell, [*map(centred, forms), *forms])
        return [each for each in distinct(spelled) if each and self._grammar.allows_nodes(each)]
