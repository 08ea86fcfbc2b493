"""The estimator that turns a table into a formula."""

import math
import numbers
import time
import warnings
from collections.abc import Callable, Iterable
from typing import Any, Self

import jax
import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from jaxgp import papers
from jaxgp.estimators.base import Regressor, Table
from jaxgp.estimators.model_file import field, number
from jaxgp.estimators.progress import progress
from jaxgp.estimators.validation import require_choice, require_whole
from jaxgp.evolution import Report, Strategy, Task, evolve
from jaxgp.evolution.driver import Callback
from jaxgp.formulas.formula import Formula
from jaxgp.search.auto import auto
from jaxgp.search.finish import finish
from jaxgp_kernels.cpu.threads import using_cores
from jaxgp_kernels.disk_cache import disk_cache
from jaxgp_kernels.operators import operators_named

STRATEGIES: dict[str, Callable[[], Strategy]] = {
    "auto": auto,
    "gp": papers.gp,
    "improved-gp": papers.improved_gp,
    "gep": papers.gep,
    "mixed-dynamic-gep": papers.mixed_dynamic_gep,
    "model-ga": papers.model_ga,
    "runoff-gp": papers.runoff_gp,
}
SEARCH_SHARE = 0.96
"""Of `max_time`; the rest is for the finish."""
_LIMITS = {"max_size": 256, "generations": 10**9, "population_size": 10**7}


