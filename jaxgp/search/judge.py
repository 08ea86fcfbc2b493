"""Which formula the data support: the one that describes them, and itself, most briefly."""

import math

import numpy as np

from jaxgp.evolution.strategy import Task
from jaxgp.formulas.formula import Formula, numbered_columns
from jaxgp.formulas.nodes import fold
from jaxgp.formulas.spelling import Nodes
from jaxgp.formulas.terms import Term, from_nodes
from jaxgp.search import noise
from jaxgp.search.bank import orthonormal
from jaxgp.search.cost import cost_of
from jaxgp.search.sample import Candidate, Language, Sample
from jaxgp.search.sites import freedoms_of, sites_of
from jaxgp_kernels.operators import Operator

MOST_ROWS = 4096
MOST_EVIDENCE = 2000
"""More rows than this buy no longer formula: past it, a node must cut the error by a fixed share."""
STRICTNESS = 1.4
PROBES, POLE_PENALTY = 2048, 1.5


class Judge:
    """Holds the table, or a fair sample of a long one."""

    def __init__(self, task: Task) -> None:
        rng = np.random.default_rng(0)
        rows = np.sort(rng.choice(len(task.y), min(len(task.y), MOST_ROWS), replace=False))
        self.X, self.y = task.X[rows], task.y[rows]
        self.weights = np.ones(len(rows)) if task.weights is None else task.weights[rows]
        self.language = Language(task)
        self.sample = Sample(self.language, self.X, self.y, self.weights)
        self.floor = self.floor_of(self.sample)
        self._columns = numbered_columns(self.X.shape[1])
        self._spread = max(self.sample.weights @ (self.y - self.sample.weights @ self.y) ** 2, self.floor)
        # Rows between the known ones and a little beyond, where a formula that merely fits has its poles.
        first, second = self.X[rng.integers(len(rows), size=(2, PROBES))]
        self._probes = np.asfortranarray(first + rng.uniform(-0.03, 0.3, (PROBES, 1)) * (second - first))
        self._probes = np.clip(self._probes, *_slightly_wider(self.X))

    @staticmethod
    def floor_of(sample: Sample) -> float:
        """The loss below which formulas differ only by rounding."""
        return float(sample.weights @ (noise.tolerances(sample.y) / 10) ** 2) + 1e-300

    def values(self, nodes: Nodes, X: np.ndarray | None = None) -> np.ndarray:
        return Formula(nodes, self._columns)(self.X if X is None else X)

    def is_exact(self, candidate: Candidate) -> bool:
        """Whether a formula leaves only rounding, on enough rows for that to be no accident."""
        numbers = len(candidate.term.numbers)
        return (len(self.y) >= 2 * numbers + 2 or len(candidate.nodes) == 1) and noise.is_exact(self.y, self.values(candidate.nodes))

    def wildness(self, nodes: Nodes) -> float:
        """A factor on the loss, from 1 up, for a formula that is undefined or huge between the rows."""
        divisors = []

        def apply(operator: Operator, *operands: np.ndarray) -> np.ndarray:
            if operator.name == "/" or (operator.name == "pow" and np.min(operands[1]) < 0):
                divisors.append(operands[operator.name == "/"])
            return operator.numpy(*operands)

        values = fold(nodes, lambda column: self._probes[:, column], np.asarray, apply)
        low, high = self.y.min(), self.y.max()
        is_near = np.all(np.abs(values - (low + high) / 2) <= 1.5 * (high - low)) or high == low
        return 1.0 if is_near and not any(d.min() < 0 < d.max() for d in divisors) else POLE_PENALTY

    def price(self, term: Term, nodes: Nodes) -> float:
        """Among many columns, more formulas fit by chance, so naming one costs more."""
        named = sum(type(node) is int for node in nodes)
        return STRICTNESS * cost_of(term, nodes) + named * max(math.log(len(self._columns) / 4), 0)

    def length(self, candidate: Candidate) -> float:
        return self.description_length(candidate.nodes)

    def doubted(self, sample: Sample, candidate: Candidate) -> Candidate:
        """The candidate with the loss to expect on new rows."""
        return candidate._replace(loss=candidate.loss * optimism(sample, candidate.term) * self.wildness(candidate.nodes))

    def description_length(self, nodes: Nodes) -> float:
        """In nats, up to a constant. Each fitted number uses up one row of the evidence."""
        prediction = self.values(nodes)
        if not np.isfinite(prediction).all():
            return math.inf
        term = from_nodes(nodes, self.language.columns)
        if noise.is_exact(self.y, prediction):
            variance = self.floor * 1e-20
        else:
            variance = noise.likeliest_noise(self.y, prediction, self.weights)[1] * self.wildness(nodes)
            variance *= optimism(self.sample, term)
        rows, numbers = min(len(self.y), MOST_EVIDENCE), sum(type(node) is float for node in nodes)
        spare = max(rows - numbers - 1, 0)
        return spare / 2 * math.log(max(variance, 1e-320) / self._spread) + self.price(term, nodes)


def optimism(sample: Sample, term: Term) -> float:
    """How many times larger a fitted formula's loss is when each row is left out of the fit in turn."""
    sites = sites_of(sample, term)
    lines, squares = np.array(freedoms_of(sites)), sample.weights * (sample.y - sites[0].values) ** 2
    if not len(lines) or not np.isfinite(lines.sum()) or not squares.sum() > 0:
        return 1.0
    leverage = np.minimum(np.sum(orthonormal(lines) ** 2, axis=0), 0.95)
    # A row that a constant serves alone is fitted perfectly, so charge each for its share of typical error too.
    return float((squares @ (1 - leverage) ** -2 + squares.mean() * np.sum((leverage / (1 - leverage)) ** 2)) / squares.sum())


def _slightly_wider(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's range with a margin, which never crosses zero."""
    low, high = X.min(axis=0), X.max(axis=0)
    margin = 0.03 * (high - low)
    return low - np.minimum(margin, 0.2 * np.abs(low)), high + np.minimum(margin, 0.2 * np.abs(high))
