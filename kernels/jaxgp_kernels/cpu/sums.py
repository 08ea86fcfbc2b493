"""The CPU's means as sums, which add up over shares of a table."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxgp_kernels.cpu import interpreter, least_squares
from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.losses import Loss
from jaxgp_kernels.tiles import Tiles


class Tiled(NamedTuple):
    X: Array
    y: Array
    weights: Array
    tiles: Tiles

    @classmethod
    def of(cls, X: Array, y: Array, weights: Array) -> Tiled:
        return cls(X, y, weights, Tiles.cut(X, y, weights))

    def summed(self, means: Array) -> Array:
        """A share may have no weight at all, and then it has no mean."""
        return jnp.where(self.weights.sum() > 0, means * self.weights.sum(), 0)


def loss_sums(tokens: Array, constants: Array, rows: Tiled, loss: Loss, *, encoding: Encoding) -> Array:
    return rows.summed(interpreter.mean_losses(tokens, constants, *rows[:3], loss, encoding=encoding))


def normal_equations(
    tokens: Array, constants: Array, rows: Tiled, loss: Loss, *, encoding: Encoding, capacity: int
) -> tuple[Array, Array]:
    means = least_squares.normal_equations(
        tokens, constants, rows.tiles, loss, encoding=encoding, capacity=capacity
    )
    return rows.summed(means[0]), rows.summed(means[1])
