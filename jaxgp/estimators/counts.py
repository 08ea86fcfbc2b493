"""What takes the place of R² and of symmetric intervals under the poisson loss."""

import numpy as np
from scipy.special import kl_div
lazy from scipy.stats import nbinom

from jaxgp.fitting.uncertainty import Uncertainty
from jaxgp.formulas.evaluation import values_of
from jaxgp.formulas.nodes import Nodes
from jaxgp.problem.table import Table

SAMPLED_ROWS = 16_384


class CountUncertainty(Uncertainty):
    """A row's variance is `even*value/weight`, so `even` is the dispersion."""

    @classmethod
    def of(cls, uncertainty: Uncertainty, nodes: Nodes, table: Table) -> CountUncertainty:
        """By Pearson's statistic."""
        X, y, weights, _ = table.sample(SAMPLED_ROWS)
        means = values_of(nodes, X)
        squares = weights * table.unit_weight * (y - means) ** 2 / np.where(means > 0, means, np.inf)
        dispersion = float(squares.sum()) / max(len(y) - len(uncertainty.directions), 1)
        return cls(*uncertainty._replace(even=dispersion, relative=0.0))

    @np.errstate(all="ignore")
    def interval(
        self, values: np.ndarray, errors: np.ndarray, level: float, weights: np.ndarray | None
    ) -> np.ndarray:
        """Quantiles of the negative binomial that has the variance of the noise and the numbers' `errors`.

        With weights, the target is a rate, and its weight the exposure.
        """
        exposure = self.usual_weight if weights is None else weights
        means = np.maximum(values, 1e-300) * exposure
        dispersion = np.maximum(self.even + errors * exposure**2 / means, 1 + 1e-6)
        tails = np.array([[1 - level], [1 + level]]) / 2
        return nbinom.ppf(tails, means / (dispersion - 1), 1 / dispersion) / exposure


def deviances(y: np.ndarray, means: np.ndarray | float) -> np.ndarray:
    return 2 * kl_div(y, means)


def null_deviance(table: Table) -> float:
    """The mean deviance of the best constant."""
    mean = table.total(lambda chunk: chunk.weights @ chunk.y, []) / table.total_weight
    return float(table.total(lambda chunk: chunk.weights @ deviances(chunk.y, mean), []) / table.total_weight)


def d2_score(y: np.ndarray, means: np.ndarray, weights: np.ndarray | None) -> float:
    """The share of the deviance explained. Unlike scikit-learn's, it takes a mean of 0 for a count of 0."""
    left, null = (
        np.average(deviances(y, each), weights=weights) for each in (means, np.average(y, weights=weights))
    )
    return float(1 - left / null) if null else float(not left)
