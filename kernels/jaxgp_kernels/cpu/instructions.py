"""Instructions on one tile of rows."""

from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgp_kernels.cpu.loops import get, put, repeat
from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.lowering import LEFT, OPERATOR, RESULT, RIGHT, WIDTH
from jaxgp_kernels.operators import Operator

ARITHMETIC = ("+", "-", "*", "/")

Read = Callable[[Array, Array], Array]
"""An operand's tile, from `(slots, operand)`."""


def apply(operator: Operator, left: Array, right: Array) -> Array:
    return (operator.tile or operator.jax)(*(left, right)[: operator.arity])


def run(
    field: Callable[[Any], Array], count: Array, read: Read, slots: Array, encoding: Encoding
) -> tuple[Array, Array]:
    """Run one program on one tile, and return its value and the slots. `field(i)` reads its code."""

    def execute(step: Array, slots: Array) -> Array:
        at = WIDTH * (count - 1 - step)

        def branch(operator: Operator) -> Callable[[Array], Array]:
            return lambda slots: apply(
                operator, read(slots, field(at + LEFT)), read(slots, field(at + RIGHT))
            )

        value = lax.switch(field(at + OPERATOR), [branch(op) for op in encoding.operators], slots)
        return put(slots, value, field(at + RESULT))

    slots = repeat(count - 1, execute, slots)
    return jnp.where(count > 0, read(slots, field(LEFT)), jnp.nan), slots


def dispatch(
    choice: Array, cases: Sequence[tuple[Operator, Callable[..., Array]]], read: Callable[[], Sequence[Array]]
) -> Array:
    """`function(*read())` for the chosen case.

    Arithmetic reads its operands where they lie. The other operators share one copy of them, which
    costs little beside their own work, and spares the compiler a reader for each.
    """
    near = [number for number, (operator, _) in enumerate(cases) if operator.name in ARITHMETIC]
    far = [function for operator, function in cases if operator.name not in ARITHMETIC]
    branches: list[Callable[..., Array]] = [
        lambda number=number: cases[number][1](*read()) for number in near
    ]
    order = near + [number for number in range(len(cases)) if number not in near]
    place = choice if order == sorted(order) else get(jnp.int32(np.argsort(order)), choice)
    if far:
        branches.append(lambda: lax.switch(place - len(near), far, *read()))
    return lax.switch(place, branches)
