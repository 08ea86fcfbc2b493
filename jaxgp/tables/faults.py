"""Which columns and rows of a scan cannot be used, and why."""

from collections.abc import Sequence

import numpy as np

from jaxgp.tables.footers import start_of_remarks
from jaxgp.tables.notes import report, rows_in_words
from jaxgp.tables.numerals import Kind
from jaxgp.tables.scanning import Scan


def is_usable(scan: Scan, column: int) -> bool:
    """Whether a column that nobody asked for by name holds numbers. If not, it is reported."""
    name = scan.names[column]
    fault = _fault(scan, column) if name else "it has no name"
    if fault and (name or scan.numbers_in(column) or scan.texts_in(column)):
        report(f"Skipped the column {name!r}: {fault}")
    return fault is None


def require_numbers(scan: Scan, columns: Sequence[int]) -> None:
    """A word such as "n/a" is a gap, but text with digits is a number that we failed to read."""
    for column in columns:
        name, unread = scan.names[column], scan.examples[column].get(Kind.UNREAD)
        if not scan.numbers_in(column):
            raise ValueError(f"The column {name!r} has no numbers: {_fault(scan, column)}")
        if unread and unread.at < start_of_remarks(scan):
            row = scan.row_number(unread.at)
            raise ValueError(f"{unread.text!r} in column {name!r}, row {row}, is not a plain number")


def without_gaps(scan: Scan, columns: Sequence[int], rows: np.ndarray, verb: str) -> np.ndarray:
    """Those of the `rows` that are finite in all the columns. The others are reported."""
    is_kept = rows.copy()
    for column in columns:
        if (is_finite := np.isfinite(values := scan.values(column))).all():
            continue
        is_kept &= is_finite
        for fault, test in ("NaN, text or an empty cell", np.isnan), ("infinity", np.isinf):
            if count := int(np.count_nonzero(is_bad := test(values) & rows)):
                where = f"in column {scan.names[column]!r}, first at row {scan.row_number(is_bad.argmax())}"
                report(f"{verb} {rows_in_words(count)} with {fault} {where}")
    return is_kept


def _fault(scan: Scan, column: int) -> str | None:
    numbers, examples = scan.numbers_in(column), scan.examples[column]
    if scan.counts[column, Kind.DATE]:
        return "it holds dates"
    if 2 * (numbers + scan.texts_in(column)) < scan.filled_rows:
        return "it is mostly empty"
    if 2 * numbers < scan.filled_rows:
        first = min(examples[kind] for kind in examples if kind >= Kind.WORD)
        return f"it holds text, such as {first.text!r}"
    return None
