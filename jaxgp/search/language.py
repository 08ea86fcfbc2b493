"""What a task's formulas may be made of, and what each costs."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from jaxgp.evolution.strategy import Task
from jaxgp.formulas.algebra import from_nodes
from jaxgp.formulas.custom import own_among
from jaxgp.formulas.nodes import Node, Nodes, arity
from jaxgp.formulas.rewriting import factored, rebuilt, snapped, without_nested_fractions
from jaxgp.formulas.spelling import Speller
from jaxgp.formulas.terms import Column, Term, as_term
from jaxgp.search.cost import cost_of
from jaxgp_kernels.operators import OPERATORS


class Candidate(NamedTuple):
    term: Term
    nodes: Nodes
    cost: float
    loss: float


class Language:
    def __init__(self, task: Task) -> None:
        self.spell, self.own = Speller(task.operators), own_among(task.operators)
        self.max_size, self.rules, self.units = task.max_size, task.rules, task.rules.units
        least, _, self.has_zero, _ = task.rows.extremes
        self.columns = [as_term(Column(index, bool(value >= 0))) for index, value in enumerate(least[:-1])]

    def read(self, nodes: Sequence[Node]) -> Term:
        return factored(from_nodes(nodes, self.columns))

    def cost(self, term: Term) -> float:
        return self.candidate(term).cost

    def candidate(self, term: Term, loss: float = math.inf) -> Candidate:
        nodes = self.spell(term) or ()
        return Candidate(term, nodes, cost_of(term, nodes, self.rules), loss)

    def allows(self, term: Term, is_whole: bool = True) -> bool:
        return self._obeys(self.spell(term) or (), is_whole)

    def admitted(self, terms: Iterable[Term], reach: float = 0.1) -> list[Term]:
        """Those that are allowed. One that is too complex may fit once its coefficients near 1 are gone."""

        def forms(term: Term) -> Iterator[Term]:
            yield term
            excess = self.rules.complexity(self.spell(term) or ()) - self.max_size
            if 0 < excess <= (2 + len(term.numbers)) * (1 + self.rules.costs.get(OPERATORS["*"], 1)):
                for form in (term, without_nested_fractions(term)):
                    yield rebuilt(form, lambda inner: snapped(inner, reach))

        return [form for term in terms if (form := next(filter(self.allows, forms(term)), None))]

    def allows_nodes(self, nodes: Sequence[Node]) -> bool:
        return not self._other_operators(nodes) and self._obeys(nodes, is_whole=True)

    def objection(self, nodes: Sequence[Node]) -> str:
        """Why a formula is not allowed."""
        if others := self._other_operators(nodes):
            return f"needs the operator {others[0]}"
        if self.units and not self.units.agree(nodes, is_whole=True):
            return "has units that do not agree"
        return (
            "breaks the constraints" if self.rules.complexity(nodes) <= self.max_size else "exceeds max_size"
        )

    def _other_operators(self, nodes: Sequence[Node]) -> list[Node]:
        return [node for node in nodes if arity(node) and node not in self.spell.operators.values()]

    def _obeys(self, nodes: Sequence[Node], is_whole: bool) -> bool:
        return 0 < self.rules.complexity(nodes) <= self.max_size and self.rules.allow(nodes, is_whole)

    def unit_of(self, term: Term) -> float:
        return self.units.of(self.spell(term) or ()) if self.units else 0.0
