"""Rows with their signals, as far as the network has grown, in NumPy or on a device."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxgp_kernels import quadratics
from jaxgp_kernels.devices import Device

_COMPILED = (
    jax.jit(quadratics.advance, static_argnames="kept"),
    jax.jit(quadratics.moments, static_argnames="new"),
)


class Layer(NamedTuple):
    """The units that survived it, as `quadratics.advance` takes them."""

    inputs: np.ndarray
    coefficients: np.ndarray
    low: float
    high: float
    kept: int


class Shard:
    def __init__(self, table: np.ndarray, room: int, device: Device | None = None) -> None:
        """`table` has the lines and then the weights. Its rows are dealt into thirds, with `room` in each."""
        padded = np.zeros((3, len(table), room))
        for at, third in enumerate(padded):
            third[:, : math.ceil((table.shape[1] - at) / 3)] = table[:, at::3]
        arrays: Any = padded[:, :-1], padded[:, -1:]
        self._lines, self.weights = jax.device_put(arrays, device) if device else arrays
        kernels: Any = _COMPILED if device else (quadratics.advance, quadratics.moments)
        self._advance, self._moments = kernels
        self._depth = 0

    def lines(self, layers: Sequence[Layer]) -> Any:
        """What the layer after these reads."""
        for layer in layers[self._depth :]:
            self._lines, self._depth = self._advance(self._lines, *layer), self._depth + 1
        return self._lines

    def moments(self, layers: Sequence[Layer], new: int) -> Any:
        return self._moments(self.lines(layers), self.weights, new)
