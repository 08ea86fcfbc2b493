"""The order in which slopes pass from a formula's root down to some of its leaves.

Each such leaf has a line. A subformula keeps its own slope in the line of one of its leaves, so the
way down needs no more memory, and a sum hands its slope to that operand without any work.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from jaxgp_kernels.cpu.loops import get, put, repeat
from jaxgp_kernels.encoding import CONSTANT, Encoding
from jaxgp_kernels.lowering import LEFT, OPERATOR, WIDTH, Program, lower

PASSING = {("+", 0), ("+", 1), ("-", 0)}
"""The operators and sides along which the slope is one."""


class Plan(NamedTuple):
    program: Program
    edges: Int[Array, "length 3"]
    """Innermost first: where the operand stands in the code, its parent's line, and its own."""
    edge_count: Array
    leaves: Int[Array, " lines"]
    """The operand that has each line."""
    leaf_count: Array
    root: Array
    """The line of the whole formula."""


def plan_constants(tokens: Int[Array, " length"], encoding: Encoding, capacity: int) -> Plan:
    """For the first `capacity` constants, in the order of reading."""
    length, program = len(tokens), lower(tokens, encoding, keep_values=True)

    def count_constant(position: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        ranks, count = state
        is_fitted = (get(tokens, position) == CONSTANT) & (count < capacity)
        return put(ranks, jnp.where(is_fitted, count, -1), position), count + is_fitted

    # A feature reads the last rank, which no position has.
    start = jnp.full(length + 1, -1, jnp.int32), jnp.int32(0)
    ranks, _ = repeat(jnp.minimum(2 * program.size, length), count_constant, start)
    return _plan(program, encoding, length, lambda leaf, _: get(ranks, ~leaf))


def plan_leaves(tokens: Int[Array, " length"], encoding: Encoding) -> Plan:
    """For every number and every use of a feature."""
    return _plan(lower(tokens, encoding, keep_values=True), encoding, len(tokens), lambda _, count: count)


def by_position(plan: Plan, by_line: Array, onto: Float[Array, " length"]) -> Array:
    """`onto`, with the number of each line at the position of its constant."""
    return repeat(plan.leaf_count, lambda k, onto: put(onto, get(by_line, k), ~get(plan.leaves, k)), onto)


def _plan(
    program: Program, encoding: Encoding, length: int, line_of: Callable[[Array, Array], Array]
) -> Plan:
    """`line_of(leaf, lines so far)` is -1 for a leaf that needs no slope."""
    passes = jnp.array([[(op.name, side) in PASSING for side in (0, 1)] for op in encoding.operators])

    def visit(step: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        edges, edge_count, leaves, count, lines, parent = state
        instruction, side = program.size - 1 - (step >> 1), step & 1
        at = WIDTH * instruction + LEFT + side
        operand, operator = get(program.code, at), get(program.code, WIDTH * instruction + OPERATOR)
        is_leaf = (operand < 0) | (operand >= length)
        inner = jnp.where(operand > 0, get(lines, operand), -1)  # an operand that no token filled reads 0
        line = jnp.where(is_leaf, line_of(operand, count), inner)
        parent = jnp.where((side == 0) | (parent < 0), line, parent)
        is_free = (instruction == 0) | (line == parent) & get(passes, operator, side)
        edges = put(edges, jnp.stack([at, parent, line]), edge_count)
        edge_count += (line >= 0) & ~is_free
        leaves = put(leaves, operand, jnp.where(is_leaf, line, -1))
        count += is_leaf & (line >= 0)
        return edges, edge_count, leaves, count, put(lines, parent, instruction), parent

    zero, blank = jnp.int32(0), jnp.zeros(length + 1, jnp.int32)
    start = jnp.zeros((length, 3), jnp.int32), zero, blank, zero, blank, zero
    edges, edge_count, leaves, count, _, root = repeat(2 * program.size, visit, start)
    return Plan(program, edges, edge_count, leaves, count, root)
