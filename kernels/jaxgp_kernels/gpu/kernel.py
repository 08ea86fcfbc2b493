"""Losses and normal equations in one launch each, which writes out nothing but sums.

A block takes one formula and one share of the tiles. No block adds to another's sums, so the result
does not depend on the order in which they run.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu
from jaxtyping import Float

from jaxgp_kernels.cpu.interpreter import weighted_loss
from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.gpu.block import Block, Ref
from jaxgp_kernels.gpu.primitives import composed
from jaxgp_kernels.losses import Loss
from jaxgp_kernels.lowering import constant_ranks, lower_at_once
from jaxgp_kernels.portable import columns
from jaxgp_kernels.portable.columns import Columns
from jaxgp_kernels.portable.slopes import weighted_rows

THREADS = 128
BLOCKS = 8192
"""Enough to keep every multiprocessor busy to the end, though formulas differ in size."""
SLOT_BYTES = 52 * 1024
"""The shared memory at which four blocks fit a multiprocessor. Beyond it, tiles get fewer rows."""


def loss_sums(
    tokens: Array, constants: Array, table: Columns, loss: Loss, *, encoding: Encoding
) -> Float[Array, " formulas"]:
    def add_tile(block: Block, loss: Loss, target: Array, weight: Array, sums: Ref) -> None:
        sums[0] += composed(weighted_loss, loss, block.run(), target, weight).sum()

    length = tokens.shape[1]
    slots = length // 2 + 1 if encoding.order == "prefix" else length
    return _launch(add_tile, tokens, constants, table, loss, encoding, False, slots, 1)[:, 0]


def normal_equations(
    tokens: Array, constants: Array, table: Columns, loss: Loss, *, encoding: Encoding, capacity: int
) -> tuple[Float[Array, " formulas"], Float[Array, "formulas capacity+1 capacity+1"]]:
    """Weighted sums. A block keeps the loss, and then the lower triangle line by line."""
    length, lines = tokens.shape[1], capacity + 1

    def add_tile(
        block: Block, loss: Loss, target: Array, weight: Array, sums: Ref, ranks: Ref, counts: Ref
    ) -> None:
        losses, seed, residual = composed(weighted_rows, loss, block.run(), target, weight)
        sums[0] += losses.sum()
        block.descend(seed, ranks)
        count = counts[block.formula]
        block.slots[length + count] = residual

        @pl.loop(jnp.int32(0), count + 1)
        def _(i: Array) -> None:
            line, row = block.slots[length + i], jnp.where(i == count, capacity, i)

            @pl.loop(jnp.int32(0), i + 1)
            def _(j: Array) -> None:
                at = 1 + row * lines + jnp.where(j == count, capacity, j)
                sums[at] += (line * block.slots[length + j]).sum()

    ranks = constant_ranks(tokens, encoding, capacity)
    sizes = length + lines, 1 + lines**2
    sums = _launch(add_tile, tokens, constants, table, loss, encoding, True, *sizes, ranks, ranks.max(1) + 1)
    lower = sums[:, 1:].reshape(-1, lines, lines)
    return sums[:, 0], lower + jnp.tril(lower, -1).mT


def _launch(
    add_tile: Callable[..., None],
    tokens: Array,
    constants: Array,
    table: Columns,
    loss: Loss,
    encoding: Encoding,
    keep_values: bool,
    slot_count: int,
    sum_count: int,
    *extras: Array,
) -> Float[Array, "formulas sums"]:
    formulas, dtype = len(tokens), constants.dtype
    tile = columns.ALIGNMENT
    while tile > THREADS and slot_count * tile * dtype.itemsize > SLOT_BYTES:
        tile //= 2
    tiles = len(table.target) // tile
    shares = min(tiles, math.ceil(BLOCKS / formulas))
    width = 2 * THREADS * math.ceil(sum_count / (2 * THREADS))
    numbers, loss_shape = jax.tree.flatten(loss)

    def body(
        code: Ref, sizes: Ref, constants: Ref, features: Ref, target: Ref, weights: Ref, *rest: Ref
    ) -> None:
        *inputs, out, slots, sums = rest
        loss = jax.tree.unflatten(loss_shape, [number[0] for number in inputs[: len(numbers)]])
        # Neighbouring blocks take the same rows, and so find them in the cache.
        index = lax.axis_index("block")
        share, formula = lax.div(index, jnp.int32(formulas)), lax.rem(index, jnp.int32(formulas))
        sums[...] = jnp.zeros(width, dtype)

        @pl.loop(jnp.int32(0), lax.div(tiles - share + shares - 1, jnp.int32(shares)))
        def _(turn: Array) -> None:
            rows = pl.ds((share + turn * shares) * tile, tile)
            block = Block(encoding, formula, sizes[formula], rows, code, constants, features, slots)
            add_tile(block, loss, target[rows], weights[rows], sums, *inputs[len(numbers) :])

        out[index] = sums[...]

    kernel: Any = plgpu.kernel(
        body,
        out_type=jax.ShapeDtypeStruct((shares * formulas, width), dtype),
        scratch_types=[plgpu.SMEM((slot_count, tile), dtype), plgpu.SMEM((width,), dtype)],
        grid=(shares * formulas,),
        grid_names=("block",),
        compiler_params=plgpu.CompilerParams(lowering_semantics=plgpu.LoweringSemantics.Lane),
    )
    programs = jax.vmap(functools.partial(lower_at_once, encoding=encoding, keep_values=keep_values))(tokens)
    sums = kernel(*programs, constants, *table, *(jnp.reshape(number, 1) for number in numbers), *extras)
    return sums.reshape(shares, formulas, width).sum(axis=0)[:, :sum_count]
