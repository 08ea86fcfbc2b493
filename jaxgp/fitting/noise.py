"""What the errors of a formula are like: their spread from row to row, and whether any are left."""

from collections.abc import Callable

import numpy as np

EXACTNESS = 1e-10
ROUNDING = 16 * np.finfo(float).eps
FEW_NUMBERS = 4
"""With more fitted numbers than this, a mere approximation can come within `EXACTNESS`."""
SOFTEST = 0.1
EVIDENCE = 4.0
"""Nats by which uneven noise must be likelier than even noise to be believed."""


def relative_weights(values: np.ndarray, softness: float) -> np.ndarray:
    """Weights for errors in proportion to the values, down to the quantile `softness` of their sizes."""
    return 1 / (1 + (values / knee(values, softness)) ** 2)


def knee(values: np.ndarray, softness: float) -> float:
    """The size below which errors stop shrinking with the values."""
    ranked = np.sort(np.abs(values[values != 0]))
    return float(max(ranked[int(softness * len(ranked))], 1e-12 * ranked[-1])) if len(ranked) else 1.0


def likeliest_noise(
    y: np.ndarray, prediction: np.ndarray, weights: np.ndarray, softest: float = SOFTEST
) -> tuple[float | None, float]:
    """The softness under which the errors are likeliest (None for even noise), and their variance then."""
    squares = weights * (y - prediction) ** 2 / weights.mean()
    best: tuple[float | None, float] = None, float(squares.mean())
    for softness in dict.fromkeys([softest, SOFTEST, 0.5, 0.8]):
        uneven = relative_weights(prediction, softness)
        variance = float(np.mean(squares * uneven) * np.exp(2 * EVIDENCE / len(y) - np.log(uneven).mean()))
        if variance < best[1]:
            best = softness, variance
    return best


def tolerances(y: np.ndarray, share: float = EXACTNESS) -> np.ndarray:
    """The error on each row that rounding alone explains."""
    return share * np.minimum(np.abs(y) + 1e-3 * np.median(np.abs(y)), y.std()) + ROUNDING * np.abs(y)


def loss_floor(y: np.ndarray, weights: np.ndarray) -> float:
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


def looks_random(X: np.ndarray, errors: np.ndarray) -> bool:
    """Whether rows that are each other's nearest neighbours have errors no more alike than chance gives."""
    from scipy.spatial import KDTree

    ranks = X.argsort(axis=0).argsort(axis=0)
    neighbours = KDTree(ranks).query(ranks, 4)[1][:, 1:]
    scores = errors.argsort().argsort() - (len(errors) - 1) / 2
    likeness = np.mean(scores[:, None] * scores[neighbours]) / np.mean(scores**2)
    return bool(likeness < 2.5 * np.sqrt(1.7 / neighbours.size))  # many pairs are counted twice
