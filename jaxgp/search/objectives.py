"""A loss as the search sees it: as a mean squared error, and near a prediction as weights on the rows."""

import functools

import jax
import numpy as np
from jax import Array

from jaxgp.fitting import noise
from jaxgp.fitting.losses import lowered, on_rows
from jaxgp.fitting.rows import Chunk
from jaxgp_kernels.host_calls import on_host
from jaxgp_kernels.losses import Loss

_OFFSETS = np.array([0, 1e-9, -1e-9, 0.1, -0.1, 1, -1, 10, -10, 100, -100])
"""From a row's target, in standard deviations: where its loss may be least."""


class SquaredError:
    is_centred = True
    """Whether the best prediction for a row is its target, as it is not for a logit."""

    def __init__(self, rows: Chunk) -> None:
        self.constant = float(np.average(rows.y, weights=rows.weights))
        """The number that fits best, roughly."""

    def for_kernel(self, y: np.ndarray, weights: np.ndarray) -> Loss | None:
        """The loss to minimise on some rows, less the least that any formula could have there."""
        return None

    def as_variance(self, losses: np.ndarray) -> np.ndarray:
        """Means of that loss as the squared errors that they are like, which keeps their order."""
        return losses

    def as_loss(self, variance: float) -> float:
        """The user's loss on the table that such a variance stands for."""
        return variance

    def mean(self, prediction: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
        """As a variance. The weights sum to 1."""
        return float(weights @ (prediction - y) ** 2)

    def noise(self, y: np.ndarray, prediction: np.ndarray, weights: np.ndarray) -> tuple[float | None, float]:
        """See `likeliest_noise`."""
        return noise.likeliest_noise(y, prediction, weights)


class OtherLoss(SquaredError):
    """The user has said what the noise is like, so the search makes no guess of its own."""

    def __init__(self, loss: Loss, rows: Chunk) -> None:
        y, weights = rows.y, rows.weights / rows.weights.sum()
        self._loss, self._spread = loss, float(y.std() or np.abs(y).max() or 1)
        constants = np.array([*np.quantile(y, np.linspace(0, 1, 11)), weights @ y, 0])
        self._floor = float(weights @ (least := self._least(y)))
        excesses = np.nan_to_num(
            (on_rows(self._loss, constants[:, None], y)[0] - least) @ weights, nan=np.inf, posinf=np.inf
        )
        if not np.isfinite(excesses).any():
            raise ValueError(
                "The loss is not finite for any constant prediction; it may overflow, or not suit the target"
            )
        self.constant, self._unit = float(constants[excesses.argmin()]), max(float(excesses.min()), 1e-300)
        nudge = 1e-3 * np.minimum(np.abs(y) + 1e-9 * self._spread, self._spread)
        at, near, far = on_rows(self._loss, y + nudge * np.arange(3)[:, None], y)[0] - least
        self.is_centred = bool(
            np.mean(np.abs(near) <= np.abs(far)) > 0.9 and not np.median(at) > np.median(near) / 2
        )
        order = np.log2(np.median(far) / np.median(near)) if self.is_centred else 2
        self._order = float(np.clip(np.nan_to_num(order, nan=2), 1, 4).round(1))
        """The power of a small error that the loss grows with."""

    def for_kernel(self, y: np.ndarray, weights: np.ndarray) -> Loss:
        return lowered(self._loss, np.average(self._least(y), weights=weights))

    def as_variance(self, losses: np.ndarray) -> np.ndarray:
        return self._spread**2 * (np.maximum(losses, 0) / self._unit) ** (2 / self._order)

    def as_loss(self, variance: float) -> float:
        return self._floor + self._unit * (variance / self._spread**2) ** (self._order / 2)

    def mean(self, prediction: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
        excess = weights @ (
            on_rows(self._loss, prediction, y)[0] - self._least(y) + (prediction - prediction)
        )
        return float(self.as_variance(excess)) if np.isfinite(excess) else np.inf

    def noise(self, y: np.ndarray, prediction: np.ndarray, weights: np.ndarray) -> tuple[None, float]:
        return None, self.mean(prediction, y, weights / weights.sum())

    def near(self, prediction: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A target and root weights with which least squares would improve on the prediction."""
        losses, roots, residuals = on_rows(self._loss, prediction, y)
        excess = np.maximum(losses - self._least(y), 1e-300)
        # Under a loss with a kink, rows that happen to be hit would get all the weight.
        roots = roots * np.clip(excess / _usual(excess), 1e-9, 1) ** (1 / self._order - 0.5)
        return y if self.is_centred else prediction + residuals / roots, roots / _usual(roots)

    def _least(self, y: np.ndarray) -> np.ndarray:
        return on_host(functools.partial(_least, self._loss, self._spread), y)


def _usual(values: np.ndarray) -> float:
    return float(np.median(finite)) if len(finite := values[np.isfinite(values)]) else 1.0


@jax.jit
def _least(loss: Loss, spread: float, y: Array) -> Array:
    losses = jax.vmap(lambda offset: loss(y + spread * offset, y))(_OFFSETS)
    return losses.min(axis=0, where=abs(losses) < np.inf, initial=np.inf)
