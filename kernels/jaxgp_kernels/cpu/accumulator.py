"""Runs a program on a long tile, with the newest value in one buffer that instructions change in place.

That halves the stores, which bound the speed of arithmetic. Only `when` works in place, and a row of
them takes longer to pick an operator than `lax.switch` does, so short tiles keep to `interpreter.run`.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxgp_kernels.cpu.instructions import ARITHMETIC, Read, apply
from jaxgp_kernels.cpu.loops import put, repeat, when
from jaxgp_kernels.encoding import FIRST_OPERATOR, Encoding
from jaxgp_kernels.lowering import ACCUMULATOR, LEFT, OPERATOR, RESULT, RIGHT, WIDTH
from jaxgp_kernels.operators import Operator

Case = tuple[Array, Callable[[Array], Array]]
"""A condition, and what it does to the accumulator."""


def accumulate(
    field: Callable[[Any], Array], count: Array, read: Read, value: Array, slots: Array, encoding: Encoding
) -> tuple[Array, Array]:
    """As `interpreter.run`, for a program that was lowered with `accumulating`. `value` is overwritten."""

    def execute(step: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        value, slots = state
        at = WIDTH * (count - 1 - step)
        number, left, right, result = (field(at + part) for part in (OPERATOR, LEFT, RIGHT, RESULT))
        in_left = left == ACCUMULATOR
        in_right = (right == ACCUMULATOR) & (encoding.arity(number + FIRST_OPERATOR) == 2)

        def on_sides(op: Operator) -> list[Case]:
            return [
                (in_left, lambda value: apply(op, value, read(slots, right))),
                (in_right, lambda value: apply(op, read(slots, left), value)),
                (~in_left & ~in_right, lambda _: apply(op, read(slots, left), read(slots, right))),
            ]

        def after_loading(op: Operator, value: Array) -> Array:
            other = read(slots, jnp.where(in_right, left, right))
            sides = jnp.where(in_right, other, value), jnp.where(in_right, value, other)
            return apply(op, *sides) if op.arity == 2 else apply(op, value, value)

        # Arithmetic has a case for each place of its operands. The others would take too long to compile.
        cases: list[Case] = []
        others: list[Case] = [(~in_left & ~in_right, lambda _: read(slots, left))]
        for k, op in enumerate(encoding.operators):
            if op.name in ARITHMETIC:
                cases += [((number == k) & is_there, change) for is_there, change in on_sides(op)]
            else:
                others.append((number == k, functools.partial(after_loading, op)))
        if others[1:]:
            is_other = functools.reduce(jnp.logical_or, (condition for condition, _ in others[1:]))
            cases.append((is_other, functools.partial(_in_turn, others)))
        value = _in_turn(cases, value)
        return value, when(result != ACCUMULATOR, lambda slots: put(slots, value, result), slots)

    value, slots = repeat(count - 1, execute, (value, slots))
    return when(count < 2, lambda _: jnp.where(count > 0, read(slots, field(LEFT)), jnp.nan), value), slots


def _in_turn(cases: Sequence[Case], value: Array) -> Array:
    for condition, change in cases:
        value = when(condition, change, value)
    return value
