"""One program's value and its slope along each constant, on one tile, in reverse mode.

Each such leaf has a line. A subformula keeps its own slope in the line of one of its leaves, so the
way down needs no more memory, and a sum hands its slope to that operand without any work.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float, Int

from jaxgp_kernels.cpu.elementary import SLOPES
from jaxgp_kernels.cpu.instructions import apply, dispatch
from jaxgp_kernels.cpu.loops import get, put, repeat
from jaxgp_kernels.encoding import CONSTANT, Encoding
from jaxgp_kernels.lowering import LEFT, OPERATOR, RIGHT, WIDTH, Program, lower
from jaxgp_kernels.operators import Operator
from jaxgp_kernels.tiles import Tiles

Slots = Float[Array, "length tile"]
Lines = Float[Array, "lines tile"]
PASSING = {("+", 0), ("+", 1), ("-", 0)}
"""The operators and sides along which the slope is one."""


class Plan(NamedTuple):
    """A program, and the edges from its root to the leaves that have a line."""

    program: Program
    edges: Int[Array, "length 3"]
    """Innermost first: where the operand stands in the code, its parent's line, and its own."""
    edge_count: Array
    leaves: Int[Array, " lines"]
    """The operand that has each line. Constants are in the order of reading."""
    leaf_count: Array
    root: Array
    """The line of the whole formula."""


def make_plan(tokens: Int[Array, " length"], encoding: Encoding, capacity: int) -> Plan:
    """Plan for the first `capacity` constants of the genome; any others stay as they are."""
    length = len(tokens)
    program = lower(tokens, encoding, keep_values=True)
    passes = jnp.array([[(op.name, side) in PASSING for side in (0, 1)] for op in encoding.operators])

    def count_constant(position: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        before, count = state
        return put(before, count, position), count + (get(tokens, position) == CONSTANT)

    zero, blank = jnp.int32(0), jnp.zeros(length + 1, jnp.int32)
    before, _ = repeat(jnp.minimum(2 * program.size, length), count_constant, (blank, zero))

    def visit(step: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        edges, edge_count, leaves, count, lines, parent = state
        instruction, side = program.size - 1 - (step >> 1), step & 1
        at = WIDTH * instruction + LEFT + side
        operand, rank = get(program.code, at), get(before, ~get(program.code, at))
        is_leaf = (operand < 0) & (get(tokens, ~operand) == CONSTANT) & (rank < capacity)
        # An operand that no token filled reads 0.
        line = jnp.where(
            is_leaf, rank, jnp.where((operand > 0) & (operand < length), get(lines, operand), -1)
        )
        parent = jnp.where((side == 0) | (parent < 0), line, parent)
        is_free = (line == parent) & get(passes, get(program.code, WIDTH * instruction + OPERATOR), side)
        edges = put(edges, jnp.stack([at, parent, line]), edge_count)
        edge_count += (line >= 0) & ~is_free & (instruction > 0)
        leaves = put(leaves, operand, jnp.where(is_leaf, line, capacity))
        return edges, edge_count, leaves, count + is_leaf, put(lines, parent, instruction), parent

    start = jnp.zeros((length, 3), jnp.int32), zero, jnp.zeros(capacity + 1, jnp.int32), zero, blank, zero
    edges, edge_count, leaves, count, _, root = repeat(2 * program.size, visit, start)
    return Plan(program, edges, edge_count, leaves, count, root)


class Tape(NamedTuple):
    """A plan with its constants on one tile. Instruction `i` leaves its value in slot `i`."""

    plan: Plan
    constants: Float[Array, " length"]
    tiles: Tiles
    tile: Array
    encoding: Encoding

    def forward(self, slots: Slots) -> tuple[Array, Slots]:
        """The formula's value, and the slots."""
        size = self.plan.program.size

        def execute(step: Array, slots: Slots) -> Slots:
            instruction = size - 1 - step
            cases = [(op, lambda *operands, op=op: apply(op, *operands)) for op in self.encoding.operators]
            operator, *operands = self._instruction(instruction)
            return put(slots, dispatch(operator, cases, self._reader(slots, *operands)), instruction)

        slots = repeat(size - 1, execute, slots)
        [value] = self._reader(slots, self._instruction(0)[1])()
        return jnp.where(size > 0, value, jnp.nan), slots

    def backward(self, slots: Slots, seed: Array, lines: Lines, is_wanted: Any = True) -> Lines:
        """After `forward`, the lines with `seed` times each leaf's slope.

        A slope that is not finite, as that of `sqrt(c*x)` at `x = 0`, counts as zero.
        """
        plan, operators = self.plan, self.encoding.operators
        sides = [(op, side) for op in operators for side in range(op.arity)]
        numbers = jnp.int32(
            [[sides.index((op, min(side, op.arity - 1))) for side in (0, 1)] for op in operators]
        )

        def descend(step: Array, lines: Lines) -> Lines:
            at, parent, line = (get(plan.edges, plan.edge_count - 1 - step, field) for field in range(3))
            instruction = at >> 2
            operator, *operands = self._instruction(instruction)
            read = self._reader(slots, *operands)
            slope = dispatch(
                get(numbers, operator, (at & 3) - LEFT),
                [(op, _slope_along(side, op)) for op, side in sides],
                lambda: (*read(), get(slots, instruction), get(lines, parent)),
            )
            return put(lines, _finite_or_zero(slope), line)

        lines = put(lines, _finite_or_zero(seed), plan.root)
        return repeat(jnp.where(is_wanted, plan.edge_count, 0), descend, lines)

    def _instruction(self, instruction: Any) -> list[Array]:
        return [get(self.plan.program.code, WIDTH * instruction + at) for at in (OPERATOR, LEFT, RIGHT)]

    def _reader(self, slots: Slots, *operands: Array) -> Callable[[], list[Array]]:
        """Single numbers are looked up now: in a loop over rows, they can keep it from vectorising."""
        places = [
            (at, get(self.constants, ~at), self.tile * self.tiles.width + at - len(slots)) for at in operands
        ]
        return lambda: [
            jnp.where(
                at < 0, constant, jnp.where(at < len(slots), get(slots, at), get(self.tiles.lines, line))
            )
            for at, constant, line in places
        ]


def _slope_along(side: int, operator: Operator) -> Callable[..., Array]:
    def slope(left: Array, right: Array, value: Array, outer: Array) -> Array:
        if known := SLOPES.get(operator.tile or operator.jax):
            return outer * known[side](value, *(left, right)[: operator.arity])
        vary = (lambda v: apply(operator, left, v)) if side else (lambda v: apply(operator, v, right))
        return jax.jvp(vary, [(left, right)[side]], [outer])[1]

    return slope


def _finite_or_zero(slope: Array) -> Array:
    return lax.select(jnp.abs(slope) < jnp.inf, slope, jnp.zeros_like(slope))


def by_position(plan: Plan, by_line: Array, onto: Float[Array, " length"]) -> Array:
    """`onto`, with the number of each line at the position of its constant."""
    return repeat(plan.leaf_count, lambda k, onto: put(onto, get(by_line, k), ~get(plan.leaves, k)), onto)
