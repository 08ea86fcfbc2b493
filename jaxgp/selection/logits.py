"""A calibrated logit for each class, as a short sum of columns and of terms that searches have found."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxgp.fitting.softmax import Mask, Softmax
from jaxgp.formulas.algebra.arithmetic import add, scale
from jaxgp.formulas.algebra.terms import UNIT, Column, Term
from jaxgp.formulas.evaluation import values_of
from jaxgp.formulas.nodes import Nodes, rounded
from jaxgp.problem.table import Rows
from jaxgp.selection.grammar import Grammar

MOST_COEFFICIENTS, MOST_COLUMNS = 400, 100
"""Of a linear model. Past either, only the columns that differ most between the classes take part."""
PRICE_SHARE, MOST_PRICE = 0.01, 2.0
"""A term must save this share of the whole log loss, or so many nats and the logarithm of its rivals' count."""


class Logits(NamedTuple):
    formulas: list[Nodes]
    """One for each class; but of two classes, only the second has one."""
    length: float
    """In nats: the log loss to expect on as many new rows, and the cost of what had to be searched for."""


class Calibration:
    def __init__(self, grammar: Grammar, rows: Rows, count: int) -> None:
        """The rows' target counts the classes, each of which has some."""
        self._grammar, self._X, self._weights = grammar, rows.X, rows.weights / rows.weights.mean()
        self._labels = np.eye(count)[rows.y.astype(int)]
        lines = self._standardized(rows.X)[0]
        sums = (self._labels.T * self._weights) @ lines
        spreads = (self._weights @ self._labels) ** -1 @ sums**2
        chosen = np.argsort(-spreads, kind="stable")[: min(MOST_COEFFICIENTS // count, MOST_COLUMNS)]
        self._columns = [grammar.shifted[at] for at in sorted(chosen)]

    def linear(self) -> Logits:
        return self._logits(self._columns, 0)

    def with_terms_of(self, formulas: Sequence[Nodes]) -> Logits:
        """From their terms alone, or with the columns too."""
        grammar = self._grammar
        bare = [
            Term(UNIT, part.factors)
            for nodes in formulas
            for part in grammar.read(nodes).summands
            if part.factors
        ]
        terms = list({(term.shape, term.numbers): term for term in bare}.values())
        bent = [term for term in terms if not isinstance(term.lone_base, Column)]
        naming = max(math.log(self._X.shape[1] / 4), 0)

        def cost(terms: list[Term]) -> float:
            columns = sum(type(node) is int for term in terms for node in grammar.spell(term))
            return sum(map(grammar.cost, terms)) + naming * columns

        rivals = [self._logits(terms, cost(terms)), self._logits([*self._columns, *bent], cost(bent))]
        return min(rivals, key=lambda rival: rival.length)

    def _logits(self, terms: list[Term], cost: float) -> Logits:
        grammar, count = self._grammar, self._labels.shape[1]
        values = np.array([values_of(grammar.spell_freely(term), self._X) for term in terms]).reshape(
            -1, len(self._X)
        )
        lines, means, sizes = self._standardized(values.T)
        model = Softmax(np.column_stack([np.ones(len(lines)), lines]), self._weights)
        is_open = np.tile([True, *lines.any(axis=0)], (count, 1))
        is_open[0] &= count > 2

        def formula(coefficients: np.ndarray) -> Term:
            slopes, used = coefficients[1:] / sizes, np.flatnonzero(coefficients[1:])
            parts = [scale(float(slopes[at]), terms[at]) for at in used]
            return add(*parts, Term(float(coefficients[0] - slopes[used] @ means[used])))

        trial = np.random.default_rng(0).uniform(1, 2, is_open.shape[1])  # numbers that cannot cancel

        def is_allowed(is_free: Mask) -> bool:
            return all(grammar.allows(formula(line * trial)) for line in is_free if line.any())

        reference, loss = model.reference(self._labels, is_open)
        price = min(PRICE_SHARE * loss, MOST_PRICE + math.log(is_open.shape[1]))
        found = model.projection(targets := model.chances(reference), is_open, is_allowed, price)
        formulas = [grammar.spell_freely(formula(line)) for line in found[count == 2 :]]
        return Logits(list(map(self._with_few_digits, formulas)), loss + model.loss(found, targets) + cost)

    def _standardized(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """And the means and sizes. A column that is constant or not finite becomes 0."""
        means = np.average(X, axis=0, weights=self._weights)
        sizes = np.sqrt(np.average((X - means) ** 2, axis=0, weights=self._weights))
        is_sound = (sizes > 1e-12 * np.abs(means)) & (sizes < np.inf)
        sizes = np.where(is_sound, sizes, 1)
        return np.where(is_sound, (X - means) / sizes, 0), means, sizes

    def _with_few_digits(self, nodes: Nodes) -> Nodes:
        values = values_of(nodes, self._X)
        forms = (rounded(nodes, digits) for digits in range(4, 17))
        return next((form for form in forms if np.abs(values_of(form, self._X) - values).max() < 1e-3), nodes)
