"""What people put under a table: totals, and remarks."""

import re
from collections.abc import Sequence

import numpy as np

from jaxgp.tables.notes import report
from jaxgp.tables.numerals import TOTAL, Kind
from jaxgp.tables.scanning import Row, Scan

_SUMMARY = re.compile(rf"(?i)\s*({TOTAL}|sum|mean|average):?\s*")
_WORD = re.compile(r"[^\W\d_]{3}")
_FEWEST_ROWS = 3


def start_of_remarks(scan: Scan) -> int:
    """Where the last rows begin that hold only one cell, of words."""
    start = len(scan.is_filled)
    if scan.cells.has_blank_rows and len(scan.cells.names) > 1:
        for row in reversed(scan.tail):
            texts = [text for cell in row.cells() if cell is not None and (text := str(cell).strip())]
            if len(texts) != 1 or not _WORD.search(texts[0]):
                break
            start = row.at
    return start


def without_totals(scan: Scan, columns: Sequence[int]) -> np.ndarray:
    """The filled rows, less any last ones that add up the others: they say so, or are their sums."""
    is_kept, end = scan.is_filled.copy(), start_of_remarks(scan)
    rows = [row for row in scan.tail if row.at < end]
    while len(rows) > _FEWEST_ROWS and (
        _is_labelled(rows[-1], rows[:-1]) or _is_sum(scan, columns, rows[-1].at)
    ):
        is_kept[rows.pop().at] = False
    for at in np.flatnonzero(is_kept != scan.is_filled):
        report(f"Skipped row {scan.row_number(at)}: it sums up the others")
    for label in filter(None, (examples.get(Kind.TOTAL) for examples in scan.examples)):
        if is_kept[label.at] and all(np.isfinite(scan.values(column)[label.at]) for column in columns):
            row = scan.row_number(label.at)
            report(f"Row {row} says {label.text!r}, but is read as data; remove any rows that sum up others")
    return is_kept


def _is_labelled(row: Row, above: list[Row]) -> bool:
    """A word that recurs in its column, as "average" does among grades, is no such label."""
    return any(
        isinstance(cell, str)
        and _SUMMARY.fullmatch(cell)
        and all(other.cells()[column] != cell for other in above)
        for column, cell in enumerate(row.cells())
    )


def _is_sum(scan: Scan, columns: Sequence[int], at: int) -> bool:
    """Not so if the row above is a sum too, as in a series that doubles."""

    def adds_up(row: int) -> bool:
        return any(scan.values(column)[row] for column in columns) and all(
            np.isclose(values[row], values[:row].sum(where=np.isfinite(values[:row])), rtol=1e-6, atol=0)
            for values in map(scan.values, columns)
        )

    with np.errstate(over="ignore", invalid="ignore"):
        return adds_up(at) and not adds_up(at - 1)
