"""What people put under a table: totals, and remarks."""

import itertools
import re
from collections.abc import Sequence

import numpy as np

from jaxgp.tables.notes import report
from jaxgp.tables.numerals import TOTAL
from jaxgp.tables.scanning import Row, Scan

_SPREAD = re.compile(r"(?i)\s*(n|count|sd|sem|std|st\.? ?dev|standard (deviation|error)|min|max)\.?:?\s*")
_SUMMARY = re.compile(rf"(?i)\s*({TOTAL}|sum|mean|average|avg|median)\.?:?\s*")
_WORD = re.compile(r"[^\W\d_]{3}")
_FEWEST_ROWS, _MOST_REPORTS = 3, 5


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
    """The filled rows, less those that sum up the others: they say so, or come last and do so."""
    is_kept, end = scan.is_filled.copy(), start_of_remarks(scan)
    if 2 * scan.is_total.sum() <= scan.filled_rows:  # in a table of totals, they are the data
        is_kept &= ~scan.is_total[: len(is_kept)]
    rows = [row for row in scan.tail if row.at < end and is_kept[row.at]]
    labelled = len(
        list(itertools.takewhile(lambda row: _is_labelled(row, rows, _SUMMARY, _SPREAD), rows[::-1]))
    )
    # "SD" or "Max" alone may be a state or a name, so such rows count only beside a sum or a mean.
    if any(_is_labelled(row, rows, _SUMMARY) for row in rows[len(rows) - labelled :]):
        for _ in range(min(labelled, len(rows) - _FEWEST_ROWS)):
            is_kept[rows.pop().at] = False
    while len(rows) > _FEWEST_ROWS and _is_sum(scan, columns, rows[-1].at):
        is_kept[rows.pop().at] = False
    if len(rows) > _FEWEST_ROWS and _is_mean(scan, columns, rows[-1].at):
        is_kept[rows[-1].at] = False
    if len(skipped := np.flatnonzero(is_kept != scan.is_filled)) > _MOST_REPORTS:
        report(f"Skipped {len(skipped)} rows that sum up others, first at row {scan.row_number(skipped[0])}")
    for at in skipped if len(skipped) <= _MOST_REPORTS else ():
        report(f"Skipped row {scan.row_number(at)}: it sums up the others")
    return is_kept


def _is_mean(scan: Scan, columns: Sequence[int], at: int) -> bool:
    """To nine digits, and with more digits than a measured value at the centre of a design would have."""
    means = [(scan.values(column)[at], scan.values(column)[:at]) for column in columns]
    return any(float(f"{mean:.7g}") != mean for mean, _ in means) and all(
        np.ptp(above := values[np.isfinite(values)]) > 0 and abs(mean - above.mean()) < 1e-9 * np.ptp(above)
        for mean, values in means
        if np.isfinite(values).any()
    )


def _is_labelled(row: Row, rows: list[Row], *labels: re.Pattern) -> bool:
    """A word that recurs in its column, as "average" does among grades, is no such label."""
    return any(
        isinstance(cell, str)
        and any(label.fullmatch(cell) for label in labels)
        and all(other.cells()[column] != cell for other in rows if other is not row)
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
