"""How well a table pins a formula's numbers down, and where a new row may be expected to fall."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
lazy from scipy.special import stdtrit

from jaxgp.formulas.evaluation import linearize
from jaxgp.formulas.nodes import Nodes


class Uncertainty(NamedTuple):
    """The covariance of the fitted numbers by linearization, and the noise of the rows.

    A row's variance is `(even + relative*value**2)/weight`.
    """

    directions: Float[np.ndarray, "directions numbers"]
    """A line for each independent way in which the numbers may be off, one standard error long."""
    undetermined: Bool[np.ndarray, " numbers"]
    """Which numbers can change together without changing the fit."""
    even: float
    relative: float
    usual_weight: float
    """The weight of a new row for which none is given."""
    spare_rows: int
    """The degrees of freedom."""

    @property
    def covariance(self) -> Float[np.ndarray, "numbers numbers"]:
        is_unknown = self.undetermined | (self.spare_rows <= 0)
        return np.where(is_unknown | is_unknown[:, None], np.inf, self.directions.T @ self.directions)

    @np.errstate(all="ignore")
    def reach(self, nodes: Nodes, X: np.ndarray, level: float, weights: np.ndarray | None) -> np.ndarray:
        """Half the width of the prediction interval on some rows."""
        if self.spare_rows <= 0:
            return np.full(len(X), np.inf)
        formula, weight = linearize(nodes, X), self.usual_weight if weights is None else weights
        variance = (self.even + self.relative * formula.prediction**2) / weight
        variance += np.sum((self.directions @ formula.jacobian) ** 2, axis=0)
        return stdtrit(self.spare_rows, (1 + level) / 2) * np.sqrt(variance)
