"""One block of float64 for a whole table: in memory, or in a temporary file if it is too large for that."""

import contextlib
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import psutil

_ROWS_AT_ONCE = 2**20
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def allocate(columns: int, rows: int) -> np.ndarray:
    """Columns by rows. A part that is never written takes up no room."""
    size = 8 * columns * rows
    if 2 * size <= free_memory():
        return np.empty((columns, rows))
    # A mapped file that meets a full disk kills the process.
    if size > shutil.disk_usage(folder := tempfile.gettempdir()).free:
        raise ValueError(
            f"The table needs {size / 2**30:.1f} GiB, for which neither memory nor {folder} has room; "
            "choose fewer columns, or set TMPDIR to a larger disk"
        )
    with tempfile.TemporaryFile() as file:  # the mapping keeps it until the last view is gone
        return np.asarray(np.memmap(file, np.float64, "w+", shape=(columns, rows)))


def free_memory() -> int:
    free = psutil.virtual_memory().available
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # there is no such limit
            free = min(free, int(Path(path).read_text()))
    return free


def compact(block: np.ndarray, columns: Sequence[int], is_kept: np.ndarray) -> np.ndarray:
    """The chosen columns, in rising order, and rows. They move to the block's start, so there is no copy."""
    rows, flat = int(np.count_nonzero(is_kept)), block.reshape(-1)
    for place, column in enumerate(columns):
        if place == column and rows == block.shape[1]:
            continue
        end, source = place * rows, block[column, : len(is_kept)]
        for first in range(0, len(is_kept), _ROWS_AT_ONCE):
            part = source[first : first + _ROWS_AT_ONCE][is_kept[first : first + _ROWS_AT_ONCE]]
            flat[end : end + len(part)] = part
            end += len(part)
    return flat[: len(columns) * rows].reshape(len(columns), rows)
