"""Each shape costs a compile, so arrays that come in many sizes are padded to few."""

from typing import Any

import numpy as np


def rounded_up(count: int, least: int = 1) -> int:
    """The next power of two."""
    return max(least, 1 << (count - 1).bit_length())


def padded(array: np.ndarray, *least: int) -> np.ndarray:
    """`array` with zeros up to a power of two along each leading axis for which a `least` size is given."""
    return extended(array, *map(rounded_up, array.shape, least, strict=False))


def extended(array: Any, *least: int, value: float = 0) -> Any:
    """A NumPy or JAX array, filled up to those sizes along its leading axes, or itself if it has them."""
    xp = array.__array_namespace__()
    for axis, size in enumerate(least):
        if (gap := size - array.shape[axis]) > 0:  # NumPy's `pad` takes five times as long on a small array
            filler = xp.full((*array.shape[:axis], gap, *array.shape[axis + 1 :]), value, array.dtype)
            array = xp.concatenate([array, filler], axis)
    return array
