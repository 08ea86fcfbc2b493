"""Rows that sum up a table, and so are no part of its data."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxgp.tables.cells import COMMENTED_OUT

_TOTALS = ["total", "totals", "grand total", "subtotal", "subtotals", "sub-total", "sub total"]
_SUMMARIES = ["sum", "mean", "average", "avg", "median", "summe", "gesamt", "insgesamt", "totale", "合計"]
_SPREADS = ["n", "count", "min", "max", "sd", "sem", "std", "stdev", "st dev", "st.dev", "st. dev"]
LABELS = [None, *_SPREADS, "standard deviation", "standard error", *_SUMMARIES, *_TOTALS, COMMENTED_OUT]
"""In rising order of how surely each marks a row as no data."""
_FEWEST_ROWS, _LAST_ROWS = 3, 200
"""The rows that a summary must have above it, and those at the end among which one is looked for."""
_FAR_OUT = 0.19
"""A sum whose terms are all below this share of it cannot be a measurement like them."""


def label_codes(columns: Iterable[pa.ChunkedArray], rows: int) -> np.ndarray:
    """Where in `LABELS` each row's surest label stands."""
    codes, labels = np.zeros(rows, np.uint8), pa.array(LABELS)
    for column in (column for column in columns if pa.types.is_string(column.type)):
        codes = np.maximum(
            codes, pc.index_in(pc.ascii_lower(pc.ascii_trim(column, " .:")), labels).fill_null(0)
        )
    return codes


def totals_among(rows: np.ndarray, labels: np.ndarray, columns: Sequence[np.ndarray]) -> np.ndarray:
    """The `rows` that say they sum up the others, or come last and do so beyond chance."""
    is_total = rows & (labels >= LABELS.index(_TOTALS[0]))
    is_total &= 2 * np.count_nonzero(is_total) <= np.count_nonzero(rows)  # or else they are the data
    start, labelled = max(0, len(rows) - _LAST_ROWS), list[int]()
    has_number = np.isfinite([column[start:] for column in columns]).any(axis=0)
    last = (start + np.flatnonzero(has_number & ~is_total[start:])).tolist()
    # A word that recurs, as "average" does among grades, is no label.
    while len(last) > _FEWEST_ROWS and labels[last[-1]] and np.count_nonzero(labels == labels[last[-1]]) == 1:
        labelled.append(last.pop())
    # "SD" or "Max" alone may be a state or a name, so such rows count only beside a sum or a mean.
    is_total[labelled] = any(labels[at] >= LABELS.index(_SUMMARIES[0]) for at in labelled)
    if len(last) > _FEWEST_ROWS:
        is_total[last[-1]] = _sums_up(columns, (rows & ~is_total)[: last[-1]])
    return is_total


@np.errstate(all="ignore")
def _sums_up(columns: Sequence[np.ndarray], above: np.ndarray) -> bool:
    """Whether the row after those `above` is their sum or mean, in more digits than chance gives.

    Columns that follow from others add no digits. A mean needs more, as a design's centre is measured too.
    """
    at = len(above)
    for statistic, tolerance, sure_digits in (np.sum, 1e-6, 5), (np.mean, 1e-9, 8):
        results = (statistic(column[:at], where=above & np.isfinite(column[:at])) for column in columns)
        if all(np.isclose(c[at], result, tolerance, 0) for c, result in zip(columns, results, strict=True)):
            shares = np.nan_to_num(
                [c[max(0, at - _LAST_ROWS) : at] / c[at] for c in columns], posinf=0, neginf=0
            )
            digits = sorted(len(f"{abs(c[at]):.9e}"[:11].replace(".", "").rstrip("0")) for c in columns)
            rank = np.linalg.matrix_rank(shares - (statistic is np.mean), rtol=1e-3)
            doubles, is_far_out = np.allclose(shares[:, -1], 0.5), 0 < abs(shares).max() < _FAR_OUT
            return is_far_out or (not doubles and sum(digits[:rank]) >= sure_digits)
    return False
