"""Values and losses of a whole population, streamed over tiles of rows."""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float, Int

from jaxgp_kernels.cpu.instructions import apply
from jaxgp_kernels.cpu.loops import VECTOR_BYTES, fold, get, native, put, repeat, wide_jit
from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.losses import Loss
from jaxgp_kernels.lowering import LEFT, OPERATOR, RESULT, RIGHT, WIDTH, Program, lower
from jaxgp_kernels.operators import Operator

TILE_BYTES = 4096

Read = Callable[[Array, Array], Array]
"""An operand's tile, from `(slots, operand)`."""


def run(
    field: Callable[[Any], Array], count: Array, read: Read, slots: Array, encoding: Encoding
) -> tuple[Array, Array]:
    """Run one program on one tile, and return its value and the slots. `field(i)` reads its code."""

    def execute(step: Array, slots: Array) -> Array:
        at = WIDTH * (count - 1 - step)

        def branch(operator: Operator) -> Callable[[Array], Array]:
            return lambda slots: apply(
                operator, read(slots, field(at + LEFT)), read(slots, field(at + RIGHT))
            )

        # Writing the slot inside the branch would make JAX 0.10 copy every slot.
        value = lax.switch(field(at + OPERATOR), [branch(op) for op in encoding.operators], slots)
        return put(slots, value, field(at + RESULT))

    slots = repeat(count - 1, execute, slots)
    return jnp.where(count > 0, read(slots, field(LEFT)), jnp.nan), slots


@wide_jit("encoding")
def values(
    tokens: Int[Array, "formulas length"],
    constants: Float[Array, "formulas length"],
    X: Float[Array, "rows features"],
    *,
    encoding: Encoding,
) -> Float[Array, "formulas rows"]:
    rows = len(X)
    tile = _tile_size(X)
    X = _at_least(tile, X)

    def sweep(tokens: Array, constants: Array, X: Array) -> Array:
        def store(out: Array, formula: Array, value: Array, first_row: Array, _: None) -> Array:
            return lax.dynamic_update_slice(out, value[None], (formula, first_row))

        out = jnp.zeros((len(tokens), len(X)), X.dtype)
        return _sweep(tokens, constants, X, tile, encoding, lambda _: None, store, out)

    return native(sweep, tokens, constants, X)[:, :rows]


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
    rows = len(X)
    tile = _tile_size(X)

    def sweep(
        tokens: Array, constants: Array, loss: Loss, X: Array, y: Array, weights: Array | None
    ) -> Array:
        def load(first_row: Array) -> tuple[Array, Array]:
            # The last tile is moved back to fit, so rows that it shares with the one before get no weight.
            row = jnp.minimum(first_row, len(X) - tile) + jnp.arange(tile, dtype=jnp.int32)
            weight = jnp.ones(tile, X.dtype) if weights is None else _rows(weights, first_row, tile)
            return _rows(y, first_row, tile), jnp.where((row >= first_row) & (row < rows), weight, 0)

        def add(sums: Array, formula: Array, value: Array, _: Array, loaded: tuple[Array, Array]) -> Array:
            return put(sums, get(sums, formula) + fold(weighted_loss(loss, value, *loaded)), formula)

        sums = jnp.zeros((len(tokens), VECTOR_BYTES // X.dtype.itemsize), X.dtype)
        return _sweep(tokens, constants, X, tile, encoding, load, add, sums)

    padded = (None if array is None else _at_least(tile, array) for array in (X, y, weights))
    sums = native(sweep, tokens, constants, loss, *padded).sum(axis=1)
    return finite_or_worst(sums / (rows if weights is None else weights.sum()))


def weighted_loss(loss: Loss, prediction: Array, target: Array, weight: Array) -> Array:
    """Zero where the weight is, whatever the prediction, and NaN where any other is not finite."""
    return jnp.where(weight > 0, weight * loss(prediction, target) + (prediction - prediction), 0)


def finite_or_worst(losses: Array) -> Array:
    return jnp.where(jnp.isfinite(losses), losses, jnp.inf)


def _sweep(
    tokens: Array,
    constants: Array,
    X: Array,
    tile: int,
    encoding: Encoding,
    load: Callable[[Array], Any],
    collect: Callable[[Array, Array, Array, Array, Any], Array],
    out: Array,
) -> Array:
    """Run every formula on every tile. `load` prepares once a tile what `collect` needs beside the value."""
    formulas, length = tokens.shape

    def lower_one(formula: Array, programs: Program) -> Program:
        program = lower(get(tokens, formula), encoding)
        return Program(put(programs.code, program.code, formula), put(programs.size, program.size, formula))

    empty = Program(jnp.zeros((formulas, WIDTH * (length + 1)), jnp.int32), jnp.zeros(formulas, jnp.int32))
    programs = repeat(formulas, lower_one, empty)

    def run_tile(index: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        first_row = index * tile
        loaded = load(first_row)

        def run_formula(formula: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            def read(slots: Array, operand: Array) -> Array:
                return jnp.where(operand < 0, get(constants, formula, ~operand), get(slots, operand))

            out, slots = state
            count = get(programs.size, formula)
            value, slots = run(lambda at: get(programs.code, formula, at), count, read, slots, encoding)
            return collect(out, formula, value, first_row, loaded), slots

        out, slots = state
        slots = lax.dynamic_update_slice(slots, _rows(X, first_row, tile).T, (length, 0))
        return repeat(formulas, run_formula, (out, slots))

    slots = jnp.zeros((length + X.shape[1], tile), X.dtype)
    return repeat(math.ceil(len(X) / tile), run_tile, (out, slots))[0]


def _tile_size(X: Array) -> int:
    """Rows in a tile: near-equal shares of the table, in whole vectors."""
    rows, size = len(X), X.dtype.itemsize
    tiles, step = math.ceil(rows * size / TILE_BYTES), 4 * VECTOR_BYTES // size
    return step * math.ceil(rows / tiles / step)


def _at_least(rows: int, array: Array) -> Array:
    return jnp.pad(array, [(0, max(rows - len(array), 0))] + [(0, 0)] * (array.ndim - 1))


def _rows(array: Array, first: Array, count: int) -> Array:
    return lax.dynamic_slice_in_dim(array, first, count, allow_negative_indices=False)