class SymbolicRegressor(Regressor):
    """Finds a formula for `y` in terms of the columns of `X`.

    Parameters
    ----------
    strategy : str or Strategy
        "auto", "gp", "improved-gp", "gep", "mixed-dynamic-gep", "model-ga", "runoff-gp", or your own.
    operators : list of names, or one string of them
        What formulas may use besides columns and numbers. None is the strategy's own choice.
    max_size : int
        The most nodes in a formula: operators, columns and numbers. None is the strategy's own choice.
    max_time : float or None
        Seconds to search, all used unless the fit is exact. With neither this nor `generations`, the
        search stops by itself.
    generations : int or None
        Steps to search. Unlike `max_time`, this keeps the result the same on any number of cores.
    population_size : int or None
        In place of a generational strategy's own. `"auto"` has no population, and ignores it.
    n_jobs : int
        Cores to use; -1 is all.
    verbose : int
        Above 0, show progress on standard error.
    random_state : int, RandomState or None
        The seed.

    Attributes
    ----------
    formula_ : Formula
        The chosen formula.
    formulas_ : list of Formula
        The front: each is larger and fits better than the one before.
    best_index_ : int
        Where `formula_` stands on the front.
    equations_ : DataFrame
        The front, with `complexity` (nodes), `loss` (mean squared error), `r2` and `equation`.
    history_ : DataFrame
        `best_fitness`, `mean_fitness` (losses in the strategy's own measure) and `diversity` by generation.
    """

    def __init__(
        self,
        *,
        strategy: str | Strategy = "auto",
        operators: str | Iterable[str] | None = None,
        max_size: int | None = None,
        max_time: float | None = None,
        generations: int | None = None,
        population_size: int | None = None,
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
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, callback: Callback | None = None) -> Self:
        """Search afresh. Ctrl-C, or a `callback` that returns true, ends it and keeps the best so far."""
        deadline = time.monotonic() + SEARCH_SHARE * self._checked_max_time()
        strategy = self._checked_strategy()
        operators = operators_named(strategy.operators if self.operators is None else self.operators)
        X, y, weights, columns, has_names = Table.checked(X, y, sample_weight)
        task = Task(
            X, y, operators, self.max_size or strategy.max_size, weights, self.population_size, deadline
        )
        history = []

        # One BLAS thread keeps every sum in the same order on any number of cores.
        with (
            jax.enable_x64(),
            disk_cache(),
            using_cores(self.n_jobs or 1),
            threadpool_limits(1, "blas"),
            progress(self.verbose) as show,
        ):

            def watch(generation: int, state: Any, report: Report) -> bool | None:
                history.append(np.array(report[:3], float))
                show(generation, history[-1][0])
                return callback and callback(generation, state, report)

            state = evolve(strategy, task, jax.random.key(self._seed()), self.generations, watch)
            try:
                front = finish(strategy.best(state), task)
            except KeyboardInterrupt:  # the search has ended already, which is what Ctrl-C asks for
                front = finish(strategy.best(state), task)

        generations = pd.RangeIndex(1, len(history) + 1, name="generation")
        self.history_ = pd.DataFrame(history, generations, ["best_fitness", "mean_fitness", "diversity"])
        self._know_columns(columns, has_names)
        return self._adopt(
            [Formula(member.nodes, columns) for member in front],
            [member.loss for member in front],
            int(np.argmin([member.description_length for member in front])),
            float(np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)),
        )

    def predict(self, X: Any, index: int | None = None) -> np.ndarray:
        """The chosen formula's values, or those of member `index` of the front; NaN where it is undefined.

        A data frame's columns are matched by name, and it needs only those that the formula uses.
        """
        formula = self.formula(index)
        values = formula.without_unused_columns()(self._columns_of(X, formula.variables))
        if not (is_finite := np.isfinite(values)).all():
            values[~is_finite] = np.nan
            rows = f"{len(values) - is_finite.sum()} of {len(values)} rows"
            warnings.warn(f"The formula is undefined on {rows}, which are NaN", RuntimeWarning, stacklevel=2)
        return values

    def formula(self, index: int | None = None) -> Formula:
        """The chosen formula, or member `index` of the front."""
        check_is_fitted(self)
        if index is not None and not -len(self.formulas_) <= index < len(self.formulas_):
            raise IndexError(
                f"There is no formula {index}: the front runs from 0 to {len(self.formulas_) - 1}"
            )
        return self.formula_ if index is None else self.formulas_[index]

    def sympy(self, index: int | None = None) -> Any:
        """The chosen formula, or member `index` of the front, as a SymPy expression."""
        return self.formula(index).sympy()

    def _checked_max_time(self) -> float:
        if self.max_time is not None and not (isinstance(self.max_time, numbers.Real) and self.max_time > 0):
            raise ValueError(f"max_time must be a positive number of seconds, not {self.max_time!r}")
        return self.max_time or math.inf

    def _checked_strategy(self) -> Strategy:
        for name, most in _LIMITS.items():
            if getattr(self, name) is not None:
                require_whole(name, getattr(self, name), most)
        if self.n_jobs is not None and not (isinstance(self.n_jobs, numbers.Integral) and self.n_jobs):
            raise ValueError(f"n_jobs must be a number of cores, or -1 for all, not {self.n_jobs!r}")
        if isinstance(self.strategy, Strategy):
            return self.strategy
        require_choice("strategy", self.strategy, list(STRATEGIES))
        return STRATEGIES[self.strategy]()

    def _adopt(self, formulas: list[Formula], losses: list[float], chosen: int, variance: float) -> Self:
        self.formulas_, self.best_index_, self.formula_ = formulas, chosen, formulas[chosen]
        self._target_variance = variance
        self.equations_ = pd.DataFrame(
            {
                "complexity": [formula.size for formula in formulas],
                "loss": losses,
                "r2": [1 - loss / variance if variance else 1.0 for loss in losses],
                "equation": list(map(str, formulas)),
            }
        )
        return self

    def _plain_options(self) -> dict[str, Any]:
        names = (
            self.operators if self.operators is None else " ".join(map(str, operators_named(self.operators)))
        )
        strategy = self.strategy if isinstance(self.strategy, str) else "custom"
        return self.get_params() | {"operators": names, "strategy": strategy}

    def _fields(self) -> dict[str, Any]:
        front = self.equations_[["equation", "loss"]].rename(columns={"equation": "formula"})
        return {
            "target_variance": self._target_variance,
            "chosen": self.best_index_,
            "front": front.to_dict("records"),
        }

    def _restore(self, document: dict[str, Any]) -> Self:
        members, chosen = field(document, "front", list), field(document, "chosen", int)
        if not 0 <= chosen < len(members):
            raise ValueError("'chosen' is not a member of the front")
        formulas = [Formula.parse(field(member, "formula", str), self.columns_) for member in members]
        losses = [number(member, "loss") for member in members]
        return self._adopt(formulas, losses, chosen, number(document, "target_variance"))
