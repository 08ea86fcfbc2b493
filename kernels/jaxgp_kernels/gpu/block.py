"""What one block of threads does with one formula on one tile of rows.

All threads run the same instruction, so none diverges. Slots lie in shared memory. Features are read
from the table where they are used, so its width costs no shared memory.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.experimental import pallas as pl

from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.gpu.primitives import composed
from jaxgp_kernels.lowering import LEFT, OPERATOR, RESULT, RIGHT, WIDTH
from jaxgp_kernels.operators import Operator
from jaxgp_kernels.portable.slopes import apply, slope_along

Ref = Any


class Block(NamedTuple):
    encoding: Encoding
    formula: Array
    size: Array
    rows: pl.Slice | slice
    code: Ref
    constants: Ref
    features: Ref
    slots: Ref

    def field(self, instruction: Any, field: int) -> Array:
        return self.code[self.formula, WIDTH * instruction + field]

    def read(self, operand: Array) -> Array:
        length = self.constants.shape[1]

        def from_slots() -> Array:
            # Both arms must give a value for each thread, which a constant alone is not.
            constant = self.constants[self.formula, jnp.maximum(-1 - operand, 0)]
            return jnp.where(operand < 0, constant, self.slots[jnp.maximum(operand, 0)])

        def from_table() -> Array:
            return self.features[jnp.minimum(operand - length, self.features.shape[0] - 1), self.rows]

        return lax.cond(operand < length, from_slots, from_table)

    def switch(self, instruction: Array, branch: Callable[[Operator, Array, Array], None]) -> None:
        """`branch(operator, left, right)` for the instruction's operator alone."""
        left, right = (self.read(self.field(instruction, side)) for side in (LEFT, RIGHT))
        branches = [functools.partial(branch, operator) for operator in self.encoding.operators]
        lax.switch(self.field(instruction, OPERATOR), branches, left, right)

    def run(self) -> Array:
        """The formula's value."""

        @pl.loop(jnp.int32(1), self.size)
        def _(step: Array) -> None:
            instruction = self.size - step
            result = self.field(instruction, RESULT)

            def execute(operator: Operator, left: Array, right: Array) -> None:
                self.slots[result] = composed(functools.partial(apply, operator), left, right)

            self.switch(instruction, execute)

        return jnp.where(self.size > 0, self.read(self.field(0, LEFT)), jnp.nan)

    def descend(self, seed: Array, ranks: Ref) -> None:
        """After `run`, leave `seed` times the slope along constant `k` in slot `length + k`.

        Only its parent reads a slot, so the parent may put the slot's slope in place of its value.
        """
        length = self.constants.shape[1]

        def pass_down(operand: Array, slope: Callable[[], Array]) -> None:
            rank = ranks[self.formula, jnp.maximum(-1 - operand, 0)]

            @pl.when(((operand < 0) & (rank >= 0)) | ((operand > 0) & (operand < length)))
            def _() -> None:
                self.slots[jnp.where(operand < 0, length + rank, operand)] = slope()

        pass_down(self.field(0, LEFT), lambda: jnp.where(jnp.abs(seed) < jnp.inf, seed, 0))

        @pl.loop(jnp.int32(1), self.size)
        def _(instruction: Array) -> None:
            outer = self.slots[instruction]

            def differentiate(operator: Operator, left: Array, right: Array) -> None:
                for side in range(operator.arity):
                    along = functools.partial(slope_along, side, operator)
                    slope = functools.partial(composed, along, left, right, outer)
                    pass_down(self.field(instruction, LEFT + side), slope)

            self.switch(instruction, differentiate)
