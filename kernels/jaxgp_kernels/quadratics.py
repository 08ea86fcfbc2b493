"""A GMDH layer: the full quadratic in every pair of inputs, solved at once from moments of the rows.

A unit's six coefficients go with `1, a, b, a², b², ab`.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float

_POWERS = np.array([(0, 0), (1, 0), (0, 1), (2, 0), (0, 2), (1, 1)])
TILE = 2048
RIDGE = 1e-11
"""Keeps the solve finite where inputs are constant or collinear."""


class Moments(NamedTuple):
    """Weighted sums over rows, so those of several tiles add up. Column 0 of the inputs is all ones."""

    inputs: Float[Array, "4 columns columns"]
    """Of `a*b`, `a²*b`, `a³*b` and `a²*b²`."""
    target: Float[Array, "columns columns"]
    """Of `y*a*b`."""
    target_squares: Array


def moments(inputs: Float[Array, "columns rows"], y: Array, weights: Array) -> Moments:
    lines = jnp.concatenate([jnp.ones_like(inputs[:1]), inputs])
    weighted, squares = weights * lines, lines * lines
    products = jnp.stack([weighted, weighted * lines, weighted * squares, weighted * y]) @ lines.T
    return Moments(
        jnp.concatenate([products[:3], ((weighted * lines) @ squares.T)[None]]), products[3], weights @ y**2
    )


def pairs(columns: int) -> np.ndarray:
    """The two inputs of each unit."""
    return np.array(np.triu_indices(columns, 1))


def solve_layer(fitting: Moments, ranking: Moments) -> tuple[Float[Array, "units 6"], Float[Array, " units"]]:
    """Each unit's least-squares coefficients on one set of rows, and its mean squared error on another."""
    gram, right = _normal_equations(fitting)
    system = jnp.concatenate([gram + RIDGE * gram[0, 0] * jnp.eye(6)[..., None], right[:, None]], axis=1)
    for k in range(6):  # Gauss-Jordan, with the units along the vector axis
        pivot = system[k] / system[k, k]
        system = (system - system[:, k, None] * pivot).at[k].set(pivot)
    coefficients, (gram, right) = system[:, 6], _normal_equations(ranking)
    excess = jnp.sum(coefficients * (jnp.sum(gram * coefficients, axis=1) - 2 * right), axis=0)
    return coefficients.T, jnp.maximum(ranking.target_squares + excess, 0) / gram[0, 0]


def _normal_equations(sums: Moments) -> tuple[Array, Array]:
    a, b = 1 + pairs(sums.target.shape[0] - 1)

    def place(p: int, q: int) -> tuple:
        """Where the moment of `a**p * b**q` stands."""
        (p, first), (q, second) = sorted([(p, a), (q, b)], key=lambda side: -side[0])
        if q == 0:  # one factor goes to the other side
            return max(p - 2, 0) + 0 * a, first * (p > 0), first * (p > 1)
        return (3 if q == 2 else p - 1) + 0 * a, first, second

    gram = np.array([[place(*(row + column)) for column in _POWERS] for row in _POWERS])
    left, right = np.array([0 * a, a, b, a, b, a]), np.array([0 * a, 0 * a, 0 * a, a, b, b])
    return sums.inputs[gram[:, :, 0], gram[:, :, 1], gram[:, :, 2]], sums.target[left, right]


def monomials(a: Array, b: Array) -> Array:
    return jnp.stack([jnp.ones_like(a), a, b, a * a, b * b, a * b], axis=-2)


def quadratic(c: Any, a: Any, b: Any) -> Any:
    return c[0] + a * (c[1] + c[3] * a) + b * (c[2] + c[4] * b + c[5] * a)


class Rows(NamedTuple):
    """Rows in tiles, padded with rows of no weight. The last lines of inputs are a layer's outputs."""

    inputs: Float[Array, "tiles columns rows"]
    y: Float[Array, "tiles rows"]
    weights: Float[Array, "tiles rows"]

    @classmethod
    def cut(cls, inputs: np.ndarray, y: np.ndarray, weights: np.ndarray, outputs: int) -> "Rows":
        tile = min(-(-len(y) // 128) * 128, TILE)
        padded = np.zeros((len(inputs) + outputs + 2, -(-len(y) // tile) * tile))
        padded[: len(inputs), : len(y)], padded[-2:, : len(y)] = inputs, (y, weights)
        tiles: Any = padded.reshape(len(padded), -1, tile)
        return cls(tiles[:-2].swapaxes(0, 1), tiles[-2], tiles[-1])


@functools.partial(jax.jit, donate_argnums=0)
def next_layer(
    parts: tuple[Rows, Rows], survivors: Float[Array, "width 8"], low: float, high: float
) -> tuple[tuple[Rows, Rows], Float[Array, "units 7"]]:
    """Replace the outputs by the survivors', then fit every unit on the first part and rank it on the second.

    A survivor is its two inputs and its coefficients, and a unit its coefficients and its error.
    """
    (a, b), coefficients = survivors[:, :2].T.astype(jnp.int32), survivors[:, 2:].T[..., None]

    def advanced(rows: Rows) -> tuple[Rows, Moments]:
        def add_tile(sums: Moments, tile: Rows) -> tuple[Moments, Array]:
            outputs = quadratic(coefficients, tile.inputs[a], tile.inputs[b]).clip(low, high)
            inputs = jnp.concatenate([tile.inputs[: -len(outputs)], outputs])
            return jax.tree.map(jnp.add, sums, moments(inputs, tile.y, tile.weights)), inputs

        nothing = jax.tree.map(jnp.zeros_like, jax.eval_shape(moments, *[array[0] for array in rows]))
        sums, inputs = lax.scan(add_tile, nothing, rows)
        return rows._replace(inputs=inputs), sums

    (fitting, fitting_sums), (ranking, ranking_sums) = map(advanced, parts)
    return (fitting, ranking), jnp.column_stack(solve_layer(fitting_sums, ranking_sums))
