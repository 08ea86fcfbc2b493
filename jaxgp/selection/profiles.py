"""A formula's residuals on every row, binned along each column. They show narrow peaks and fast cycles."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxgp.fitting.linear import Vector, solve
from jaxgp.fitting.periodogram import strongest_frequencies
from jaxgp.formulas.algebra.arithmetic import add, call, power, scale
from jaxgp.formulas.algebra.terms import EXP, TWO, Term
from jaxgp.problem.table import Table
from jaxgp_kernels.operators import OPERATORS
from jaxgp_kernels.padding import rounded_up

MOST_BINS, ROWS_A_BIN, MOST_COLUMNS = 2**15, 8, 16
SIGNIFICANCE = 60
"""The chi-square from which a detail is believed: chance gives about 25 among so many places."""
FINEST_SMOOTH = 16
"""A detail is narrower than this part of a column's range. Polynomials follow anything wider."""


class Detail(NamedTuple):
    """A term that the formula lacks."""

    chi_square: float
    term: Term
    region: tuple[int, float, float] | None = None
    """For a peak: its column, and where along that it starts and ends."""


class Profiles:
    def __init__(self, table: Table, in_use: Sequence[int]) -> None:
        least, greatest = table.extremes[:2]
        varied = np.flatnonzero(greatest[:-1] > least[:-1]).tolist()
        self._columns = sorted(varied, key=lambda column: column not in in_use)[:MOST_COLUMNS]
        self._bins = min(MOST_BINS, rounded_up(table.count // ROWS_A_BIN))
        self._least, self._steps = least, (greatest - least) / (self._bins - 1)
        self.sums: Float[np.ndarray, "columns 2 bins"] = np.zeros((0, 2, self._bins))
        """Of the weights, and of the weighted residuals."""
        self.variance = 1.0
        """Of a residual of unit weight."""

    def binned(
        self, X: np.ndarray, weights: Vector, residuals: Vector
    ) -> Float[np.ndarray, "columns 2 bins"]:
        places = (np.rint((X[:, at] - self._least[at]) / self._steps[at]).astype(int) for at in self._columns)
        lines = weights, weights * residuals
        return np.array([[np.bincount(bins, line, self._bins) for line in lines] for bins in places]).reshape(
            -1, 2, self._bins
        )

    def strongest_detail(self, columns: Sequence[Term]) -> Detail | None:
        """`columns` has the term of each column."""
        found: list[Detail] = []
        for at, (weights, pulls) in zip(self._columns, self.sums, strict=True):
            x, axis = self._least[at] + self._steps[at] * np.arange(self._bins), columns[at]
            found += [*self._cycles(x, axis, weights, pulls), *self._peaks(x, axis, weights, pulls, at)]
        best = max(found, key=lambda detail: detail.chi_square, default=None)
        return best if best and best.chi_square > SIGNIFICANCE else None

    def _cycles(self, x: Vector, axis: Term, weights: Vector, pulls: Vector) -> Iterator[Detail]:
        x, roots, pulls = x[weights > 0], np.sqrt(weights[weights > 0]), pulls[weights > 0]
        origin = getattr(axis.lone_base, "origin", 0)
        for frequency in strongest_frequencies(x, pulls, 2):
            if frequency * np.ptp(x) > math.tau * FINEST_SMOOTH / 2:
                angles, target = frequency * (x - origin), pulls / roots
                mix, left = solve(roots * np.array([np.sin(angles), np.cos(angles)]), target)
                wave = call(OPERATORS["sin"], add(scale(frequency, axis), Term(math.atan2(mix[1], mix[0]))))
                yield Detail((target @ target - left) / self.variance, scale(math.hypot(*mix), wave))

    def _peaks(self, x: Vector, axis: Term, weights: Vector, pulls: Vector, column: int) -> Iterator[Detail]:
        """At each width, the window whose mean lies furthest beyond those of both its neighbours."""
        totals = np.cumsum([weights, pulls], axis=1)
        for width in 2 ** np.arange(1, int(math.log2(self._bins / FINEST_SMOOTH))):
            ends = totals[:, :: width // 2]
            weight, pull = ends[:, 2:] - ends[:, :-2]
            means = pull / weight
            rises = np.array([means[2:-2] - means[:-4], means[2:-2] - means[4:]])
            variances = self.variance * (1 / weight[2:-2] + 1 / np.minimum(weight[:-4], weight[4:]))
            chi_squares = np.nan_to_num(np.abs(rises).min(axis=0) ** 2 / variances * (rises.prod(axis=0) > 0))
            at = int(np.argmax(chi_squares))
            centre, reach = float(x[(at + 3) * width // 2]), float(0.6 * width * self._steps[column])
            distance = add(axis, Term(getattr(axis.lone_base, "origin", 0) - centre))
            peak = scale(
                1.3 * float(rises[:, at].mean()), call(EXP, scale(-(reach**-2), power(distance, TWO)))
            )
            yield Detail(float(chi_squares[at]), peak, (column, centre - 3 * reach, centre + 3 * reach))
