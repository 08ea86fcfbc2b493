"""Normal equations and gradients: one pass back over the instructions gives every leaf's slope.

The slope along operand `side` of instruction `i` is kept as edge `2*i + side`.
"""

import functools

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

from jaxgp_kernels.cpu.loops import put, repeat
from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.losses import Loss
from jaxgp_kernels.lowering import LEFT, OPERATOR, RIGHT, constant_ranks
from jaxgp_kernels.portable.blocks import Group, by_groups, over_tiles, tile_size
from jaxgp_kernels.portable.columns import Columns
from jaxgp_kernels.portable.interpreter import chosen, empty_slots, read, run
from jaxgp_kernels.portable.slopes import slope_along, weighted_rows


def normal_equations(
    tokens: Array, constants: Array, table: Columns, loss: Loss, *, encoding: Encoding, capacity: int
) -> tuple[Float[Array, " formulas"], Float[Array, "formulas capacity+1 capacity+1"]]:
    """Weighted sums."""
    length, dtype = tokens.shape[1], constants.dtype

    def of_group(group: Group, tile: int) -> tuple[Array, Array]:
        formulas = jnp.arange(len(group.sizes))
        ranks = constant_ranks(group.tokens, encoding, capacity)
        is_at = ranks[:, None] == jnp.arange(capacity)[:, None]
        constant_edges = _edges_that_read(group, ~is_at.argmax(axis=2))
        # Instruction 0 has no right operand, so its edge is free to carry the residual.
        line_edges = jnp.pad(constant_edges, [(0, 0), (0, 1)], constant_values=1)
        is_line = jnp.pad(is_at.any(axis=2), [(0, 0), (0, 1)], constant_values=True)

        def add(state: tuple[Array, ...], rows: Columns, _: Array) -> tuple[Array, ...]:
            total, gram, slots, edges = state
            value, slots = run(group, rows, slots, encoding)
            losses, seed, residual = jax.vmap(lambda line: weighted_rows(loss, line, *rows[1:]))(value)
            edges = put(_descend(group, rows, slots, seed, edges, encoding), residual, 1)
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


def pull_back(
    tokens: Array, constants: Array, X: Array, seeds: Float[Array, "formulas rows"], *, encoding: Encoding
) -> tuple[Float[Array, "formulas length"], Float[Array, "rows features"]]:
    """The gradient of `(seeds * values).sum()`. All formulas add to the table's, so they form one group."""
    (formulas, length), unread = tokens.shape, jnp.ones(len(X), X.dtype)
    table, group = Columns.of(X, unread, unread), Group.of(tokens, constants, encoding)
    seeds = jnp.pad(seeds, [(0, 0), (0, len(table.target) - len(X))])
    tile = tile_size(table, formulas, lines=3 * length)
    operands = group.code[..., LEFT : RIGHT + 1].reshape(formulas, -1).T

    def add(state: tuple[Array, ...], rows: Columns, first: Array) -> tuple[Array, ...]:
        by_edge, by_feature, slots, edges = state
        slots = run(group, rows, slots, encoding)[1]
        seed = jnp.where(rows.weights > 0, lax.dynamic_slice_in_dim(seeds, first, tile, axis=1), 0)
        edges = _descend(group, rows, slots, seed, edges, encoding)
        found = lax.dynamic_slice_in_dim(by_feature, first, tile, axis=1)
        found += jax.ops.segment_sum(edges.reshape(-1, tile), operands.ravel() - length, len(found))
        by_feature = lax.dynamic_update_slice_in_dim(by_feature, found, first, axis=1)
        return by_edge + edges.sum(axis=2), by_feature, slots, edges

    edges = jnp.zeros((2 * length, formulas, tile), X.dtype)
    start = edges[..., 0], jnp.zeros_like(table.features), empty_slots(group, tile), edges
    by_edge, by_feature, *_ = over_tiles(add, table, tile, start)
    by_constant = jax.vmap(functools.partial(jax.ops.segment_sum, num_segments=length), 1)(by_edge, ~operands)
    return by_constant, by_feature.T[: len(X), : X.shape[1]]


def _descend(
    group: Group, rows: Columns, slots: Array, seed: Array, edges: Array, encoding: Encoding
) -> Array:
    """After `run`, the edges with `seed` times their slopes."""
    formulas, slot_edges = jnp.arange(len(seed)), _edges_that_read(group, jnp.arange(len(slots))[None])

    def descend(step: Array, edges: Array) -> Array:
        fields, outer = group.code[:, step + 1], edges[slot_edges[:, step + 1], formulas]
        left, right = (read(group, rows, slots, fields[:, side]) for side in (LEFT, RIGHT))
        sides = (functools.partial(slope_along, side) for side in (0, 1))
        slopes = [chosen(along, encoding, fields[:, OPERATOR], left, right, outer) for along in sides]
        return lax.dynamic_update_slice_in_dim(edges, jnp.stack(slopes), 2 * step + 2, axis=0)

    return repeat(group.sizes.max() - 1, descend, put(edges, jnp.where(jnp.isfinite(seed), seed, 0), 0))


def _edges_that_read(group: Group, operands: Array) -> Array:
    read_by_edge = group.code[..., LEFT : RIGHT + 1].reshape(len(group.sizes), 1, -1)
    return (read_by_edge == operands[..., None]).argmax(axis=2)
