"""The linear model that a network corrects, from the products of standardized columns."""

import math
from typing import NamedTuple

import numpy as np

RANK_TOLERANCE = 1e-13
"""Eigenvalues below this share of the largest are rounding errors."""
RIDGES = np.append(0, np.geomspace(1e-6, 100, 25))
MOST_SELECTED, LEAST_DROPPED = 32, 16
"""A model in a few of the columns is tried only where it would spare the reader many."""


class Line(NamedTuple):
    intercept: float
    slopes: np.ndarray
    optimism: float
    """Its residuals on new rows over those on its own, by generalized cross-validation."""


def fit_line(gram: np.ndarray, rows: int) -> Line:
    """Least squares, from the weighted products of ones, the columns and the target."""
    means = gram[0, 1:] / gram[0, 0]
    covariance = gram[1:, 1:] / gram[0, 0] - np.outer(means, means)
    slopes, optimism, risk = _regression(covariance, rows)
    if len(slopes) > LEAST_DROPPED:
        chosen = _forward_selection(covariance, rows)
        few, few_optimism, few_risk = _regression(covariance[np.ix_([*chosen, -1], [*chosen, -1])], rows)
        if (
            len(slopes) - len(chosen) >= LEAST_DROPPED
            and few_risk * _luck(len(slopes), rows) ** len(chosen) <= risk
        ):
            slopes, optimism = np.zeros(len(slopes)), few_optimism
            slopes[chosen] = few
    slopes[np.abs(slopes) < 1e-12] = 0
    intercept = float(means[-1] - slopes @ means[:-1])
    return Line(intercept * (abs(intercept) > 1e-12), slopes, optimism)


def _regression(covariance: np.ndarray, rows: int) -> tuple[np.ndarray, float, float]:
    """The slopes, their optimism, and the squared error to expect. Few rows for the columns get a ridge."""
    strengths, directions = np.linalg.eigh(covariance[:-1, :-1])
    is_real = strengths > RANK_TOLERANCE * strengths.max(initial=0)
    strengths, directions = strengths[is_real], directions[:, is_real]
    pulls = covariance[-1, :-1] @ directions
    shares = strengths / (strengths + RIDGES[: 1 if rows > 2 * len(strengths) + 2 else None, None])
    errors = np.maximum(covariance[-1, -1] - (shares * (2 - shares)) @ (pulls**2 / strengths), 1e-14)
    optimisms = rows / np.maximum(rows - 1 - shares.sum(axis=1), 1e-9)
    best = np.argmin(risks := errors * optimisms**2)
    return directions @ (shares[best] * pulls / strengths), float(min(optimisms[best], rows)), risks[best]


def _luck(columns: int, rows: int) -> float:
    """By what factor the best of so many useless columns lowers the squared error."""
    return columns ** (2 / rows)


def _forward_selection(covariance: np.ndarray, rows: int) -> list[int]:
    """Columns, for as long as the next explains more than it would by chance."""
    chosen: list[int] = []
    parts = np.empty((0, len(covariance)))  # of a Cholesky factor
    while len(chosen) < min(MOST_SELECTED, rows // 3):
        variances, pulls = np.diag(covariance) - (parts**2).sum(axis=0), covariance[-1] - parts[:, -1] @ parts
        gains = pulls[:-1] ** 2 / np.maximum(variances[:-1], 1e-9)
        best = int(gains.argmax())
        if gains[best] <= (1 - 1 / _luck(len(gains), rows)) * variances[-1] + 1e-13:
            break
        chosen.append(best)
        parts = np.vstack([parts, (covariance[best] - parts[:, best] @ parts) / math.sqrt(variances[best])])
    return chosen
