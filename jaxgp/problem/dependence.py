"""Rows that are less evidence than they seem: copies of each other, or neighbours with like errors."""

import numpy as np
from jaxtyping import Float, Int

from jaxgp.problem.table import Rows

FEWEST_DISTINCT = 4
CONTINUOUS = 0.9
"""The share of distinct rows with a target of their own, above which no two rows are equal by chance."""
LEAST_CORRELATION, SIGNIFICANCE = 0.25, 3.5
"""What neighbouring errors must show to count as correlated: outright, and in standard errors."""


def originals(rows: Rows) -> tuple[Int[np.ndarray, " kept"], Int[np.ndarray, " kept"]]:
    """The rows that are not copies of an earlier one, and how often each is given.

    Equal rows are real in counts and ratings. They are copies if the target is continuous, or if every
    row is repeated alike.
    """
    every = np.arange(len(rows.y))
    if len(np.unique(rows.y)) < len(every):
        cells = np.ascontiguousarray(np.column_stack([rows.X, rows.y]))
        _, first, counts = np.unique(cells.view(f"V{cells[0].nbytes}"), return_index=True, return_counts=True)
        is_continuous = len(np.unique(rows.y)) >= CONTINUOUS * len(first)
        has_replicates = len(np.unique(rows.X[first], axis=0)) < CONTINUOUS * len(first)
        is_rounded = not (rows.y % 1).any() or has_replicates
        if len(first) >= FEWEST_DISTINCT and (
            np.gcd.reduce(counts) > 1 or (is_continuous and not is_rounded)
        ):
            return np.sort(first), counts[np.argsort(first)]
    return every, np.ones_like(every)


def copies_of_a_row(sample: Rows, count: int) -> float:
    """How often a row stands in a table of `count` rows, on average, from a fair sample of them."""
    counts, size = originals(sample)[1], len(sample.y)
    return 1 + float(counts @ (counts - 1)) / size * (count - 1) / max(size - 1, 1)


def autocorrelations(errors: Float[np.ndarray, " rows"]) -> Float[np.ndarray, " lags"]:
    """At the lags 1, 2, ... for as long as they are positive; none if chance could give the first."""
    spectrum = np.fft.rfft(errors - errors.mean(), 2 * len(errors))
    products = np.fft.irfft(np.abs(spectrum) ** 2)[: len(errors)]
    found = products[1:] / (products[0] or 1)
    if not (len(found) and found[0] > max(LEAST_CORRELATION, SIGNIFICANCE / np.sqrt(len(errors)))):
        return found[:0]
    return found[: np.argmax(found <= 0)]


def variance_inflation(correlations: Float[np.ndarray, " lags"], line: np.ndarray | None = None) -> float:
    """How many times larger such errors make the variance of their sum, or of their product with a line."""
    if line is None:
        return 1 + 2 * float(correlations.sum())
    overlaps = np.fft.irfft(np.abs(np.fft.rfft(line, 2 * len(line))) ** 2)
    return max(1 + 2 * float(correlations @ overlaps[1 : 1 + len(correlations)]) / (overlaps[0] or 1), 1)
