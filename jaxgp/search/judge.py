"""Which formula the data support: the one that describes them, and itself, most briefly."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from jaxgp.evolution.strategy import Task
from jaxgp.fitting import noise
from jaxgp.fitting.rows import Chunk
from jaxgp.formulas.algebra import from_nodes
from jaxgp.formulas.formula import Formula, numbered_columns
from jaxgp.formulas.nodes import Nodes, fitted_numbers
from jaxgp.formulas.terms import Term
from jaxgp.search.cost import cost_of
from jaxgp.search.language import Candidate, Language
from jaxgp.search.objectives import OtherLoss, SquaredError
from jaxgp.search.risk import Probes, optimism
from jaxgp.search.sample import Sample

MOST_ROWS = 4096
FEWEST_TO_HOLD_OUT, HELD_OUT_SHARE, MOST_HELD_OUT = 500, 0.1, 4096
MOST_EVIDENCE = 2000
"""More rows than this buy no longer formula: past it, a node must cut the error by a fixed share."""


class Judge:
    """Holds the table; or, of a long one, a fair sample and the rows that such a sample would miss."""

    def __init__(self, task: Task, holds_out: bool = False) -> None:
        self._task, self.language = task, Language(task)
        table, self._columns = task.rows, numbered_columns(task.rows.width)
        drawn = table.draw(MOST_ROWS + MOST_HELD_OUT)
        held = min(int(HELD_OUT_SHARE * table.count), MOST_HELD_OUT) * (table.count >= FEWEST_TO_HOLD_OUT)
        fair, self._held_out = np.split(drawn, [len(drawn) - held * holds_out])
        self._fair = self.row_numbers = np.sort(fair[:MOST_ROWS])
        self.fair_rows = rows = table.take(self._fair)
        self.objective = SquaredError(rows) if task.loss is None else OtherLoss(task.loss, rows)
        self._probes = Probes(rows.X, rows.y * self.objective.is_centred, np.random.default_rng(0))
        self.take(np.setdiff1d(table.extremes.rows[:, :-1], self._held_out))

    def take(self, numbers: np.ndarray) -> None:
        """Judge on these rows of the table too."""
        self.row_numbers = np.union1d(self.row_numbers, numbers)
        self.X, self.y, weights, _ = self._task.rows.take(self.row_numbers)
        # A row of the fair sample stands for many, and a chosen one only for itself.
        share = np.where(np.isin(self.row_numbers, self._fair), 1, len(self._fair) / self._task.rows.count)
        self.rows = Chunk(self.X, self.y, weights * share)
        self.sample = Sample(self.language, self.objective, self.rows)
        self.floor = noise.loss_floor(self.y, self.rows.weights)
        self.values = functools.lru_cache(8)(lambda nodes: Formula(nodes, self._columns)(self.X))
        self.spread = max(self.loss((self.objective.constant,)), self.floor)
        self._confirmed: set[Nodes] = set()

    def learn_from(self, nodes: Nodes) -> bool:
        """Take on any rows of the table where a formula fails far worse than here, and say if there were."""
        if len(self.y) == self._task.rows.count or nodes in self._confirmed:
            return False
        formula = Formula(nodes, self._columns)
        used, narrow = list(map(self._columns.index, formula.variables)), formula.without_unused_columns()
        errors = np.nan_to_num(np.abs(self.values(nodes) - self.y), nan=np.inf)
        most = 5 * errors.max() + 1e4 * noise.tolerances(self.y).max()
        failures = self._task.rows.where(lambda rows: ~(np.abs(narrow(rows.X) - rows.y) <= most), 32, used)
        if len(failures := np.setdiff1d(failures, self.row_numbers)):
            self.take(failures)
        self._confirmed.add(nodes)
        return len(failures) > 0

    def held_out_losses(self, formulas: Sequence[Nodes]) -> list[float]:
        """On the rows that were held out, if any, after fitting the numbers to the others."""
        if not len(unseen := np.setdiff1d(self._held_out, self.row_numbers)):
            return []
        rows = self._task.rows.take(unseen)
        losses = self.sample.fit(formulas, 30, 1e-8).batch.sums(rows, self._task.loss)[0]
        return (losses / rows.weights.sum()).tolist()

    def loss(self, nodes: Nodes) -> float:
        return self.objective.mean(self.values(nodes), self.y, self.sample.weights)

    def softness(self, nodes: Nodes | None) -> float | None:
        """That of the noise which a formula leaves. With no formula, errors are taken to be relative."""
        if nodes is None:
            return noise.SOFTEST if self._task.loss is None else None
        return self.objective.noise(self.y, self.values(nodes), self.rows.weights)[0]

    def is_exact(self, nodes: Nodes) -> bool:
        """Whether a formula leaves only rounding, on enough rows for that to be no accident."""
        numbers, formula = fitted_numbers(nodes), Formula(nodes, self._columns)
        if len(self.y) < 2 * numbers + 2 and len(nodes) > 1:
            return False
        return noise.is_exact(
            self.y, self.values(nodes), numbers, lambda: formula(self.X * (1 + noise.ROUNDING))
        )

    def doubted(self, sample: Sample, candidate: Candidate) -> Candidate:
        """A candidate that was fitted on the sample, with the loss to expect on new rows."""
        return candidate._replace(loss=candidate.loss * self._doubt(sample, candidate.term, candidate.loss))

    def doubt(self, nodes: Nodes) -> float:
        """How many times larger a fitted formula's loss should be expected to be on new rows."""
        return self._doubt(self.sample, from_nodes(nodes, self.language.columns), self.loss(nodes))

    def _doubt(self, sample: Sample, term: Term, loss: float) -> float:
        return optimism(sample.around(term), term) * self._probes.wildness(term, loss)

    def description_length(self, nodes: Nodes) -> float:
        """In nats, up to a constant. Each fitted number uses up one row of the evidence."""
        prediction, term = self.values(nodes), from_nodes(nodes, self.language.columns)
        if not np.isfinite(prediction).all():
            return math.inf
        if self.is_exact(nodes):
            variance = 1e-20 * self.floor
        else:
            variance = self.objective.noise(self.y, prediction, self.rows.weights)[1]
            variance = max(variance, 1e-10 * self.floor) * self._doubt(self.sample, term, self.loss(nodes))
        spare_rows = max(min(len(self.y), MOST_EVIDENCE) - fitted_numbers(nodes) - 1, 0)
        # Among many columns more formulas fit by chance, so naming one costs more.
        naming = sum(type(node) is int for node in nodes) * max(math.log(len(self._columns) / 4), 0)
        share = variance / self.spread
        # Where many rows leave little unexplained, a law is at stake, and a chance term would spoil it.
        strictness = 1 + 0.25 * max(math.log(len(self.y) / 100), 0) * np.interp(share, [0.01, 0.05], [1, 0])
        return (
            spare_rows / 2 * math.log(share)
            + float(strictness) * cost_of(term, nodes, self.language.rules)
            + naming
        )
