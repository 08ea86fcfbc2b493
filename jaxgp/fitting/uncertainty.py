"""How well a table pins a formula's numbers down, and where a new row may be expected to fall."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxgp.fitting import noise
from jaxgp.fitting.losses import slopes
from jaxgp.fitting.rows import Chunk, Rows
from jaxgp_kernels.losses import Loss

SINGULAR = 1e-14
"""The share of the strongest direction's curvature below which the rows say nothing of a direction."""
NUDGE = 1e-3
FEWEST_FOR_ANY_LOSS = 30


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

    def under_uneven_noise(self, fit: "SampledFit") -> "Uncertainty":
        """Allowing for noise that grows with the values, if the sample clearly shows that."""
        (_, y, weights, _), values = fit.sample, fit.values
        softness = noise.likeliest_noise(y, values, weights)[0]
        if softness is None or (spare_rows := len(y) - len(self.directions)) <= 0:
            return self
        shape = 1 + (values / (knee := noise.knee(values, softness))) ** 2
        variance = float(weights @ ((y - values) ** 2 / shape)) / spare_rows
        even, directions = variance * fit.rows.unit_weight, fit.sandwich(weights, variance * weights * shape)
        return self._replace(directions=directions, even=even, relative=even / knee**2)

    def under(self, loss: Loss | None, fit: "SampledFit") -> "Uncertainty":
        """For numbers that were fitted to another loss than squared error."""
        (_, y, weights, _), values, count = fit.sample, fit.values, len(fit.values)
        if loss is None or count < FEWEST_FOR_ANY_LOSS + 2 * len(self.directions) or not self.even:
            return self
        sizes = np.sqrt((self.even + self.relative * values**2) / (weights * fit.rows.unit_weight))
        usual, rare = np.quantile(np.abs(y - values) / sizes, [0.5, 0.95])
        # A loss with a kink bends only on average, so its slope is compared across a window (Powell's way).
        window = 3 * count**-0.2 * usual * sizes
        below, at, above = slopes(loss, values + np.outer([-1, 0, 1], window), y)
        if not (bends := np.nan_to_num((above - below) / (2 * window), posinf=0).clip(0)).any():
            return self
        share = (rare / 1.96) ** 2  # outliers, which such a loss discounts, would swell a variance
        directions = fit.sandwich(
            weights * bends, (weights * at) ** 2 * count / (count - len(self.directions))
        )
        return self._replace(directions=directions, even=share * self.even, relative=share * self.relative)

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


class SampledFit(NamedTuple):
    """A fitted formula on a fair sample of its rows."""

    rows: Rows
    sample: Chunk
    values: np.ndarray
    gram: Callable[[Chunk], np.ndarray]
    """The weighted products of the slopes along its numbers."""

    def sandwich(self, bread: np.ndarray, filling: np.ndarray) -> np.ndarray:
        """The directions of error, from each row's pull towards the fit and the variance of its push."""
        outer = _inverse_root(self.gram(self.sample._replace(weights=bread)))[0]
        inner = outer @ self.gram(self.sample._replace(weights=filling)) @ outer.T
        strengths, mixes = np.linalg.eigh(np.nan_to_num(inner) * len(self.values) / self.rows.count)
        return (mixes * np.sqrt(strengths.clip(0))).T @ outer


def _inverse_root(curvature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lines `L` with `L.T @ L` the inverse, as far as there is one, and the numbers that it leaves open."""
    curvature = curvature if np.isfinite(curvature).all() else np.zeros_like(curvature)
    sizes = np.sqrt(np.where(np.diag(curvature) > 0, np.diag(curvature), 1))
    strengths, mixes = np.linalg.eigh(curvature / sizes / sizes[:, None])
    is_real = strengths > SINGULAR * strengths.max(initial=1)
    return (mixes[:, is_real] / np.sqrt(strengths[is_real])).T / sizes, (mixes[:, ~is_real] ** 2).sum(
        axis=1
    ) > 1e-6
