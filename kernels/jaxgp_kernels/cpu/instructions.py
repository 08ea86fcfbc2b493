"""One instruction on one tile of rows."""

from collections.abc import Callable, Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgp_kernels.cpu.loops import get
from jaxgp_kernels.operators import Operator

ARITHMETIC = ("+", "-", "*", "/")


def apply(operator: Operator, left: Array, right: Array) -> Array:
    return (operator.tile or operator.jax)(*(left, right)[: operator.arity])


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
