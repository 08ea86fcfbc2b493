"""Cells from a sheet of an Excel or OpenDocument workbook."""

import decimal
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from jaxgp.tables.cells import COMMENT, COMMENTED_OUT, Cells
from jaxgp.tables.header import SAMPLE_ROWS, Header, Row, Shape, find_header
from jaxgp.tables.names import loosely, positions
from jaxgp.tables.notes import report


def workbook_cells(path: Path, label: str, needed: Sequence[str], sheet: str | None) -> Cells:
    sheets, headers = {}, {}
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            for name in _candidates(book, sheet):
                content = book.get_sheet_by_name(name, load_merged_cells=False)
                sheets[name] = rows = content.to_python(skip_empty_area=False, preserve_errors=True)
                shape = Shape.of(map(_as_shown, rows[-SAMPLE_ROWS:]))
                headers[name] = find_header(map(_as_shown, rows), shape, needed)
    except CalamineError as error:
        raise ValueError(f"{label} cannot be read as a workbook ({error}); unpack any zip file") from None
    chosen = _only_sheet({name: one for name, one in headers.items() if one.names}, needed, label)
    header, rows = headers[chosen], sheets[chosen][headers[chosen].start :]
    for note in header.notes:
        report(note)
    for row in rows:
        if isinstance(row[0], str) and re.match(COMMENT, row[0]) and 0 in header.shape.numeric:
            row[:] = [COMMENTED_OUT, *[""] * (len(row) - 1)]
    batches = [dict(enumerate(map(_as_column, zip(*rows, strict=True))))] * bool(rows)
    return Cells(label, header.names, header.start + 1, len(rows), lambda *_: iter(batches), True)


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
    fitting = [sheet for sheet, header in headers.items() if not header.lacking]
    if len(fitting) != 1:
        listed = ", ".join(map(repr, fitting or headers))
        raise ValueError(f"{label} has several sheets that could be meant: {listed}. Choose one with --sheet")
    report(f"Read the sheet {fitting[0]!r}, and skipped the others, which lack the columns")
    return fitting[0]


def _as_shown(cells: Sequence[Any]) -> Row:
    return Row([str(cell) if isinstance(cell, float) and cell % 1 else _as_text(cell) for cell in cells])


def _as_column(cells: Sequence[Any]) -> pa.ChunkedArray:
    if {type(cell) for cell in cells if cell != ""} <= {int, float}:
        return pa.chunked_array([[None if cell == "" else float(cell) for cell in cells]], pa.float64())
    return pa.chunked_array([map(_as_text, cells)], pa.string())


def _as_text(cell: Any) -> str:
    """A true number is written with no decimal mark, so that it holds whichever mark the text uses."""
    if isinstance(cell, float) and math.isfinite(cell):
        sign, digits, exponent = decimal.Decimal(repr(cell)).as_tuple()
        return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}" if cell % 1 else str(int(cell))
    return cell.value if isinstance(cell, CellError) else str(cell)
