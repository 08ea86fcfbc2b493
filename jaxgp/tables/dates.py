"""Which way time runs in a table."""

import re
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxgp.tables.scanning import Scan

_DATE = re.compile(r"\s*(\d{4}-\d\d|\d{1,4}[-./]\d\d?[-./]\d{2,4})([ T][\d:.+Z-]+)?\s*")


def is_newest_first(scan: Scan, is_kept: np.ndarray) -> bool:
    """Whether a column of dates falls through the last rows, and rises under no order of day and month."""
    rows = [row for row in scan.tail if is_kept[row.at]]
    if len(rows) < 3:
        return False
    for field, cells in zip(
        rows[-1].batch.schema, zip(*[row.cells() for row in rows], strict=True), strict=True
    ):
        readings = [pd.Series(cells)] if pa.types.is_temporal(field.type) else []
        if all(isinstance(cell, str) and _DATE.fullmatch(cell) for cell in cells):
            with warnings.catch_warnings(action="ignore"):
                readings = [
                    pd.to_datetime(pd.Series(cells), errors="coerce", dayfirst=first, utc=True)
                    for first in (False, True)
                ]
        if any(times.is_monotonic_increasing for times in readings):
            return False
        if any(times.is_monotonic_decreasing for times in readings):
            return True
    return False
