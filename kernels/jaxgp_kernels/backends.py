"""Hands work to the back end that suits the device in use."""

import functools

import jax
import numpy as np

from jaxgp_kernels.cpu import least_squares
from jaxgp_kernels.cpu.threads import in_batches
from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.losses import Loss
from jaxgp_kernels.tiles import Tiles

BATCH = 64
"""Formulas in one call, so that one compile serves any number of them."""


def normal_equations(
    tokens: np.ndarray,
    constants: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    loss: Loss | None,
    *,
    encoding: Encoding,
    capacity: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Each formula's loss and normal equations, as weighted sums over one chunk of rows in host memory."""
    tiles = jax.device_put(Tiles.padded(X, y, weights))
    kernel = functools.partial(
        least_squares.normal_equations, tiles=tiles, loss=loss, encoding=encoding, capacity=capacity
    )
    losses, grams = in_batches(kernel, tokens, constants, BATCH)
    return losses * weights.sum(), grams * weights.sum()
