"""Cheap subsets of many lines that explain a target: orthogonal least squares with a beam.

Integrals along one trajectory are nearly alike, and differ in digits that the float32 matcher of the search
for formulas does not keep. So this works in float64, on fewer lines.
"""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float, Int

from jaxgp.fitting.linear import Lines, Vector

TEMPERS = (8.0, 2.0)
"""Nats for each e-fold of error, in the parts of the beam that favour cheap subsets. Some terms explain
nothing until the last of them is there, so these parts keep what the evidence alone would drop."""
DEPENDENT = 1e-13
"""A line with less than this share of its square outside a subset adds nothing to it."""


def best_subsets(
    lines: Lines,
    target: Vector,
    costs: Float[np.ndarray, " lines"],
    forms: Int[np.ndarray, " lines"],
    *,
    evidence: float,
    floor: float,
    depth: int,
    width: int,
) -> Iterator[list[tuple[float, list[int]]]]:
    """For each size from 0 to `depth`, some subsets with their scores, the best first.

    The lines have lengths up to 1. A score is the cost and `evidence/2 * log(squared error + floor)`. Of
    subsets whose lines have the same `forms`, only the best is kept.
    """
    tags = np.random.default_rng(0).integers(2**56, size=forms.max(initial=0) + 1)[forms]
    picks, bases, residuals = np.zeros((1, 0), int), np.zeros((1, 0, len(target))), target[None]
    outside = np.sum(lines**2, axis=1)[None]
    yield [(evidence / 2 * np.log(target @ target + floor), [])]
    for _ in range(depth):
        errors = np.sum(residuals**2, axis=1)[:, None] - (residuals @ lines.T) ** 2 / outside
        logs = np.log(np.where(outside > DEPENDENT, np.abs(errors) + floor, np.inf)).ravel()
        totals = (costs[picks].sum(axis=1)[:, None] + costs).ravel()
        marks = (tags[picks].sum(axis=1)[:, None] + tags).ravel()
        chosen = [_best(weight * logs + totals, marks, width) for weight in (evidence / 2, *TEMPERS)]
        if not len(kept := np.concatenate(chosen)):
            return
        kept = kept[np.sort(np.unique(marks[kept], return_index=True)[1])]
        stem, line = np.divmod(kept, len(lines))
        picks, bases, new = np.column_stack([picks[stem], line]), bases[stem], lines[line, None]
        for _ in range(2):  # the second pass takes out the rounding of the first
            new = new - (new @ bases.mT) @ bases
        new /= np.linalg.norm(new, axis=2, keepdims=True)
        bases, new = np.concatenate([bases, new], axis=1), new[:, 0]
        residuals = residuals[stem] - np.sum(residuals[stem] * new, axis=1, keepdims=True) * new
        outside = outside[stem] - (new @ lines.T) ** 2
        scores = evidence / 2 * np.log(np.sum(residuals**2, axis=1) + floor) + totals[kept]
        yield sorted(zip(scores.tolist(), picks.tolist(), strict=True))


def _best(scores: np.ndarray, marks: np.ndarray, count: int) -> np.ndarray:
    """Where the lowest finite scores stand, with each mark once."""
    near = np.argpartition(scores, min(10 * count, len(scores) - 1))[: 10 * count] if len(scores) else marks
    near = near[np.argsort(scores[near], kind="stable")]
    near = near[np.sort(np.unique(marks[near], return_index=True)[1])][:count]
    return near[np.isfinite(scores[near])]
