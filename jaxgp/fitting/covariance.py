"""Estimates an `Uncertainty`: by least squares, and by the sandwich where its assumptions fail."""

import math

import numpy as np
from jaxtyping import Float
lazy from scipy.optimize import brentq
lazy from scipy.special import erf

from jaxgp.fitting.linear import is_ill_conditioned, whitening
from jaxgp.fitting.uncertainty import Uncertainty
from jaxgp.formulas.evaluation import linearize
from jaxgp.problem import dependence, noise
from jaxgp.problem.losses import loss_slopes
from jaxgp.problem.model import Model
from jaxgp.problem.table import Rows, Table
from jaxgp_kernels.losses import Loss, is_squared

FEW_ROWS = 40
"""Spare rows below which a loss's slopes are averaged over all residuals, as each row's own are too rough."""


class Covariance:
    """Starts from least squares on every row. Each method then allows for one thing that the sample shows."""

    def __init__(
        self, model: Model, gram: Float[np.ndarray, "lines lines"], table: Table, sample: Rows
    ) -> None:
        """`gram` has the normal equations of the parameters on the table, with the residual last."""
        formula = linearize(model.nodes, sample.X)
        self._model, self._table, self._sample = model, table, sample
        self._values, self._jacobian = formula.prediction, model.ties @ formula.jacobian
        self._copies = dependence.copies_of_a_row(sample, table.count)
        if is_ill_conditioned(products := gram[:-1, :-1]):
            share = sample.weights.sum() / table.total_weight
            directions, undetermined = whitening(self._jacobian * np.sqrt(sample.weights / share))
        else:
            sizes = np.sqrt(np.diag(products))
            directions = np.linalg.inv(np.linalg.cholesky(products / sizes / sizes[:, None])) / sizes
            undetermined = np.zeros(len(sizes), bool)
        spare_rows = round((table.count - len(table.left_out)) / self._copies) - len(directions)
        variance = float(gram[-1, -1]) / max(spare_rows, 1)
        even, usual = variance / self._copies * table.unit_weight, table.unit_weight * _usual(sample.weights)
        self.uncertainty = Uncertainty(
            directions * math.sqrt(variance), undetermined, even, 0, usual, spare_rows
        )

    def allow_for_uneven_noise(self) -> None:
        """For noise that grows with the values, if the sample clearly shows that."""
        (_, y, weights, _), values = self._sample, self._values
        found = noise.likeliest_noise(y, values, weights, lowest=0)
        if (
            found.knee is None
            or (spare_rows := len(y) - self._copies * len(self.uncertainty.directions)) <= 0
        ):
            return
        variance = float(weights @ ((y - values) ** 2 * found.weights(values))) / spare_rows
        even, pushes = variance * self._table.unit_weight, variance * weights / found.weights(values)
        self._update(directions=self._sandwich(weights, pushes), even=even, relative=even / found.knee**2)

    def allow_for_the_loss(self, loss: Loss) -> None:
        """For numbers that were fitted to another loss than squared error."""
        (_, y, weights, _), values, old = self._sample, self._values, self.uncertainty
        if is_squared(loss) or (spare_rows := len(y) - len(old.directions)) < 3 or not old.even:
            return
        sizes = np.sqrt((old.even + old.relative * values**2) / (weights * self._table.unit_weight))
        residuals = (y - values) / sizes
        usual, rare = np.quantile(np.abs(residuals), [0.5, 0.95])
        targets = values + sizes * residuals[:, None] if spare_rows < FEW_ROWS else y[None]
        # A loss with a kink bends only on average, so its slope is compared across a window (Powell's way).
        window = 3 * len(y) ** -0.2 * usual * sizes
        below, at, above = np.nan_to_num(
            loss_slopes(loss, values + np.outer([-1, 0, 1], window)[:, None], targets)
        )
        if not (bends := np.nan_to_num((above - below) / (2 * window), posinf=0).clip(0).mean(axis=0)).any():
            return
        directions = self._sandwich(
            weights * bends, np.mean((weights * at) ** 2, axis=0) * len(y) / spare_rows
        )
        share = (rare / 1.96) ** 2  # outliers, which such a loss discounts, would swell a variance
        self._update(directions=directions, even=share * old.even, relative=share * old.relative)

    def allow_for_correlated_errors(self, run: Rows) -> None:
        """`run` is a stretch of consecutive rows."""
        formula, old = linearize(self._model.nodes, run.X, np.sqrt(run.weights)), self.uncertainty
        roots = np.sqrt(run.weights / (old.even + old.relative * formula.prediction**2))
        if not len(correlations := dependence.autocorrelations(roots * (run.y - formula.prediction))):
            return
        lines = old.directions @ self._model.ties @ formula.jacobian
        inflations = np.array([dependence.variance_inflation(correlations, line) for line in lines])
        # The fit has taken up as much more of the noise as its numbers are less sure.
        gain = 1 + min(float(inflations.sum() - len(lines)) / max(old.spare_rows, 1), 1)
        spare_rows = math.ceil(old.spare_rows / dependence.variance_inflation(correlations**2))
        directions = old.directions * np.sqrt(gain * inflations)[:, None]
        self._update(
            directions=directions, even=gain * old.even, relative=gain * old.relative, spare_rows=spare_rows
        )

    def _update(self, **fields: object) -> None:
        self.uncertainty = self.uncertainty._replace(**fields)  # type: ignore[arg-type]

    def _sandwich(self, bread: np.ndarray, filling: np.ndarray) -> np.ndarray:
        """The directions of error, from each row's pull towards the fit and the variance of its push."""
        outer, share = whitening(self._jacobian * np.sqrt(bread))[0], len(bread) / self._table.count
        pushes = np.nan_to_num(outer @ self._jacobian * np.sqrt(filling * share * self._copies))
        return np.linalg.qr(pushes.T, mode="r") @ outer


def _usual(weights: np.ndarray) -> float:
    """The weight whose 95% interval holds 95% of rows with all these weights."""
    if not np.ptp(weights):
        return float(weights[0])

    def excess(logarithm: float) -> float:
        return erf(1.96 * np.sqrt(weights / np.exp(logarithm) / 2)).mean() - 0.95

    return math.exp(brentq(excess, math.log(weights.min()) - 1, math.log(weights.max()) + 1, xtol=1e-4))
