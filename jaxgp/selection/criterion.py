"""Which formula some rows support: the one with the minimum description length."""

import functools
import math

import numpy as np

from jaxgp.formulas.evaluation import Linearization, linearize, values_of
from jaxgp.formulas.nodes import Nodes, cached, columns_of, fitted_numbers
from jaxgp.problem import dependence, noise
from jaxgp.problem.objective import Objective
from jaxgp.selection import prior
from jaxgp.selection.coincidences import coincidence_cost
from jaxgp.selection.grammar import Grammar
from jaxgp.selection.oddities import handicap
from jaxgp.selection.plausibility import implausibility
from jaxgp.selection.risk import Probes, optimism

MOST_EVIDENCE = 2000
"""More rows than this buy no longer formula: past it, a node must cut the error by a fixed share."""
MOST_CORRELATION, FEWEST_ROWS = 0.95, 20
"""Errors that are smoother still count as fewer rows, but as no fewer than this."""
NOISE_LIKE, SYSTEMATIC = 0.3, 0.9
"""The correlations of neighbouring errors up to which they are mostly noise, and from which none is."""
NEIGHBOURLY_COLUMNS = 6
LOOKED_AT = 512
"""The most rows on which a formula's plausibility is judged."""
STRICTNESS, STRICT_SHARES = 0.25, (0.01, 0.05)
"""Where many rows leave little unexplained, a law is at stake, and a chance term would spoil it. So costs
grow by this share for each e-fold of rows past 100, fading out between these unexplained shares."""


