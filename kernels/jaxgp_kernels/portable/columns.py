"""A table as an accelerator reads it, with neighbouring rows side by side in memory."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

ALIGNMENT = 512
"""Rows without weight fill the table up to a multiple of this."""


class Columns(NamedTuple):
    features: Float[Array, "features rows"]
    target: Float[Array, " rows"]
    weights: Float[Array, " rows"]

    @classmethod
    def of(cls, X: Array, y: Array, weights: Array) -> Columns:
        padding = (0, -len(X) % ALIGNMENT)
        spare = (0, 0 if X.shape[1] else 1)  # every operand reads a feature, also if it then discards it
        return cls(jnp.pad(X.T, [spare, padding]), jnp.pad(y, padding), jnp.pad(weights, padding))
