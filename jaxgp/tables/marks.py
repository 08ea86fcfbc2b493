"""Settles the decimal mark, of which one table uses one throughout."""

from collections.abc import Sequence

from jaxgp.tables.cells import Cells
from jaxgp.tables.numerals import DOUBTFUL, OTHER_MARK, SURE, Kind
from jaxgp.tables.scanning import Scan


def scan_numbers(cells: Cells, wanted: Sequence[int], decimal: str | None) -> Scan:
    """One scan does for most tables. It takes another if a mark turns out to group thousands."""
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}")
    scan = Scan(cells, wanted, decimal)
    signs = _signs(scan)
    if decimal:
        if other := signs.get(SURE[OTHER_MARK[decimal]]):
            raise ValueError(f"The number {other} does not have the decimal mark '{decimal}'")
        return scan
    mark = _sure_mark(signs)
    doubt = signs.get(DOUBTFUL[","]) or (cells.dots_may_group and signs.get(DOUBTFUL["."]))
    if doubt and not mark:
        if len(set(wanted)) < len(cells.names):
            mark = _sure_mark(_signs(Scan(cells, range(len(cells.names)), None)))
        if not mark:
            raise ValueError(f"The mark in {doubt} may be for decimals or thousands; give --decimal , or .")
    if mark and DOUBTFUL[OTHER_MARK[mark]] in signs:
        del scan  # to make room for the next
        return Scan(cells, wanted, mark)
    return scan


def _signs(scan: Scan) -> dict[Kind, str]:
    """An example of each kind of cell, from the columns that hold mostly numbers."""
    signs: dict[Kind, str] = {}
    for column, name in enumerate(scan.names):
        if scan.numbers_in(column) >= scan.texts_in(column):
            for kind, (at, text) in scan.examples[column].items():
                signs.setdefault(kind, f"{text} (column {name!r}, row {scan.row_number(at)})")
    return signs


def _sure_mark(signs: dict[Kind, str]) -> str | None:
    if Kind.POINT in signs and Kind.COMMA in signs:
        raise ValueError(f"The table mixes decimal marks, as in {signs[Kind.POINT]} and {signs[Kind.COMMA]}")
    return next((mark for mark, kind in SURE.items() if kind in signs), None)
