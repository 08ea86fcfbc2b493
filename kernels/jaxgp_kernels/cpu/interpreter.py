"""Values and losses of a whole population, streamed over tiles of rows."""

import functools
import math

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float, Int

from jaxgp_kernels.cpu.loops import LANES, VECTOR_BYTES, in_lanes, native, outlined, repeat, wide_jit
from jaxgp_kernels.cpu.machines import Machine, as_graph, one_by_one
from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.losses import Loss
from jaxgp_kernels.padding import extended

TILE_BYTES = 2048
LONG = 1024
"""The rows of a table from which it pays to find what formulas share."""
ROWS_A_SLOT, MOST_SLOTS = 8, 1024
"""For shared values. It takes many rows to repay clearing a slot, and more slots would leave the cache."""


@wide_jit("encoding")
def values(
    tokens: Int[Array, "formulas length"],
    constants: Float[Array, "formulas length"],
    X: Float[Array, "rows features"],
    *,
    encoding: Encoding,
) -> Float[Array, "formulas rows"]:
    tile = _tile_size(X)

    def sweep(tokens: Array, constants: Array, X: Array) -> Array:
        @outlined
        def run_tile(index: Array, state: tuple) -> tuple:
            def store(out: Array, formula: Array, value: Array) -> Array:
                return lax.dynamic_update_slice(out, value[None], (formula, index * tile))

            return machine.run(_rows(X, index * tile, tile).T, store, *state)

        machine = _machine(tokens, constants, X, tile, encoding, skips_copies=False)
        out = jnp.zeros((len(tokens), len(X)), X.dtype)
        return repeat(math.ceil(len(X) / tile), run_tile, (out, machine.slots))[0]

    return native(sweep, tokens, constants, extended(X, tile))[:, : len(X)]


@wide_jit("encoding")
def mean_losses(
    tokens: Int[Array, "formulas length"],
    constants: Float[Array, "formulas length"],
    X: Float[Array, "rows features"],
    y: Float[Array, " rows"],
    weights: Float[Array, " rows"] | None,
    loss: Loss,
    *,
    encoding: Encoding,
) -> Float[Array, " formulas"]:
    """Weighted mean losses; infinity for a formula not finite on a row with weight. `loss` is a pytree."""
    rows, tile = len(X), _tile_size(X)

    def sweep(
        tokens: Array, constants: Array, loss: Loss, X: Array, y: Array, weights: Array | None
    ) -> tuple:
        @outlined
        def run_tile(index: Array, state: tuple) -> tuple:
            # The last tile is moved back to fit, so rows that it shares with the one before get no weight.
            first_row, (sums, *others) = index * tile, state
            row = jnp.minimum(first_row, len(X) - tile) + jnp.arange(tile, dtype=jnp.int32)
            weight = jnp.ones(tile, X.dtype) if weights is None else _rows(weights, first_row, tile)
            target = _rows(y, first_row, tile)
            weight = jnp.where((row >= first_row) & (row < rows), weight, 0)
            is_unweighted = weights is None and (rows % tile == 0 or first_row + tile <= rows)

            def store(parts: Array, formula: Array, value: Array) -> Array:
                plain = loss(value, target) + 0 * value  # NaN where the value is not finite
                losses = jnp.where(is_unweighted, plain, weighted_loss(loss, value, target, weight))
                part = functools.reduce(jnp.add, in_lanes(losses))
                return lax.dynamic_update_slice(parts, part, [formula * LANES])

            parts, slots = machine.run(_rows(X, first_row, tile).T, store, *others)
            return sums + parts, parts, slots

        machine = _machine(tokens, constants, X, tile, encoding, skips_copies=True)
        sums = jnp.zeros(len(tokens) * LANES, X.dtype)  # flat, and added once a tile, so that it vectorises
        start = sums, jnp.ones_like(sums), machine.slots  # equal arrays would cost a copy
        return repeat(math.ceil(len(X) / tile), run_tile, start)[0], machine.sources

    padded = (None if array is None else extended(array, tile) for array in (X, y, weights))
    sums, sources = native(sweep, tokens, constants, loss, *padded)
    return finite_or_worst(
        sums.reshape(-1, LANES).sum(axis=1)[sources] / (rows if weights is None else weights.sum())
    )


def weighted_loss(loss: Loss, prediction: Array, target: Array, weight: Array) -> Array:
    """Zero where the weight is, whatever the prediction, and NaN where any other is not finite."""
    return jnp.where(weight > 0, weight * loss(prediction, target) + (prediction - prediction), 0)


def finite_or_worst(losses: Array) -> Array:
    return jnp.where(jnp.isfinite(losses), losses, jnp.inf)


def _machine(
    tokens: Array, constants: Array, X: Array, tile: int, encoding: Encoding, skips_copies: bool
) -> Machine:
    rows, features = X.shape
    if rows < LONG:
        return one_by_one(tokens, constants, (features, tile), encoding)
    reach = min(rows // ROWS_A_SLOT, MOST_SLOTS, tokens.size)
    return as_graph(tokens, constants, (features, tile), encoding, reach, skips_copies)


def _tile_size(X: Array) -> int:
    """Rows in a tile: near-equal shares of the table, in whole vectors."""
    rows, size = len(X), X.dtype.itemsize
    tiles, step = math.ceil(rows * size / TILE_BYTES), 4 * VECTOR_BYTES // size
    return step * math.ceil(rows / tiles / step)


def _rows(array: Array, first: Array, count: int) -> Array:
    return lax.dynamic_slice_in_dim(array, first, count, allow_negative_indices=False)
