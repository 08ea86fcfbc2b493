"""Measured trajectories, laid end to end."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.interpolate import BSpline, CubicSpline, PPoly

from jaxgp.dynamics import prior
from jaxgp.dynamics.smoothing import smoothed

INTERPOLATIONS = ["auto", "cubic", "linear", "hold"]
NODES = 3
"""Quadrature nodes between two rows."""
SHORT_SEGMENT, GAP = 6, 4.5
"""The rows of a first segment, and how many times longer than those near it a step must be to end one."""
RESOLVED = 0.03
"""The mean square change from row to row, as a share of the variance, up to which rows may be skipped."""
WINDOWS = 8
"""About how many stretches stand for a record that is still too long once it is thinned."""


class Trajectory(NamedTuple):
    t: Float[np.ndarray, " rows"]
    X: Float[np.ndarray, "rows measured"]
    inputs: Float[np.ndarray, "rows inputs"]

    def rows(self, kept: slice) -> Trajectory:
        return Trajectory(self.t[kept], self.X[kept], self.inputs[kept])


def interpolated(t: np.ndarray, inputs: np.ndarray, interpolation: str) -> PPoly:
    """The inputs between their times, as cubics. "auto" holds those that mostly stay level."""
    cubics, steps = np.zeros((4, len(t) - 1, inputs.shape[1])), np.diff(inputs, axis=0)
    cubics[3] = inputs[:-1]
    for column, values in enumerate(inputs.T):
        if interpolation == "linear":
            cubics[2, :, column] = steps[:, column] / np.diff(t)
        elif interpolation == "cubic" or (interpolation == "auto" and np.mean(steps[:, column] == 0) < 0.5):
            cubics[:, :, column] = CubicSpline(t, values).c
    return PPoly(cubics, t)


class Times(NamedTuple):
    """Times at which to simulate, in the kernel's form."""

    widths: Float[np.ndarray, " times"]
    inputs: Float[np.ndarray, "times 4 inputs"]


class Curve(NamedTuple):
    """A guess at the true trajectories."""

    path: Float[np.ndarray, "rows states"]
    columns: Float[np.ndarray, "rows nodes columns"]
    """The states and the inputs, on the nodes between each row and the one before."""
    slopes: Float[np.ndarray, "rows nodes states"]


class Series:
    """The states are the measured columns, and then at `order` 2 their velocities, which are hidden."""

    def __init__(self, trajectories: Sequence[Trajectory], order: int, interpolation: str) -> None:
        self.trajectories, self.order, self.interpolation = trajectories, order, interpolation
        self.t, self.X, self.inputs = map(np.concatenate, zip(*trajectories, strict=True))
        self.rows, self.measured = self.X.shape
        self.states = order * self.measured
        self.width = self.states + self.inputs.shape[1]
        self.unknown = range(self.states - self.measured, self.states)
        """The states whose equations are to be found."""
        self.is_first = np.concatenate([np.arange(len(t)) == 0 for t, _, _ in trajectories])
        self._drives = [interpolated(t, inputs, interpolation) for t, _, inputs in trajectories]
        self.path = states = (
            self.X if order == 1 else np.hstack([self.X, self.curves[0].path[:, self.measured :]])
        )
        """The states as they were measured, or else as the smooth curve has them."""
        self.columns = np.hstack([states, self.inputs])
        self.sizes = np.abs(self.columns).max(axis=0)
        sizes = self.sizes[: self.states]
        self.scales = np.maximum(states.std(axis=0), 1e-3 * sizes) + (sizes == 0)
        self.is_positive = list(map(prior.is_positive, self.columns.T))
        self.times = self._times(np.ones(1))

    @functools.cached_property
    def curves(self) -> list[Curve]:
        """The smoothing spline through the data, and a closer one if that differs: see `smoothed`."""
        splines = [[smoothed(t, x) for x in X.T] for t, X, _ in self.trajectories]
        smooth, close = (self._curve([[both[at] for both in each] for each in splines]) for at in range(2))
        return [smooth] if np.array_equal(smooth.path, close.path) else [smooth, close]

    @functools.cached_property
    def fine_times(self) -> Times:
        """For each row, the nodes since the row before, and then itself."""
        return self._times(np.append(_MIDPOINTS, 1))

    def short_segments(self) -> Bool[np.ndarray, " rows"]:
        """The rows where short segments begin. They end at gaps, where the smooth curve is only a guess."""
        widths = self.times.widths
        nearby = np.lib.stride_tricks.sliding_window_view(np.pad(widths, 4, "reflect"), 9)
        ends = [*np.flatnonzero(self.is_first | (widths > GAP * np.median(nearby, axis=1))), self.rows]
        begins = np.zeros(self.rows, bool)
        for first, end in itertools.pairwise(ends):
            count = max((end - first) // (SHORT_SEGMENT * self.order), 1)
            begins[np.linspace(first, end, count, endpoint=False).astype(int)] = True
        return begins

    def _curve(self, splines: list[list[BSpline]]) -> Curve:
        parts = []
        for (t, _, _), each, drive in zip(self.trajectories, splines, self._drives, strict=True):
            nodes = _between(t, _MIDPOINTS)
            path, states, slopes = (
                np.stack([spline(at, slope + nu) for nu in range(self.order) for spline in each], -1)
                for at, slope in [(t, 0), (nodes, 0), (nodes, 1)]
            )
            parts.append((path, np.concatenate([states, drive(nodes)], -1), slopes))
        return Curve(*map(np.concatenate, zip(*parts, strict=True)))

    def _times(self, shares: np.ndarray) -> Times:
        parts = []
        for (t, _, _), drive in zip(self.trajectories, self._drives, strict=True):
            at = _between(t, shares).ravel()
            before = np.append(at[0], at[:-1])
            parts.append(
                (at - before, np.stack([drive(before, nu) / math.factorial(nu) for nu in range(4)], 1))
            )
        return Times(*map(np.concatenate, zip(*parts, strict=True)))


_MIDPOINTS = (np.arange(NODES) + 0.5) / NODES


def _between(t: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return t[:, None] - np.diff(t, prepend=t[0])[:, None] * (1 - shares)


def sampled(trajectories: Sequence[Trajectory], most: int) -> Sequence[Trajectory]:
    """At most about `most` rows: thinned as far as the motion still shows, and then cut into windows."""

    def change(stride: int) -> np.ndarray:
        steps = np.concatenate([table[stride:] - table[:-stride] for table in tables])
        return np.mean(steps**2, axis=0) / (np.concatenate(tables).var(axis=0) + 1e-300)

    tables, stride = [np.hstack(trajectory[1:]) for trajectory in trajectories], 1
    rows, shortest = sum(map(len, tables)), min(map(len, tables))
    while rows > most * stride and shortest > 8 * SHORT_SEGMENT * stride:
        if (change(2 * stride) - change(1)).max() > RESOLVED:
            break
        stride *= 2
    thinned = [trajectory.rows(slice(None, None, stride)) for trajectory in trajectories]
    if (rows := sum(len(t) for t, _, _ in thinned)) <= most:
        return thinned
    windows = [
        trajectory.rows(slice(part[0], part[-1] + 1))
        for trajectory in thinned
        for part in np.array_split(range(len(trajectory.t)), max(WINDOWS * len(trajectory.t) // most, 1))
    ]
    picks = np.linspace(0, len(windows) - 1, max(len(windows) * most // rows, 1))
    return [windows[round(at)] for at in picks]
