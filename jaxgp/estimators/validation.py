"""Users' tables as arrays of numbers, or an error that names the column and the row at fault."""

import collections
import math
import numbers
import warnings
import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import check_array

from jaxgp.dates import as_days, is_date, parse_dates
from jaxgp.formulas.formula import numbered_columns
from jaxgp.problem.table import Table
from jaxgp.tables.names import require_columns
from jaxgp_kernels.devices import from_every_host
from jaxgp_kernels.offloading import follow

_CHUNK = 16_384
LARGEST_TARGET = 1e100
"""Beyond this, and below its inverse, squared errors leave the range of float64."""


class NotAmountsError(ValueError):
    """A column holds labels where numbers are needed."""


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


def column_numbers(X: Any) -> list[int] | None:
    """The labels of a data frame's columns, if they are whole numbers."""
    labels = list(getattr(X, "columns", ()))
    return labels if labels and all(isinstance(label, numbers.Integral) for label in labels) else None


def require_no_index(model: object, index: int | None) -> None:
    if index is not None:
        raise ValueError(f"A {type(model).__name__} has no front, so an index does not apply")


class Inputs(NamedTuple):
    rows: Table
    columns: tuple[str, ...]
    has_names: bool
    """Whether the columns' names came from the user, so that data frames are matched by them."""
    numbers: list[int] | None

    @classmethod
    def checked(cls, X: Any, y: Any, weights: Any, advice: str = "") -> Inputs:
        """The `advice` ends the error for a column of X that holds labels."""
        follow(X)
        try:
            names, labels, X = column_names(X), column_numbers(X), as_rows(X)
        except NotAmountsError as error:
            raise ValueError(f"{error}{advice}") from None
        if np.ptp(from_every_host(zlib.crc32(repr([names, labels]).encode()))):
            raise ValueError("The hosts' tables must have the same columns, in the same order")
        rows = Table(X, as_target(y, len(X)), as_weights(weights, len(X)))
        return cls(rows, tuple(names or numbered_columns(X.shape[1])), names is not None, labels)


class Columns(dict[str, np.ndarray]):
    """The `wanted` columns of a data frame, checked, and copied only if they are not plain numbers."""

    def __init__(self, frame: Any, names: Sequence[str], wanted: Sequence[str]) -> None:
        require_columns(wanted, names)
        self.shape = (len(frame), len(wanted))
        for name in wanted:
            values = np.asarray(column := frame[name])
            is_sound = values.dtype.kind in "biuf" and len(values) and _is_finite(values)
            self[name] = (
                values if is_sound and not _is_categorical(column.dtype) else as_rows(frame[[name]])[:, 0]
            )


def as_rows(X: Any) -> np.ndarray:
    """An array of numbers is left as it is, since it may be too large to copy."""
    if getattr(X, "shape", (1,))[:1] == (0,) or (isinstance(X, list | tuple) and not X):
        raise ValueError("The table is empty: X has 0 rows")
    if hasattr(X, "columns") and X.shape[1] == 1 and (days := _as_days(X)) is not None:
        return _as_numbers(days[:, None], [f"column {X.columns[0]!r}"])
    return _as_numbers(_unmasked(X), [f"column {name!r}" for name in column_names(X) or ()])


def as_features(X: Any) -> np.ndarray:
    return as_rows(X).astype(np.float64, copy=False)


def as_target(y: Any, rows: int) -> np.ndarray:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    y, given = as_column(y, rows, "the target y"), np.asarray(y)
    if given.ndim == 2:  # in scikit-learn's words
        warnings.warn("A column-vector y was passed when a 1d array was expected", DataConversionWarning, 4)
    largest = max(y.max(), -y.min())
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
    return weights


def _as_days(frame: Any) -> np.ndarray | None:
    """A frame's only column as days since 1970, if it holds dates."""
    cells = frame[frame.columns[0]]
    if isinstance(getattr(cells, "dtype", None), pd.PeriodDtype):
        return as_days(cells.dt.to_timestamp())
    if (cells := np.asarray(cells)).dtype.kind == "M":
        return as_days(pd.Series(cells))
    if cells.dtype.kind in "OU" and is_date(str(cells[0])):
        dates = parse_dates(pd.Series(cells, dtype=object, name=frame.columns[0]))
        return None if dates is None else as_days(dates)
    return None


def require_no_categories(table: Any, label: Callable[[int], str]) -> None:
    """Their codes have neither order nor size, whatever they look like."""
    for column, dtype in enumerate(_dtypes(table)):
        if _is_categorical(dtype):
            raise NotAmountsError(
                f"There are categories in {label(column)}; give each a column of 0 and 1, "
                "or convert them to numbers if they are amounts"
            )


def _is_categorical(dtype: Any) -> bool:
    return type(dtype).__name__ in ("CategoricalDtype", "Categorical", "Enum")  # of pandas and of Polars


def _dtypes(table: Any) -> list[Any]:
    return [table.dtype] if hasattr(type(table), "dtype") else list(getattr(table, "dtypes", ()))


def _unmasked(values: Any) -> Any:
    """A masked value is missing, whatever number lies under the mask."""
    return values.astype(float).filled(np.nan) if np.ma.is_masked(values) else values


def as_column(values: Any, rows: int, label: str) -> np.ndarray:
    require_no_categories(values, lambda _: label)
    values = np.asarray(_unmasked(values))
    if values.shape[1:] not in ((), (1,)) or not values.ndim:
        raise ValueError(f"{label} must be one column, but its shape is {values.shape}")
    if len(values) != rows:
        raise ValueError(
            f"The lengths are inconsistent: there are {rows} rows, but {label} has {len(values)}"
        )
    return _as_numbers(values.reshape(rows, 1), [label])[:, 0].astype(np.float64, copy=False)


def _as_numbers(table: Any, labels: list[str]) -> np.ndarray:
    def label(column: int) -> str:
        return labels[column] if labels else f"column {column} of X"

    is_plain = isinstance(table, np.ndarray) and table.dtype.kind in "biuf" and table.ndim == 2 and table.size
    array = np.asarray(table) if is_plain else _converted(table, label)
    for first in () if _is_finite(array) else range(0, len(array), _CHUNK):
        for row, column in np.argwhere(~np.isfinite(array[first : first + _CHUNK]))[:1]:
            fault = "NaN" if np.isnan(array[first + row, column]) else "infinity"
            raise ValueError(
                f"There is {fault} in {label(column)}, row {first + row}; drop or fill such rows"
            )
    return array


@np.errstate(all="ignore")
def _is_finite(array: np.ndarray) -> bool:
    """In one pass that allocates nothing. A sum that overflows is a false alarm."""
    return array.dtype.kind != "f" or math.isfinite(array.sum())


def _converted(table: Any, label: Callable[[int], str]) -> np.ndarray:
    require_no_categories(table, label)
    for column, dtype in enumerate(_dtypes(table)):
        if getattr(dtype, "kind", "") in ("M", "m") or getattr(dtype, "is_temporal", bool)():
            raise ValueError(f"There are dates or durations in {label(column)}; convert them to numbers")
    try:
        return check_array(table, dtype=[np.float64, np.float32], ensure_all_finite=False)
    except TypeError, ValueError:
        cells = np.asarray(table, object)
        if cells.ndim != 2:
            raise
        for (row, column), cell in np.ndenumerate(cells):
            if cell is pd.NA or (isinstance(cell, str) and np.isnan(pd.to_numeric(cell, errors="coerce"))):
                kind = ValueError if cell is pd.NA else NotAmountsError
                raise kind(f"{cell!r} in {label(column)}, row {row}, is not a number") from None
        raise
