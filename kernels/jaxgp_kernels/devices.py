"""Where the kernels run, and how hosts that each hold some rows share what they find."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import jax
import numpy as np

_requested: ContextVar[Any] = ContextVar("device", default="auto")


@contextlib.contextmanager
def using_devices(device: Any) -> Iterator[None]:
    token = _requested.set(device)
    try:
        yield
    finally:
        _requested.reset(token)


def from_every_host(tree: Any) -> Any:
    """Every host's NumPy arrays, stacked along a new first axis. All hosts must call this together."""
    if _requested.get() != "all" or jax.process_count() == 1:
        return jax.tree.map(lambda array: np.asarray(array)[None], tree)
    from jax.experimental.multihost_utils import process_allgather

    return process_allgather(tree)
