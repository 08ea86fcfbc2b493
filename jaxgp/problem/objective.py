"""Weighted rows under a loss: what it costs to predict them, and the numbers that cost least."""

import copy
from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from jaxgp.genomes.packing import capacity_of
from jaxgp.genomes.population import Population
from jaxgp.problem import noise
from jaxgp.problem.losses import loss_slopes, on_rows
from jaxgp.problem.table import Rows
from jaxgp_kernels import backends
from jaxgp_kernels.damping import Stop
from jaxgp_kernels.losses import Loss, is_squared

Vector = Float[np.ndarray, " rows"]
_DISTANCES = np.array([1e-9, 0.01, 0.1, 0.3, 1, 3, 10, 40])
_OFFSETS = np.concatenate([-_DISTANCES[::-1], [0], _DISTANCES])[:, None]
_ZOOMS = 12


class Objective:
    """Any loss is reported as an *error*: the mean squared error that it is like, which keeps its order.

    So one description length and one notion of an exact fit serve every loss.
    """

    def __init__(self, rows: Rows, loss: Loss) -> None:
        self.loss, self.is_squared = loss, is_squared(loss)
        self.is_centred = True
        """Whether the best prediction for a row is its target, as it is not for a logit."""
        self.constant = float(np.average(rows.y, weights=rows.weights))
        """The number that fits best."""
        self._spread = float(rows.y.std() or np.abs(rows.y).max() or 1)
        self._unit, self._order, self._least_excess = self._spread**2, 2.0, 0.0
        if not self.is_squared:
            self.is_centred = self._is_least_at(rows.y)
        self._take(rows)
        if not self.is_squared:
            self._calibrate()

    def on(self, rows: Rows) -> Objective:
        """The same loss on other rows, with errors on the same scale."""
        other = copy.copy(self)
        other._take(rows)
        return other

    def fit(self, population: Population, steps: int, tolerance: float) -> tuple[Population, np.ndarray]:
        """The packed population after Levenberg-Marquardt, and its errors."""
        stop, shape = Stop(steps, tolerance, self._floor), {"capacity": capacity_of(population)}
        constants, losses = backends.least_squares(
            population.tokens,
            population.constants,
            self._rows,
            self.loss,
            stop,
            encoding=population.encoding,
            **shape,
        )
        return population.with_genes(population.tokens, constants), self._as_error(losses - self._floor)

    def error(self, prediction: Vector) -> float:
        if self.is_squared:
            return float(self.weights @ (prediction - self.y) ** 2)
        excess = self.weights @ (self._losses(prediction) - self._least + (prediction - prediction))
        return float(self._as_error(excess)) if np.isfinite(excess) else np.inf

    def as_loss(self, error: float) -> float:
        """The mean loss that an error stands for."""
        excess, knee = self._unit * (error / self._spread**2) ** (self._order / 2), self._least_excess
        return self._floor + (excess if excess >= knee else knee * (1 + np.log(excess / knee)))

    def likeliest_noise(self, prediction: Vector) -> noise.Noise:
        """With another loss than squared error, the user has said what the noise is like."""
        if self.is_squared:
            return noise.likeliest_noise(self.y, prediction, self.weights)
        return noise.Noise(self.error(prediction), None)

    def least_squares_near(self, prediction: Vector) -> tuple[Vector, Vector]:
        """A target and root weights with which least squares would improve on the prediction (IRLS)."""
        if self.is_squared:
            return self.y, self.root_weights
        losses, roots, residuals = on_rows(self.loss, prediction, self.y)
        excess = np.maximum(losses - self._least, 1e-300)
        # Under a loss with a kink, rows that happen to be hit would get all the weight.
        capped = roots * np.clip(excess / _median(excess), 1e-9, 1) ** (1 / self._order - 0.5)
        y, roots = self.y if self.is_centred else prediction + residuals / roots, capped / _median(capped)
        is_defined = np.isfinite(y * roots)
        if not np.any(roots[is_defined]):
            return self.y, self.root_weights
        return np.where(is_defined, y, 0), np.where(is_defined, roots * self.root_weights, 0)

    def _take(self, rows: Rows) -> None:
        self.X, self.y, self.weights = rows.X, rows.y, rows.weights / rows.weights.sum()
        self.root_weights, self._rows = np.sqrt(self.weights), backends.HostRows(*rows[:3])
        self._least = np.zeros(len(self.y)) if self.is_squared else self._least_losses(self.y)
        self._floor = float(self.weights @ self._least)

    def _losses(self, prediction: np.ndarray, y: np.ndarray | None = None) -> np.ndarray:
        losses = on_rows(self.loss, prediction, self.y if y is None else y)[0]
        return np.where(np.isfinite(losses), losses, np.inf)

    def _nudged(self, y: Vector, *steps: float) -> np.ndarray:
        """The losses of predictions that are a thousandth of a target's size off, times each step."""
        nudge = 1e-3 * np.minimum(np.abs(y) + 1e-9 * self._spread, self._spread)
        return self._losses(y + nudge * np.array(steps)[:, None], y)

    def _is_least_at(self, y: Vector) -> bool:
        below, at, above = self._nudged(y, -1, 0, 1)
        return bool(np.mean((np.minimum(below, above) < at - 1e-12 * np.abs(at)) & (at < np.inf)) < 0.1)

    def _least_losses(self, y: Vector) -> Vector:
        """Those of the saturated model, which predicts each row as well as it can."""
        if self.is_centred:
            return self._nudged(y, -1e-6, 0, 1e-6).min(axis=0)
        y, rows = np.unique(y, return_inverse=True)
        grid = np.vstack([y + self._spread * _OFFSETS, 0 * y + _OFFSETS])
        return _minimum(lambda predictions: self._losses(predictions, y), grid)[1][rows]

    def _calibrate(self) -> None:
        def excesses(constants: np.ndarray) -> np.ndarray:
            return np.nan_to_num(
                (self._losses(constants) - self._least) @ self.weights, nan=np.inf, posinf=np.inf
            )[:, None]

        grid = np.vstack([np.quantile(self.y, np.linspace(0, 1, 11))[:, None], _OFFSETS])
        self.constant, excess = (found.item() for found in _minimum(excesses, grid))
        if excess == np.inf:
            raise ValueError(
                "The loss is not finite for any constant prediction; it may overflow, or not suit the target"
            )
        if self.is_centred:
            near, far = np.median(self._nudged(self.y, 1, 2) - self._least, axis=1)
            self._order = float(np.clip(np.nan_to_num(np.log2(far / near), nan=2), 1, 4).round(1))
        elif not (self.y % 1).any():
            # Counts and classes have noise of a known size, so fitting them closer is no sign of a law.
            below, at, above = loss_slopes(
                self.loss, self.constant + np.array([[-1e-3], [0], [1e-3]]), self.y
            )
            dispersion = 2e-3 * (self.weights @ at**2) / (self.weights @ (above - below))
            self._least_excess = float(np.clip(np.nan_to_num(dispersion), 0, 1)) / 2
        self._unit = max(excess, 1e-300)

    def _as_error(self, excess: np.ndarray) -> np.ndarray:
        if self.is_squared:
            return excess
        if knee := self._least_excess:  # below it, the logarithm of the error is the log-likelihood
            excess = np.where(excess < knee, knee * np.exp(np.minimum(excess / knee, 1) - 1), excess)
        return self._spread**2 * (np.maximum(excess, 0) / self._unit) ** (2 / self._order)


def _minimum(
    function: Callable[[np.ndarray], np.ndarray], grid: Float[np.ndarray, "points problems"]
) -> tuple[np.ndarray, np.ndarray]:
    """Where each of many functions of one number is least, and its value there, by zooming in on a grid."""
    grid, each = np.sort(grid, axis=0), np.arange(grid.shape[1])
    for _ in range(_ZOOMS):
        values = function(grid)
        low, best, high = (
            grid[np.clip(values.argmin(axis=0) + side, 0, len(grid) - 1), each] for side in (-1, 0, 1)
        )
        grid = np.vstack([np.linspace(low, best, 3, endpoint=False), np.linspace(best, high, 4)])
    return best, values.min(axis=0)


def _median(values: np.ndarray) -> float:
    return float(np.median(finite)) if len(finite := values[np.isfinite(values)]) else 1.0
