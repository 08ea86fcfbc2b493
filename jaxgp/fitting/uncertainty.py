"""How well a table pins a formula's numbers down, and where a new row may be expected to fall."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jaxgp.fitting import noise
from jaxgp.fitting.losses import loss_slopes
from jaxgp.fitting.rows import Chunk, Rows
from jaxgp.fitting.slopes import is_ill_conditioned, values_and_slopes, whitening
from jaxgp.formulas.formula import Formula, numbered_columns
from jaxgp.formulas.nodes import Nodes
from jaxgp_kernels.losses import Loss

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
    """That of a new row whose own is not given."""
    spare_rows: int

    @classmethod
    def of_least_squares(cls, gram: np.ndarray, fit: "SampledFit") -> "Uncertainty":
        """From the normal equations of the numbers on all rows, with the residual last."""
        rows, products = fit.rows, gram[:-1, :-1]
        if is_ill_conditioned(products):
            share = fit.sample.weights.sum() / rows.total_weight
            directions, undetermined = whitening(fit.slopes * np.sqrt(fit.sample.weights / share))
        else:
            sizes = np.sqrt(np.diag(products))
            directions = np.linalg.inv(np.linalg.cholesky(products / sizes / sizes[:, None])) / sizes
            undetermined = np.zeros(len(sizes), bool)
        spare_rows = rows.count - len(directions)
        variance = float(gram[-1, -1]) / max(spare_rows, 1)
        even, usual_weight = variance * rows.unit_weight, rows.unit_weight * _usual(fit.sample.weights)
        return cls(directions * math.sqrt(variance), undetermined, even, 0, usual_weight, spare_rows)

    def under_uneven_noise(self, fit: "SampledFit") -> "Uncertainty":
        """Allowing for noise that grows with the values, if the sample clearly shows that."""
        (_, y, weights, _), values = fit.sample, fit.values
        softness = noise.likeliest_noise(y, values, weights, softest=0)[0]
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
        below, at, above = loss_slopes(loss, values + np.outer([-1, 0, 1], window), y)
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
    def reach(self, nodes: Nodes, X: np.ndarray, level: float, weights: np.ndarray | None) -> np.ndarray:
        """Half the width of the prediction interval on some rows."""
        from scipy.special import stdtrit

        if self.spare_rows <= 0:
            return np.full(len(X), np.inf)
        values, slopes = values_and_slopes(nodes, X)
        variance = (self.even + self.relative * values**2) / (
            self.usual_weight if weights is None else weights
        )
        variance += np.sum((self.directions @ slopes) ** 2, axis=0)
        return stdtrit(self.spare_rows, (1 + level) / 2) * np.sqrt(variance)


@dataclass(frozen=True)
class SampledFit:
    """A fitted formula on a fair sample of its rows."""

    nodes: Nodes
    rows: Rows
    sample: Chunk
    ties: np.ndarray | None = None
    """For each parameter, which of the formula's fitted numbers it stands for, if not each for itself."""

    @functools.cached_property
    def values(self) -> np.ndarray:
        return Formula(self.nodes, numbered_columns(self.rows.width))(self.sample.X)

    @functools.cached_property
    def slopes(self) -> np.ndarray:
        lines = values_and_slopes(self.nodes, self.sample.X)[1]
        return lines if self.ties is None else self.ties @ lines

    def sandwich(self, bread: np.ndarray, filling: np.ndarray) -> np.ndarray:
        """The directions of error, from each row's pull towards the fit and the variance of its push."""
        outer = whitening(self.slopes * np.sqrt(bread))[0]
        pushes = np.nan_to_num(outer @ self.slopes * np.sqrt(filling * len(self.values) / self.rows.count))
        return np.linalg.qr(pushes.T, mode="r") @ outer


def _usual(weights: np.ndarray) -> float:
    """The weight whose 95% interval holds 95% of rows with all these weights."""
    if not np.ptp(weights):
        return float(weights[0])
    from scipy.optimize import brentq
    from scipy.special import erf

    def excess(logarithm: float) -> float:
        return erf(1.96 * np.sqrt(weights / np.exp(logarithm) / 2)).mean() - 0.95

    return math.exp(brentq(excess, math.log(weights.min()) - 1, math.log(weights.max()) + 1, xtol=1e-4))
