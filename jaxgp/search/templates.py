"""A template's unknown functions. Each turn searches for one, and then all numbers are fitted together."""

import math
from dataclasses import replace

import numpy as np

from jaxgp.evolution import Task
from jaxgp.fitting.starts import best_start
from jaxgp.formulas.nodes import Exact, Nodes, columns_of, distinct, subtree_ends
from jaxgp.problem.noise import looks_random
from jaxgp.problem.template import Template
from jaxgp.search.seeds.bent_powers import bent_powers
from jaxgp.search.settings import Settings
from jaxgp.selection.evidence import Evidence
from jaxgp.selection.grammar import Grammar
from jaxgp.selection.pruning import neighbours
from jaxgp.selection.solutions import LEADERS, Solution, survivors
from jaxgp.selection.template_criterion import Draft, TemplateCriterion, replaced
from jaxgp.selection.template_finish import TemplateMember, finish_template
from jaxgp_kernels.operators import OPERATORS

PRUNED, PRUNINGS = 3, 12
"""After a turn, the neighbours of so many of the best solutions are tried, and of up to so many in all."""
START_ROWS, START_ROUNDS = 128, 2
_PLUS, _TIMES = OPERATORS["+"], OPERATORS["*"]


class TemplateViews:
    def __init__(self, task: Task, template: Template) -> None:
        self._criterion, self._template = TemplateCriterion(task, template), template
        self.count, self.whole = len(template.functions), self._criterion.whole

    def first(self, seed: int) -> list[Solution]:
        """Constant functions, or else straight ones, which also give the named numbers a better start."""
        template, criterion = self._template, self._criterion
        arities = [len(template.calls[template.first_call(at)].arguments) for at in range(self.count)]
        lines = tuple(
            (*[n for at in range(arity) for n in (_PLUS, _TIMES, 1.0, at)], 1.0) for arity in arities
        )
        solutions = criterion.solutions([self._started(((1.0,),) * self.count, seed)])
        if template.numbers or not solutions:
            for each in criterion.solutions([self._started(lines, seed)]):
                grammars = [Grammar(criterion.view(each, function)) for function in range(self.count)]
                solutions += [each] * all(map(Grammar.allows_nodes, grammars, each.parts, strict=True))
        if not solutions:
            raise ValueError("The template is not finite on every row for any constant or straight functions")
        return survivors(solutions)

    def view(self, turn: int, known: list[Solution]) -> Task:
        guesses = distinct(solution.parts[turn % self.count] for solution in known[:LEADERS])
        return replace(self._criterion.view(known[0], turn % self.count, is_corrected=True), guesses=guesses)

    def judged(self, turn: int, view: Task, found: list[Nodes], known: list[Solution]) -> list[Solution]:
        function, base, criterion = turn % self.count, known[0], self._criterion
        alone = Evidence(view).criterion
        found = found if any(map(alone.is_exact, found)) else [*bent_powers(alone), *found]
        forms = {each.form: each.nodes for each in filter(None, map(alone.grammar.candidate, found))}
        bodies = sorted(forms.values(), key=alone.description_length)
        numbers = criterion.backfit(base).corrected()[0]
        drafts = [(replaced(base.parts, function, body), numbers) for body in bodies]
        if turn < self.count - 1:  # while other functions are unknown, only the view can tell what is good
            return [
                *criterion.solutions(drafts[:1], steps=0),
                *survivors([*known, *criterion.solutions(drafts)]),
            ]
        drafts += [
            (replaced(each.parts, function, body), each.numbers) for each in known[1:] for body in bodies[:1]
        ]
        solutions = survivors([*known, *criterion.solutions(drafts, base)])
        drafts = [each[:2] for each in solutions] + self._with_bent_powers(solutions[0])
        solutions = survivors([*solutions, *criterion.solutions(drafts, solutions[0])])
        tried = set[tuple]()
        while len(tried) < PRUNINGS and (new := [s for s in solutions[:PRUNED] if s.form not in tried]):
            tried |= {each.form for each in new}
            drafts = [draft for each in new for draft in self._neighbours(each)]
            solutions = survivors([*solutions, *criterion.solutions(drafts, solutions[0])])
        return solutions

    def is_exact(self, solution: Solution) -> bool:
        return self._criterion.plain.is_exact(self.whole(solution))

    def patience(self, solution: Solution) -> int:
        plain, nodes = self._criterion.plain, self.whole(solution)
        columns, errors = columns_of(nodes) or [0], plain.y - plain.values(nodes)
        is_random = all(
            looks_random(plain.X[:, view], errors) for view in [columns[:6], *[[at] for at in columns]]
        )
        return 0 if is_random and plain.error(nodes) < Settings.measured_share * plain.total_error else 2

    def finished(self, solutions: list[Solution]) -> list[TemplateMember]:
        return finish_template(self._criterion, solutions)

    def _started(self, bodies: tuple[Nodes, ...], seed: int) -> Draft:
        """By a multi-start."""
        template, rows = self._template, self._criterion.rows()
        model = template.model(bodies, np.ones(len(template.numbers)))
        unknown, rounds = np.full(len(model.ties), np.nan), START_ROUNDS if template.numbers else 1
        rows = rows.take(slice(None, None, 1 + len(rows.y) // START_ROWS))
        values = best_start(model, unknown, rows, (-np.inf, np.inf), self._criterion.task.loss, seed, rounds)
        return template.split(bodies, values)

    def _with_bent_powers(self, solution: Solution) -> list[Draft]:
        """A turn's view leaves the other functions free. Once they are known, a view can tell more."""
        if self.count == 1 or self.is_exact(solution):
            return []
        return [
            (replaced(solution.parts, function, body), solution.numbers)
            for function in range(self.count)
            for body in bent_powers(Evidence(self._criterion.view(solution, function)).criterion)
        ]

    def _neighbours(self, solution: Solution) -> list[Draft]:
        # A number of the template often stands in the rest of the law too.
        drafts, known = [], sorted({abs(n) for n in self._template.fixed if isinstance(n, float) and n % 1})
        for function, body in enumerate(solution.parts):
            grammar = Grammar(view := self._criterion.view(solution, function))
            # Another part of the template may take over a function's scale, or one of its factors.
            ones = [Exact(math.copysign(1, node) if type(node) is float else 1) for node in body]
            unscaled = [(*body[:at], ones[at], *body[end:]) for at, end in enumerate(subtree_ends(body))]
            rivals = [*filter(None, map(grammar.candidate, unscaled))]
            rivals += neighbours(grammar, body, view.X, np.sqrt(view.weights), known)
            drafts += [(replaced(solution.parts, function, each.nodes), solution.numbers) for each in rivals]
        return drafts
