"""Which of a table's rows formulas are compared on, and how those come to stand for all."""

import copy
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxgp.fitting.normal_equations import population_sums
from jaxgp.formulas.algebra.arithmetic import add
from jaxgp.formulas.evaluation import linearize, values_of
from jaxgp.formulas.nodes import Nodes, columns_of, substituted, typed
from jaxgp.formulas.records import from_record, to_record
from jaxgp.problem import dependence, noise
from jaxgp.problem.table import Rows
from jaxgp.problem.task import Task
from jaxgp.selection.criterion import MOST_EVIDENCE, Criterion
from jaxgp.selection.denoising import Denoised, denoised
from jaxgp.selection.grammar import Grammar
from jaxgp.selection.outliers import gross_errors

MOST_ROWS, MOST_FAILURES = 4096, 32
FEWEST_TELLING, PEAK_ROWS, PEAK_SHARE = 8, 96, 0.05
"""A number that fewer rows of the sample tell of gets this many more, each of which counts for this much."""
MOST_COPIES = 1.1
"""How often a row of the sample may stand in it, on average, for the rest of the table to hold news."""
FAILURE = 5
"""How many times the worst error in the sample a row must be off, to join it."""
NOISE_FOR_MISFIT = 16
"""The rows keep this many times as much noise as the best formula misses. So the whole table decides among
formulas that may be the law, while one that only approximates it does not grow with the table."""
DENOISED_ROWS_A_SECOND, FEWEST_DENOISED = 100_000, 1_000_000
"""How many rows a pass may use for each second of a search's time, and at least."""
FIRST_DENOISED = 120_000
"""The rows that a pass starts with."""
SOME_MISFIT, PLAIN_MISFIT = 2 * MOST_EVIDENCE / NOISE_FOR_MISFIT, 600
"""The chi-squares from which a misfit doubles the noise that is kept, and from which a pass need not go on
to more rows."""


