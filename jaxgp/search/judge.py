"""Which formula the data support: the one that describes them, and itself, most briefly."""

import math

import numpy as np

from jaxgp.evolution.strategy import Task
from jaxgp.formulas.formula import Formula, numbered_columns
from jaxgp.formulas.spelling import Nodes
from jaxgp.search import noise
from jaxgp.search.sample import Candidate, Language, Sample

MOST_ROWS = 8192
MOST_EVIDENCE = 2000
"""More rows than this buy no longer formula: past it, a node must cut the error by a fixed share."""
NATS_A_NODE = 1.5
PROBES, POLE_PENALTY = 4096, 1.5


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

    def predict(self, candidate: Candidate, X: np.ndarray | None = None) -> np.ndarray:
        return self.values(self.language.spell(candidate.term) or (), X)

    def values(self, nodes: Nodes, X: np.ndarray | None = None) -> np.ndarray:
        return Formula(nodes, self._columns)(self.X if X is None else X)

    def is_exact(self, candidate: Candidate) -> bool:
        """Whether a formula leaves only rounding, on enough rows for that to be no accident."""
        numbers = len(candidate.term.numbers)
        return (len(self.y) >= 2 * numbers + 2 or candidate.size == 1) and noise.is_exact(self.y, self.predict(candidate))

    def wildness(self, nodes: Nodes) -> float:
        """A factor on the loss, from 1 up, for a formula that is undefined or huge between the rows."""
        low, high = self.y.min(), self.y.max()
        beyond = np.abs(self.values(nodes, self._probes) - (low + high) / 2) / (high - low + 1e-300)
        return 1.0 if (beyond < 1.5).all() or high == low else POLE_PENALTY

    def description_length(self, nodes: Nodes, numbers: int) -> float:
        """In nats, up to a constant. Each fitted number uses up one row of the evidence."""
        prediction = self.values(nodes)
        if not np.isfinite(prediction).all():
            return math.inf
        if noise.is_exact(self.y, prediction):
            variance = self.floor * 1e-20
        else:
            variance = noise.likeliest_noise(self.y, prediction, self.weights)[1] * self.wildness(nodes)
        rows = min(len(self.y), MOST_EVIDENCE)
        spare = max(rows - numbers - 1, 0)
        misfit = spare / 2 * math.log(max(variance, 1e-320) * rows / max(spare, 1) / self._spread)
        return misfit + NATS_A_NODE * len(nodes) + numbers * math.log(rows + 1) / 2


def _slightly_wider(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's range with a margin, which never crosses zero."""
    low, high = X.min(axis=0), X.max(axis=0)
    margin = 0.03 * (high - low)
    return low - np.minimum(margin, 0.2 * np.abs(low)), high + np.minimum(margin, 0.2 * np.abs(high))
