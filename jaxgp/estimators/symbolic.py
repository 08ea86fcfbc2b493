"""The estimator that turns a table into a formula."""

import itertools
import math
import numbers
import os
import time
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Self

import jax
import numpy as np
import pandas as pd

from jaxgp import papers
from jaxgp.estimators import steering
from jaxgp.estimators.fronts import SELECTIONS, FrontRegressor
from jaxgp.estimators.progress import progress
from jaxgp.estimators.validation import Inputs, require_choice, require_whole
from jaxgp.evolution import Report, Strategy, Task
from jaxgp.evolution.driver import Callback, run
from jaxgp.formulas.custom import operators_from, own_among
from jaxgp.formulas.digits import ROWS
from jaxgp.formulas.formula import Formula
from jaxgp.formulas.units import Units
from jaxgp.problem.losses import loss_for
from jaxgp.search.schedule import auto
from jaxgp.selection.finish import Result, finish
from jaxgp.storage.checkpoint import Checkpoint
from jaxgp_kernels.session import computing

STRATEGIES: dict[str, Callable[[], Strategy]] = {
    "auto": auto,
    "gp": papers.gp,
    "improved-gp": papers.improved_gp,
    "gep": papers.gep,
    "mixed-dynamic-gep": papers.mixed_dynamic_gep,
    "model-ga": papers.model_ga,
    "runoff-gp": papers.runoff_gp,
}
FINISH_SHARE, FINISH_SECONDS_A_ROW = 0.04, 1e-6
"""What the search leaves of `max_time` for the finish, up to half of it."""
_LIMITS = {"max_size": 256, "generations": 10**9, "population_size": 10**7}
_FREE_TO_CHANGE = {"max_time", "generations", "model_selection", "checkpoint", "device", "n_jobs", "verbose"}
"""Options in which a run may differ from the one whose checkpoint it takes up."""


class OutlierWarning(UserWarning):
    """A formula was chosen without some rows, which look like gross errors."""


