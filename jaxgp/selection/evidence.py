"""Which of a table's rows formulas are compared on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxgp.fitting.normal_equations import population_sums
from jaxgp.formulas.evaluation import values_of
from jaxgp.formulas.nodes import Nodes, columns_of, substituted
from jaxgp.problem import dependence, noise
from jaxgp.problem.table import Rows
from jaxgp.problem.task import Task
from jaxgp.selection.criterion import Criterion
from jaxgp.selection.grammar import Grammar
from jaxgp.selection.outliers import gross_errors

MOST_ROWS, MOST_FAILURES = 4096, 32
FAILURE = 5
"""How many times the worst error in the sample a row must be off, to join it."""


class Evidence:
    """A fair sample of the table less copies and gross errors, and the rows that such a sample would miss."""

    def __init__(self, task: Task, holds_out: bool = False) -> None:
        self._task, self.table, self.grammar = task, task.table, Grammar(task)
        self.held_out = self.table.held_out
        self._unseen = self.held_out if holds_out else self.held_out[:0]
        numbers = np.sort(self.table.draw(MOST_ROWS))
        self.fair_rows = self.table.take(numbers)
        kept, copies = dependence.originals(self.fair_rows)
        is_seen = ~np.isin(numbers[kept], self._unseen)
        self._fair, self._copies = numbers[kept][is_seen], copies[is_seen]
        self.is_long = self.table.count > MOST_ROWS
        self._objective = task.objective(self.fair_rows, task.loss)
        extremes = self.table.extremes.rows[:, :-1] if self.is_long else self._fair
        self._chosen, self.outliers = np.setdiff1d(extremes, self._unseen), np.empty(0, int)
        self._confirmed: set[Nodes] = set()
        self._gather()

    def record(self) -> dict[str, Any]:
        """What has been learned of the rows, as plain data."""
        return {"chosen": self._chosen.tolist(), "outliers": self.outliers.tolist()}

    def restore(self, record: dict[str, Any]) -> None:
        self._chosen, self.outliers = (np.array(record[name], int) for name in ("chosen", "outliers"))
        self._gather()

    def take_in_failures(self, nodes: Nodes) -> bool:
        """Add any rows of the table where a formula fails far worse than here, and say if there were."""
        if (not self.is_long and not len(self._unseen)) or nodes in self._confirmed:
            return False
        criterion, used = self.criterion, columns_of(nodes)
        narrow = substituted(nodes, *[[used.index(c)] if c in used else [] for c in range(self.table.width)])
        errors = np.nan_to_num(np.abs(criterion.values(nodes) - criterion.y), nan=np.inf)
        most = FAILURE * errors.max() + 1e4 * noise.tolerances(criterion.y).max()
        failures = self.table.where(
            lambda rows: ~(np.abs(values_of(narrow, rows.X) - rows.y) <= most), MOST_FAILURES, used
        )
        if len(failures := np.setdiff1d(failures, self._numbers)):
            self._chosen = np.union1d(self._chosen, failures)
            self._gather()
        self._confirmed.add(nodes)
        return len(failures) > 0

    def set_outliers_aside(self, formulas: Sequence[Nodes]) -> bool:
        """Decide anew which rows are gross errors, and say if that has changed."""
        found = self._numbers[gross_errors(self._rows, self._objective, formulas, self._criterion_without)]
        if has_changed := not np.array_equal(found, self.outliers):
            self.outliers = found
            self._gather()
        return has_changed

    def held_out_losses(self, formulas: Sequence[Nodes]) -> list[float]:
        """On the held-out rows, if any, after fitting the numbers to the others."""
        if not len(unseen := np.setdiff1d(self.held_out, self.outliers)):
            return []
        seen = self._weighted.take(~np.isin(self._numbers, [*unseen, *self.outliers]))
        fitted, rows = (
            self._objective.on(seen).fit(self.grammar.pack(formulas), 30, 1e-8)[0],
            self.table.take(unseen),
        )
        return (population_sums(fitted, rows, self._task.loss)[0] / rows.weights.sum()).tolist()

    def _gather(self) -> None:
        self._numbers = np.union1d(self._fair, self._chosen)
        self._rows = self.table.take(self._numbers)
        # A row of the fair sample stands for many, and a chosen one only for itself.
        shares = np.full(len(self._numbers), min(MOST_ROWS / self.table.count, 1.0))
        shares[np.searchsorted(self._numbers, self._fair)] = self._copies
        self._weighted = Rows(self._rows.X, self._rows.y, self._rows.weights * shares)
        self.criterion = self._criterion_without(np.searchsorted(self._numbers, self.outliers))
        self._confirmed.clear()

    def _criterion_without(self, places: np.ndarray) -> Criterion:
        rows = self._weighted.take(np.delete(np.arange(len(self._numbers)), places))
        return Criterion(
            self.grammar,
            self._task.objective(rows, self._task.loss) if len(places) else self._objective.on(rows),
        )
