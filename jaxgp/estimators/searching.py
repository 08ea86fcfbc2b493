"""One search, from a regressor's options and a user's table to a front."""

import itertools
import math
import time
import zlib
from dataclasses import replace
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxgp.estimators import labels, steering
from jaxgp.estimators.progress import progress
from jaxgp.estimators.shapes import shapes_from
from jaxgp.estimators.structured import template_from
from jaxgp.estimators.validation import Inputs, column_names
from jaxgp.evolution import Report, Strategy, Task
from jaxgp.evolution.driver import Callback, run
from jaxgp.formulas.custom import operators_from, own_among
from jaxgp.formulas.digits import ROWS
from jaxgp.formulas.formula import Formula
from jaxgp.problem.losses import loss_for
from jaxgp.problem.table import Table
from jaxgp.search.groups import GroupViews
from jaxgp.search.schedule import Schedule
from jaxgp.search.templates import TemplateViews
from jaxgp.search.turns import in_turns
from jaxgp.selection.finish import finish
from jaxgp.storage.checkpoint import Checkpoint

FINISH_SECONDS = {0: 0.0, 5: 0.75, 10: 0.8, 30: 2.0}
"""What the finish gets of `max_time`. Its work hardly depends on the budget, but it can always prune more."""
FINISH_SECONDS_A_ROW = 3e-7
"""It gets more for each row, and half of the budget at most."""
DENOISING_SHARE, DENOISING_SECONDS_A_ROW = 0.1, 1e-6
"""It gets the lesser of these two besides."""
LAST_TURN_SECONDS = 1.0
"""What a search in turns leaves besides, to judge its last one."""
_FREE_TO_CHANGE = {"max_time", "generations", "model_selection", "checkpoint", "device", "n_jobs", "verbose"}
"""Options in which a run may differ from the one whose checkpoint it takes up."""


