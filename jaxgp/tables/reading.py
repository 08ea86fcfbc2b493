"""A file's columns as numbers: to fit, to predict from, or to continue."""

import os
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from jaxgp.tables.dates import is_newest_first
from jaxgp.tables.faults import is_usable, require_numbers, without_gaps
from jaxgp.tables.footers import without_totals
from jaxgp.tables.marks import scan_numbers
from jaxgp.tables.names import positions
from jaxgp.tables.notes import report, rows_in_words
from jaxgp.tables.opening import open_cells
from jaxgp.tables.roles import Roles
from jaxgp.tables.storage import compact


def read_table(
    path: str | os.PathLike,
    target: str,
    *,
    columns: Sequence[str] | Callable[[str], bool] | None = None,
    drop: Sequence[str] = (),
    weight: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> tuple[pd.DataFrame, pd.Series, pd.Series | None]:
    """`X`, `y` and the weights, from CSV, TSV, Parquet or a workbook. A `TableWarning` tells what is skipped.

    All are float64, indexed by the rows' numbers in the file. `np.asarray(X)` makes no copy.

    Parameters
    ----------
    path : path
        `"-"` is standard input.
    target : str
        The column to explain.
    columns : list of str, or a function of a name, optional
        The columns of `X`. By default, all others that hold numbers.
    drop : list of str
        Columns to leave out.
    weight : str, optional
        The column of the rows' weights.
    sheet : str, optional
        A workbook's sheet. By default, the only one that has the columns.
    decimal : "." or ",", optional
        The decimal mark, where 1,234 could mean either.
    """
    is_wanted, named = (columns, None) if callable(columns) else (lambda _: True, columns)
    roles = Roles.checked(target, named, drop, weight)
    with open_cells(path, roles.needed, roles.drop, sheet) as cells:
        features, others = roles.places(cells.names)
        scan = scan_numbers(cells, [*features, *others], decimal)
    last = list(range(len(features), len(scan.names)))
    require_numbers(scan, last)
    wanted = [column for column in range(len(features)) if is_wanted(scan.names[column])]
    if features and not wanted:
        raise ValueError(f"None of the columns {scan.names[: min(len(features), 20)]} is asked for")
    used = [column for column in wanted if roles.columns or is_usable(scan, column)]
    if not used:
        raise ValueError(f"{cells.label} has no column of numbers besides {scan.names[last[0]]!r}")
    require_numbers(scan, used)
    is_kept = without_gaps(scan, [*last, *used], without_totals(scan, [last[0], *used]), "Skipped")
    if not is_kept.any():
        raise ValueError(f"{cells.label} has no row with a number in every column")
    if weight is not None and (is_negative := (scan.values(last[1]) < 0) & is_kept).any():
        row = scan.row_number(is_negative.argmax())
        raise ValueError(f"The weight in column {scan.names[last[1]]!r}, row {row}, is negative")

    block, index = compact(scan.block, [*used, *last], is_kept), _row_numbers(is_kept, cells.first_row)
    X = pd.DataFrame(block[: len(used)].T, index, [scan.names[column] for column in used], copy=False)
    y, *weights = (
        pd.Series(values, index, name=scan.names[column], copy=False)
        for values, column in zip(block[len(used) :], last, strict=True)
    )
    return X, y, weights[0] if weights else None


def read_for_predicting(
    path: str | os.PathLike,
    needed: Sequence[str],
    known: Sequence[str],
    sheet: str | None,
    decimal: str | None,
) -> tuple[pd.DataFrame, np.ndarray]:
    """The `needed` columns on rows with no gap, and which rows those are. `known` names mark the header."""
    with open_cells(path, needed, known, sheet) as cells:
        scan = scan_numbers(cells, positions(needed, cells.names, taken=known), decimal)
    columns, scan.names = range(len(needed)), list(needed)
    require_numbers(scan, columns)
    # In a single column, a blank line under the header is a gap like any other.
    first = int(scan.is_filled.argmax()) if len(cells.names) > 1 else 0
    rows = np.ones_like(scan.is_filled)
    rows[:first] = False
    is_kept = without_gaps(scan, columns, rows, "No prediction for")
    X = pd.DataFrame(compact(scan.block, columns, is_kept).T, columns=list(needed), copy=False)
    return X, is_kept[first:]


def read_series(
    path: str | os.PathLike,
    target: str,
    outside: Sequence[str],
    steps: int,
    sheet: str | None,
    decimal: str | None,
) -> tuple[pd.Series, pd.DataFrame | None, pd.DataFrame | None]:
    """A series, and any outside columns: beside it, and on the `steps` rows after its end."""
    with open_cells(path, [target, *outside], (), sheet) as cells:
        wanted = positions([target, *outside], cells.names)
        if len(set(wanted)) < len(wanted):
            raise ValueError("An outside column must differ from the target and from the others")
        scan = scan_numbers(cells, wanted, decimal)
    columns, target = range(len(wanted)), scan.names[0]
    require_numbers(scan, columns)
    is_kept = without_totals(scan, columns)
    if len(cells.names) == 1:  # a blank line is then a gap
        is_kept |= ~scan.is_filled & np.logical_or.accumulate(scan.is_filled)
    index = _row_numbers(is_kept, cells.first_row)
    table = pd.DataFrame({scan.names[column]: scan.values(column)[is_kept] for column in columns}, index)
    if is_newest_first(scan, is_kept):
        report("Read the rows from the last to the first, as their dates fall")
        table = table[::-1]
    end = len(table.loc[: table[target].last_valid_index()])
    past, to_come = table.iloc[:end], table.iloc[end : end + steps, 1:]
    if outside and len(to_come) < steps:
        raise ValueError(f"{steps} steps need the outside columns on {steps} rows after the last {target!r}")
    for name, values in [*past.items(), *to_come.items()]:
        if not (is_finite := np.isfinite(values)).all():
            raise ValueError(
                f"The column {name!r} has a gap at row {is_finite.idxmin()}; a series cannot skip rows"
            )
    if not outside and end < len(table):
        report(f"Skipped {rows_in_words(len(table) - end)} after the last number in column {target!r}")
    return past[target], *((past.iloc[:, 1:], to_come) if outside else (None, None))


def _row_numbers(is_kept: np.ndarray, first_row: int) -> pd.Index:
    rows = pd.RangeIndex(first_row, first_row + len(is_kept), name="row")
    return rows if is_kept.all() else pd.Index(np.flatnonzero(is_kept) + first_row, name="row", copy=False)
