"""One program's value and its slopes along the leaves of a plan, on one tile, in reverse mode."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

from jaxgp_kernels.cpu.elementary import SLOPES
from jaxgp_kernels.cpu.instructions import apply, dispatch
from jaxgp_kernels.cpu.loops import get, put, repeat
from jaxgp_kernels.cpu.plans import Plan
from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.lowering import LEFT, OPERATOR, RIGHT, WIDTH
from jaxgp_kernels.operators import Operator
from jaxgp_kernels.tiles import Tiles

Slots = Float[Array, "length tile"]
Lines = Float[Array, "lines tile"]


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