class Evidence:
    """A fair sample of the table less copies and gross errors, and the rows that such a sample would miss."""

    def __init__(self, task: Task, holds_out: bool = False, seconds: float = math.inf) -> None:
        """`seconds` is the time that the whole search has."""
        self._task, self.table, self.grammar = task, task.table, Grammar(task)
        self.held_out, self.is_long = self.table.held_out, self.table.count > MOST_ROWS
        numbers = np.sort(self.table.draw(MOST_ROWS))
        fair_rows = self.table.take(numbers)
        kept, self._copies = dependence.originals(fair_rows)
        self._fair, self._objective = numbers[kept], task.objective(fair_rows, task.loss)
        self.can_denoise = self.is_long and self._objective.is_squared and self._copies.mean() < MOST_COPIES
        self._chosen = self.outliers = self._peak_rows = np.empty(0, int)
        self._denoisers: list[Nodes] = []
        self._denoised: Denoised | None = None
        self._begin(self.held_out if holds_out else self.held_out[:0], seconds)

    def with_held_out_rows(self, seconds: float) -> Evidence:
        """The evidence for the finish, with all that the search has learned of the table."""
        new = copy.copy(self)
        new._begin(self.held_out[:0], seconds)
        return new

    def record(self) -> dict[str, Any]:
        """What has been learned of the rows, as plain data."""
        numbers = [each.tolist() for each in (self._chosen, self.outliers, self._peak_rows)]
        return {"numbers": numbers, "denoisers": list(map(to_record, self._denoisers))}

    def restore(self, record: dict[str, Any]) -> None:
        self._chosen, self.outliers, self._peak_rows = (np.array(each, int) for each in record["numbers"])
        self._denoisers = [
            from_record(each, self.table.width, self.grammar.own) for each in record["denoisers"]
        ]
        self._denoise()

    @property
    def noise_kept(self) -> float:
        """The share of the noise's variance that the criterion's rows still have."""
        if not self._denoised:
            return 1.0
        return min(max(MOST_EVIDENCE / self._denoised.worth, NOISE_FOR_MISFIT * self._denoised.misfit), 1)

    def gains_from(self, nodes: Nodes) -> bool:
        """Whether a pass near this formula may lower the noise that the rows keep."""
        if not self._denoised:
            return self.can_denoise
        is_new = self.grammar.read(nodes).shape != self.grammar.read(self._denoisers[0]).shape
        may_fall = self._denoised.worth > 2 * MOST_EVIDENCE and self._denoised.chi_square > SOME_MISFIT
        return (is_new and may_fall) or not np.isin(self._peak_rows, self._smooth).all()

    def denoise(self, nodes: Nodes) -> list[Nodes]:
        """Let the rows stand for the whole table, near a good formula. Gives it with a term that it lacks."""
        self._denoisers = [nodes]
        self._denoise()
        detail = self._denoised and self._denoised.profiles.strongest_detail(self.grammar.shifted)
        if not (detail and self.grammar.allows(extended := add(self.grammar.read(nodes), detail.term))):
            return []
        if detail.region:
            found = self.table.where(
                functools.partial(_are_within, *detail.region[1:]), PEAK_ROWS, detail.region[:1]
            )
            self._peak_rows = np.union1d(self._peak_rows, found)
        self._denoisers.append(self.grammar.spell(detail.term))
        self._denoise()
        return [self.grammar.spell(extended)]

    def look_closely_at(self, nodes: Nodes) -> None:
        """Add rows that tell of each fitted number which no row of the sample does, as for a narrow peak."""
        formula = linearize(nodes, self._rows.X)
        slopes = formula.jacobian**2
        if self.is_long and (is_rare := slopes.sum(axis=1) <= FEWEST_TELLING * slopes.max(axis=1)).any():
            used, narrow = self._narrowed(nodes)
            sample = linearize(nodes, self.table.sample(16 * MOST_ROWS).X).jacobian[is_rare]
            bars = 0.05 * np.abs(sample).max(axis=1, keepdims=True)
            found = self.table.where(
                lambda rows: (np.abs(linearize(narrow, rows.X).jacobian[is_rare]) > bars).any(axis=0),
                PEAK_ROWS,
                used,
            )
            self._peak_rows = np.union1d(self._peak_rows, found)

    def take_in_failures(self, nodes: Nodes) -> bool:
        """Add any rows of the table where a formula fails far worse than here, and say if there were."""
        if (not self.is_long and not len(self._unseen)) or typed(nodes) in self._confirmed:
            return False
        (used, narrow), known = self._narrowed(nodes), np.searchsorted(self._numbers, self.outliers)
        errors = np.delete(np.abs(values_of(nodes, self._rows.X) - self._rows.y), known)
        most = (
            FAILURE * np.nan_to_num(errors, nan=np.inf).max() + 1e4 * noise.tolerances(self.criterion.y).max()
        )
        failures = self.table.where(
            lambda rows: ~(np.abs(values_of(narrow, rows.X) - rows.y) <= most), MOST_FAILURES, used
        )
        if len(failures := np.setdiff1d(failures, self._numbers)):
            self._chosen = np.union1d(self._chosen, failures)
            self._gather()
        self._confirmed.add(typed(nodes))
        return len(failures) > 0

    def set_outliers_aside(self, formulas: Sequence[Nodes]) -> None:
        """Decide anew which rows are gross errors."""
        found = self._numbers[gross_errors(self._rows, self._objective, formulas, self._criterion_without)]
        if not np.array_equal(found, self.outliers):
            self.outliers = found
            self._gather()

    def held_out_losses(self, formulas: Sequence[Nodes]) -> list[float]:
        """On the held-out rows, if any, after fitting the numbers to the others."""
        if not len(unseen := np.setdiff1d(self.held_out, self.outliers)):
            return []
        seen = self._weighted.take(~np.isin(self._numbers, [*unseen, *self.outliers]))
        fitted = self._objective.on(seen).fit(self.grammar.pack(formulas), 30, 1e-8)[0]
        rows = self.table.take(unseen)
        return (population_sums(fitted, rows, self._task.loss)[0] / rows.weights.sum()).tolist()

    def _begin(self, unseen: np.ndarray, seconds: float) -> None:
        self._unseen = unseen
        self._stride = max(int(self.table.count / max(DENOISED_ROWS_A_SECOND * seconds, FEWEST_DENOISED)), 1)
        if self.is_long:
            self._chosen = np.union1d(self._chosen, np.setdiff1d(self.table.extremes.rows[:, :-1], unseen))
        self._gather()

    def _narrowed(self, nodes: Nodes) -> tuple[list[int], Nodes]:
        """The columns that a formula uses, and the formula for rows of only those."""
        used = columns_of(nodes)
        return used, substituted(
            nodes, *[[used.index(c)] if c in used else [] for c in range(self.table.width)]
        )

    def _denoise(self) -> None:
        self._denoised = None
        if self._denoisers:
            self._smooth = np.union1d(self._fair, self._peak_rows)
            asked, (nodes, *extras) = self.table.take(self._smooth), self._denoisers
            parts = [
                max(self.table.count // rows, self._stride) for rows in (FIRST_DENOISED, FEWEST_DENOISED)
            ]
            for stride in sorted({self._stride, *[part for part in parts if part > 2 * self._stride]})[::-1]:
                self._denoised = denoised(self.table, asked, nodes, extras, stride)
                if self._denoised.chi_square > PLAIN_MISFIT:
                    break
        self._gather()

    def _gather(self) -> None:
        is_seen = ~np.isin(self._fair, self._unseen)
        self._numbers = functools.reduce(np.union1d, [self._fair[is_seen], self._chosen, self._peak_rows])
        X, y, weights, _ = self._rows = self.table.take(self._numbers)
        # A row of the fair sample stands for many, and a chosen one only for itself.
        shares = np.full(len(y), min(MOST_ROWS / self.table.count, 1.0))
        shares[np.searchsorted(self._numbers, self._peak_rows)] = PEAK_SHARE
        shares[np.searchsorted(self._numbers, self._fair[is_seen])] = self._copies[is_seen]
        self._target = y.copy()
        if self._denoised:
            is_known = np.isfinite(values := self._denoised.values) & np.isin(self._smooth, self._numbers)
            self._target[np.searchsorted(self._numbers, self._smooth[is_known])] = values[is_known]
            y = self._target + math.sqrt(self.noise_kept) * (y - self._target)
        self._weighted = Rows(X, y, weights * shares)
        self.criterion = self._criterion_without(np.searchsorted(self._numbers, self.outliers))
        self._confirmed: set[tuple] = set()

    def _criterion_without(self, places: np.ndarray) -> Criterion:
        kept = np.delete(np.arange(len(self._numbers)), places)
        rows, target = self._weighted.take(kept), self._target[kept] if self._denoised else None
        objective = self._task.objective(rows, self._task.loss) if len(places) else self._objective.on(rows)
        return Criterion(self.grammar, objective, denoised=target)


def _are_within(low: float, high: float, rows: Rows) -> np.ndarray:
    return (low < rows.X[:, 0]) & (rows.X[:, 0] < high)
