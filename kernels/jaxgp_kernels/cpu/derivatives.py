"""One program's value and its slope along each constant, on one tile, in reverse mode."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float, Int

from jaxgp_kernels.cpu.interpreter import apply, run
from jaxgp_kernels.cpu.loops import get, put, repeat
from jaxgp_kernels.encoding import CONSTANT, Encoding
from jaxgp_kernels.lowering import LEFT, OPERATOR, RIGHT, WIDTH, Program, lower
from jaxgp_kernels.operators import Operator
from jaxgp_kernels.tiles import TILE, Tiles


class Plan(NamedTuple):
    """A program, and the operands on a path to a constant, each of which needs a slope."""

    program: Program
    edges: Int[Array, " length"]
    """Where each such operand stands in the code, innermost first."""
    edge_count: Array
    ranks: Int[Array, " length"]
    """The number of the constant at each position, or -1 where nothing is fitted."""
    constant_count: Array


class Scratch(NamedTuple):
    """Buffers that outlive a program, so that they are never cleared."""

    slots: Float[Array, "length tile"]
    slopes: Float[Array, "capacity+length tile"]
    """Row `k` holds the slope along constant `k`; after the constants come the slots' own."""

    @classmethod
    def empty(cls, length: int, capacity: int, dtype: jnp.dtype) -> "Scratch":
        return cls(jnp.zeros((length, TILE), dtype), jnp.zeros((capacity + length, TILE), dtype))


def make_plan(tokens: Int[Array, " length"], encoding: Encoding, capacity: int) -> Plan:
    """Plan for the first `capacity` constants of the genome; any others stay as they are."""
    length = len(tokens)
    program = lower(tokens, encoding, keep_values=True)

    def count_constant(position: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        before, count = state
        return put(before, count, position), count + (get(tokens, position) == CONSTANT)

    zero, blank = jnp.int32(0), jnp.zeros(length + 1, jnp.int32)
    before, _ = repeat(jnp.minimum(2 * program.size, length), count_constant, (blank, zero))

    def visit(step: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        edges, edge_count, ranks, constant_count, varies = state
        instruction = program.size - 1 - (step >> 1)
        at = WIDTH * instruction + LEFT + (step & 1)
        operand = get(program.code, at)
        # An operand that no token filled reads 0, a slot that never varies.
        rank = get(before, ~operand)
        is_fitted = (operand < 0) & (get(tokens, ~operand) == CONSTANT) & (rank < capacity)
        is_edge = is_fitted | ((operand > 0) & (operand < length) & (get(varies, operand) > 0))
        ranks = put(ranks, rank, jnp.where(is_fitted, ~operand, length))
        varies = put(varies, 1, jnp.where(is_edge, instruction, 0))
        return put(edges, at, edge_count), edge_count + is_edge, ranks, constant_count + is_fitted, varies

    edges, edge_count, ranks, constant_count, _ = repeat(
        2 * program.size, visit, (blank, zero, blank - 1, zero, blank)
    )
    return Plan(program, edges, edge_count, ranks[:length], constant_count)


def linearize(
    plan: Plan,
    constants: Float[Array, " length"],
    tiles: Tiles,
    tile: Array,
    scratch: Scratch,
    encoding: Encoding,
    seed: Callable[[Array], Array],
) -> tuple[Array, Scratch]:
    """The prediction on a tile, with `seed(prediction)` times its slopes left in the scratch.

    A slope that is not finite, as that of `sqrt(c*x)` at `x = 0`, counts as zero.
    """
    length = len(constants)
    capacity = len(scratch.slopes) - length

    def field(at: Array) -> Array:
        return get(plan.program.code, at)

    @jax.jit
    def read(slots: Array, operand: Array) -> Array:
        stored = jnp.where(operand < length, get(slots, operand), tiles.column(tile, operand - length))
        return jnp.where(operand < 0, get(constants, ~operand), stored)

    prediction, slots = run(field, plan.program.size, read, scratch.slots, encoding)

    def descend(step: Array, slopes: Array) -> Array:
        at = get(plan.edges, plan.edge_count - 1 - step)
        instruction, side = at >> 2, (at & 3) - LEFT
        start = WIDTH * instruction

        def branch(operator: Operator, side: int) -> Callable[[], Array]:
            def slope() -> Array:
                left, right = read(slots, field(start + LEFT)), read(slots, field(start + RIGHT))
                vary = (lambda v: apply(operator, left, v)) if side else (lambda v: apply(operator, v, right))
                return jax.jvp(vary, [(left, right)[side]], [get(slopes, capacity + instruction)])[1]

            return slope

        # Every operator's first operand, then each second operand, then the root.
        seconds = [operator for operator in encoding.operators if operator.arity == 2]
        branches = [branch(op, 0) for op in encoding.operators] + [branch(op, 1) for op in seconds]
        second = [
            len(encoding.operators) + seconds.index(op) if op in seconds else 0 for op in encoding.operators
        ]
        operator = field(start + OPERATOR)
        choice = jnp.where(side == 0, operator, get(jnp.array(second, jnp.int32), operator))
        choice = jnp.where(instruction == 0, len(branches), choice)
        slope = lax.switch(choice, [*branches, lambda: get(slopes, capacity)])
        operand = field(at)
        row = jnp.where(operand < 0, get(plan.ranks, ~operand), capacity + operand)
        return put(slopes, jnp.where(jnp.abs(slope) < jnp.inf, slope, 0), row)

    slopes = repeat(plan.edge_count, descend, put(scratch.slopes, seed(prediction), capacity))
    return prediction, Scratch(slots, slopes)


def by_position(plan: Plan, by_rank: Array) -> Array:
    """Spread one number for each fitted constant over the genome's positions, with zeros between."""
    return jnp.where(plan.ranks >= 0, jnp.take(by_rank, plan.ranks, mode="clip"), 0)
