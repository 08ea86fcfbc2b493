"""Cells from a sheet of an Excel or OpenDocument workbook."""

import decimal
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from jaxgp.tables.cells import Cells, by_position
from jaxgp.tables.header import HEADER_WITHIN, Header, find_header
from jaxgp.tables.names import loosely, positions
from jaxgp.tables.notes import report


def workbook_cells(
    path: Path, label: str, needed: Sequence[str], landmarks: Sequence[str], sheet: str | None
) -> Cells:
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False)
                for name in _candidates(book, sheet)
            }
    except CalamineError as error:
        raise ValueError(f"{label} cannot be read as a workbook: {error}") from None
    headers = {}
    for name, content in sheets.items():
        head = content.to_python(skip_empty_area=False, nrows=HEADER_WITHIN + 1)
        if any((header := find_header([list(map(_as_shown, row)) for row in head], landmarks)).names):
            headers[name] = header
    chosen = _only_sheet(headers, needed, label)
    header = headers[chosen]
    header.report_titles()
    rows = sheets[chosen].to_python(skip_empty_area=False, preserve_errors=True)[header.row + 1 :]
    table = by_position([_as_column(column) for column in zip(*rows, strict=True)])
    return Cells(
        label, header.names, header.row + 2, len(rows), lambda _: iter([table] if rows else []), True
    )


def _candidates(book: CalamineWorkbook, sheet: str | None) -> list[str]:
    sheets = [one for one in book.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet]
    if sheet is None:
        return [one.name for one in sheets if one.visible == SheetVisibleEnum.Visible]
    return [sheets[at].name for at in positions([sheet], [one.name for one in sheets], "sheet")]


def _only_sheet(headers: dict[str, Header], needed: Sequence[str], label: str) -> str:
    """The one sheet that has the needed columns."""
    if not headers:
        raise ValueError(f"The table {label} is empty")
    if len(headers) == 1:
        return next(iter(headers))
    positions(needed, list({loosely(name): name for one in headers.values() for name in one.names}.values()))
    names = set(map(loosely, needed))
    fitting = [sheet for sheet, header in headers.items() if names <= set(map(loosely, header.names))]
    if len(fitting) != 1:
        listed = ", ".join(map(repr, fitting or headers))
        raise ValueError(f"{label} has several sheets that could be meant: {listed}. Choose one with --sheet")
    report(f"Read the sheet {fitting[0]!r}, and skipped the others, which lack the columns")
    return fitting[0]


def _as_shown(cell: Any) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _as_column(cells: Sequence[Any]) -> pa.Array:
    types = {type(cell) for cell in cells if cell != ""}
    if types <= {int, float}:
        return pa.array([None if cell == "" else float(cell) for cell in cells], pa.float64())
    if len(types) == 1 and types.isdisjoint({str, CellError}):
        return pa.array([None if cell == "" else cell for cell in cells])
    return pa.array(map(_as_text, cells), pa.string())


def _as_text(cell: Any) -> str:
    """A true number is written with no decimal mark, so that it holds whichever mark the text uses."""
    if isinstance(cell, float) and math.isfinite(cell):
        sign, digits, exponent = decimal.Decimal(repr(cell)).as_tuple()
        return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"
    return cell.value if isinstance(cell, CellError) else str(cell)
