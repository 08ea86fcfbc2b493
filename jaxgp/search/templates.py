"""The unknown functions of a template. Each turn searches for one, and then all numbers are fitted together."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jaxgp.evolution import Task
from jaxgp.fitting.backfitting import Backfit
from jaxgp.fitting.covariance import Covariance
from jaxgp.fitting.normal_equations import model_sums
from jaxgp.fitting.starts import best_start
from jaxgp.fitting.tied import fit_models
from jaxgp.formulas.custom import own_among
from jaxgp.formulas.nodes import Exact, Nodes, columns_of, rounded
from jaxgp.formulas.rules import Rules
from jaxgp.problem import noise
from jaxgp.problem.table import Rows, Table
from jaxgp.problem.template import Template
from jaxgp.search.turns import Solution, pareto, survivors
from jaxgp.selection.evidence import MOST_ROWS, Evidence
from jaxgp.selection.front import Member
from jaxgp.selection.grammar import Grammar
from jaxgp.selection.neighbours import neighbours
from jaxgp.selection.rounding import is_as_good
from jaxgp.selection.writing import written
from jaxgp_kernels.damping import Stop
from jaxgp_kernels.losses import SQUARED
from jaxgp_kernels.operators import OPERATORS

LEADERS, PRUNINGS, FINALISTS = 5, 12, 16
"""Solutions kept besides the front; how often the best may give way to a neighbour; and how many of a batch
are fitted in full."""
NODE = 0.3
"""Nats for each node of a function, since numbers that cancel between functions cost nothing in the whole."""
START_ROWS, START_ROUNDS = 128, 2
LAW_SHARE = 0.02
"""The most of the variance that a solution may leave, for what is left to be taken for noise."""

Draft = tuple[tuple[Nodes, ...], np.ndarray]
"""A body for each function, and the named numbers."""


class TemplateMember(NamedTuple):
    member: Member
    solution: Solution


class TemplateViews:
    """The task's operators, size and rules bind each function, and not the outer form."""

    def __init__(self, task: Task, template: Template) -> None:
        self._task, self._template, self.count = task, template, len(template.functions)
        operators = (*OPERATORS.values(), *own_among([*task.operators, *template.outer]))
        self._criterion = Evidence(
            replace(task, operators=operators, max_size=10**6, rules=Rules())
        ).criterion
        self._rows = Rows(self._criterion.X, self._criterion.y, self._criterion.weights)

    def first(self, seed: int) -> list[Solution]:
        """Constant functions. Named numbers start where they suit straight ones, which is nearer the truth."""
        template, (plus, times) = self._template, (OPERATORS["+"], OPERATORS["*"])
        arities = [len(template.calls[template.first_call(at)].arguments) for at in range(self.count)]
        lines = tuple((*[n for at in range(arity) for n in (plus, times, 1.0, at)], 1.0) for arity in arities)
        drafts, rows = [], self._rows.take(slice(None, None, 1 + len(self._rows.y) // START_ROWS))
        for bodies in [((1.0,),) * self.count, lines][: 1 + bool(template.numbers)]:
            model = template.model(bodies, np.ones(len(template.numbers)))
            unknown = np.full(len(template.parameters(bodies, np.ones(len(template.numbers)))), np.nan)
            bounds = np.full((2, len(unknown)), [[-np.inf], [np.inf]])
            unknown[: len(model.ties)] = best_start(
                model,
                unknown[: len(model.ties)],
                rows,
                tuple(bounds[:, : len(model.ties)]),
                self._task.loss,
                seed,
                START_ROUNDS if template.numbers else 1,
            )
            drafts.append(template.split(bodies, np.nan_to_num(unknown, nan=1)))
        if not (solutions := survivors(self._solutions(drafts, self._rows), LEADERS)):
            raise ValueError("The template is not finite on every row for any constant functions")
        return solutions

    def view(self, turn: int, known: list[Solution]) -> Task:
        function = turn % self.count
        guesses = list(dict.fromkeys(solution.parts[function] for solution in known[:LEADERS]))
        return replace(self._view(known[0], function, is_corrected=True), guesses=guesses)

    def judged(self, turn: int, view: Task, found: list[Nodes], known: list[Solution]) -> list[Solution]:
        function, base, criterion = turn % self.count, known[0], Evidence(view).criterion
        forms = {each.form: each.nodes for each in filter(None, map(criterion.grammar.candidate, found))}
        bodies = sorted(forms.values(), key=criterion.description_length)
        rows = self._weighted(base)
        numbers = Backfit(self._template, self._criterion.objective, *base[:2]).corrected()[0]
        drafts = [(_with(base.parts, function, body), numbers) for body in bodies]
        if turn < self.count - 1:  # while other functions are unknown, only the view can tell what is good
            return [*self._solutions(drafts[:1], rows, steps=0), *known, *self._solutions(drafts, rows)]
        drafts += [(_with(each.parts, function, bodies[0]), each.numbers) for each in known[1:]]
        solutions = survivors([*known, *self._solutions(drafts, rows)], LEADERS)
        solutions = survivors(
            [*solutions, *self._solutions([s[:2] for s in solutions], self._weighted(solutions[0]))], LEADERS
        )
        tried = set()
        while (best := solutions[0]).form not in tried and len(tried) < PRUNINGS:
            tried.add(best.form)
            solutions = survivors(
                [*solutions, *self._solutions(self._neighbours(best), self._weighted(best))], LEADERS
            )
        return solutions

    def whole(self, solution: Solution) -> Nodes:
        return self._template.model(*solution[:2]).nodes

    def is_exact(self, solution: Solution) -> bool:
        return self._criterion.is_exact(self.whole(solution))

    def leaves_noise(self, solution: Solution) -> bool:
        criterion, nodes = self._criterion, self.whole(solution)
        columns, errors = columns_of(nodes) or [0], criterion.y - criterion.values(nodes)
        return criterion.error(nodes) < LAW_SHARE * criterion.total_error and all(
            noise.looks_random(criterion.X[:, view], errors)
            for view in [columns[:6], *[[at] for at in columns]]
        )

    @np.errstate(all="ignore")
    def finished(self, solutions: list[Solution]) -> list[TemplateMember]:
        """The front, fitted to every row."""

        def front(solutions: Sequence[Solution]) -> list[int]:
            sizes = [self._task.rules.complexity(self.whole(each)) for each in solutions]
            return [
                at
                for at in pareto(solutions, sizes)
                if sizes[at] <= sizes[0] or not self.is_exact(solutions[0])
            ]

        solutions = survivors(solutions, LEADERS)
        members = [self._member(solutions[at]) for at in sorted(front(solutions))]
        members = [each for each in members if math.isfinite(each.member.loss)]
        if not members:
            raise ValueError("No functions were found with which the template is finite on every row")
        return [members[at] for at in front([each.solution for each in members])]

    def _view(self, solution: Solution, function: int, is_corrected: bool) -> Task:
        X, y, weights, _ = Backfit(self._template, self._criterion.objective, *solution[:2]).view(
            function, is_corrected
        )
        return replace(self._task, X=X, y=y, weights=weights, loss=SQUARED)

    def _weighted(self, solution: Solution) -> Rows:
        criterion, prediction = self._criterion, self._criterion.values(self.whole(solution))
        return self._rows._replace(
            weights=criterion.weights * criterion.objective.likeliest_noise(prediction).weights(prediction)
        )

    def _neighbours(self, solution: Solution) -> list[Draft]:
        drafts = []
        for function, body in enumerate(solution.parts):
            view = self._view(solution, function, is_corrected=False)
            grammar = Grammar(view)
            # Another part of the template may take over a function's scale.
            unscaled = [
                _with(body, at, Exact(math.copysign(1, n))) for at, n in enumerate(body) if type(n) is float
            ]
            rivals = [found.nodes for each in unscaled if (found := grammar.candidate(each))]
            rivals += neighbours(grammar, body, view.X, np.sqrt(view.weights))
            drafts += [(_with(solution.parts, function, rival), solution.numbers) for rival in rivals]
        return drafts

    def _fitted(
        self, drafts: Sequence[Draft], data: Rows | Table, stop: Stop
    ) -> tuple[list[Draft], np.ndarray]:
        template = self._template
        models, starts = (
            [template.model(*each) for each in drafts],
            [template.parameters(*each) for each in drafts],
        )
        values, losses = fit_models(models, starts, data, self._task.loss, stop)
        return [
            template.split(bodies, each) for (bodies, _), each in zip(drafts, values, strict=True)
        ], losses

    def _solutions(self, drafts: Sequence[Draft], rows: Rows, steps: int = 60) -> list[Solution]:
        """A few steps of fitting for all, and more for those with the most promise and those on the front."""
        if len(drafts) > FINALISTS:
            drafts, losses = self._fitted(drafts, rows, Stop(8, 1e-3))
            sizes = np.array([sum(map(len, bodies)) for bodies, _ in drafts])
            promise = min(len(rows.y), 200) / 2 * np.log(losses - min(losses.min(), 0) + 1e-300) + 2 * sizes
            order = np.lexsort([losses, sizes])
            front = order[losses[order] <= np.minimum.accumulate(losses[order])]
            drafts = [drafts[at] for at in np.union1d(np.argsort(promise, kind="stable")[:FINALISTS], front)]
        drafts = self._fitted(drafts, rows, Stop(steps, 1e-7))[0] if drafts else []
        return [solution for each in drafts if (solution := self._solution(*each)).length < math.inf]

    def _solution(self, bodies: tuple[Nodes, ...], numbers: np.ndarray) -> Solution:
        criterion, nodes = self._criterion, self._template.model(bodies, numbers).nodes
        length = criterion.description_length(nodes) + NODE * sum(map(len, bodies))
        return Solution(bodies, numbers, criterion.objective.as_loss(criterion.error(nodes)), length)

    def _member(self, solution: Solution) -> TemplateMember:
        template, table, loss, criterion = self._template, self._task.table, self._task.loss, self._criterion
        if not (is_exact := self.is_exact(solution)):
            solution = Solution(
                *self._fitted([solution[:2]], table, Stop(8 if table.count > MOST_ROWS else 100, 1e-10))[0][
                    0
                ],
                *solution[2:],
            )
        nodes = self.whole(solution)
        for function, body in enumerate(solution.parts):
            tidy = written(Evidence(self._view(solution, function, is_corrected=False)).criterion, body)
            if is_as_good(
                criterion,
                self.whole(new := solution._replace(parts=_with(solution.parts, function, tidy))),
                nodes,
            ):
                solution = new
        shorter = (
            solution._replace(numbers=np.array(rounded(solution.numbers.tolist(), digits)))
            for digits in range(2, 16)
        )
        solution = next(
            (each for each in shorter if is_as_good(criterion, self.whole(each), nodes)), solution
        )
        model = template.model(*solution[:2])
        ((squares,), (gram,)), sample = (
            model_sums(model, model.parameters[None], table),
            table.sample(MOST_ROWS),
        )
        mean_loss = float(model_sums(model, model.parameters[None], table, loss)[0][0] / table.total_weight)
        covariance = Covariance(model, np.nan_to_num(gram), table, sample)
        if not is_exact and math.isfinite(mean_loss):
            covariance.allow_for_uneven_noise()
            covariance.allow_for_the_loss(loss)
            covariance.allow_for_correlated_errors(table.run(MOST_ROWS))
        found, places = covariance.uncertainty, list(model.places)
        found = found._replace(
            directions=found.directions[:, places], undetermined=found.undetermined[places]
        )
        r2 = 1 - squares / table.total_weight / table.target_variance if table.target_variance else 1
        return TemplateMember(
            Member(model.nodes, mean_loss, float(r2), solution.length, found),
            solution._replace(loss=mean_loss),
        )


def _with(items: tuple, at: int, item: object) -> tuple:
    return (*items[:at], item, *items[at + 1 :])
