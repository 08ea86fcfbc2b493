"""A GMDH layer: the full quadratic in every pair of inputs, solved at once from moments of the rows.

A unit's six coefficients go with `1, a, b, a², b², ab`.
"""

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


Moments = Float[Array, "6 columns columns"]
"""Weighted sums over rows of `ab`, `a²b`, `a³b`, `a²b²`, `yab` and `y²`, where column 0 is all ones."""
Part = Float[Array, "tiles columns+2 rows"]
"""The inputs, the target and the weights, in tiles that are padded with rows of no weight."""


def moments(inputs: Float[Array, "columns rows"], y: Array, weights: Array) -> Moments:
    lines = jnp.concatenate([jnp.ones_like(inputs[:1]), inputs])
    weighted, squares = weights * lines, lines * lines
    products = jnp.stack([weighted, weighted * lines, weighted * squares, weighted * y]) @ lines.T
    fourth = (weighted * lines) @ squares.T
    return jnp.stack([*products[:3], fourth, products[3], jnp.full_like(fourth, weights @ y**2)])


def pairs(columns: int) -> np.ndarray:
    """The two inputs of each unit."""
    return np.array(np.triu_indices(columns, 1))


@jax.jit
def solve_layer(sums: Float[Array, "2 6 columns columns"]) -> Float[Array, "units 7"]:
    """Each unit's least-squares coefficients on one set of rows, and its mean squared error on another."""
    fitting, ranking = sums
    gram, right = _normal_equations(fitting)
    system = jnp.concatenate([gram + RIDGE * gram[0, 0] * jnp.eye(6)[..., None], right[:, None]], axis=1)
    for k in range(6):  # Gauss-Jordan, with the units along the vector axis
        pivot = system[k] / system[k, k]
        system = (system - system[:, k, None] * pivot).at[k].set(pivot)
    coefficients, (gram, right) = system[:, 6], _normal_equations(ranking)
    excess = jnp.sum(coefficients * (jnp.sum(gram * coefficients, axis=1) - 2 * right), axis=0)
    return jnp.column_stack([coefficients.T, jnp.maximum(ranking[5, 0, 0] + excess, 0) / gram[0, 0]])


def _normal_equations(sums: Moments) -> tuple[Array, Array]:
    a, b = 1 + pairs(sums.shape[1] - 1)

    def place(p: int, q: int) -> tuple:
        """Where the moment of `a**p * b**q` stands."""
        (p, first), (q, second) = sorted([(p, a), (q, b)], key=lambda side: -side[0])
        if q == 0:  # one factor goes to the other side
            return max(p - 2, 0) + 0 * a, first * (p > 0), first * (p > 1)
        return (3 if q == 2 else p - 1) + 0 * a, first, second

    gram = np.array([[place(*(row + column)) for column in _POWERS] for row in _POWERS])
    left, right = np.array([0 * a, a, b, a, b, a]), np.array([0 * a, 0 * a, 0 * a, a, b, b])
    return sums[gram[:, :, 0], gram[:, :, 1], gram[:, :, 2]], sums[4, left, right]


def monomials(a: Array, b: Array) -> Array:
    return jnp.stack([jnp.ones_like(a), a, b, a * a, b * b, a * b], axis=-2)


def quadratic(c: Any, a: Any, b: Any) -> Any:
    return c[0] + a * (c[1] + c[3] * a) + b * (c[2] + c[4] * b + c[5] * a)


def in_tiles(lines: np.ndarray, room: int) -> np.ndarray:
    """A `Part`, with `room` for at least as many rows as the lines have."""
    tile = min(-(-room // 128) * 128, TILE)
    padded = np.zeros((len(lines), -(-room // tile) * tile))
    padded[:, : lines.shape[1]] = lines
    return padded.reshape(len(padded), -1, tile).swapaxes(0, 1)


class Layers(NamedTuple):
    survivors: Any
    """For each layer and survivor, its two inputs and its six coefficients."""
    depth: int
    low: float
    high: float


@jax.jit
def signals(inputs: Float[Array, "columns rows"], layers: Layers) -> Float[Array, "columns+width rows"]:
    """The inputs and then the last layer's outputs. Working them out anew is cheap beside their moments."""

    def advance(layer: Array, outputs: Array) -> Array:
        survivors, lines = layers.survivors[layer].T, jnp.concatenate([inputs, outputs])
        a, b = survivors[:2].astype(jnp.int32)
        return quadratic(survivors[2:, :, None], lines[a], lines[b]).clip(layers.low, layers.high)

    blank = jnp.zeros((layers.survivors.shape[1], inputs.shape[1]))
    return jnp.concatenate([inputs, lax.fori_loop(0, layers.depth, advance, blank)])


@jax.jit
def layer_moments(parts: tuple[Part, Part], layers: Layers) -> Float[Array, "2 6 columns columns"]:
    """What the next layer needs of each part."""

    def add_tile(sums: Moments, tile: Array) -> tuple[Moments, None]:
        return sums + moments(signals(tile[:-2], layers), tile[-2], tile[-1]), None

    columns = parts[0].shape[1] - 1 + layers.survivors.shape[1]
    return jnp.stack([lax.scan(add_tile, jnp.zeros((6, columns, columns)), part)[0] for part in parts])
