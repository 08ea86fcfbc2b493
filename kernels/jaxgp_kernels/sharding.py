"""Puts a table on the devices in use, each with its share of the rows."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import AbstractMesh, Mesh, NamedSharding, PartitionSpec

from jaxgp_kernels.cpu.loops import is_tracing
from jaxgp_kernels.devices import (
    Device,
    default_device,
    from_every_host,
    local_devices,
    requested_devices,
    spans_hosts,
)

ROWS = "jaxgp_rows"
"""The axis of the mesh. An array's type carries its mesh, so a table stays sharded inside a `jit`."""

Arrays = tuple[Array, Array, Array | None]
"""`X`, `y` and the weights."""


def place_rows(X: Any, y: Any, weights: Any = None) -> Arrays:
    """The table on the devices in use. Placing it once spares each later call the transfer.

    Where rows do not divide evenly among several devices, copies without weight fill the gap.
    """
    devices = requested_devices()
    if mesh_of(X) is not None:
        return X, y, weights
    X, y, weights = (a if a is None or isinstance(a, Array) else np.asarray(a) for a in (X, y, weights))
    if len(devices) < 2:
        X = place(X)
        return X, place(beside(X, y)), None if weights is None else place(beside(X, weights))
    if is_tracing() and spans_hosts():
        raise ValueError("Across hosts, call place_rows outside jit and pass in the arrays that it returns")
    own = len(local_devices())
    shares, widths, sizes = from_every_host((math.ceil(len(X) / own), X.shape[1], X.dtype.itemsize))
    if len(set(widths)) > 1 or len(set(sizes)) > 1:
        raise ValueError(
            f"The hosts' tables differ: {widths.tolist()} columns of {sizes.tolist()} bytes a number"
        )
    share = int(shares.max())
    sharding = NamedSharding(Mesh(devices, (ROWS,)), PartitionSpec(ROWS))

    def spread(array: Any) -> Array:
        if not spans_hosts():
            return (lax.with_sharding_constraint if is_tracing() else jax.device_put)(array, sharding)
        shape = (share * len(devices), *array.shape[1:])
        return jax.make_array_from_process_local_data(sharding, np.asarray(array), shape)

    return jax.tree.map(spread, filled((X, y, weights), share * own))


def filled(table: Arrays, rows: int) -> Arrays:
    """The table with weights, and with weightless copies of its last row up to `rows`."""

    def pad(array: Any, mode: str) -> Any:
        widths = [(0, rows - len(array))] + [(0, 0)] * (array.ndim - 1)
        return array if len(array) == rows else array.__array_namespace__().pad(array, widths, mode)

    X, y, weights = table
    weights = y.__array_namespace__().ones_like(y) if weights is None else weights
    return pad(X, "edge"), pad(y, "edge"), pad(weights, "constant")


def place(array: Any) -> Array:
    """A whole array on the first device in use. In a `jit`, the caller has decided where it lies."""
    if not requested_devices() or is_tracing():
        return array if isinstance(array, Array) else jnp.asarray(array)
    return jax.device_put(array, local_devices()[0])


def beside(X: Array, array: Any) -> Any:
    """`array`, set free if an earlier call has tied it to other devices than those of `X`."""
    is_tied = isinstance(array, Array) and not isinstance(array, jax.core.Tracer) and array.committed
    return np.asarray(array) if is_tied and not is_tracing() and array.devices() != devices_for(X) else array


def devices_for(X: Array) -> set[Device]:
    """Where work on `X` runs. JAX moves an array that is tied to no device to the default one."""
    return X.devices() if X.committed else {default_device()}


def mesh_of(X: Any) -> AbstractMesh | None:
    """The mesh over which `place_rows` has spread a table, if it has."""
    mesh = jax.typeof(X).sharding.mesh if isinstance(X, Array) else None
    return mesh if mesh is not None and ROWS in mesh.axis_names else None
