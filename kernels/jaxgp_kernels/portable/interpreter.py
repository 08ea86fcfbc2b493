"""Values and losses. One instruction of a whole group of formulas is one elementwise kernel.

Instruction `i` of every formula writes slot `i`, so a write is a slice and never a scatter.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

from jaxgp_kernels.cpu.interpreter import weighted_loss
from jaxgp_kernels.cpu.loops import put, repeat
from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.losses import Loss
from jaxgp_kernels.lowering import LEFT, OPERATOR, RIGHT
from jaxgp_kernels.portable.blocks import Group, by_groups, over_tiles
from jaxgp_kernels.portable.columns import Columns
from jaxgp_kernels.portable.slopes import apply

Slots = Float[Array, "length formulas tile"]


def values(tokens: Array, constants: Array, X: Array, *, encoding: Encoding) -> Float[Array, "formulas rows"]:
    unread = jnp.zeros(len(X), X.dtype)
    table = Columns.of(X, unread, unread)

    def of_group(group: Group, tile: int) -> Array:
        def store(state: tuple[Array, Slots], rows: Columns, first: Array) -> tuple[Array, Slots]:
            value, slots = run(group, rows, state[1], encoding)
            return lax.dynamic_update_slice_in_dim(state[0], value, first, axis=1), slots

        out = jnp.zeros((len(group.sizes), len(table.target)), X.dtype)
        return over_tiles(store, table, tile, (out, empty_slots(group, tile)))[0]

    return by_groups(of_group, tokens, constants, table, encoding, tokens.shape[1])[:, : len(X)]


def loss_sums(
    tokens: Array, constants: Array, table: Columns, loss: Loss, *, encoding: Encoding
) -> Float[Array, " formulas"]:
    def of_group(group: Group, tile: int) -> Array:
        def add(state: tuple[Array, Slots], rows: Columns, _: Array) -> tuple[Array, Slots]:
            value, slots = run(group, rows, state[1], encoding)
            losses = jax.vmap(lambda line: weighted_loss(loss, line, rows.target, rows.weights))(value)
            return state[0] + losses.sum(axis=1), slots

        start = jnp.zeros(len(group.sizes), constants.dtype), empty_slots(group, tile)
        return over_tiles(add, table, tile, start)[0]

    return by_groups(of_group, tokens, constants, table, encoding, tokens.shape[1])


def run(group: Group, rows: Columns, slots: Slots, encoding: Encoding) -> tuple[Array, Slots]:
    """The group's values on one tile, and the slots with every instruction's."""
    last = group.sizes.max() - 1

    def execute(step: Array, slots: Slots) -> Slots:
        fields = group.code[:, last - step]
        left, right = (read(group, rows, slots, fields[:, side]) for side in (LEFT, RIGHT))
        value = chosen(apply, encoding, fields[:, OPERATOR], left, right)
        return put(slots, value, last - step)

    slots = repeat(last, execute, slots)
    value = read(group, rows, slots, group.code[:, 0, LEFT])
    return jnp.where(group.sizes[:, None] > 0, value, jnp.nan), slots


def read(group: Group, rows: Columns, slots: Slots, operands: Array) -> Float[Array, "formulas tile"]:
    length, formulas = len(slots), jnp.arange(len(operands))
    constant = group.constants[formulas, jnp.maximum(~operands, 0), None]
    stored = slots[jnp.clip(operands, 0, length - 1), formulas]
    feature = rows.features[jnp.maximum(operands - length, 0)]
    return jnp.where(operands[:, None] < 0, constant, jnp.where(operands[:, None] < length, stored, feature))


def chosen(compute: Callable[..., Array], encoding: Encoding, numbers: Array, *operands: Array) -> Array:
    """For each formula, `compute(operator, *operands)` with the operator that has its number."""
    result, *others = (jax.vmap(functools.partial(compute, op))(*operands) for op in encoding.operators)
    for number, other in enumerate(others, start=1):
        result = jnp.where(numbers[:, None] == number, other, result)
    return result


def empty_slots(group: Group, tile: int) -> Slots:
    return jnp.zeros((*group.tokens.shape[::-1], tile), group.constants.dtype)
