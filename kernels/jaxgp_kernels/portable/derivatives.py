"""Normal equations: one pass back over the instructions gives every constant's slope."""

import functools

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

from jaxgp_kernels.cpu.loops import put, repeat
from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.losses import Loss
from jaxgp_kernels.lowering import LEFT, OPERATOR, RIGHT, constant_ranks
from jaxgp_kernels.portable.blocks import Group, by_groups, over_tiles
from jaxgp_kernels.portable.columns import Columns
from jaxgp_kernels.portable.interpreter import chosen, empty_slots, read, run
from jaxgp_kernels.portable.slopes import slope_along, weighted_rows


def normal_equations(
    tokens: Array, constants: Array, table: Columns, loss: Loss, *, encoding: Encoding, capacity: int
) -> tuple[Float[Array, " formulas"], Float[Array, "formulas capacity+1 capacity+1"]]:
    """Weighted sums. The slope along operand `side` of instruction `i` is kept as edge `2*i + side`."""
    length, dtype = tokens.shape[1], constants.dtype

    def of_group(group: Group, tile: int) -> tuple[Array, Array]:
        formulas = jnp.arange(len(group.sizes))
        ranks = constant_ranks(group.tokens, encoding, capacity)
        is_at = ranks[:, None] == jnp.arange(capacity)[:, None]
        slot_edges = _edges_that_read(group, jnp.arange(length)[None])
        constant_edges = _edges_that_read(group, ~is_at.argmax(axis=2))
        # Instruction 0 has no right operand, so its edge is free to carry the residual.
        line_edges = jnp.pad(constant_edges, [(0, 0), (0, 1)], constant_values=1)
        is_line = jnp.pad(is_at.any(axis=2), [(0, 0), (0, 1)], constant_values=True)

        def add(state: tuple[Array, ...], rows: Columns, _: Array) -> tuple[Array, ...]:
            total, gram, slots, edges = state
            value, slots = run(group, rows, slots, encoding)
            losses, seed, residual = jax.vmap(lambda line: weighted_rows(loss, line, *rows[1:]))(value)

            def descend(step: Array, edges: Array) -> Array:
                fields, outer = group.code[:, step + 1], edges[slot_edges[:, step + 1], formulas]
                left, right = (read(group, rows, slots, fields[:, side]) for side in (LEFT, RIGHT))
                sides = (functools.partial(slope_along, side) for side in (0, 1))
                slopes = [chosen(along, encoding, fields[:, OPERATOR], left, right, outer) for along in sides]
                return lax.dynamic_update_slice_in_dim(edges, jnp.stack(slopes), 2 * step + 2, axis=0)

            edges = put(put(edges, jnp.where(jnp.isfinite(seed), seed, 0), 0), residual, 1)
            edges = repeat(group.sizes.max() - 1, descend, edges)
            lines = jnp.where(is_line[..., None], edges[line_edges, formulas[:, None]], 0)
            gram += jnp.matmul(lines, lines.mT, precision="highest")
            return total + losses.sum(axis=1), gram, slots, edges

        start = (
            jnp.zeros(len(formulas), dtype),
            jnp.zeros((len(formulas), capacity + 1, capacity + 1), dtype),
            empty_slots(group, tile),
            jnp.zeros((2 * length, len(formulas), tile), dtype),
        )
        return over_tiles(add, table, tile, start)[:2]

    return by_groups(of_group, tokens, constants, table, encoding, lines=3 * length + capacity + 1)


def _edges_that_read(group: Group, operands: Array) -> Array:
    read_by_edge = group.code[..., LEFT : RIGHT + 1].reshape(len(group.sizes), 1, -1)
    return (read_by_edge == operands[..., None]).argmax(axis=2)
