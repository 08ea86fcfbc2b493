"""A file's columns as numbers, with a note of everything that is left out."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from jaxgp.cli.display import note
from jaxgp.cli.reading import find_column, read_cells


def read_for_fitting(
    path: Path, target: str, dropped: Sequence[str], decimal: str | None
) -> tuple[pd.DataFrame, pd.Series]:
    cells = read_cells(path, [target], decimal).dropna(how="all")
    target = find_column(target, cells)
    numbers = {target: _required(cells, target)}
    for name, column in cells.drop(columns=[target, *[find_column(name, cells) for name in dropped]]).items():
        if (fault := _fault(name, column)) is None:
            numbers[name] = _as_numbers(name, column)
        elif column.notna().any() or name:
            note(f"Skipped the column {name!r}: {fault}")
    if len(numbers) == 1:
        raise ValueError(f"{path} has no column of numbers besides {target!r}")
    table = _reported(_without_totals(pd.DataFrame(numbers), cells), "Skipped").dropna()
    if table.empty:
        raise ValueError(f"{path} has no row with a number in every column")
    return table.drop(columns=target), table[target]


def read_for_predicting(
    path: Path, needed: Sequence[str], known: Sequence[str], decimal: str | None
) -> pd.DataFrame:
    """The `needed` columns, with NaN for the gaps in them. Any of the `known` ones marks the header."""
    cells = read_cells(path, known, decimal)
    numbers = {name: _required(cells, find_column(name, cells)) for name in needed}
    return _reported(pd.DataFrame(numbers, cells.index), "No prediction for")


def read_series(
    path: Path, target: str, outside: Sequence[str], steps: int, decimal: str | None
) -> tuple[pd.Series, pd.DataFrame | None, pd.DataFrame | None]:
    """A series, and any outside columns: beside it, and on the `steps` rows after its end."""
    cells = read_cells(path, [target], decimal)
    cells = cells if cells.shape[1] == 1 else cells.dropna(how="all")
    names = [find_column(name, cells) for name in (target, *outside)]
    if len(set(names)) < len(names):
        raise ValueError("An outside column must differ from the target and from the others")
    table = pd.DataFrame({name: _required(cells, name) for name in names})
    end = table.index.get_loc(table[names[0]].last_valid_index()) + 1
    past, to_come = table.iloc[:end], table.iloc[end : end + steps, 1:]
    if outside and len(to_come) < steps:
        raise ValueError(
            f"{steps} steps need the outside columns on {steps} rows after the last {names[0]!r}"
        )
    for name, column in [*past.items(), *to_come.items()]:
        if not (is_finite := np.isfinite(column)).all():
            raise ValueError(
                f"The column {name!r} has a gap at row {is_finite.idxmin()}; a series cannot skip rows"
            )
    return past[names[0]], *((past[names[1:]], to_come) if outside else (None, None))


def _without_totals(table: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """A spreadsheet's last row may add up the others: it says so, or its every number is their sum."""
    is_labelled = (
        cells.iloc[-1].astype(str).str.fullmatch(r"(?i)\s*(grand )?(totals?|sum|mean|average):?\s*").any()
    )
    if len(table) > 3 and (
        is_labelled or np.allclose(table.iloc[-1], table.iloc[:-1].sum(), rtol=1e-6, atol=0)
    ):
        note(f"Skipped row {table.index[-1]}: it sums up the others")
        return table.iloc[:-1]
    return table


def _fault(name: str, column: pd.Series) -> str | None:
    if not name:
        return "it has no name"
    if column.dtype.kind in "Mm":
        return "it holds dates"
    if 2 * column.notna().sum() < len(column):
        return "it is mostly empty"
    if 2 * _parsed(column).notna().sum() < len(column):
        return f"it holds text, such as {column[_parsed(column).isna()].dropna().iloc[0]!r}"
    return None


def _required(cells: pd.DataFrame, name: str) -> pd.Series:
    if _parsed(cells[name]).isna().all() or cells[name].dtype.kind in "Mm":
        raise ValueError(f"The column {name!r} has no numbers: {_fault(name, cells[name])}")
    return _as_numbers(name, cells[name])


def _parsed(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "biuf":
        return column.astype(float)
    text = column.astype("string").str.strip().str.lower().replace({"true": "1", "false": "0"})
    return text.where(pd.to_numeric(text, errors="coerce").notna()).astype(float)  # to_numeric drops digits


def _as_numbers(name: str, column: pd.Series) -> pd.Series:
    """A word such as "n/a" is a gap, but text with digits is a number that we failed to read."""
    numbers = _parsed(column)
    unread = column[numbers.isna()].dropna().astype(str)
    if len(unread := unread[unread.str.contains(r"[0-9]") & ~unread.str.startswith("#")]):
        raise ValueError(
            f"{unread.iloc[0]!r} in column {name!r}, row {unread.index[0]}, is not a plain number"
        )
    return numbers


def _reported(table: pd.DataFrame, verb: str) -> pd.DataFrame:
    for name, column in table.items():
        for fault, is_bad in ("NaN, text or an empty cell", column.isna()), ("infinity", np.isinf(column)):
            if count := is_bad.sum():
                rows = "1 row" if count == 1 else f"{count} rows"
                note(f"{verb} {rows} with {fault} in column {name!r}, first at row {is_bad.idxmax()}")
    return table.replace([np.inf, -np.inf], np.nan)
