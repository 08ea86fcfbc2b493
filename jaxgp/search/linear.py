"""Small dense least squares. A matrix here is a stack of lines, each with a value for each sampled row."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import qr, solve_triangular

FEW_LINES, MOST_LINES = 4, 12


def orthonormal(lines: np.ndarray) -> np.ndarray:
    """An orthonormal basis of what the lines span."""
    sizes = np.abs(lines).max(axis=1, keepdims=True, initial=0)
    lines = lines[sizes[:, 0] > 0] / sizes[sizes[:, 0] > 0]
    strengths, mixes = np.linalg.eigh(lines @ lines.T)
    is_real = strengths > 1e-13 * strengths.max(initial=0)
    return (mixes[:, is_real] / np.sqrt(strengths[is_real])).T @ lines


def solve(lines: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, float]:
    """The mix of the lines that is nearest the target, and the squared residual."""
    sizes = np.abs(lines).max(axis=1) + 1e-300
    if not np.isfinite(sizes.sum() + target.sum()):
        return np.zeros(len(lines)), np.inf
    mix = np.linalg.lstsq(lines.T / sizes, target, rcond=1e-12)[0] / sizes
    residual = target - mix @ lines
    return mix, float(residual @ residual)


def nearest_multiple(line: np.ndarray, target: np.ndarray) -> float:
    size = np.abs(line).max()
    return float((line / size) @ target / np.sum((line / size) ** 2) / size)


def eliminate(lines: np.ndarray, target: np.ndarray) -> Iterator[tuple[list[int], list[float]]]:
    """Fit all the lines and drop the least telling, over and over; there must be more rows than lines.

    Gives the lines that are left and their coefficients, wherever dropping one more would do real harm.
    """
    units = np.linalg.norm(lines, axis=1)
    if not np.isfinite(units.sum() + target.sum()) or len(lines) >= len(target):
        return
    kept = np.flatnonzero(units > 0)
    square = np.column_stack([lines[kept].T / units[kept], target])
    while len(kept):
        square = qr(square, mode="r", check_finite=False)[0][: len(kept) + 1]
        stays = np.flatnonzero(np.abs(np.diag(square)[:-1]) > 1e-11)
        if len(stays) == len(kept):
            inverse = solve_triangular(square[:-1, :-1], np.eye(len(kept)), check_finite=False)
            mix, loss = inverse @ square[:-1, -1], square[-1, -1] ** 2 + 1e-26 * (target @ target)
            harm = mix**2 / np.sum(inverse**2, axis=1)
            if len(kept) <= MOST_LINES and harm.min() > (0.5 if len(kept) <= FEW_LINES else 100) * loss:
                yield kept.tolist(), (mix / units[kept]).tolist()
            stays = np.sort(np.argsort(harm, kind="stable")[max((len(kept) - MOST_LINES) // 4, 1) :])
        kept, square = kept[stays], square[:, np.append(stays, -1)]


def safe_log(values: np.ndarray) -> np.ndarray:
    """`log|x|`, with 0 in place of minus infinity."""
    return np.log(np.abs(np.where(values == 0, 1, values)))


def typical(values: np.ndarray, exponent: float = 1.0) -> float:
    """The geometric mean of the sizes of the values, to a power."""
    return float(np.exp(exponent * safe_log(values).sum() / max(np.count_nonzero(values), 1)))
