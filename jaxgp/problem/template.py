"""A fixed outer form round unknown functions, such as `a*x**3*f(z) + g(w)`."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxgp.formulas.nodes import Exact, Node, Nodes, subtree_ends
from jaxgp.formulas.parsing import parse
from jaxgp.problem.model import Model
from jaxgp_kernels.operators import SPELLINGS, Operator

MOST_CALLS, MOST_NODES = 8, 256
_MARK = re.compile(r"`(?:[^`]|``)*`|(?P<call>(?<![\w.])[^\W\d]\w*)\s*\(|[(),]")


class Call(NamedTuple):
    function: int
    arguments: tuple[Nodes, ...]
    """Their integers count the columns and then the named numbers."""


class Template(NamedTuple):
    outer: Nodes
    """Its integers count the columns, then the named numbers, then the calls."""
    width: int
    numbers: tuple[str, ...]
    functions: tuple[str, ...]
    calls: tuple[Call, ...]

    @classmethod
    def parse(cls, text: str, columns: Sequence[str], own: Sequence[Operator] = ()) -> Template:
        """Any name that is called and is no operator is a function, and any other unknown one a number."""
        nothing: Any = None
        arities = _arities(text, {*SPELLINGS, *map(str, own)}) if isinstance(text, str) else {}
        unknown = [Operator(name, arity, nothing, nothing, nothing) for name, arity in arities.items()]
        numbers = tuple(name for name in parse(text, None, [*own, *unknown])[1] if name not in columns)
        if clash := [name for name in arities if name in (*columns, *numbers)]:
            raise ValueError(
                f"In the template, {clash[0]!r} is both a function and a value; write * for a product"
            )
        parsed = parse(text, [*columns, *numbers], [*own, *unknown])[0]
        nodes = tuple(Exact(node) if isinstance(node, float) else node for node in parsed)
        if not 0 < sum(node in unknown for node in nodes) <= MOST_CALLS or len(nodes) > MOST_NODES:
            raise ValueError(
                f"A template needs 1 to {MOST_CALLS} calls of unknown functions, such as f(x), in up to "
                f"{MOST_NODES} nodes. A wholly known form goes to FormulaRegressor"
            )
        ends, outer, calls, at = subtree_ends(nodes), list[Node](), list[Call](), 0
        while at < len(nodes):
            if (function := nodes[at]) not in unknown:
                outer, at = [*outer, function], at + 1
                continue
            if any(node in unknown for node in nodes[at + 1 : ends[at]]):
                raise ValueError(
                    f"In the template, {function} takes another unknown function; give it that one's columns"
                )
            starts = [at + 1]
            while ends[starts[-1]] < ends[at]:
                starts.append(ends[starts[-1]])
            outer.append(len(columns) + len(numbers) + len(calls))
            calls.append(Call(unknown.index(function), tuple(nodes[start : ends[start]] for start in starts)))
            at = ends[at]
        return cls(tuple(outer), len(columns), numbers, tuple(arities), tuple(calls))

    @property
    def fixed(self) -> Nodes:
        """All nodes of the outer form and of the calls' arguments."""
        return (*self.outer, *[node for call in self.calls for nodes in call.arguments for node in nodes])

    def first_call(self, function: int) -> int:
        return [call.function for call in self.calls].index(function)

    def model(self, bodies: Sequence[Nodes], numbers: np.ndarray) -> Model:
        """The whole formula. Its parameters are the named numbers, and then those of each body."""
        models = list(map(Model.untied, bodies))
        firsts = np.cumsum([len(numbers), *[len(model.places) for model in models]]).tolist()
        nodes, places = list[Node](), list[int]()

        def write(part: Nodes) -> None:
            for node in part:
                if type(node) is not int or node < self.width:
                    nodes.append(node)
                elif (at := node - self.width) < len(numbers):
                    nodes.append(float(numbers[at]))
                    places.append(at)
                else:
                    write_call(self.calls[at - len(numbers)])

        def write_call(call: Call) -> None:
            own = iter(models[call.function].places)
            for node in bodies[call.function]:
                if type(node) is float:
                    places.append(firsts[call.function] + next(own))
                write(call.arguments[node] if type(node) is int else (node,))

        write(self.outer)
        return Model(tuple(nodes), tuple(places))

    def parameters(self, bodies: Sequence[Nodes], numbers: np.ndarray) -> np.ndarray:
        return np.array([*numbers, *[node for body in bodies for node in body if type(node) is float]])

    def split(self, bodies: Sequence[Nodes], parameters: np.ndarray) -> tuple[tuple[Nodes, ...], np.ndarray]:
        """The inverse of `parameters`."""
        values = iter(parameters[len(self.numbers) :].tolist())
        filled = tuple(tuple(next(values) if type(n) is float else n for n in body) for body in bodies)
        return filled, parameters[: len(self.numbers)]


def _arities(text: str, known: set[str]) -> dict[str, int]:
    """For each unknown name that is called, how many arguments it first has."""
    calls: list[list[Any]] = []
    unclosed: list[list[Any]] = []
    for mark in _MARK.finditer(text):
        if mark["call"] or mark[0] == "(":
            unclosed.append([mark["call"], 1])
            calls.append(unclosed[-1])
        elif unclosed and mark[0] == ",":
            unclosed[-1][1] += 1
        elif unclosed and mark[0] == ")":
            unclosed.pop()
    arities: dict[str, int] = {}
    for name, arity in calls:
        if name and name not in known and arities.setdefault(name, arity) != arity:
            raise ValueError(
                f"In the template, {name} takes {arities[name]} arguments in one place and {arity} in another"
            )
    return arities
