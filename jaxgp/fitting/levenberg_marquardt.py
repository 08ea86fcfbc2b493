"""The Levenberg-Marquardt method for many problems at once, from their normal equations."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxgp_kernels.damping import FIRST_DAMPING, Damping, Stop, damped_steps

PATIENT_GROWTH = 2.0
"""How the damping grows after a failed step: less than in the kernel, as curved valleys need long steps."""
SLIGHT_DAMPING = 1e-12
"""For a start near the optimum."""

Parameters = Float[np.ndarray, "problems parameters"]
Sums = tuple[Float[np.ndarray, " problems"], Float[np.ndarray, "problems parameters+1 parameters+1"]]
"""Losses, and normal equations with the residual last."""


class Fits(NamedTuple):
    parameters: Parameters
    losses: Float[np.ndarray, " problems"]
    grams: Float[np.ndarray, "problems parameters+1 parameters+1"]
    has_converged: Bool[np.ndarray, " problems"]

    def next_steps(self) -> Parameters:
        """The Gauss-Newton step of each problem that has not converged."""
        is_open = ~self.has_converged & np.isfinite(self.grams.sum(axis=(1, 2)))
        grams = np.where(is_open[:, None, None], self.grams, 0)
        damping = Damping(np.full(len(grams), SLIGHT_DAMPING), PATIENT_GROWTH)
        return damped_steps(grams, np.einsum("bii->bi", grams[:, :-1, :-1]), damping)[0]


@np.errstate(all="ignore")
def levenberg_marquardt(
    sums: Callable[[np.ndarray, Parameters], Sums],
    starts: Parameters,
    stop: Stop,
    *,
    damping: Any = FIRST_DAMPING,
    bounds: tuple = (-np.inf, np.inf),
    deadline: float = math.inf,
    most_stretch: float = 1.0,
) -> Fits:
    """`sums` takes the indices of some of the problems, and their parameters.

    Reweighted least squares overstates the curvature of a loss with straight sides, and so takes short steps.
    Each is lengthened, up to `most_stretch` times, by as much as the last one fell short.
    """
    best, active = np.clip(starts, *bounds), np.arange(len(starts))
    losses, grams = map(np.array, sums(active, best))
    state = np.array([np.full(len(starts), damping), np.full(len(starts), PATIENT_GROWTH)])
    scales, stretches = 0 * best, np.ones(len(starts))
    for _ in range(stop.steps):
        active = active[np.isfinite(losses[active] + grams[active].sum(axis=(1, 2)))]
        pull = grams[active, -1, :-1]
        # A parameter whose slope has just collapsed is still damped, or it would run off for good.
        scales[active] = np.maximum(scales[active] / 2, np.einsum("bii->bi", grams[active, :-1, :-1]))
        is_held = (best[active] <= bounds[0]) & (pull < 0) | (best[active] >= bounds[1]) & (pull > 0)
        steps, promises = damped_steps(grams[active], scales[active] * ~is_held, Damping(*state[:, active]))
        goes_on = stop.goes_on(losses[active], promises, Damping(*state[:, active]))
        active, steps, promises = active[goes_on], steps[goes_on], promises[goes_on]
        if not len(active) or time.monotonic() >= deadline:
            break
        trials = np.clip(best[active] + stretches[active, None] * steps, *bounds)
        new_losses, new_grams = sums(active, trials)
        gains = losses[active] - new_losses
        state[:, active] = Damping(*state[:, active]).after(gains, promises)
        stretches[active] = np.where(gains > 0, _best_stretch(stretches[active], gains / promises), 1)
        stretches = stretches.clip(1, most_stretch)
        won = active[gains > 0]
        state[1, won] = PATIENT_GROWTH
        best[won], losses[won], grams[won] = trials[gains > 0], new_losses[gains > 0], new_grams[gains > 0]
    return Fits(best, losses, grams, ~np.isin(np.arange(len(starts)), active))


def _best_stretch(stretch: np.ndarray, ratio: np.ndarray) -> np.ndarray:
    """Where the parabola along the last step is lowest. `ratio` is that step's gain over its promise."""
    return stretch**2 / np.maximum(2 * stretch - ratio, 0)
