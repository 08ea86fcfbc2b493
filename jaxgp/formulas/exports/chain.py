"""Named equations, each in terms of the columns and of those before it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from jaxgp.formulas.custom import own_among
from jaxgp.formulas.nodes import Exact, Node, fold
from jaxgp_kernels.operators import Operator

if TYPE_CHECKING:
    from jaxgp.formulas.formula import Formula

T = TypeVar("T")


class Parameter(float):
    """A fitted number that is read from an array, at `place`."""

    place: int


class Chain(NamedTuple):
    columns: tuple[str, ...]
    steps: dict[str, "Formula"]
    """Their integers count the columns and then the steps. The last step is the prediction."""

    @property
    def inputs(self) -> list[int]:
        """The columns in use."""
        signals = {node for step in self.steps.values() for node in step.nodes if isinstance(node, int)}
        return sorted(signal for signal in signals if signal < len(self.columns))

    def run(
        self,
        column: Callable[[int], T],
        number: Callable[[float], T],
        apply: Callable[..., T],
        store: Callable[[str, T], T] = lambda _, value: value,
    ) -> T:
        """`fold` over each step in turn. Later steps see what `store` returns for a step's name and value."""
        signals = {at: column(at) for at in self.inputs}
        for at, (name, step) in enumerate(self.steps.items(), len(self.columns)):
            signals[at] = store(name, fold(step.nodes, signals.__getitem__, number, apply))
        return signals[at]

    def inlined(self) -> "Chain":
        return self._replace(steps={name: step.inlined() for name, step in self.steps.items()})

    def in_builtins(self) -> "Chain":
        """The chain with the user's own operators written out, which all of them must allow."""
        for step in self.steps.values():
            for operator in own_among(step.nodes):
                if not operator.definition:
                    raise ValueError(
                        f"The operator {operator.name!r} cannot be written in built-in operators, so the"
                        " formula has no such export. Its jax(), sympy() and latex() still work"
                    )
        return self.inlined()

    def parameterized(self) -> tuple["Chain", np.ndarray]:
        """The chain, inlined, with a `Parameter` for each fitted number, and their values in order."""
        fitted: list[Parameter] = []
        steps = {}
        for name, step in self.steps.items():
            marked = [Parameter(n) if type(n) is float and abs(n) != math.pi else n for n in step.nodes]
            # Marked before inlining, a number that a definition repeats is still one parameter.
            nodes = _with_whole_exponents_exact(replace(step, nodes=tuple(marked)).inlined().nodes)
            kept = set(map(id, nodes))
            fitted += [node for node in marked if isinstance(node, Parameter) and id(node) in kept]
            steps[name] = replace(step, nodes=tuple(nodes))
        for place, parameter in enumerate(fitted):
            parameter.place = place
        return self._replace(steps=steps), np.array(fitted, np.float64)


def constant_value(operator: Operator, operands: Sequence[float | None]) -> float | None:
    """The operator's value, or None if that of an operand is unknown."""
    if None in operands:
        return None
    with np.errstate(all="ignore"):
        return float(operator.numpy(*np.array(operands)))


def _with_whole_exponents_exact(nodes: Sequence[Node]) -> list[Node]:
    """A negative base has no derivative by its exponent, and no value once the exponent has moved."""

    def apply(operator: Operator, *operands: tuple[list[Node], Any]) -> tuple[list[Node], Any]:
        parts, values = map(list, zip(*operands, strict=True))
        if operator.name == "pow" and values[1] is not None and values[1].is_integer():
            parts[1] = [Exact(values[1])]
        return sum(parts, [operator]), constant_value(operator, values)

    whole: Any = fold(nodes, lambda at: ([at], None), lambda n: ([n], n), apply)
    return whole[0]
