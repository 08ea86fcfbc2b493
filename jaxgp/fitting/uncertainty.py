"""How well a table pins a formula's numbers down, and where a new row may be expected to fall."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxgp.fitting import noise
from jaxgp.fitting.batches import Batch
from jaxgp.fitting.rows import Chunk, Rows

SINGULAR = 1e-14
"""The share of the strongest direction's curvature below which the rows say nothing of a direction."""
NUDGE = 1e-3


class Uncertainty(NamedTuple):
    """By linearization about the fitted numbers. A row's variance is `(even + relative*value**2)/weight`."""

    directions: np.ndarray
    """A line for each independent way in which the numbers may be off, one standard error long."""
    undetermined: np.ndarray
    """Which numbers can change together without changing the fit."""
    even: float
    relative: float
    usual_weight: float
    spare_rows: int

    @classmethod
    def of_least_squares(cls, gram: np.ndarray, rows: Rows) -> "Uncertainty":
        """From the normal equations of the numbers, with the residual last."""
        directions, undetermined = _inverse_root(gram[:-1, :-1])
        spare_rows = rows.count - len(directions)
        variance = float(gram[-1, -1]) / max(spare_rows, 1)
        usual_weight = rows.unit_weight * rows.total_weight / rows.count
        return cls(
            directions * math.sqrt(variance),
            undetermined,
            variance * rows.unit_weight,
            0,
            usual_weight,
            spare_rows,
        )

    def under_uneven_noise(
        self, batch: Batch, sample: Chunk, values: np.ndarray, rows: Rows
    ) -> "Uncertainty":
        """Allowing for noise that grows with the values, if a sample of the rows clearly shows that."""
        softness = noise.likeliest_noise(sample.y, values, sample.weights)[0]
        if softness is None or (spare_rows := len(values) - len(self.directions)) <= 0:
            return self
        knee, count = noise.knee(values, softness), len(self.undetermined)
        shape = 1 + (values / knee) ** 2
        variance = float(sample.weights @ ((sample.y - values) ** 2 / shape)) / spare_rows
        # The fit took the noise for even, so the covariance is a sandwich of the two normal equations.
        bread, filling = (
            batch.sums(sample._replace(weights=weights))[1][0, :count, :count]
            for weights in (sample.weights, sample.weights * shape)
        )
        outer = _inverse_root(bread)[0]
        strengths, mixes = np.linalg.eigh(outer @ filling @ outer.T * variance * len(values) / rows.count)
        even = variance * rows.unit_weight
        directions = (mixes * np.sqrt(strengths.clip(0))).T @ outer
        return self._replace(directions=directions, even=even, relative=even / knee**2)

    @property
    def covariance(self) -> np.ndarray:
        is_unknown = self.undetermined | (self.spare_rows <= 0)
        return np.where(is_unknown | is_unknown[:, None], np.inf, self.directions.T @ self.directions)

    @np.errstate(all="ignore")
    def reach(
        self,
        shift: Callable[[np.ndarray], np.ndarray],
        values: np.ndarray,
        level: float,
        weights: np.ndarray | None,
    ) -> np.ndarray:
        """Half the width of the prediction interval. `shift(change of numbers)` is that of the `values`."""
        from scipy.special import stdtrit

        if self.spare_rows <= 0:
            return np.full_like(values, np.inf)
        variance = (self.even + self.relative * values**2) / (
            self.usual_weight if weights is None else weights
        )
        for direction in self.directions:
            variance += np.nan_to_num(shift(NUDGE * direction) / NUDGE) ** 2
        return stdtrit(self.spare_rows, (1 + level) / 2) * np.sqrt(variance)


def _inverse_root(curvature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lines `L` with `L.T @ L` the inverse, as far as there is one, and the numbers that it leaves open."""
    curvature = curvature if np.isfinite(curvature).all() else np.zeros_like(curvature)
    sizes = np.sqrt(np.where(np.diag(curvature) > 0, np.diag(curvature), 1))
    strengths, mixes = np.linalg.eigh(curvature / sizes / sizes[:, None])
    is_real = strengths > SINGULAR * strengths.max(initial=1)
    return (mixes[:, is_real] / np.sqrt(strengths[is_real])).T / sizes, (mixes[:, ~is_real] ** 2).sum(
        axis=1
    ) > 1e-6
