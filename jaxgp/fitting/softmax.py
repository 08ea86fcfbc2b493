"""Multinomial logistic regression on given terms: with a ridge, or as the few terms nearest such a model.

The second is projection predictive selection (Piironen, Paasiniemi and Vehtari). Terms that are fitted to a
regularized model's probabilities stay calibrated, also where the classes can be told apart without error.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import expit, log_softmax, logsumexp, softmax, xlogy

Chances = Float[np.ndarray, "rows classes"]
Mask = Bool[np.ndarray, "classes terms"]
Coefficients = Float[np.ndarray, "classes terms"]
RIDGES = 10 ** np.arange(2, -4.1, -0.5)
"""To try, on standardized terms."""
RIDGE_COST = 0.5
"""Nats for each e-fold by which a ridge is weaker, since a few rows decide the leave-one-out loss."""
NEWTON_STEPS, SWEEPS, MIXED_ROWS = 40, 2, 2000


class Softmax(NamedTuple):
    terms: Float[np.ndarray, "rows terms"]
    """The first is 1, and the others are standardized."""
    weights: Float[np.ndarray, " rows"]

    def loss(self, coefficients: Coefficients, targets: Chances) -> float:
        """The weighted sum of the rows' Kullback-Leibler divergences, which for labels is the log loss."""
        logs = log_softmax(self.terms @ coefficients.T, axis=1)
        return float(self.weights @ np.sum(xlogy(targets, targets) - targets * logs, axis=1))

    def chances(self, coefficients: Coefficients) -> Chances:
        return softmax(self.terms @ coefficients.T, axis=1)

    def mixed(self) -> Softmax:
        """Made-up rows between pairs of a small table's, too few of which lie where the classes meet."""
        if (rows := len(self.weights)) >= MIXED_ROWS:
            return self
        rng, count, total = np.random.default_rng(0), min(MIXED_ROWS, 5 * rows), self.weights.sum()
        first, second = self.terms[rng.choice(rows, (2, count), p=self.weights / total)]
        return Softmax(
            first + rng.uniform(0, 0.5, (count, 1)) * (second - first), np.full(count, total / count)
        )

    def fit(self, targets: Chances, start: Coefficients, is_free: Mask, ridge: float = 1e-7) -> Coefficients:
        """By Newton's method. Coefficients that are not free are 0."""
        best, ridges = start * is_free, self._ridges(is_free, ridge)

        def penalized(trial: Coefficients) -> float:
            return self.loss(trial, targets) + ridges @ trial[is_free] ** 2 / 2

        for _ in range(NEWTON_STEPS):
            gradient, hessian = self._derivatives(best, targets, is_free)
            gradient, step, loss = gradient + ridges * best[is_free], np.zeros_like(best), penalized(best)
            step[is_free] = np.linalg.solve(hessian + np.diag(ridges), -gradient)
            if -gradient @ step[is_free] < 1e-7:
                break
            best = next((trial for cut in range(30) if penalized(trial := best + step / 2**cut) < loss), best)
        return best

    def reference(self, labels: Chances, is_free: Mask) -> tuple[Coefficients, float]:
        """The ridge fit with the least approximate leave-one-out loss, and that loss."""
        fits, coefficients = [], np.zeros(is_free.shape)
        for ridge in RIDGES:
            coefficients = self.fit(labels, coefficients, is_free, ridge)
            loss = self._left_out_loss(coefficients, labels, is_free, ridge)
            fits.append((loss - RIDGE_COST * np.log(ridge), loss, coefficients))
        _, loss, coefficients = min(fits, key=lambda fit: fit[0])
        return coefficients, loss

    def projection(
        self, targets: Chances, is_open: Mask, is_allowed: Callable[[Mask], bool], price: float
    ) -> Coefficients:
        """Forward selection among the open terms, then swaps. A term must lower the loss by its price."""
        is_free = is_open & (np.arange(is_open.shape[1]) == 0)
        best = self.fit(targets, np.zeros(is_open.shape), is_free)

        def extended(start: Coefficients, is_free: Mask) -> tuple[Coefficients, Mask]:
            """With the allowed term that has the best score test."""
            gradient, hessian = self._derivatives(start, targets, is_open)
            used = is_free[is_open]
            known = np.linalg.solve(hessian[np.ix_(used, used)] + 1e-7 * np.eye(used.sum()), hessian[used])
            scores = gradient**2 / (np.abs(np.diag(hessian) - np.sum(hessian[used] * known, axis=0)) + 1e-6)
            for place in np.argwhere(is_open)[
                [at for at in np.argsort(-scores, kind="stable") if not used[at]]
            ]:
                (more := is_free.copy())[tuple(place)] = True
                if is_allowed(more):
                    return self.fit(targets, start, more), more
            return start, is_free

        def cost(coefficients: Coefficients, is_free: Mask) -> float:
            return self.loss(coefficients, targets) + price * is_free.sum()

        for _ in range(SWEEPS):
            while cost(*(larger := extended(best, is_free))) < cost(best, is_free) - 1e-9:
                best, is_free = larger
            for place in np.argwhere(is_free[:, 1:]):
                (fewer := is_free.copy())[place[0], 1 + place[1]] = False
                smaller = self.fit(targets, best, fewer)
                rivals = [(best, is_free), (smaller, fewer), extended(smaller, fewer)]
                best, is_free = min(rivals, key=lambda rival: cost(*rival))
        return best

    def secant(self, found: Coefficients, aim: Coefficients, code: int) -> tuple[np.ndarray, np.ndarray]:
        """A target for one class's logit and root weights, with which least squares is like the loss."""
        odds, wanted = (
            logits[:, code] - logsumexp(np.delete(logits, code, axis=1), axis=1)
            for logits in (self.terms @ found.T, self.terms @ aim.T)
        )
        gaps = np.where(np.abs(wanted - odds) > 1e-6, wanted - odds, 1e-6)
        slopes = (expit(odds + gaps) - expit(odds)) / gaps
        return self.terms @ found[code] + gaps, np.sqrt(self.weights * slopes)

    def _ridges(self, is_free: Mask, ridge: float) -> np.ndarray:
        return np.where(np.nonzero(is_free)[1] > 0, ridge, 1e-7)

    def _derivatives(
        self, coefficients: Coefficients, targets: Chances, is_free: Mask
    ) -> tuple[np.ndarray, np.ndarray]:
        chances, (classes, terms) = self.chances(coefficients), np.nonzero(is_free)
        lines = self.terms[:, terms] * np.sqrt(self.weights)[:, None]
        shares = lines * chances[:, classes]
        gradient = ((chances - targets).T * self.weights @ self.terms)[is_free]
        return gradient, (classes[:, None] == classes) * (shares.T @ lines) - shares.T @ shares

    def _left_out_loss(
        self, coefficients: Coefficients, labels: Chances, is_free: Mask, ridge: float
    ) -> float:
        """By one Newton step for each row."""
        chances, (count, width) = self.chances(coefficients), is_free.shape
        hessian, inverse = self._derivatives(coefficients, labels, is_free)[1], np.zeros((is_free.size,) * 2)
        inverse[np.ix_(is_free.ravel(), is_free.ravel())] = np.linalg.inv(
            hessian + np.diag(self._ridges(is_free, ridge))
        )
        blocks = inverse.reshape(count, width, count * width)
        spreads = np.stack(
            [(self.terms @ block).reshape(-1, count, width) @ self.terms[..., None] for block in blocks],
            axis=1,
        )[..., 0]
        spreads *= self.weights[:, None, None]
        bends = chances[:, None] * (np.eye(count) - chances[..., None])
        moves = np.linalg.solve(
            (1 + 1e-9) * np.eye(count) - spreads @ bends, spreads @ (chances - labels)[..., None]
        )
        logs = log_softmax(self.terms @ coefficients.T + moves[..., 0], axis=1)
        return float(-self.weights @ np.sum(labels * logs, axis=1))
