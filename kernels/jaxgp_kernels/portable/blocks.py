"""Streams a population over a table in blocks of bounded size: a group of formulas on a tile of rows."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float, Int

from jaxgp_kernels.cpu.loops import repeat
from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.lowering import WIDTH, lower_at_once
from jaxgp_kernels.portable.columns import Columns

BLOCK_BYTES = 2**29
"""The scratch memory of a block: enough that an instruction takes longer than its launch."""
LEAST_GROUP, VECTOR = 16, 128


class Group(NamedTuple):
    """Formulas of like size, since all of them run for as many instructions as the longest."""

    tokens: Int[Array, "formulas length"]
    constants: Float[Array, "formulas length"]
    code: Int[Array, "formulas length fields"]
    sizes: Int[Array, " formulas"]

    @classmethod
    def of(cls, tokens: Array, constants: Array, encoding: Encoding) -> Group:
        code, sizes = jax.vmap(lambda tokens: lower_at_once(tokens, encoding, keep_values=True))(tokens)
        return cls(tokens, constants, code.reshape(*tokens.shape, WIDTH), sizes)


def by_groups(
    run: Callable[[Group, int], Any],
    tokens: Array,
    constants: Array,
    table: Columns,
    encoding: Encoding,
    lines: int,
) -> Any:
    """`run(group, tile)` for every formula, where each formula and row needs `lines` numbers of scratch."""
    formulas, cells = len(tokens), BLOCK_BYTES // (lines * constants.dtype.itemsize)
    size = _even_share(formulas, max(cells // len(table.target), LEAST_GROUP))
    tile, everyone = tile_size(table, size, lines), Group.of(tokens, constants, encoding)
    if size == formulas:
        return run(everyone, tile)
    order = jnp.argsort(everyone.sizes)
    members = jnp.pad(order, (0, -formulas % size), mode="edge").reshape(-1, size)
    results = lax.map(lambda index: run(jax.tree.map(lambda array: array[index], everyone), tile), members)
    places = jnp.argsort(order)
    return jax.tree.map(lambda result: result.reshape(-1, *result.shape[2:])[places], results)


def tile_size(table: Columns, formulas: int, lines: int) -> int:
    """The rows with which that many formulas fill a block."""
    vectors = BLOCK_BYTES // (lines * table.target.dtype.itemsize * formulas * VECTOR)
    return VECTOR * _even_share(len(table.target) // VECTOR, max(vectors, 1))


def over_tiles(add: Callable[[Any, Columns, Array], Any], table: Columns, tile: int, state: Any) -> Any:
    """`state = add(state, rows, first_row)` for each tile in turn."""
    rows = len(table.target)

    def visit(index: Array, state: Any) -> Any:
        # The last tile is moved back to fit, so rows that it shares with the one before get no weight.
        first = jnp.minimum(index * tile, rows - tile)
        part = Columns(*(lax.dynamic_slice_in_dim(array, first, tile, axis=-1) for array in table))
        is_new = first + jnp.arange(tile, dtype=jnp.int32) >= index * tile
        return add(state, part._replace(weights=jnp.where(is_new, part.weights, 0)), first)

    return repeat(math.ceil(rows / tile), visit, state)


def _even_share(count: int, most: int) -> int:
    return math.ceil(count / math.ceil(count / most))
