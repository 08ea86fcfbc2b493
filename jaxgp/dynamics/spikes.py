"""Gross outliers in a trajectory: single values far off the cubic through their four neighbours."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.ndimage import median_filter

from jaxgp.dynamics.series import Trajectory

OFFSETS = (-2, -1, 1, 2)
OVER_NEIGHBOURS = 5
"""How many times their errors a spike's must be, once it is repaired. A kink or a step is no spike."""
OVER_NOISE, NOISE_ROWS = 15, 21
"""The same for the median error of so many rows around it."""
LEAST_SHARE = 0.1
"""The least error of a spike, as a share of its column's spread."""


class Spike(NamedTuple):
    time: float
    column: int


class Repair:
    """Some trajectories without their spikes."""

    def __init__(self, trajectories: Sequence[Trajectory]) -> None:
        pairs = list(map(repaired, trajectories))
        self.trajectories = [each for each, _ in pairs]
        self.spikes = [Spike(each.t[row], int(at)) for each, mask in pairs for row, at in np.argwhere(mask)]
        self._is_spike = np.concatenate([mask for _, mask in pairs])
        self._measured = np.concatenate([each.X for each in trajectories])[self._is_spike]
        self._repaired = np.concatenate([each.X for each in self.trajectories])[self._is_spike]

    def are_missed_by(self, path: Float[np.ndarray, "rows states"]) -> bool:
        """Whether there are any, and at half or more a simulation is nearer the cubic than the spike."""
        simulated = path[:, : self._is_spike.shape[1]][self._is_spike]
        is_missed = np.abs(simulated - self._repaired) < np.abs(simulated - self._measured)
        return bool(is_missed.any() and is_missed.mean() >= 0.5)


def repaired(trajectory: Trajectory) -> tuple[Trajectory, Bool[np.ndarray, "rows measured"]]:
    """The trajectory with each spike replaced by its cubic's value, and where they were."""
    t, X, inputs = trajectory
    weights = _lagrange_weights(t)
    errors = _errors(weights, X)
    gains = np.sqrt(1 + np.sum(weights**2, axis=0))[:, None]  # uneven times magnify the noise
    sizes = np.abs(errors) / gains
    is_spike = sizes > OVER_NOISE * median_filter(sizes, (NOISE_ROWS, 1), mode="mirror")
    is_spike &= np.abs(errors) > LEAST_SHARE * np.ptp(np.quantile(X, [0.1, 0.9], axis=0), axis=0)
    for offset, weight in zip(OFFSETS, weights, strict=True):
        once_repaired = np.abs(errors + weight[:, None] * np.roll(errors, -offset, axis=0)) / gains
        is_spike &= sizes > OVER_NEIGHBOURS * np.roll(once_repaired, offset, axis=0)
    # A quick state rightly answers a pulse of an input with a spike.
    is_pulse = (np.abs(_errors(weights, inputs)) > LEAST_SHARE * np.ptp(inputs, axis=0)).any(axis=1)
    is_spike &= ~(is_pulse | np.roll(is_pulse, 1))[:, None]
    return Trajectory(t, X - errors * is_spike, inputs), is_spike


def _lagrange_weights(t: np.ndarray) -> Float[np.ndarray, "offsets rows"]:
    """Those of each row's neighbours in the cubic, or 0 for the two rows at either end."""
    gaps = np.array([np.roll(t, -offset) - t for offset in OFFSETS])
    others = [np.delete(gaps, at, axis=0) for at in range(len(gaps))]
    weights = np.array([np.prod(rest / (rest - gap), axis=0) for gap, rest in zip(gaps, others, strict=True)])
    weights[:, [0, 1, -2, -1]] = 0
    return weights


def _errors(weights: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Each value less the cubic's."""
    pairs = zip(OFFSETS, weights, strict=True)
    return np.sum([weight[:, None] * (X - np.roll(X, -offset, axis=0)) for offset, weight in pairs], axis=0)
