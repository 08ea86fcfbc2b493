"""What the errors of a formula are like: their spread from row to row, and whether any are left."""

import numpy as np

EXACTNESS = 1e-10
ROUNDING = 16 * np.finfo(float).eps
EVIDENCE = 4.0
"""Nats by which uneven noise must be likelier than even noise to be believed."""


def relative_weights(values: np.ndarray, softness: float) -> np.ndarray:
    """Weights for errors in proportion to the values, down to the quantile `softness` of their sizes."""
    sizes = np.abs(values) / max(np.abs(values).max(), 1e-300)
    return 1 / (sizes**2 + max(np.quantile(sizes[sizes > 0], softness) if sizes.any() else 1, 1e-12) ** 2)


def likeliest_noise(y: np.ndarray, prediction: np.ndarray, weights: np.ndarray) -> tuple[float | None, float]:
    """The softness under which the errors are likeliest (None for even noise), and their variance then."""
    squares = weights * (y - prediction) ** 2 / weights.mean()
    best: tuple[float | None, float] = None, float(squares.mean())
    for softness in (0.1, 0.5, 0.8):
        uneven = relative_weights(prediction, softness)
        variance = float(np.mean(squares * uneven) * np.exp(2 * EVIDENCE / len(y) - np.log(uneven).mean()))
        if variance < best[1]:
            best = softness, variance
    return best


def tolerances(y: np.ndarray) -> np.ndarray:
    """The error on each row that rounding alone explains."""
    return EXACTNESS * np.minimum(np.abs(y) + 1e-3 * np.median(np.abs(y)), y.std()) + ROUNDING * np.abs(y)


def is_exact(y: np.ndarray, prediction: np.ndarray) -> bool:
    """Whether only rounding is left, given that a few rows near poles and zeros magnify it."""
    errors, allowed = np.abs(y - prediction), tolerances(y)
    return bool(np.mean(errors <= allowed) >= 0.95 and (errors <= 1e4 * np.maximum(allowed, np.median(allowed))).all())
