"""Each shape costs a compile, so arrays that come in many sizes are padded to few."""

import numpy as np


def rounded_up(count: int, least: int = 1) -> int:
    """The next power of two."""
    return max(least, 1 << (count - 1).bit_length())


def padded(array: np.ndarray, *least: int) -> np.ndarray:
    """`array` with zeros up to a power of two along each leading axis for which a `least` size is given."""
    gaps = [rounded_up(size, floor) - size for size, floor in zip(array.shape, least, strict=False)]
    widths = [(0, gap) for gap in gaps] + [(0, 0)] * (array.ndim - len(gaps))
    return np.pad(array, widths) if any(gaps) else array
