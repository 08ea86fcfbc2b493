"""What the errors of a formula are like: their spread from row to row, and whether any are left."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
lazy from scipy.spatial import KDTree

EXACTNESS = 1e-10
ROUNDING = 16 * np.finfo(float).eps
FEW_NUMBERS = 4
"""With more fitted numbers than this, a mere approximation can come within `EXACTNESS`."""
LOWEST_KNEE = 0.1
EVIDENCE = 4.0
"""Nats by which uneven noise must be likelier than even noise to be believed."""
NEIGHBOURS = 3


class Noise(NamedTuple):
    variance: float
    """Of even noise that would be as likely."""
    knee: float | None
    """The size of prediction above which errors grow in proportion to it; None for even noise."""

    def weights(self, prediction: np.ndarray) -> np.ndarray:
        """The inverse of each row's variance, up to a factor."""
        return np.ones(len(prediction)) if self.knee is None else 1 / (1 + (prediction / self.knee) ** 2)


def relative_noise(values: np.ndarray, quantile: float = LOWEST_KNEE) -> Noise:
    """Noise in proportion to the values, down to a quantile of their sizes."""
    return Noise(1.0, *_knees(values, [quantile]))


def likeliest_noise(
    y: np.ndarray, prediction: np.ndarray, weights: np.ndarray, lowest: float = LOWEST_KNEE
) -> Noise:
    """Even noise, or noise that grows with the prediction, by maximum likelihood."""
    squares = weights * (y - prediction) ** 2 / weights.mean()
    best = Noise(float(squares.mean()), None)
    for knee in _knees(prediction, dict.fromkeys([lowest, LOWEST_KNEE, 0.5, 0.8])):
        uneven = Noise(1.0, knee).weights(prediction)
        variance = float(np.mean(squares * uneven) * np.exp(2 * EVIDENCE / len(y) - np.log(uneven).mean()))
        if variance < best.variance:
            best = Noise(variance, knee)
    return best


def _knees(values: np.ndarray, quantiles: Iterable[float]) -> list[float]:
    ranked = np.sort(np.abs(values[values != 0])) if values.any() else np.ones(1)
    return [float(max(ranked[int(quantile * len(ranked))], 1e-12 * ranked[-1])) for quantile in quantiles]


def tolerances(y: np.ndarray, share: float = EXACTNESS) -> np.ndarray:
    """The error on each row that rounding alone explains."""
    return share * np.minimum(np.abs(y) + 1e-3 * np.median(np.abs(y)), y.std()) + ROUNDING * np.abs(y)


def rounding_error(y: np.ndarray, weights: np.ndarray) -> float:
    """The mean squared error below which formulas differ only by rounding."""
    return float(np.average((tolerances(y) / 10) ** 2, weights=weights)) + 1e-280


def is_exact(
    y: np.ndarray, prediction: np.ndarray, fitted_numbers: int, nudged: Callable[[], np.ndarray]
) -> bool:
    """Whether only rounding is left, given that a few rows near poles and zeros magnify it.

    `nudged()` is the prediction from inputs that are off by their own rounding.
    """
    errors = np.abs(y - prediction)
    if not errors.max() <= 1e-5 * np.abs(y).max():
        return False
    if fitted_numbers <= FEW_NUMBERS:
        allowed = tolerances(y) + np.nan_to_num(np.abs(nudged() - prediction), posinf=0)
    else:
        allowed = tolerances(y, EXACTNESS / 1000)
    is_nowhere_far = (errors <= 1e4 * np.maximum(allowed, np.median(allowed))).all()
    return bool(is_nowhere_far and np.mean(errors <= allowed) >= 0.95)


def neighbour_correlation(X: np.ndarray, errors: np.ndarray) -> float:
    """The rank correlation between the errors of rows and those of their nearest neighbours."""
    ranks = X.argsort(axis=0).argsort(axis=0)
    neighbours = KDTree(ranks).query(ranks, NEIGHBOURS + 1)[1][:, 1:]
    scores = errors.argsort().argsort() - (len(errors) - 1) / 2
    return float(np.mean(scores[:, None] * scores[neighbours]) / np.mean(scores**2))


def looks_random(X: np.ndarray, errors: np.ndarray) -> bool:
    """Whether neighbouring rows have errors no more alike than chance gives."""
    if len(errors) <= NEIGHBOURS:
        return True
    spread = (1.7 / (NEIGHBOURS * len(X))) ** 0.5  # many pairs count twice
    return neighbour_correlation(X, errors) < 2.5 * spread
