"""A file as people save it, as cells under their header. Rows are numbered as a spreadsheet shows them."""

import csv
import io
import itertools
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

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
        cells = parse(None)
        if (
            any(
                cells[at].astype(str).str.contains(r"[0-9][,' \xa0\u202f][0-9]").any()
                for at in _text_columns(cells)
            )
            or decimal == ","
        ):
            cells = _with_plain_numbers(parse(str), decimal)
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        raise ValueError(
            f"A row of {path} does not match its header of {len(header)} columns: {error}"
        ) from None
    cells = cells.set_axis(header, axis=1).set_axis(cells.index + row + 2)
    return cells.dropna(how="all")


def _text_columns(cells: pd.DataFrame) -> list[int]:
    return [at for at, dtype in cells.dtypes.items() if dtype.kind not in "biuf"]


def _find_header(text: str, landmarks: Sequence[str]) -> tuple[str, int, list[str]]:
    wanted, start = set(map(_loosely, landmarks)), text[:10_000_000]
    options = []
    for separator in SEPARATORS:
        lines = (line.strip(" \n") + "\n" for line in io.StringIO(start))
        rows = list(
            itertools.islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), HEADER_WITHIN)
        )
        for row, cells in enumerate(rows):
            below = next((other for other in rows[row + 1 :] if any(other)), cells)
            is_over_numbers = any(
                re.fullmatch(r"[-+]?[0-9.,]+([eE][-+]?[0-9]+)?", cell.strip()) for cell in below
            )
            found = len(wanted & set(map(_loosely, cells)))
            is_table = any(cells) and len(cells) == len(below) and is_over_numbers
            merit = found, is_table, sum(map(bool, cells)) > 1, any(cells), -row
            options.append((merit, (separator, row, [_tidy(cell) for cell in cells])))
    return max(options, key=lambda option: option[0], default=((), (",", 0, [])))[1]


def _with_plain_numbers(cells: pd.DataFrame, decimal: str | None) -> pd.DataFrame:
    """Numbers without grouping and with a decimal point. One file uses one decimal mark throughout."""
    stripped = cells.apply(lambda column: column.str.strip())
    fits = {
        mark: stripped.apply(lambda column, m=mark: column.str.fullmatch(_number(m), na=False))
        for mark in ".,"
    }
    if decimal is None:
        only = {".": fits["."] & ~fits[","], ",": fits[","] & ~fits["."]}
        proofs = {mark: stripped[mask].stack().dropna() for mark, mask in only.items()}
        doubts = stripped[fits["."] & fits[","]].stack().dropna()
        doubts = doubts[doubts.str.contains(",")]
        if len(proofs["."]) and len(proofs[","]):
            raise ValueError(
                f"The table mixes decimal marks, as in {proofs['.'].iloc[0]} and {proofs[','].iloc[0]}"
            )
        if len(doubts) and not len(proofs["."]) and not len(proofs[","]):
            raise ValueError(
                f"The comma in {doubts.iloc[0]} may mark decimals or thousands; give --decimal , or ."
            )
        decimal = "," if len(proofs[","]) else "."
    grouping = rf"[^-+0-9eE{decimal}]"
    plain = stripped.apply(lambda column: column.str.replace(grouping, "", regex=True).str.replace(",", "."))
    return plain.where(fits[decimal], stripped.mask(fits["."], "(" + stripped + ")"))


def _number(decimal: str) -> str:
    group = f"[{',' if decimal == '.' else '.'}' \xa0\u202f]"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+)"
    return rf"[-+]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"
