"""Calls a JAX function of rows on NumPy arrays of any size, without a compile for each size."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxgp_kernels.devices import host_device
from jaxgp_kernels.process import require_unforked


def on_host(compiled: Callable[..., Any], *operands: Any) -> Any:
    """`compiled(*operands)` in float64 on the CPU, as NumPy arrays. The operands are padded to a power of 8."""
    require_unforked()
    arrays = np.broadcast_arrays(*operands)
    shape, size = arrays[0].shape, arrays[0].size
    padded = np.zeros((len(arrays), 8 ** max(-(-(size - 1).bit_length() // 3), 3)))
    padded[:, :size] = np.reshape(arrays, (len(arrays), size))
    with jax.enable_x64(), jax.default_device(host_device()):
        return jax.tree.map(lambda result: np.array(result)[:size].reshape(shape), compiled(*padded))
