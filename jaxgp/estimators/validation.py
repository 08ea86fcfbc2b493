"""Users' tables as float64 arrays, or an error that names the column and the row at fault."""

import collections
import difflib
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, column_or_1d

LARGEST_TARGET = 1e100
"""Beyond this, and below its inverse, squared errors leave the range of float64."""


def require_whole(name: str, value: Any, most: int) -> None:
    if not (isinstance(value, numbers.Integral) and 1 <= int(value) <= most):
        raise ValueError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}")


def require_choice(name: str, value: Any, choices: list[str]) -> None:
    if value not in choices:
        raise ValueError(f"Unknown {name} {value!r}. Choose from {', '.join(map(repr, choices))}")


def column_names(X: Any) -> list[str] | None:
    """The names of a data frame's columns, if they are text."""
    names = list(getattr(X, "columns", ()))
    if not any(isinstance(name, str) for name in names):
        return None
    if others := [name for name in names if not isinstance(name, str)]:
        raise ValueError(f"The column label {others[0]!r} is not text, though others are; rename it")
    name, count = collections.Counter(names).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{count} columns are named {name!r}; give each its own name")
    return names


def require_columns(wanted: Sequence[str], present: Sequence[str]) -> None:
    for name in wanted:
        if name not in present:
            by_lower_case = {other.lower(): other for other in present}
            close = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
            hint = f" Did you mean {by_lower_case[close[0]]!r}?" if close else ""
            listed = ", ".join(map(repr, present[:20])) + (", ..." if len(present) > 20 else "")
            raise ValueError(f"There is no column {name!r}.{hint} The columns are {listed}")


def as_features(X: Any) -> np.ndarray:
    labels = [f"column {name!r}" for name in column_names(X) or ()]
    if getattr(X, "shape", (1,))[:1] == (0,) or (isinstance(X, list | tuple) and not X):
        raise ValueError("The table is empty: X has 0 rows")
    return _as_numbers(_unmasked(X), labels)


def as_target(y: Any, rows: int) -> np.ndarray:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    y = as_column(y, rows, "the target y")
    largest = np.abs(y).max()
    if largest > LARGEST_TARGET or 0 < largest < 1 / LARGEST_TARGET:
        raise ValueError(
            f"The target's largest size is {largest:.3g}; rescale it to between 1e-100 and 1e100"
        )
    return y


def as_weights(weights: Any, rows: int) -> np.ndarray | None:
    if weights is None:
        return None
    weights = as_column(np.full(rows, weights) if np.isscalar(weights) else weights, rows, "sample_weight")
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative in row {weights.argmin()}")
    if not weights.any():
        raise ValueError("Every sample_weight is zero; at least one row needs a weight")
    return weights / weights.max()


def _unmasked(values: Any) -> Any:
    """A masked value is missing, whatever number lies under the mask."""
    return values.astype(float).filled(np.nan) if np.ma.is_masked(values) else values


def as_column(values: Any, rows: int, label: str) -> np.ndarray:
    values = np.asarray(_unmasked(values))
    if values.shape[1:] not in ((), (1,)) or not values.ndim:
        raise ValueError(f"{label} must be one column, but its shape is {values.shape}")
    if len(values) != rows:
        raise ValueError(
            f"The lengths are inconsistent: there are {rows} rows, but {label} has {len(values)}"
        )
    return _as_numbers(column_or_1d(values)[:, None], [label])[:, 0]


def _as_numbers(table: Any, labels: list[str]) -> np.ndarray:
    def label(column: int) -> str:
        return labels[column] if labels else f"column {column} of X"

    for column, dtype in enumerate(getattr(table, "dtypes", [getattr(table, "dtype", None)])):
        if getattr(dtype, "kind", "") in ("M", "m"):
            raise ValueError(f"There are dates or durations in {label(column)}; convert them to numbers")
    try:
        array = check_array(table, dtype=np.float64, ensure_all_finite=False)
    except (TypeError, ValueError):
        cells = np.asarray(table, object)
        if cells.ndim != 2:
            raise
        for (row, column), cell in np.ndenumerate(cells):
            if cell is pd.NA or (isinstance(cell, str) and np.isnan(pd.to_numeric(cell, errors="coerce"))):
                raise ValueError(f"{cell!r} in {label(column)}, row {row}, is not a number") from None
        raise
    if not np.isfinite(array).all():
        row, column = np.argwhere(~np.isfinite(array))[0]
        fault = "NaN" if np.isnan(array[row, column]) else "infinity"
        raise ValueError(f"There is {fault} in {label(column)}, row {row}; drop or fill such rows")
    return array