class Criterion:
    """Compares formulas on the same rows. It holds no more than those, so it can be sent to a worker."""

    def __init__(
        self,
        grammar: Grammar,
        objective: Objective,
        correlation: float = 0.0,
        denoised: np.ndarray | None = None,
    ) -> None:
        """`correlation` is that of neighbouring rows' errors, and `denoised` a target with less noise."""
        self.grammar, self.objective = grammar, objective
        self.correlation, self.denoised = correlation, denoised
        self.X, self.y, self.weights = objective.X, objective.y, objective.weights
        self.evidence = float(min(len(self.y), MOST_EVIDENCE))
        """How many independent rows they count for."""
        self.rounding_error = noise.rounding_error(self.y, self.weights)
        self.values = cached(functools.partial(values_of, X=self.X), 8)
        self.likeliest_noise = cached(lambda nodes: objective.likeliest_noise(self.values(nodes)), 8)
        self.description_length = cached(self._description_length, 512)
        self._risk, self._faint = cached(lambda nodes: self.risk(nodes, objective), 512), 0.0
        self.total_error = max(self.error((objective.constant,)), self.rounding_error)
        """That of the best constant."""
        self.probes = Probes(grammar, objective)

    def __reduce__(self) -> tuple:
        return Criterion, (self.grammar, self.objective, self.correlation, self.denoised)

    def allowing_for_correlation(self, nodes: Nodes) -> Criterion:
        """The criterion for noise that is as correlated from row to row as this formula's residuals are."""
        residuals = self._residuals(nodes)
        correlations = dependence.autocorrelations(residuals)
        if self.is_exact(nodes) or not self.objective.is_centred:
            return self
        # By rank, since a finite difference has a larger error at either end.
        is_systematic = dependence.autocorrelations(residuals.argsort().argsort())[:1].sum() > SYSTEMATIC
        if not len(correlations := np.array([MOST_CORRELATION]) if is_systematic else correlations):
            return self
        new = Criterion(self.grammar, self.objective, min(float(correlations[0]), MOST_CORRELATION))
        left = dependence.autocorrelations(residuals[1:] - new.correlation * residuals[:-1])
        new.evidence = min(self.evidence, max(len(self.y) / dependence.variance_inflation(left), FEWEST_ROWS))
        new._faint = prior.FAINT * is_systematic
        return new

    def noise_weighted(self, nodes: Nodes, step: int = 1) -> tuple[Linearization, float]:
        """A formula on every `step`th row, weighted for even errors; and their size, given all rows."""
        prediction = self.values(nodes)
        y, roots = self.objective.least_squares_near(prediction)
        roots = roots * np.sqrt(self.likeliest_noise(nodes).weights(prediction))
        variance = np.mean((roots * (y - prediction)) ** 2) * len(y[::step]) / self.evidence
        return linearize(nodes, self.X[::step], roots[::step]), math.sqrt(variance)

    def error(self, nodes: Nodes) -> float:
        error = self.objective.error(self.values(nodes))
        return error if error < math.inf else math.inf

    def is_exact(self, nodes: Nodes) -> bool:
        """Whether a formula leaves only rounding, on enough rows for that to be no accident."""
        if len(self.y) < 2 * (numbers := fitted_numbers(nodes)) + 2 and len(nodes) > 1:
            return False
        nudged = functools.partial(values_of, nodes)
        return noise.is_exact(
            self.y, self.values(nodes), numbers, lambda: nudged(self.X * (1 + noise.ROUNDING))
        )

    def shortfall(self, nodes: Nodes) -> np.ndarray:
        """The residuals, on the formula's own scale. That of a logit is not the target's."""
        prediction = self.values(nodes)
        return self.objective.least_squares_near(prediction)[0] - prediction

    def leaves_noise(self, nodes: Nodes) -> bool:
        """Whether most of a formula's error is noise, and so unlike that of the nearest rows."""
        some = slice(None, None, 1 + len(self.y) // (2 * LOOKED_AT))
        errors, columns = self.shortfall(nodes)[some], columns_of(nodes) or range(self.X.shape[1])
        X = self.X[some][:, list(columns)[:NEIGHBOURLY_COLUMNS]]
        return len(errors) < FEWEST_ROWS / 2 or noise.neighbour_correlation(X, errors) < NOISE_LIKE

    def risk(self, nodes: Nodes, objective: Objective | None = None) -> float:
        """How many times larger its error should be on new rows than on those that it was fitted to.

        A long formula with odd parts counts as riskier still.
        """
        if objective is None:
            return self._risk(nodes)
        formula = linearize(nodes, objective.X)
        wildness = self.probes.wildness(nodes, objective.error(formula.prediction))
        term = self.grammar.read(nodes)
        return (
            optimism(formula, objective) * wildness * handicap(term, formula, self.grammar.cost(term, nodes))
        )

    def _description_length(self, nodes: Nodes) -> float:
        """In nats, up to a constant. Each fitted number uses up one row of the evidence."""
        prediction, term = self.values(nodes), self.grammar.read(nodes)
        if not (np.isfinite(prediction).all() and math.isfinite(sum(term.numbers))):
            return math.inf
        cost = self.grammar.cost(term) if self.grammar.allows(term) else self.grammar.cost(term, nodes)
        if is_exact := self.is_exact(nodes):
            variance = 1e-20 * self.rounding_error
        else:
            variance = max(self.likeliest_noise(nodes).variance, 1e-10 * self.rounding_error)
            variance *= self.risk(nodes)
            formula, error = self.noise_weighted(nodes, 1 + len(self.y) // LOOKED_AT)
            cost += implausibility(term, formula) + coincidence_cost(formula, error)
        if not (share := variance / self.total_error) < math.inf:
            return math.inf
        strictness = 1 + STRICTNESS * max(math.log(len(self.y) / 100), 0) * np.interp(
            share, STRICT_SHARES, [1, 0]
        )
        # Among many columns more formulas fit by chance, so naming one costs more.
        naming = sum(type(node) is int for node in nodes) * max(math.log(self.X.shape[1] / 4), 0)
        spare_rows = max(self.evidence - fitted_numbers(nodes) - 1, 0)
        faint = 0 if is_exact else self._faint * (1 - self.correlation) ** 2
        news = max(share * self._innovation(nodes), faint)
        return spare_rows / 2 * math.log(news) + float(strictness) * cost + naming

    def _residuals(self, nodes: Nodes) -> np.ndarray:
        prediction = self.values(nodes)
        return np.sqrt(self.weights * self.likeliest_noise(nodes).weights(prediction)) * (self.y - prediction)

    def _innovation(self, nodes: Nodes) -> float:
        """The share of the residuals' variance that the row before does not foretell."""
        if not self.correlation:
            return 1.0
        residuals = self._residuals(nodes)
        news = residuals[1:] - self.correlation * residuals[:-1]
        return float(
            (news @ news + (1 - self.correlation**2) * residuals[0] ** 2 + 1e-300)
            / (residuals @ residuals + 1e-300)
        )
