"""How a row of integers stands for a formula.

A negative token `~i` is feature `i`. A constant's value lies at its own position in a second array.
The formula ends where its last operand is filled; later tokens are ignored.
"""

from dataclasses import dataclass
from typing import Literal

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgp_kernels.operators import OPERATORS, Operator

CONSTANT = 0
"""A number that fitting may change."""
FIXED = 1
"""A number that fitting leaves alone, such as a whole exponent."""
FIRST_OPERATOR = 2

Order = Literal["prefix", "karva"]


@dataclass(frozen=True)
class Encoding:
    """The operators that tokens refer to, and the order of reading: depth first, or as a K-expression."""

    operators: tuple[Operator, ...] = tuple(OPERATORS.values())
    order: Order = "prefix"

    def __post_init__(self) -> None:
        if self.order not in ("prefix", "karva"):
            raise ValueError(f"order must be 'prefix' or 'karva', not {self.order!r}")

    def token(self, operator: Operator) -> int:
        if operator not in self.operators:
            raise ValueError(f"{operator} is not among the operators {' '.join(map(str, self.operators))}")
        return FIRST_OPERATOR + self.operators.index(operator)

    def tokens_of_arity(self, arity: int) -> np.ndarray:
        return np.array([self.token(op) for op in self.operators if op.arity == arity], np.int32)

    def arity(self, tokens: Array) -> Array:
        """Operands of each token. Bit tests vectorise, where a look-up table would gather."""
        binary = sum(1 << int(token - FIRST_OPERATOR) for token in self.tokens_of_arity(2))
        is_binary = (jnp.uint32(binary) >> (tokens - FIRST_OPERATOR).astype(jnp.uint32)) & 1
        return jnp.where(tokens >= FIRST_OPERATOR, 1 + is_binary.astype(jnp.int32), 0)
