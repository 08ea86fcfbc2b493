"""The estimator that turns a table into a formula."""

import contextlib
import math
import numbers
import os
import time
import warnings
from collections.abc import Iterable
from typing import Any, ClassVar

import jax
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from jaxgp.estimators import model_file, validation
from jaxgp.estimators.progress import progress
from jaxgp.evolution import Strategy, Task, evolve
from jaxgp.formulas.formula import Formula, numbered_columns
from jaxgp.search.auto import auto
from jaxgp.search.finish import finish
from jaxgp_kernels.cpu.threads import using_cores
from jaxgp_kernels.disk_cache import disk_cache
from jaxgp_kernels.operators import operators_named

STRATEGIES = {"auto": auto}
DEFAULT_OPERATORS = "+ - * / pow neg abs square sqrt exp log sin cos tanh arcsin arccos arctan"
LARGEST_SIZE = 256
SEARCH_SHARE = 0.96
"""Of `max_time`; the rest is for the finish."""


class SymbolicRegressor(RegressorMixin, BaseEstimator):
    """Finds a formula for `y` in terms of the columns of `X`.

    Parameters
    ----------
    strategy : "auto" or Strategy
        How to search.
    operators : list of names, or one string of them
        What formulas may use besides columns and numbers.
    max_size : int
        The most nodes in a formula: operators, columns and numbers.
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
    """

    _whole_numbers: ClassVar = {"max_size": LARGEST_SIZE, "generations": math.inf, "population_size": 10**7}

    def __init__(
        self,
        *,
        strategy: str | Strategy = "auto",
        operators: str | Iterable[str] = DEFAULT_OPERATORS,
        max_size: int = 64,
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "SymbolicRegressor":
        """Search afresh. Ctrl-C ends the search early and keeps the best so far."""
        started = time.monotonic()
        self._check_options()
        operators = operators_named(self.operators)
        strategy = (
            self.strategy if isinstance(self.strategy, Strategy) else STRATEGIES[self.strategy](operators)
        )
        names, X = validation.column_names(X), validation.as_features(X)
        y, weights = validation.as_target(y, len(X)), validation.as_weights(sample_weight, len(X))
        if weights is not None and not weights.all():
            X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
        deadline = started + SEARCH_SHARE * (self.max_time or math.inf)
        task = Task(X, y, operators, self.max_size, weights, self.population_size, deadline)
        variance = float(np.average((y - np.average(y, weights=weights)) ** 2, weights=weights))
        seed = check_random_state(self.random_state).randint(2**31 - 1)

        with contextlib.ExitStack() as settings:
            # One BLAS thread keeps every sum in the same order on any number of cores.
            for setting in (
                jax.enable_x64(),
                disk_cache(),
                using_cores(self.n_jobs or 1),
                threadpool_limits(1, "blas"),
            ):
                settings.enter_context(setting)
            callback = settings.enter_context(progress(variance)) if self.verbose else None
            state = evolve(strategy, task, jax.random.key(seed), self.generations, callback)
            try:
                front = finish(strategy.best(state), task)
            except KeyboardInterrupt:  # the search has ended already, which is what Ctrl-C asks for
                front = finish(strategy.best(state), task)

        columns = tuple(names or numbered_columns(X.shape[1]))
        return self._adopt(
            model_file.Front(
                formulas=[Formula(member.nodes, columns) for member in front],
                losses=[member.loss for member in front],
                chosen=int(np.argmin([member.description_length for member in front])),
                has_names=names is not None,
                target_variance=variance,
            )
        )

    def predict(self, X: Any, index: int | None = None) -> np.ndarray:
        """The chosen formula's values, or those of member `index` of the front; NaN where it is undefined.

        A data frame's columns are matched by name, and it needs only those that the formula uses.
        """
        formula, names = self.formula(index), validation.column_names(X)
        if names is not None and self._front.has_names:
            validation.require_columns(formula.variables, names)
            used = list(formula.variables)
            X = validation.as_features(X[used]) if used else np.empty((len(X), 0))
            formula = Formula.parse(str(formula), used)
        elif (X := validation.as_features(X)).shape[1] != self.n_features_in_:
            expected = f"{type(self).__name__} is expecting {self.n_features_in_} features as input"
            raise ValueError(f"X has {X.shape[1]} features, but {expected}")
        values = formula(X)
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

    def save(self, path: str | os.PathLike) -> None:
        """Write the front and the options as JSON, for `jaxgp.load`. A failure leaves the old file whole."""
        check_is_fitted(self)
        options = self.get_params()
        options["operators"] = " ".join(map(str, operators_named(self.operators)))
        options["strategy"] = self.strategy if isinstance(self.strategy, str) else "custom"
        options["random_state"] = (
            self.random_state if isinstance(self.random_state, numbers.Integral) else None
        )
        model_file.write(path, options, self._front)

    def _check_options(self) -> None:
        for name, most in self._whole_numbers.items():
            value = getattr(self, name)
            is_optional = value is None and name != "max_size"
            if not is_optional and not (isinstance(value, numbers.Integral) and 1 <= int(value) <= most):
                bounds = f"from 1 to {most:,}" if most < math.inf else "of 1 or more"
                raise ValueError(f"{name} must be a whole number {bounds}, not {value!r}")
        if self.max_time is not None and not (isinstance(self.max_time, numbers.Real) and self.max_time > 0):
            raise ValueError(f"max_time must be a positive number of seconds, not {self.max_time!r}")
        if self.n_jobs is not None and not (isinstance(self.n_jobs, numbers.Integral) and self.n_jobs):
            raise ValueError(f"n_jobs must be a number of cores, or -1 for all, not {self.n_jobs!r}")
        if not isinstance(self.strategy, Strategy) and self.strategy not in list(STRATEGIES):
            raise ValueError(
                f"Unknown strategy {self.strategy!r}. Use a Strategy, or one of {list(STRATEGIES)}"
            )

    def _adopt(self, front: model_file.Front) -> "SymbolicRegressor":
        self._front, self.formulas_, self.best_index_ = front, front.formulas, front.chosen
        self.formula_ = front.formulas[front.chosen]
        self.n_features_in_ = len(self.formula_.columns)
        self.__dict__.pop("feature_names_in_", None)
        if front.has_names:
            self.feature_names_in_ = np.array(self.formula_.columns, object)
        self.equations_ = pd.DataFrame(
            {
                "complexity": [formula.size for formula in front.formulas],
                "loss": front.losses,
                "r2": [
                    1 - loss / front.target_variance if front.target_variance else 1.0
                    for loss in front.losses
                ],
                "equation": [str(formula) for formula in front.formulas],
            }
        )
        return self


def load(path: str | os.PathLike) -> SymbolicRegressor:
    """A model that `save` wrote. The file is plain data: loading it runs no code."""
    options, front = model_file.read(path)
    if unknown := sorted(options.keys() - SymbolicRegressor().get_params().keys()):
        raise ValueError(
            f"{os.fspath(path)} is not a valid jaxgp model: it has an unknown option {unknown[0]!r}"
        )
    return SymbolicRegressor(**options)._adopt(front)
