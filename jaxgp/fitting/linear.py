"""Small dense least squares. A matrix here is a stack of lines, each with a value for each sampled row."""

from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Bool, Float
from scipy.linalg import qr, solve_triangular

Lines = Float[np.ndarray, "lines rows"]
Stacks = Float[np.ndarray, "*stacks lines rows"]
Vector = Float[np.ndarray, " rows"]
FEW_LINES, MOST_LINES = 4, 12
HARM_TO_FEW, HARM_TO_MANY = 0.5, 100
"""How many times its loss a fit must lose with any line, for elimination to stop there."""


def orthonormal(lines: Lines) -> Lines:
    """An orthonormal basis of what the lines span."""
    basis = orthonormal_each(lines)
    return basis[basis.any(axis=1)]


def orthonormal_each(stacks: Stacks) -> Stacks:
    """The same for many stacks at once. Each basis is filled up with lines of zeros."""
    sizes = np.abs(stacks).max(axis=-1, keepdims=True, initial=0)
    stacks = stacks / np.where(sizes > 0, sizes, 1)
    strengths, mixes = np.linalg.eigh(stacks @ stacks.mT)
    is_real = strengths > 1e-13 * strengths.max(axis=-1, keepdims=True, initial=0)
    return (mixes / np.sqrt(np.where(is_real, strengths, np.inf))[..., None, :]).mT @ stacks


def stacked(many: Sequence[Lines]) -> Stacks:
    """Each filled up with lines of zeros."""
    stacks = np.zeros((len(many), max(map(len, many)), many[0].shape[1]))
    for stack, lines in zip(stacks, many, strict=True):
        stack[: len(lines)] = lines
    return stacks


def outside(bases: Stacks, lines: Lines) -> Lines:
    """What each line has that its own orthonormal basis lacks."""
    return lines - ((bases @ lines[..., None]).mT @ bases)[:, 0]


def whitening(lines: Lines) -> tuple[Float[np.ndarray, "rank lines"], Bool[np.ndarray, " lines"]]:
    """Mixes of the lines that are orthonormal, and which lines are not independent of the others."""
    sizes = np.where(lines.any(axis=1), np.abs(lines).max(axis=1, initial=0), 1)
    triangle = np.linalg.qr(np.pad(lines.T / sizes, [(0, len(lines)), (0, 0)]), mode="r")
    _, strengths, mixes = np.linalg.svd(triangle)
    is_real = strengths > 1e-14 * strengths.max(initial=1)
    return mixes[is_real] / strengths[is_real, None] / sizes, (mixes[~is_real] ** 2).sum(axis=0) > 1e-6


def is_ill_conditioned(gram: Float[np.ndarray, "lines lines"]) -> bool:
    """Whether rounding may have taken the weakest direction from normal equations."""
    sizes = np.sqrt(np.diag(gram))
    return (
        not (np.isfinite(sizes) & (sizes > 0)).all()
        or np.linalg.eigvalsh(gram / sizes / sizes[:, None]).min(initial=1) < 1e-11
    )


def solve(lines: Lines, target: Vector) -> tuple[np.ndarray, float]:
    """The mix of the lines that is nearest the target, and the squared residual."""
    sizes = np.abs(lines).max(axis=1) + 1e-300
    if not np.isfinite(sizes.sum() + target.sum()):
        return np.zeros(len(lines)), np.inf
    mix = np.linalg.lstsq(lines.T / sizes, target, rcond=1e-12)[0] / sizes
    residual = target - mix @ lines
    return mix, float(residual @ residual)


def solve_each(stacks: Stacks, targets: Lines) -> tuple[np.ndarray, np.ndarray]:
    """The same for many stacks of a few lines at once, by their normal equations."""
    grams = stacks @ stacks.mT
    ridge = (1e-12 * grams + 1e-300) * np.eye(grams.shape[-1])
    mixes = np.linalg.solve(grams + ridge, stacks @ targets[..., None])
    residuals = targets - (mixes.mT @ stacks)[:, 0]
    return mixes[..., 0], np.vecdot(residuals, residuals)


def directions(lines: Lines) -> Float[np.ndarray, " lines"]:
    """A key that lines share if they are multiples of each other."""
    probe = np.sin(np.arange(1, 1 + lines.shape[1]) ** 2)
    return ((lines @ probe) ** 2 / np.vecdot(lines, lines)).round(10)


def nearest_multiple(line: Vector, target: Vector) -> float:
    size = np.abs(line).max()
    return float((line / size) @ target / np.sum((line / size) ** 2) / size)


def eliminate(lines: Lines, target: Vector) -> Iterator[tuple[list[int], list[float]]]:
    """Backward elimination, for which there must be more rows than lines.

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
            if (
                len(kept) <= MOST_LINES
                and harm.min() > (HARM_TO_FEW if len(kept) <= FEW_LINES else HARM_TO_MANY) * loss
            ):
                yield kept.tolist(), (mix / units[kept]).tolist()
            stays = np.sort(np.argsort(harm, kind="stable")[max((len(kept) - MOST_LINES) // 4, 1) :])
        kept, square = kept[stays], square[:, np.append(stays, -1)]


def safe_log(values: np.ndarray) -> np.ndarray:
    """`log|x|`, with 0 in place of minus infinity."""
    return np.log(np.abs(np.where(values == 0, 1, values)))


def geometric_mean(values: np.ndarray, exponent: float = 1.0) -> float:
    """The geometric mean of the sizes of the values, to a power."""
    return float(np.exp(exponent * safe_log(values).sum() / max(np.count_nonzero(values), 1)))
