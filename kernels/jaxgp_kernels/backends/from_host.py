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
from jaxgp_kernels.cpu.threads import in_batches
from jaxgp_kernels.damping import Stop
from jaxgp_kernels.devices import local_devices, using_devices
from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.losses import Loss
from jaxgp_kernels.padding import padded
from jaxgp_kernels.sharding import place_rows
from jaxgp_kernels.tiles import Tiles

BATCH = 64
"""Formulas in one call, so that one compile serves any number of them."""
LEAST_ROWS = 4096
LEAST_DEVICE_WORK = 2**19
"""Formulas times rows from which a fit leaves the CPU, where that many take about 30 ms a step."""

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
    if _has_only_a_cpu() or len(tokens) * len(rows.y) < LEAST_DEVICE_WORK:
        kernel = functools.partial(on_cpu.least_squares, tiles=rows.tiles, loss=loss, stop=stop, **shape)
        return in_batches(kernel, tokens, constants, BATCH)
    return _on_devices(fitting.least_squares, tokens, constants, rows, loss, stop, **shape)


def normal_equations(
    tokens: Tokens, constants: Constants, rows: HostRows, loss: Loss, **shape: Any
) -> tuple[Float[np.ndarray, " formulas"], Float[np.ndarray, "formulas capacity+1 capacity+1"]]:
    """Each formula's loss and normal equations, with the residual last, as weighted sums over the rows."""
    if not (_has_only_a_cpu() and rows.weights.any()):
        return _on_devices(Shard.normal_equations, tokens, constants, rows, loss, **shape)
    kernel = functools.partial(on_cpu.normal_equations, tiles=rows.tiles, loss=loss, **shape)
    losses, grams = in_batches(kernel, tokens, constants, BATCH)
    return losses * rows.weights.sum(), grams * rows.weights.sum()


def _has_only_a_cpu() -> bool:
    first, *others = local_devices()
    return not others and backend_for(first) == "cpu"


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