class Search:
    """Making one checks all that the user gave."""

    def __init__(
        self, model: Any, strategy: Strategy, X: Any, y: Any, weights: Any, X_units: Any, y_units: Any
    ) -> None:
        self._model, self._started, self.was_interrupted = model, time.monotonic(), False
        self.grouping: tuple[labels.GroupedRows, str] | None = None
        self._table = self._checked_table(X, y, weights)
        self._seed, self._history = model._seed(), list[np.ndarray]()
        self._store: Checkpoint | None = None
        if model.checkpoint is not None:
            self._open_checkpoint(X_units, y_units)
        self.task, self.template = self._task(strategy, X_units, y_units), None
        self._views: GroupViews | TemplateViews | None = None
        if self.grouping:
            self._views = GroupViews(self.task, self.grouping[0].groups)
        elif model.template is not None:
            self.template = template_from(
                model.template, self._table.columns, self.task.operators, getattr(y, "name", None)
            )
            self._views = TemplateViews(self.task, self.template)
        self._strategy = in_turns(strategy, self._views, model.generations) if self._views else strategy

    def run(self, callback: Callback | None) -> None:
        rows, key = self._table.rows, jax.random.key(self._seed)
        some = slice(None, None, 1 + len(rows.y) // ROWS)  # of this host alone, as others may show nothing

        def watch(generation: int, state: Any, report: Report) -> bool | None:
            def describe() -> str:
                best = Formula(tuple(self._strategy.best(state)[-1]), self._table.columns)
                shown = best.with_digits_for(rows.X[some].astype(float), rows.y[some]).rounded()
                return f"step {generation}, loss {report.best_loss:.4g}: {shown}"

            self._history.append(np.array(report[:3], float))
            show(describe)
            return callback and callback(generation, state, report)

        with progress(self._model.verbose) as show:
            self._state, self.was_interrupted = run(
                self._strategy, self.task, key, self._model.generations, watch, self._store
            )

    def finished(self, most_rows: float = math.inf) -> tuple[list[Any], np.ndarray]:
        """The front and the outliers, of a sample if the table has over `most_rows`."""
        deadline = 0 if self.was_interrupted else self._started + (self._model.max_time or math.inf)
        try:
            return self._finished(deadline, most_rows)
        except KeyboardInterrupt:  # the search has ended already, which is what Ctrl-C asks for
            return self._finished(0, most_rows)

    def history(self) -> pd.DataFrame:
        generations = pd.RangeIndex(1, len(self._history) + 1, name="generation")
        return pd.DataFrame(self._history, generations, ["best_fitness", "mean_fitness", "diversity"])

    def _finished(self, deadline: float, most_rows: float) -> tuple[list[Any], np.ndarray]:
        if self._views:
            return self._views.finished(self._state.solutions), np.empty(0, int)
        task, found = self.task, self._strategy.best(self._state)
        evidence = self._state.evidence if isinstance(self._state, Schedule) else None
        if task.table.count > most_rows:
            X, y, weights, _ = task.table.sample(int(most_rows))
            task, evidence = replace(task, X=X, y=y, weights=weights), None
        holds_out = self._strategy.holds_out
        front, outliers = task.table.led(lambda: finish(found, task, holds_out, deadline, evidence))
        # What is shown is checked itself, as rounding its numbers may have carried it over a bound.
        if (shapes := task.rules.shapes) and not (
            front := [each for each in front if shapes.hold(each.nodes)]
        ):
            raise ValueError("No formula was found that stays within target_range, not even a constant")
        return front, outliers

    def _checked_table(self, X: Any, y: Any, weights: Any) -> Inputs:
        """Without the groups' column, which `columns` has."""
        if self._model.group_by is None:
            table = Inputs.checked(
                X, y, weights, ". If that column tells experiments apart, name it in group_by"
            )
            self.columns = table[1:]
            return table
        has_names, (X, names) = column_names(X) is not None, labels.named(X)
        column = labels.group_column(self._model.group_by, names)
        table = Inputs.checked(X[[name for name in names if name != column]], y, weights)
        self.columns = tuple(names), has_names, None
        self.grouping = labels.GroupedRows.of(table.rows, X[column], column), column
        return table

    def _open_checkpoint(self, X_units: Any, y_units: Any) -> None:
        fixed = {k: v for k, v in self._model._plain_options().items() if k not in _FREE_TO_CHANGE}
        marks = [fixed, X_units, y_units, self._table.columns]
        if self.grouping:
            groups = self.grouping[0].groups
            marks.append(zlib.crc32(np.append(groups.rows.y, groups.sizes).tobytes()))
        store = self._store = Checkpoint(self._model.checkpoint, repr(marks), self._table.rows, self._seed)
        self._seed, self._history, self._started = store.seed, store.history, self._started - store.seconds

    def _task(self, strategy: Strategy, X_units: Any, y_units: Any) -> Task:
        model, (rows, columns, *_) = self._model, self._table
        operators = operators_from(strategy.operators if model.operators is None else model.operators)
        limits = model.complexity_of_operators, model.constraints, model.nested_constraints
        rules = steering.rules_from(*limits, operators, steering.units_from(X_units, y_units, columns))
        loss = loss_for(model.loss, rows)
        if model.template is None:
            rules = replace(rules, shapes=shapes_from(model.get_params(), rows, columns, operators))
        groups = self.grouping and self.grouping[0].groups
        one_curve = Table(*groups.rows_of(int(groups.sizes.argmax()))[:3]) if groups else rows
        guesses = steering.guesses_from(model.guesses, columns, operators, one_curve, loss)
        earlier = (
            getattr(model, "formulas_", ()) if model.warm_start and not hasattr(model, "estimators_") else ()
        )
        earlier = [f.with_columns(columns).nodes for f in earlier if set(f.variables) <= set(columns)]
        stored = self._store.guesses(own_among(operators)) if self._store else ()
        budget = model.max_time or math.inf
        reserve = FINISH_SECONDS_A_ROW * len(rows.y) + LAST_TURN_SECONDS * bool(groups or model.template)
        reserve += float(np.interp(budget, list(FINISH_SECONDS), list(FINISH_SECONDS.values())))
        reserve += min(DENOISING_SHARE * budget, DENOISING_SECONDS_A_ROW * len(rows.y))
        task = Task(
            rows.X,
            rows.y,
            operators,
            model.max_size or strategy.max_size,
            rows.weights,
            model.population_size,
            self._started + max(budget - reserve, budget / 2),
            loss,
            rules,
            [*itertools.chain(*guesses), *earlier, *stored],
        )
        steering.require_allowed(guesses, task, columns)
        return task
