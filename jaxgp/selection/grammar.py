"""What a task's formulas may be made of, their simplest form, and what each costs."""

import copy
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from jaxgp.formulas.algebra.arithmetic import from_nodes
from jaxgp.formulas.algebra.rewriting import factored, rebuilt, snapped, without_nested_fractions
from jaxgp.formulas.algebra.spelling import Speller
from jaxgp.formulas.algebra.terms import Column, Term, as_term
from jaxgp.formulas.custom import own_among
from jaxgp.formulas.nodes import Exact, Node, Nodes, arity, cached
from jaxgp.genomes.packing import encoding_with, packed, unpacked
from jaxgp.genomes.population import Population
from jaxgp.problem.objective import Objective
from jaxgp.problem.task import Task
from jaxgp.selection import prior
from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.operators import OPERATORS, Operator

FAR = 3
"""A column is also counted from a nearby origin once it lies this many of its ranges from 0."""
REMEMBERED = 256
_MINUS = OPERATORS["-"]


class Candidate(NamedTuple):
    """A formula in its simplest form."""

    nodes: Nodes
    cost: float
    error: float
    form: int
    """A hash of everything but the values of its fitted numbers."""


class Grammar:
    number_cost = prior.FITTED

    def __init__(self, task: Task) -> None:
        self.operators, self.own = task.operators, own_among(task.operators)
        self.max_size, self.rules, self.units = task.max_size, task.rules, task.rules.units
        self._speller, self._free_speller = Speller(task.operators), Speller([*OPERATORS.values(), *self.own])
        least, greatest, self.has_zero, _ = task.table.extremes
        self.columns = [as_term(Column(index, bool(value >= 0))) for index, value in enumerate(least[:-1])]
        can_shift = _MINUS in self.operators and not self.units
        origins = map(_origin, least[:-1].tolist(), greatest[:-1].tolist(), strict=True) if can_shift else ()
        self.origins = {index: origin for index, origin in enumerate(origins) if origin}
        self.shifted = [
            as_term(Column(index, False, self.origins[index])) if index in self.origins else column
            for index, column in enumerate(self.columns)
        ]
        """Each column less its origin, if it has one. In those terms, a formula's numbers do not cancel."""
        self._meanings = self.columns + self.shifted
        self.read = cached(self._read, REMEMBERED)
        """The formula in normal form."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "read"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, read=cached(self._read, REMEMBERED))

    def _read(self, nodes: Sequence[Node]) -> Term:
        if places := self.shifts_in(nodes):
            nodes = list(nodes)
            for at in reversed(places):
                nodes[at : at + 3] = [len(self.columns) + nodes[at + 1]]  # type: ignore[operator]
        return factored(from_nodes(nodes, self._meanings))

    def thrifty(self) -> Grammar:
        """The same, where a fitted number also pays for its digits. So forms that need few come first."""
        grammar = copy.copy(self)
        grammar.number_cost = prior.FITTED + prior.DIGITS
        return grammar

    def shifts_in(self, nodes: Sequence[Node]) -> list[int]:
        """Where three nodes say `column - origin`."""
        return [
            at
            for at, node in enumerate(nodes if self.origins else ())
            if node is _MINUS
            and type(column := nodes[at + 1]) is int
            and type(origin := nodes[at + 2]) is Exact
            if origin == self.origins.get(column)
        ]

    def spell(self, term: Term) -> Nodes:
        """The term in the task's operators; no nodes if they cannot express it."""
        return self._speller(term) or ()

    def spell_freely(self, term: Term) -> Nodes:
        """The term in the task's operators, or failing that in any."""
        return self._speller(term) or self._free_speller(term) or ()

    @property
    def encoding(self) -> Encoding:
        return encoding_with(self.own)

    def pack(self, formulas: Sequence[Sequence[Node]]) -> Population:
        return packed(formulas, len(self.columns), self.own)

    def cost(self, term: Term, nodes: Nodes = ()) -> float:
        """In nats. `nodes` is how the term is spelled, if not in the usual way."""
        nodes = nodes or self.spell(term)
        linear = sum(isinstance(part.lone_base, Column) and bool(part.numbers) for part in term.summands)
        cost = sum(node_cost(node, self.number_cost) for node in nodes)
        cost -= prior.LINEAR_DISCOUNT * max(linear - 1, 0)
        cost += sum(
            prior.ORIGIN - node_cost(_MINUS) - node_cost(nodes[at + 2]) for at in self.shifts_in(nodes)
        )
        if len(term.summands) > 1:
            cost -= self._savings_on_like_terms(term.summands)
        if self.rules.costs:
            cost = max(cost + prior.COLUMN * (self.rules.complexity(nodes) - len(nodes)), 0.1 * len(nodes))
        return cost + (prior.UNIT * sum(self.units.numbers_with_units(nodes)) if self.units and nodes else 0)

    def candidate(self, nodes: Sequence[Node], error: float = math.inf) -> Candidate | None:
        """The formula simplified, or as it is if only that is allowed, or None."""
        if not math.isfinite(sum((term := self.read(nodes)).numbers)):
            return None
        for simple in self.allowed([term], reach=1e-9):
            return Candidate(self.spell(simple), self.cost(simple), error, simple.shape)
        if self.allows_nodes(nodes := tuple(nodes)):
            return Candidate(nodes, self.cost(term, nodes), error, term.shape)
        return None

    def candidates(self, population: Population, errors: Iterable[float]) -> list[Candidate]:
        """Those of some fitted formulas that are finite and allowed."""
        finite = [(at, float(error)) for at, error in enumerate(errors) if error < math.inf]
        return list(filter(None, (self.candidate(unpacked(population, at), error) for at, error in finite)))

    def fitted(
        self, formulas: Sequence[Nodes], objective: Objective, steps: int = 30, tolerance: float = 1e-6
    ) -> list[Candidate]:
        return self.candidates(*objective.fit(self.pack(formulas), steps, tolerance)) if formulas else []

    def allowed(self, terms: Iterable[Term], reach: float = 0.1) -> list[Term]:
        """Those that obey. One that is too complex may, once coefficients within `reach` of 1 are gone."""

        def forms(term: Term) -> Iterator[Term]:
            yield term
            excess = self.rules.complexity(self.spell(term)) - self.max_size
            if 0 < excess <= (2 + len(term.numbers)) * (1 + self.rules.costs.get(OPERATORS["*"], 1)):
                for form in (term, without_nested_fractions(term)):
                    yield rebuilt(form, lambda inner: snapped(inner, reach))

        return [form for term in terms if (form := next(filter(self.allows, forms(term)), None))]

    def allows(self, term: Term, is_whole: bool = True) -> bool:
        """A part of a formula need not have the target's unit."""
        return self._obeys(self.spell(term), is_whole)

    def allows_nodes(self, nodes: Sequence[Node]) -> bool:
        return not self.other_operators(nodes) and self._obeys(nodes, is_whole=True)

    def other_operators(self, nodes: Sequence[Node]) -> list[Node]:
        return [node for node in nodes if arity(node) and node not in self.operators]

    def objection(self, nodes: Sequence[Node]) -> str:
        """Why a formula is not allowed."""
        if others := self.other_operators(nodes):
            return f"needs the operator {others[0]}"
        if self.units and not self.units.agree(nodes, is_whole=True):
            return "has units that do not agree"
        is_small = self.rules.complexity(nodes) <= self.max_size
        return "breaks the constraints" if is_small else "exceeds max_size"

    def unit_of(self, term: Term) -> float:
        return self.units.of(self.spell_freely(term)) if self.units else 0.0

    def _savings_on_like_terms(self, summands: Sequence[Term]) -> float:
        """A term is like an earlier one if it has the same form, or is the next power in a polynomial."""
        repeats = [later for earlier, later in itertools.pairwise(summands) if earlier.shape == later.shape]
        powers = {part.factors[0]: part for part in summands if len(part.factors) == len(part.numbers) == 1}
        repeats += [
            part
            for (base, e), part in powers.items()
            if isinstance(base, Column) and e > 1 and (base, e - 1) in powers
        ]
        prices = [self.cost(part) - self.number_cost * len(part.numbers) for part in repeats]
        return sum(max(price + node_cost(_MINUS) - prior.LIKE_TERM, 0) for price in prices)

    def _obeys(self, nodes: Sequence[Node], is_whole: bool) -> bool:
        return 0 < self.rules.complexity(nodes) <= self.max_size and self.rules.allow(nodes, is_whole)


def node_cost(node: Node, number_cost: float = prior.FITTED) -> float:
    if isinstance(node, Operator):
        return prior.OWN_OPERATOR if node.recipe else prior.OPERATORS.get(node.name, prior.RARE_OPERATOR)
    if isinstance(node, Exact):
        return prior.NUMBERS.get(node, prior.RARE_NUMBER)
    return prior.COLUMN if isinstance(node, int) else number_cost


def _origin(least: float, greatest: float) -> float:
    """The roundest number near the middle of a column that lies far from 0; else 0."""
    span, middle = greatest - least, least / 2 + greatest / 2
    if not 0 < FAR * span < min(abs(least), abs(greatest)) or least * greatest < 0:
        return 0
    return next(
        near for digits in range(18) if abs((near := float(f"{middle:.{digits}e}")) - middle) <= span / 2
    )
