"""Levenberg-Marquardt for many problems at once, each step of which is one pass over the table."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jaxgp_kernels.devices import is_past

Measure = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From the indices of some problems and their numbers, to their losses and normal equations."""
LEAST_DAMPING, MOST_DAMPING = 1e-15, 1e12


class Descent(NamedTuple):
    numbers: np.ndarray
    losses: np.ndarray
    grams: np.ndarray
    has_converged: np.ndarray


@np.errstate(all="ignore")
def descend(
    measure: Measure,
    starts: np.ndarray,
    steps: int,
    tolerance: float,
    *,
    damping: Any = 1e-3,
    bounds: tuple = (-np.inf, np.inf),
    deadline: float = math.inf,
) -> Descent:
    """Each problem stops once its next step promises less than `tolerance` of its loss."""
    numbers, active = np.clip(starts, *bounds), np.arange(len(starts))
    losses, grams = map(np.array, measure(active, numbers))
    dampings, boldness = np.full(len(starts), damping), np.full(len(starts), 2.0)
    scales = np.zeros_like(numbers)
    for _ in range(steps):
        active = active[np.isfinite(losses[active] + grams[active].sum(axis=(1, 2)))]
        curvature, pull = grams[active, :-1, :-1], grams[active, :-1, -1]
        # A number whose slope has just collapsed is still damped, or it would run off for good.
        scales[active] = np.maximum(scales[active] / 2, np.einsum("bii->bi", curvature))
        is_free = ~((numbers[active] <= bounds[0]) & (pull < 0) | (numbers[active] >= bounds[1]) & (pull > 0))
        step = _step(curvature, pull, np.where(is_free, scales[active], 0), dampings[active])
        promise = np.einsum("bi,bi->b", step, 2 * pull - np.einsum("bij,bj->bi", curvature, step))
        goes_on = (promise > tolerance * np.abs(losses[active])) & (dampings[active] < MOST_DAMPING)
        active, step, promise = active[goes_on], step[goes_on], promise[goes_on]
        if not len(active):
            break
        trial = np.clip(numbers[active] + step, *bounds)
        new_losses, new_grams = measure(active, trial)
        kept = (losses[active] - new_losses) / promise
        gains, won = kept > 0, active[kept > 0]
        numbers[won], losses[won], grams[won] = trial[gains], new_losses[gains], new_grams[gains]
        change = np.where(gains, np.maximum(0.2, 1 - (2 * kept - 1) ** 3), boldness[active])  # Nielsen's rule
        dampings[active] = np.maximum(dampings[active] * change, LEAST_DAMPING)
        boldness[active] = np.where(gains, 2, 2 * boldness[active])
        if is_past(deadline):
            break
    return Descent(numbers, losses, grams, ~np.isin(np.arange(len(starts)), active))


def _step(curvature: np.ndarray, pull: np.ndarray, scales: np.ndarray, damping: np.ndarray) -> np.ndarray:
    """Zero for a number whose scale is. Damping in proportion to the scales makes units irrelevant."""
    units = np.where(scales > 0, scales**-0.5, 0)
    system = curvature * units[:, None] * units[..., None] + damping[:, None, None] * np.eye(pull.shape[1])
    return units * np.linalg.solve(system, (units * pull)[..., None])[..., 0]
