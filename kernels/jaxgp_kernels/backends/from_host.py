"""Fits and normal equations for NumPy arrays of any size, padded to shapes that are compiled already."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxgp_kernels.backends import fitting
from jaxgp_kernels.backends.choosing import backend_for
from jaxgp_kernels.backends.per_device import Shard, on_shards
from jaxgp_kernels.cpu import least_squares as on_cpu
from jaxgp_kernels.cpu.threads import cores, in_batches
from jaxgp_kernels.damping import Stop
from jaxgp_kernels.devices import local_devices, using_devices
from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.losses import Loss
from jaxgp_kernels.offloading import is_worth_sending
from jaxgp_kernels.padding import padded
from jaxgp_kernels.sharding import place_rows
from jaxgp_kernels.tiles import Tiles

BATCH = 64
"""Formulas in one call, so that one compile serves any number of them."""
LEAST_ROWS = 4096
SECONDS_A_ROW = 2e-8
"""What one core takes for a usual formula's slopes."""

Tokens = Int[np.ndarray | jax.Array, "formulas length"]
Constants = Float[np.ndarray | jax.Array, "formulas length"]


@dataclass(frozen=True, eq=False)
class HostRows:
    """Rows in host memory, which are laid out for the CPU's kernel only once."""

    X: Float[np.ndarray, "rows features"]
    y: Float[np.ndarray, " rows"]
    weights: Float[np.ndarray, " rows"]

    @functools.cached_property
    def tiles(self) -> Tiles:
        return jax.device_put(Tiles.padded(self.X, self.y, self.weights), jax.local_devices(backend="cpu")[0])

    def __reduce__(self) -> tuple:
        return HostRows, (self.X, self.y, self.weights)


def least_squares(
    tokens: Tokens, constants: Constants, rows: HostRows, loss: Loss, stop: Stop, **shape: Any
) -> tuple[Constants, Float[np.ndarray, " formulas"]]:
    """Fitted constants and their mean losses. `shape` is the `encoding` and the `capacity`."""
    stop = Stop(int(stop.steps), float(stop.tolerance), float(stop.floor))  # other types would compile anew
    if _is_for_the_cpu(tokens, rows):
        kernel = functools.partial(on_cpu.least_squares, tiles=rows.tiles, loss=loss, stop=stop, **shape)
        return in_batches(kernel, tokens, constants, BATCH)
    return _on_devices(fitting.least_squares, tokens, constants, rows, loss, stop, **shape)


def normal_equations(
    tokens: Tokens, constants: Constants, rows: HostRows, loss: Loss, **shape: Any
) -> tuple[Float[np.ndarray, " formulas"], Float[np.ndarray, "formulas capacity+1 capacity+1"]]:
    """Each formula's loss and normal equations, with the residual last, as weighted sums over the rows."""
    if not rows.weights.any():
        return np.zeros(len(tokens)), np.zeros((len(tokens), *[shape["capacity"] + 1] * 2))
    if not _is_for_the_cpu(tokens, rows):
        return _on_devices(Shard.normal_equations, tokens, constants, rows, loss, **shape)
    kernel = functools.partial(on_cpu.normal_equations, tiles=rows.tiles, loss=loss, **shape)
    losses, grams = in_batches(kernel, tokens, constants, BATCH)
    return losses * rows.weights.sum(), grams * rows.weights.sum()


def _is_for_the_cpu(tokens: Tokens, rows: HostRows) -> bool:
    (first, *others), seconds = local_devices(), SECONDS_A_ROW * len(tokens) * len(rows.y) / cores()
    return (not others and backend_for(first) == "cpu") or not is_worth_sending(seconds, in_float64=True)


def _on_devices(
    job: Callable[..., Any],
    tokens: Tokens,
    constants: Constants,
    rows: HostRows,
    *arguments: Any,
    encoding: Encoding,
    capacity: int,
) -> Any:
    """The devices of this process share the rows, and no other host takes part."""
    genes = [padded(np.asarray(array), BATCH) for array in (tokens, constants)]
    arrays = rows.X, rows.y, rows.weights
    with using_devices(local_devices()):
        table = place_rows(*(padded(np.asarray(array, constants.dtype), LEAST_ROWS) for array in arrays))
        results = on_shards(job, table, encoding, *genes, *arguments, capacity=capacity)
    return tuple(result[: len(tokens)].copy() for result in jax.device_get(results))
