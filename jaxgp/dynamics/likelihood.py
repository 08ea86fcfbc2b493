"""How likely the measurements are around a simulated trajectory."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxgp.dynamics.series import Series
from jaxgp.problem import dependence, noise

PRECISION = 3e-7
"""Errors below this share of a state's size count as none: a solver's own are about as large."""
FEWEST_ROWS = 30
"""Errors that are correlated in time count as fewer rows, but as no fewer than this."""
SOLVER_SHARE, TOLERANCES = 1e-2, (1e-9, 3e-4)
"""The error that a step may make, as a share of the noise, and its limits."""
PRECISE = 5e-3
"""Data count as precise if their noise is below this share of a state's size."""
FIRST_LEVEL = 0.03
"""The noise that is assumed before any fit."""
FLOOR_SHARE, DIFFERENT = 0.1, 0.1
"""A fit is exact if the floor is this share of its error. Weights differ if their logarithms do by this."""
LOWEST_KNEE = 1e-4
"""Noise is taken to shrink with a state only down to this share of its spread."""


class Likelihood(NamedTuple):
    """Gaussian noise with a variance for each measured state, which may grow with the state's size."""

    units: Float[np.ndarray, "rows states"]
    """The size to which the noise is in proportion."""
    levels: Float[np.ndarray, " measured"]
    """The noise in those units."""
    floors: Float[np.ndarray, " measured"]
    """The weighted mean square of errors that count as none."""
    evidence: Float[np.ndarray, " measured"]
    """How many independent rows each state counts for."""

    @classmethod
    def even(cls, series: Series) -> Likelihood:
        """Even noise of `FIRST_LEVEL`, for want of any fit to go by."""
        units, each = np.tile(series.scales, (series.rows, 1)), np.ones(series.measured)
        floors = (PRECISION / FIRST_LEVEL) ** 2 * each
        return cls(units, FIRST_LEVEL * each, floors, min(series.rows, FEWEST_ROWS) * each)

    @classmethod
    def around(cls, series: Series, path: Float[np.ndarray, "rows states"]) -> Likelihood:
        """The noise of greatest likelihood, if `path` is the true trajectory."""
        units, levels, floors, evidence = (np.array(part, float) for part in cls.even(series))
        for state, (measured, simulated) in enumerate(zip(series.X.T, path.T, strict=False)):
            scale, errors = series.scales[state], measured - simulated
            least = PRECISION * np.hypot(scale, simulated.mean())
            lowest = 0 if simulated.min() * simulated.max() >= 0 else noise.LOWEST_KNEE
            knee = noise.likeliest_noise(measured, simulated, np.ones(series.rows), lowest).knee
            correlations = dependence.autocorrelations(errors)
            if knee is not None and np.std(errors) > 10 * least:
                units[:, state] = np.hypot(max(knee, LOWEST_KNEE * scale), simulated)
                correlations = dependence.autocorrelations(errors / units[:, state])
            floor = np.mean((least / units[:, state]) ** 2)
            levels[state] = np.sqrt(np.mean((errors / units[:, state]) ** 2) + floor)
            floors[state] = floor / levels[state] ** 2
            rows = series.rows / dependence.variance_inflation(correlations)
            evidence[state] = max(rows, min(series.rows, FEWEST_ROWS))
        return cls(units, levels, floors, evidence)

    @property
    def weights(self) -> Float[np.ndarray, "rows measured"]:
        """Weighted errors have a sum of squares of about `evidence`."""
        share = np.sqrt(self.evidence / len(self.units))
        return share / (self.levels * self.units[:, : len(self.levels)])

    @property
    def tolerance(self) -> float:
        return float(np.clip(SOLVER_SHARE * self.levels.min(), *TOLERANCES))

    @property
    def is_exact(self) -> bool:
        """Whether the path that it was made for leaves hardly any error that counts."""
        return bool(self.floors.min() > FLOOR_SHARE)

    @property
    def is_noise(self) -> bool:
        """Whether that path leaves errors that no better system would explain."""
        return self.is_exact or bool(self.evidence.min() == len(self.units))

    @property
    def is_precise(self) -> bool:
        """Whether the data may tell a form with well-tuned numbers from the same with rough ones."""
        return bool(self.levels.min() < PRECISE or self.evidence.min() < len(self.units))

    def misfit(self, squares: Float[np.ndarray, "... measured"]) -> np.ndarray:
        """The negative log-likelihood from each state's weighted squared errors, with its variance fitted."""
        return np.log(squares / self.evidence + self.floors) @ self.evidence / 2

    def differs_from(self, other: Likelihood) -> bool:
        """Whether the two differ so much that fits under them cannot be compared."""
        changes = np.log(self.weights / other.weights), np.log(self.evidence / other.evidence) / 2
        return max(np.sqrt(np.mean(change**2)) for change in changes) > DIFFERENT
