"""The estimator that turns a table into a formula."""

import os
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from jaxgp import papers
from jaxgp.estimators import steering
from jaxgp.estimators.fronts import SELECTIONS
from jaxgp.estimators.searching import Search
from jaxgp.estimators.several import MultiRegressor, in_turn, targets_of
from jaxgp.estimators.structured import require_compatible
from jaxgp.estimators.validation import require_choice, require_whole
from jaxgp.evolution import Strategy
from jaxgp.evolution.driver import Callback
from jaxgp.search.schedule import auto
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
_LIMITS = {"max_size": 256, "generations": 10**9, "population_size": 10**7}


class OutlierWarning(UserWarning):
    """A model was fitted without some measurements, which look like gross errors."""


class SymbolicRegressor(MultiRegressor):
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
        "squared", "absolute", "huber", "relative", "log", "poisson", or a JAX function of
        `(prediction, target)` that gives each row's loss.
    constraints : dict or None
        The most complexity of an operator's operands, as in `{"sin": 3, "pow": (-1, 1)}`; -1 is no limit.
    nested_constraints : dict or None
        How deep one operator may be stacked inside another, as in `{"sin": {"sin": 0, "exp": 1}}`.
    complexity_of_operators : dict or None
        What an operator counts for, where that is not 1.
    guesses : list of formulas, or None
        Where the search starts, besides its own seeds. Their numbers are fitted, and may be names.
    group_by : str, int or None
        A column of `X`. The formula has one form, and numbers that may differ for each value of that column.
    template : str or None
        An outer form such as "a*x**3*f(z) + g(w)". Its unknown functions are searched for, and its other
        unknown names are fitted numbers. The options on operators and size bind each function.
    monotonic_cst : dict, list or None
        1 for a column along which the formula must never fall, and -1 where it must never rise.
    target_range : pair or None
        The least and the greatest value of the formula, with None for an open end.
    domain : dict or None
        `(low, high)` for any column: where those two hold and the formula is finite.
        By default, the table's range.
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
    groups_ : Index
        With `group_by`, the labels. A number in `params_` that differs by group is then a series.
    functions_ : dict
        With a `template`, the formula of each unknown function.
    estimators_, targets_ : list
        With several targets, a fitted regressor for each, and their names.
        The other attributes are then lists.
    """

    _was_interrupted = False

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
        group_by: str | int | None = None,
        template: str | None = None,
        monotonic_cst: Any = None,
        target_range: tuple[float | None, float | None] | None = None,
        domain: Mapping[Any, tuple[float | None, float | None]] | None = None,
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
        self.group_by = group_by
        self.template = template
        self.monotonic_cst = monotonic_cst
        self.target_range = target_range
        self.domain = domain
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
        `y` may have several columns, each of which gets a search and its share of `max_time`.
        """
        strategy = self._checked_strategy()
        require_compatible(self.get_params() | {"X_units": X_units, "y_units": y_units})
        if (targets := targets_of(y)) is not None:
            return self._fit_each(X, targets, sample_weight, callback, X_units, y_units)
        with computing(self.device, self.n_jobs):
            search = Search(self, strategy, X, y, sample_weight, X_units, y_units)
            search.run(callback)
            front, outliers = self._finished(search)
            self._forget()
            self._know_columns(*search.columns)
            self.history_ = search.history()
            self.outliers_ = outliers
            self._was_interrupted = search.was_interrupted
            if search.grouping:
                self._adopt_group_front(front, search.task, *search.grouping)
            elif search.template:
                self._adopt_template_front(front, search.task, search.template)
            else:
                self._adopt_members(front, search.task)
        if len(self.outliers_) and self.loss == "squared":  # with another loss, the user expects some
            warnings.warn(_about(self.outliers_), OutlierWarning, stacklevel=2)
        if search.was_interrupted:
            warnings.warn(f"The search was interrupted after {len(self.history_)} steps", stacklevel=2)
        return self

    def _fit_each(
        self, X: Any, targets: list[Any], weights: Any, callback: Callback | None, X_units: Any, y_units: Any
    ) -> Self:
        names = [target.name for target in targets]
        y_units = [None] * len(targets) if y_units is None else y_units
        y_units = [y_units.get(name) for name in names] if isinstance(y_units, Mapping) else y_units
        if isinstance(y_units, str) or len(y_units) != len(targets):
            raise ValueError(f"y_units must be a list or a dict of {len(targets)} units, one a target")
        earlier = dict(self._by_target()) if self.warm_start and "estimators_" in vars(self) else {}
        searches = [earlier.get(name, type(self)()).set_params(**self.get_params()) for name in names]
        dry_run, strategy = type(self)(**self.get_params() | {"checkpoint": None}), self._checked_strategy()
        with computing(self.device, self.n_jobs):
            for target, units in zip(targets, y_units, strict=True):  # any error comes before any search
                Search(dry_run, strategy, X, target, weights, X_units, units)
        due = in_turn(searches, self.max_time, self.checkpoint)
        for search, target, units in zip(due, targets, y_units, strict=True):
            search.fit(X, target, weights, callback, X_units=X_units, y_units=units)
        self._forget()
        self._know_columns(search.columns_, hasattr(search, "feature_names_in_"), search._column_numbers)
        return self._adopt_each(searches, names)

    def _finished(self, search: Search) -> tuple[list[Any], np.ndarray]:
        return search.finished()

    def _checked_strategy(self) -> Strategy:
        steering.require_seconds(self.max_time)
        for name, most in _LIMITS.items():
            if getattr(self, name) is not None:
                require_whole(name, getattr(self, name), most)
        require_choice("model_selection", self.model_selection, SELECTIONS)
        if isinstance(self.strategy, Strategy):
            return self.strategy
        require_choice("strategy", self.strategy, list(STRATEGIES))
        return STRATEGIES[self.strategy]()

    def _plain_options(self) -> dict[str, Any]:
        return super()._plain_options() | {
            "strategy": self.strategy if isinstance(self.strategy, str) else "custom",
            "guesses": None if self.guesses is None else steering.as_texts(self.guesses),
            "checkpoint": None,  # a loaded model must not write where a file tells it to
        }


def _about(outliers: np.ndarray) -> str:
    rows = f"Row {outliers[0]} lies" if len(outliers) == 1 else f"Rows {', '.join(map(str, outliers))} lie"
    return f"{rows} far off (counting from 0), so the formula was chosen and fitted on the others"
