"""Values and losses of a whole population, streamed over tiles of rows."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float, Int

from jaxgp_kernels.cpu.accumulator import accumulate
from jaxgp_kernels.cpu.instructions import Read, apply
from jaxgp_kernels.cpu.loops import VECTOR_BYTES, fold, get, native, put, repeat, when, wide_jit
from jaxgp_kernels.duplicates import originals
from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.losses import Loss
from jaxgp_kernels.lowering import LEFT, OPERATOR, RESULT, RIGHT, WIDTH, Program, lower
from jaxgp_kernels.operators import Operator

TILE_BYTES = 8192
LONG = 1024
"""The rows of a tile from which it pays to work in an accumulator."""
MANY = 16_384
"""The rows of a table from which it pays to look for copies of a formula."""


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
        tokens: Array, constants: Array, loss: Loss, is_wanted: Any, X: Array, y: Array, weights: Array | None
    ) -> Array:
        def load(first_row: Array) -> tuple[Array, Array]:
            # The last tile is moved back to fit, so rows that it shares with the one before get no weight.
            row = jnp.minimum(first_row, len(X) - tile) + jnp.arange(tile, dtype=jnp.int32)
            weight = jnp.ones(tile, X.dtype) if weights is None else _rows(weights, first_row, tile)
            return _rows(y, first_row, tile), jnp.where((row >= first_row) & (row < rows), weight, 0)

        def add(sums: Array, formula: Array, value: Array, _: Array, loaded: tuple[Array, Array]) -> Array:
            return put(sums, get(sums, formula) + fold(weighted_loss(loss, value, *loaded)), formula)

        sums = jnp.zeros((len(tokens), VECTOR_BYTES // X.dtype.itemsize), X.dtype)
        return _sweep(tokens, constants, X, tile, encoding, load, add, sums, is_wanted)

    padded = (None if array is None else _at_least(tile, array) for array in (X, y, weights))
    if rows < MANY:
        sums = native(sweep, tokens, constants, loss, None, *padded).sum(axis=1)
    else:
        sources = originals(tokens, constants, encoding)
        is_wanted = sources == jnp.arange(len(tokens))
        sums = native(sweep, tokens, constants, loss, is_wanted, *padded).sum(axis=1)[sources]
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
    is_wanted: Array | None = None,
) -> Array:
    """Run every formula on every tile. `load` prepares once a tile what `collect` needs beside the value."""
    formulas, length = tokens.shape

    def lower_one(formula: Array, programs: Program) -> Program:
        program = lower(get(tokens, formula), encoding, accumulating=tile >= LONG)
        return Program(put(programs.code, program.code, formula), put(programs.size, program.size, formula))

    empty = Program(jnp.zeros((formulas, WIDTH * (length + 1)), jnp.int32), jnp.zeros(formulas, jnp.int32))
    programs = repeat(formulas, lower_one, empty)

    def run_tile(index: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        first_row = index * tile
        loaded = load(first_row)

        def run_formula(formula: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
            def read(slots: Array, operand: Array) -> Array:
                return jnp.where(operand < 0, get(constants, formula, ~operand), get(slots, operand))

            out, slots, accumulator = state
            field, count = functools.partial(get, programs.code, formula), get(programs.size, formula)
            if accumulator is None:
                value, slots = run(field, count, read, slots, encoding)
            else:
                accumulator, slots = accumulate(field, count, read, accumulator, slots, encoding)
                value = accumulator
            return collect(out, formula, value, first_row, loaded), slots, accumulator

        def if_wanted(formula: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
            step = functools.partial(run_formula, formula)
            return step(state) if is_wanted is None else when(get(is_wanted, formula), step, state)

        out, slots, accumulator = state
        slots = lax.dynamic_update_slice(slots, _rows(X, first_row, tile).T, (length, 0))
        return repeat(formulas, if_wanted, (out, slots, accumulator))

    slots = jnp.zeros((length + X.shape[1], tile), X.dtype)
    return repeat(math.ceil(len(X) / tile), run_tile, (out, slots, slots[0] if tile >= LONG else None))[0]


def _tile_size(X: Array) -> int:
    """Rows in a tile: near-equal shares of the table, in whole vectors."""
    rows, size = len(X), X.dtype.itemsize
    tiles, step = math.ceil(rows * size / TILE_BYTES), 4 * VECTOR_BYTES // size
    return step * math.ceil(rows / tiles / step)


def _at_least(rows: int, array: Array) -> Array:
    return jnp.pad(array, [(0, max(rows - len(array), 0))] + [(0, 0)] * (array.ndim - 1))


def _rows(array: Array, first: Array, count: int) -> Array:
    return lax.dynamic_slice_in_dim(array, first, count, allow_negative_indices=False)
