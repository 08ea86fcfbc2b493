"""A file as people save it, as cells under their header. Rows are numbered as a spreadsheet shows them."""

import collections
import csv
import io
import itertools
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from jaxgp.cli.numerals import has_grouped_digits, with_plain_numbers
from jaxgp.estimators.validation import require_columns

SEPARATORS = (",", ";", "\t", "|", " ")
HEADER_WITHIN = 50
"""Rows that may stand above the header."""


def read_cells(path: Path, landmarks: Sequence[str], decimal: str | None) -> pd.DataFrame:
    """The header is the first row with the most of the `landmarks`, which also settles the separator."""
    cells = (
        _from_parquet(path)
        if path.suffix.lower() in (".parquet", ".pq")
        else _from_text(path, landmarks, decimal)
    )
    if cells.empty:
        raise ValueError(f"The table {path} is empty: it has no rows under its header")
    if len(repeated := cells.columns[cells.columns.duplicated() & (cells.columns != "")]):
        raise ValueError(f"{path} has two columns named {repeated[0]!r}; give each its own name")
    return cells


def find_column(name: str, cells: pd.DataFrame) -> str:
    """The column of that name, or the only one that differs in no more than letter case and spaces."""
    alike = [other for other in cells.columns if _loosely(other) == _loosely(name)]
    if name not in cells and len(alike) == 1:
        return alike[0]
    require_columns([name], list(cells.columns))
    return name


def _tidy(name: object) -> str:
    return " ".join(str(name).split())


def _loosely(name: str) -> str:
    return _tidy(name).casefold()


def _from_parquet(path: Path) -> pd.DataFrame:
    cells = pd.read_parquet(path).rename(columns=_tidy)
    return cells.set_axis(range(1, len(cells) + 1))


def _from_text(path: Path, landmarks: Sequence[str], decimal: str | None) -> pd.DataFrame:
    try:
        text = path.read_text(encoding="utf-8-sig").replace("\N{MINUS SIGN}", "-")
        separator, row, header = _find_header(text, landmarks)
    except (UnicodeDecodeError, csv.Error) as error:
        raise ValueError(f"{path} is not a table in UTF-8 text ({error}); save it as 'CSV UTF-8'") from None
    if not any(header):
        raise ValueError(f"The table {path} is empty")

    def parse(dtype: type | None) -> pd.DataFrame:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            return pd.read_csv(
                io.BytesIO(text.encode()),
                sep=r"\s+" if separator == " " else separator,
                skiprows=row + 1,
                names=range(len(header)),
                index_col=False,
                dtype=dtype,
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
            )

    try:
        if decimal == "," or separator == ";" or has_grouped_digits(cells := parse(None)):
            cells = with_plain_numbers(parse(str), decimal, dots_may_group=separator == ";")
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        raise ValueError(
            f"A row of {path} does not match its header of {len(header)} columns: {error}"
        ) from None
    cells = cells.set_axis(header, axis=1).set_axis(cells.index + row + 2)
    return (
        cells.loc[cells.first_valid_index() : cells.last_valid_index()]
        if cells.notna().any(axis=None)
        else cells[:0]
    )


def _find_header(text: str, landmarks: Sequence[str]) -> tuple[str, int, list[str]]:
    wanted, start = set(map(_loosely, landmarks)), text[:10_000_000]
    options = []
    for separator in SEPARATORS:
        lines = (line.strip(" \n").removeprefix("# ") + "\n" for line in io.StringIO(start))
        rows = list(
            itertools.islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), HEADER_WITHIN)
        )
        widths = collections.Counter(len(cells) for cells in rows if len(cells) > 1)
        for row, cells in enumerate(rows):
            below = next((other for other in rows[row + 1 :] if any(other)), cells)
            is_over_numbers = any(
                re.fullmatch(r"[-+]?[0-9.,]+([eE][-+]?[0-9]+)?", cell.strip()) for cell in below
            )
            found = len(wanted & set(map(_loosely, cells)))
            is_table = any(cells) and len(cells) == len(below) and is_over_numbers
            merit = found, is_table, widths[len(cells)], sum(map(bool, cells)) > 1, any(cells), -row
            options.append((merit, (separator, row, [_tidy(cell) for cell in cells])))
    return max(options, key=lambda option: option[0], default=((), (",", 0, [])))[1]
