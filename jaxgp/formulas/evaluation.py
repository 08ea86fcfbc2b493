"""A formula's values and Jacobian in NumPy. It is slower than the kernel's sums, but keeps every row."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from jaxgp.formulas.nodes import Node, fold, subtree_ends
from jaxgp_kernels.host_calls import on_host
from jaxgp_kernels.operators import Operator

_PARTIALS: dict[str, Callable[..., tuple]] = {
    "+": lambda _, a, b: (1.0, 1.0),
    "-": lambda _, a, b: (1.0, -1.0),
    "*": lambda _, a, b: (b, a),
    "/": lambda value, a, b: (1 / b, -value / b),
    "pow": lambda value, a, b: (b * a ** (b - 1), value * np.log(np.abs(a))),
    "neg": lambda _, a: (-1.0,),
    "abs": lambda _, a: (np.sign(a),),
    "square": lambda _, a: (2 * a,),
    "sqrt": lambda value, a: (0.5 / value,),
    "exp": lambda value, a: (value,),
    "log": lambda _, a: (1 / a,),
    "sin": lambda _, a: (np.cos(a),),
    "cos": lambda _, a: (-np.sin(a),),
    "tanh": lambda value, a: (1 - value * value,),
    "arcsin": lambda _, a: ((1 - a * a) ** -0.5,),
    "arccos": lambda _, a: (-((1 - a * a) ** -0.5),),
    "arctan": lambda _, a: (1 / (1 + a * a),),
    "maximum": lambda _, a, b: (a >= b, a < b),
}
"""From `(value, *operands)`. JAX gives the same for any operator, but takes a compile and 50 µs a call."""


class Linearization(NamedTuple):
    """A formula on some rows, node by node in prefix order."""

    nodes: Sequence[Node]
    values: Float[np.ndarray, "nodes rows"]
    adjoints: Float[np.ndarray, "nodes rows"]
    """The slope of the whole formula along each node's value. As in the kernel, an infinite one is 0."""
    ends: list[int]
    """One past the last node of each subtree."""

    @property
    def prediction(self) -> Float[np.ndarray, " rows"]:
        return self.values[0]

    @property
    def fitted(self) -> list[int]:
        """Where the fitted numbers stand."""
        return [at for at, node in enumerate(self.nodes) if type(node) is float]

    @property
    def jacobian(self) -> Float[np.ndarray, "numbers rows"]:
        return self.adjoints[self.fitted]

    def slopes_along_logs(self) -> dict[int, Float[np.ndarray, " rows"]]:
        """For each column that the formula uses, its slope along that column's logarithm."""
        slopes: dict[int, Any] = {}
        for at, node in enumerate(self.nodes):
            if type(node) is int:
                slopes[node] = slopes.get(node, 0) + self.adjoints[at] * self.values[at]
        return slopes


def values_of(nodes: Sequence[Node], X: Float[np.ndarray, "rows columns"]) -> Float[np.ndarray, " rows"]:
    values: Any = fold(
        nodes, X.T.__getitem__, np.float64, lambda operator, *operands: operator.numpy(*operands)
    )
    return values if np.ndim(values) else np.full(len(X), values)


@np.errstate(all="ignore")
def linearize(nodes: Sequence[Node], X: Float[np.ndarray, "rows columns"], seed: Any = 1.0) -> Linearization:
    """By reverse-mode differentiation. Every adjoint is multiplied by `seed`, such as root weights."""
    ends, (values, adjoints) = subtree_ends(nodes), np.empty((2, len(nodes), len(X)))
    operands = {
        at: (at + 1, ends[at + 1])[: node.arity]
        for at, node in enumerate(nodes)
        if isinstance(node, Operator)
    }
    for at, node in reversed(list(enumerate(nodes))):
        if isinstance(node, Operator):
            values[at] = node.numpy(*[values[operand] for operand in operands[at]])
        else:
            values[at] = node if isinstance(node, float) else X[:, node]
    adjoints[0] = seed
    for at, places in operands.items():
        partials = _partials(nodes[at])(values[at], *[values[operand] for operand in places])
        for operand, partial in zip(places, partials, strict=True):
            np.multiply(adjoints[at], partial, out=adjoints[operand])
    adjoints[~np.isfinite(adjoints)] = 0
    return Linearization(nodes, values, adjoints, ends)


@functools.lru_cache(64)
def _partials(operator: Operator) -> Callable[..., tuple]:
    compiled = jax.jit(lambda *operands: jax.vjp(operator.jax, *operands)[1](jnp.ones_like(operands[0])))
    return _PARTIALS.get(operator.name) or (lambda _, *operands: on_host(compiled, *operands))
