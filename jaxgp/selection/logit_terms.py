"""The terms that logits may be sums of, with their values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxgp.fitting.linear import Lines
from jaxgp.fitting.softmax import Softmax
from jaxgp.formulas.algebra.arithmetic import add, multiply, scale
from jaxgp.formulas.algebra.terms import Term


class Pool(NamedTuple):
    """Terms, and their standardized values after a column of 1: on the table's rows, and on mixed ones."""

    terms: list[Term]
    real: Softmax
    mixed: Softmax
    means: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, terms: list[Term], real: Softmax, mixed: Softmax) -> Pool:
        """From the terms' plain values."""
        lines, means, sizes = standardized(*real)
        mixed_lines = np.where(lines.any(axis=0), (mixed.terms - means) / sizes, 0)
        real = real._replace(terms=np.insert(lines, 0, 1, axis=1))
        return cls(terms, real, mixed._replace(terms=np.insert(mixed_lines, 0, 1, axis=1)), means, sizes)

    def formula(self, coefficients: np.ndarray) -> Term:
        slopes, used = coefficients[1:] / self.sizes, np.flatnonzero(coefficients[1:])
        parts = [scale(float(slopes[at]), self.terms[at]) for at in used]
        return add(*parts, Term(float(coefficients[0] - slopes[used] @ self.means[used])))

    def factors(self, rows: Softmax) -> Lines:
        """The terms' plain values again, or 0 for one that was of no use."""
        return np.where(rows.terms[:, 1:].any(axis=0), rows.terms[:, 1:] * self.sizes + self.means, 0).T

    def product(self, places: Sequence[int]) -> Term:
        return multiply(*[self.terms[at] for at in places])

    def of_products(self, products: Sequence[Sequence[int]]) -> Pool:
        def multiplied(rows: Softmax) -> Softmax:
            factors = self.factors(rows)
            lines = np.array([factors[list(each)].prod(axis=0) for each in products])
            return rows._replace(terms=lines.reshape(-1, len(rows.weights)).T)

        return Pool.of(list(map(self.product, products)), multiplied(self.real), multiplied(self.mixed))


def standardized(X: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """And the means and sizes. A column that is constant or not finite becomes 0."""
    means = np.average(X, axis=0, weights=weights)
    sizes = np.sqrt(np.average((X - means) ** 2, axis=0, weights=weights))
    is_sound = (sizes > 1e-12 * np.abs(means)) & (sizes < np.inf)
    sizes = np.where(is_sound, sizes, 1)
    return np.where(is_sound, (X - means) / sizes, 0), means, sizes