class SymbolicRegressor(FrontRegressor):
    """Finds a formula for `y` in terms of the columns of `X`.

    Parameters
    ----------
    strategy : str or Strategy
        "auto", "gp", "improved-gp", "gep", "mixed-dynamic-gep", "model-ga", "runoff-gp", or your own.
    operators : list, or one string
        Names, JAX functions, and definitions such as "cube(x) = x**3". None is the strategy's own choice.
    max_size : int
        The most complexity of a formula: its count of operators, columns and numbers.
    max_time : float or None
        Seconds to search, all used unless the fit is exact. With neither this nor `generations`, the
        search stops by itself.
    generations : int or None
        Steps to search. Unlike `max_time`, this keeps the result the same on any number of cores.
    population_size : int or None
        In place of a generational strategy's own. `"auto"` has no population, and ignores it.
    loss : str or function
        "squared", "absolute", "huber", "relative", "log", or a JAX function of `(prediction, target)`
        that gives each row's loss.
    constraints : dict or None
        The most complexity of an operator's operands, as in `{"sin": 3, "pow": (-1, 1)}`; -1 is no limit.
    nested_constraints : dict or None
        How deep one operator may be stacked inside another, as in `{"sin": {"sin": 0, "exp": 1}}`.
    complexity_of_operators : dict or None
        What an operator counts for, where that is not 1.
    guesses : list of formulas, or None
        Where the search starts, besides its own seeds. Their numbers are fitted.
    model_selection : "best", "accuracy" or "score"
        The shortest description length, the least loss, or the steepest drop in the logarithm of the loss.
    warm_start : bool
        Whether to start from the front of the last fit.
    checkpoint : path or None
        A file that the search keeps up to date, and goes on from if it is there.
    device : str, Device, or list of them
        "auto", "cpu", "gpu", "tpu", or "all" to share the rows among every device of every process.
    n_jobs : int
        Cores to use; -1 is all.
    verbose : int
        Above 0, show the best formula so far, in a terminal or a notebook.
    random_state : int, RandomState or None
        The seed.

    Attributes
    ----------
    formula_ : Formula
        The chosen formula.
    formulas_ : list of Formula
        The front: each is more complex and fits better than the one before.
    best_index_ : int
        Where `formula_` stands on the front.
    equations_ : DataFrame
        The front, with `complexity`, `loss`, `r2`, `equation` and, from 500 rows, `held_out` loss.
    params_, stderr_ : dict
        The chosen formula's fitted numbers from left to right, and their standard errors.
    covariance_ : array
        Of those numbers.
    outliers_ : array
        The rows, counted from 0, that were taken for gross errors.
    history_ : DataFrame
        `best_fitness`, `mean_fitness` (losses in the strategy's own measure) and `diversity` by generation.
    """

    def __init__(
        self,
        *,
        strategy: str | Strategy = "auto",
        operators: Any = None,
        max_size: int | None = None,
        max_time: float | None = None,
        generations: int | None = None,
        population_size: int | None = None,
        loss: str | Callable[..., Any] = "squared",
        constraints: Mapping[str, Any] | None = None,
        nested_constraints: Mapping[str, Mapping[str, int]] | None = None,
        complexity_of_operators: Mapping[str, float] | None = None,
        guesses: Any = None,
        model_selection: str = "best",
        warm_start: bool = False,
        checkpoint: str | os.PathLike | None = None,
        device: Any = "auto",
        n_jobs: int | None = -1,
        verbose: int = 0,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.strategy = strategy
        self.operators = operators
        self.max_size = max_size
        self.max_time = max_time
        self.generations = generations
        self.population_size = population_size
        self.loss = loss
        self.constraints = constraints
        self.nested_constraints = nested_constraints
        self.complexity_of_operators = complexity_of_operators
        self.guesses = guesses
        self.model_selection = model_selection
        self.warm_start = warm_start
        self.checkpoint = checkpoint
        self.device = device
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        callback: Callback | None = None,
        *,
        X_units: Any = None,
        y_units: Any = None,
    ) -> Self:
        """Search. Ctrl-C, or a `callback` that returns true, ends the search and keeps the best so far.

        `X_units` is a list, or a dict by column, of units such as "m/s**2", and `y_units` is one.
        """
        started, strategy = time.monotonic(), self._checked_strategy()
        with computing(self.device, self.n_jobs), progress(self.verbose) as show:
            rows, columns, has_names, labels = table = Inputs.checked(X, y, sample_weight)
            seed, store, history = self._seed(), None, list[np.ndarray]()
            if self.checkpoint is not None:
                fixed = {k: v for k, v in self._plain_options().items() if k not in _FREE_TO_CHANGE}
                store = Checkpoint(self.checkpoint, repr([fixed, X_units, y_units, columns]), rows, seed)
                seed, history, started = store.seed, store.history, started - store.seconds
            budget = self.max_time or math.inf
            searching = max((1 - FINISH_SHARE) * budget - FINISH_SECONDS_A_ROW * len(rows.y), budget / 2)
            units = steering.units_from(X_units, y_units, columns)
            task = self._task(table, strategy, units, started + searching, store)

            sample = rows.sample(ROWS)[:2]

            def watch(generation: int, state: Any, report: Report) -> bool | None:
                def describe() -> str:
                    best = Formula(tuple(strategy.best(state)[-1]), columns)
                    return f"step {generation}, loss {report.best_loss:.4g}: {best.with_digits_for(*sample).rounded()}"

                history.append(np.array(report[:3], float))
                show(describe)
                return callback and callback(generation, state, report)

            state, was_interrupted = run(strategy, task, jax.random.key(seed), self.generations, watch, store)
            found = strategy.best(state)

            def finished(deadline: float) -> Result:
                return task.table.led(lambda: finish(found, task, strategy.holds_out, deadline))

            try:
                front, self.outliers_ = finished(0 if was_interrupted else started + budget)
            except KeyboardInterrupt:  # the search has ended already, which is what Ctrl-C asks for
                front, self.outliers_ = finished(0)
            self._know_columns(columns, has_names, labels)
            generations = pd.RangeIndex(1, len(history) + 1, name="generation")
            self.history_ = pd.DataFrame(history, generations, ["best_fitness", "mean_fitness", "diversity"])
            self._adopt_members(front, task)
        if len(self.outliers_):
            warnings.warn(_about(self.outliers_, self.loss), OutlierWarning, stacklevel=2)
        if was_interrupted:
            warnings.warn(f"The search was interrupted after {len(history)} steps", stacklevel=2)
        return self

    def _checked_strategy(self) -> Strategy:
        if self.max_time is not None and not (isinstance(self.max_time, numbers.Real) and self.max_time > 0):
            raise ValueError(f"max_time must be a positive number of seconds, not {self.max_time!r}")
        for name, most in _LIMITS.items():
            if getattr(self, name) is not None:
                require_whole(name, getattr(self, name), most)
        require_choice("model_selection", self.model_selection, SELECTIONS)
        if isinstance(self.strategy, Strategy):
            return self.strategy
        require_choice("strategy", self.strategy, list(STRATEGIES))
        return STRATEGIES[self.strategy]()

    def _task(
        self,
        table: Inputs,
        strategy: Strategy,
        units: Units | None,
        deadline: float,
        store: Checkpoint | None,
    ) -> Task:
        rows, limits = table.rows, (self.complexity_of_operators, self.constraints, self.nested_constraints)
        operators = operators_from(strategy.operators if self.operators is None else self.operators)
        size, rules = self.max_size or strategy.max_size, steering.rules_from(*limits, operators, units)
        guesses = steering.guesses_from(self.guesses, table.columns, operators)
        earlier = getattr(self, "formulas_", ()) if self.warm_start else ()
        earlier = [
            f.with_columns(table.columns).nodes for f in earlier if set(f.variables) <= set(table.columns)
        ]
        task = Task(
            rows.X,
            rows.y,
            operators,
            size,
            rows.weights,
            self.population_size,
            deadline,
            loss_for(self.loss, rows),
            rules,
            [*itertools.chain(*guesses), *earlier, *(store.guesses(own_among(operators)) if store else ())],
        )
        steering.require_allowed(guesses, task, table.columns)
        return task

    def _plain_options(self) -> dict[str, Any]:
        return super()._plain_options() | {
            "strategy": self.strategy if isinstance(self.strategy, str) else "custom",
            "guesses": None if self.guesses is None else steering.as_texts(self.guesses),
            "checkpoint": None,  # a loaded model must not write where a file tells it to
        }


def _about(outliers: np.ndarray, loss: Any) -> str:
    rows = f"Row {outliers[0]} lies" if len(outliers) == 1 else f"Rows {', '.join(map(str, outliers))} lie"
    without = "chosen and fitted" if loss == "squared" else "chosen"
    return (
        f"{rows} far off a formula that fits the rest (counting from 0), so that was {without} from the rest"
    )
