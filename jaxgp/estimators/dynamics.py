"""The estimator that turns measured trajectories into differential equations."""

import itertools
import math
import numbers
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted
lazy from sklearn.metrics import r2_score

from jaxgp.dynamics.discovery import discover
from jaxgp.dynamics.equations import Equations
from jaxgp.dynamics.integrating import ENCODING
from jaxgp.dynamics.series import INTERPOLATIONS, Trajectory
from jaxgp.dynamics.spikes import Spike
from jaxgp.estimators import steering, trajectories, validation
from jaxgp.estimators.base import Regressor
from jaxgp.estimators.progress import progress
from jaxgp.estimators.summary import Summary
from jaxgp.estimators.symbolic import OutlierWarning
from jaxgp.formulas.formula import Formula
from jaxgp.formulas.records import from_record, to_record
from jaxgp.storage import model_file
from jaxgp.storage.model_file import field
from jaxgp.tables.names import require_columns
from jaxgp_kernels.operators import Operator, operators_named
lazy from jaxgp.dynamics.plots import overview

MOST_STATES, MOST_INPUTS, MOST_TERMS = 10, 10, 12
POOR_R2 = 0.7
"""Below this over a long run, the user is warned."""


class DynamicsRegressor(Regressor):
    """Finds differential equations whose solutions follow measured trajectories. It needs no derivatives.

    Wherever a method takes an `index`, that picks the equation of one state.

    Parameters
    ----------
    order : 1 or 2
        With 2, the columns are positions. Each gets a velocity, `<name>_dot`, which is a state as well.
    operators : list, one string, or None
        What terms may use besides polynomials: any of `/ pow abs sqrt exp log sin cos tanh`. None is all.
    max_terms : int
        The most terms of one equation.
    interpolation : "auto", "cubic", "linear" or "hold"
        How inputs go on between their times. "auto" holds one that mostly stays level, and else is cubic.
    max_time : float or None
        The most seconds to search, after a first pass that is always made. It stops sooner if it stalls.
    verbose : int
        Above 0, show the best system so far, in a terminal or a notebook.
    random_state : int, RandomState or None
        The seed.

    Attributes
    ----------
    formulas_ : list of Formula
        The slope of each state.
    states_, inputs_ : tuple of str
        The names of the formulas' columns.
    params_, stderr_ : dict
        The fitted numbers in the order of reading, and their standard errors.
    covariance_ : array
        Of those numbers.
    rmse_, r2_ : array
        For each measured column, of simulations that run for `horizon_`.
    horizon_ : float
        The usual length of the simulations by which the numbers were fitted. It is shorter than the
        trajectories in chaos, and where the equations cannot follow them to the end.
    """

    def __init__(
        self,
        *,
        order: int = 1,
        operators: Any = None,
        max_terms: int = 6,
        interpolation: str = "auto",
        max_time: float | None = None,
        verbose: int = 0,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.order = order
        self.operators = operators
        self.max_terms = max_terms
        self.interpolation = interpolation
        self.max_time = max_time
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, t: Any, inputs: Any = None) -> Self:
        """`X` has the states at the rising times `t`, and `inputs` any outside columns at the same times.

        `t` may be the step between rows. For several trajectories, give lists. Ctrl-C keeps the best so far.
        """
        operators, given = self._checked_options(), trajectories.listed(X, t, inputs)
        first, _, outside = map(trajectories.as_table, given[0])
        measured, inputs = _names(first, "x"), [] if outside is None else _names(outside, "u")
        columns = (*measured, *[f"{name}_dot" for name in measured] * (self.order - 1), *inputs)
        _require_fit_for_a_system(columns, len(inputs))
        data = trajectories.checked(given, measured, inputs)
        with progress(self.verbose) as show:
            result, spikes = discover(
                data,
                order=self.order,
                interpolation=self.interpolation,
                operators=operators,
                max_terms=self.max_terms,
                seed=self._seed(),
                seconds=self.max_time or math.inf,
                watch=lambda best: show(lambda: "; ".join(str(Formula(n, columns).rounded(4)) for n in best)),
            )
        self._know_columns(columns, validation.column_names(first) is not None)
        self._adopt(Equations(tuple(Formula(nodes, columns) for nodes in result.equations), result.scales))
        self.covariance_, self.horizon_ = result.covariance, result.horizon
        self.rmse_, self.r2_ = result.rmse, result.r2
        if spikes:
            warnings.warn(_about(spikes, measured), OutlierWarning, stacklevel=2)
        if result.longest_r2 < POOR_R2:
            warnings.warn(
                f"Over a long run the equations follow the data poorly (R² {result.longest_r2:.2f}). "
                + "A state or an input may be missing"
                + "; if the columns are positions, try order=2" * (self.order == 1),
                stacklevel=2,
            )
        return self

    def formula(self, index: int | None = None) -> Any:
        """All the equations, which print one to a line, or the `Formula` for the slope of one state."""
        check_is_fitted(self)
        if index is not None and not -len(self.formulas_) <= index < len(self.formulas_):
            raise IndexError(f"There is no equation {index}: they run from 0 to {len(self.formulas_) - 1}")
        return self._equations if index is None else self.formulas_[index]

    def predict(self, X: Any, index: int | None = None) -> np.ndarray:
        """The slopes of the states, on rows of the states and then the inputs."""
        formula = self.formula(index)
        return formula(self._inputs(trajectories.as_table(X), formula))

    def simulate(self, start: Any, t: Any, inputs: Any = None) -> np.ndarray:
        """The states at the times `t`, from `start` at the first. `inputs` has a row for each time.

        Where the solution blows up, the rest is NaN, with a warning.
        """
        equations = self.formula()
        if isinstance(start, Mapping | pd.Series) and set(self.states_) & set(start.keys()):
            require_columns(self.states_, list(map(str, start.keys())), "state")
            start = [start[name] for name in self.states_]
        if np.size(start) != len(self.states_):
            raise ValueError(
                f"start needs a value for each of {list(self.states_)}, but has {np.size(start)}"
            )
        if np.ndim(t) != 1 or not len(t):
            raise ValueError("t must list the times to simulate, beginning with that of start")
        start = validation.as_column(np.ravel(start), np.size(start), "start")
        t = trajectories.as_times(t, len(t))
        states = equations.simulated(
            start, t, trajectories.as_inputs(inputs, self.inputs_, len(t)), self.interpolation
        )
        for row in np.flatnonzero(np.isnan(states).any(axis=1))[:1]:
            message = f"The solution blows up or is undefined before the time {t[row]:g}; the rest is NaN"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return states

    def right_hand_side(
        self, inputs: Callable[[float], Any] | None = None
    ) -> Callable[[float, Any], np.ndarray]:
        """`f(t, state)` for `scipy.integrate.solve_ivp`. `inputs(t)` gives the inputs at a time."""
        equations = self.formula()
        if callable(inputs) != bool(self.inputs_):
            raise ValueError(f"inputs must be a function of time that gives {list(self.inputs_) or 'none'}")
        return equations.right_hand_side(inputs or (lambda _: ()))

    def score(self, X: Any, t: Any, inputs: Any = None) -> float:
        """The mean R² of the columns, for one simulation of each trajectory from the start that suits it."""
        data = self._trajectories(X, t, inputs)
        path = np.concatenate([self._equations.following(each, self.interpolation) for each in data])
        X = np.concatenate([each.X for each in data])
        return float(r2_score(X, path[:, : X.shape[1]])) if np.isfinite(path).all() else -math.inf

    def plot(self, X: Any, t: Any, inputs: Any = None) -> Any:
        """A matplotlib figure of the data against those simulations, with a phase portrait."""
        return overview(self.formula(), self._trajectories(X, t, inputs), self.interpolation)

    def jax(self, index: int | None = None) -> tuple[Callable[..., Any], np.ndarray]:
        """One equation as a differentiable `function(X, parameters)`, and its parameters."""
        return self._one(index).jax()

    def torch(self, index: int | None = None) -> Any:
        """One equation as a `torch.nn.Module`."""
        return self._one(index).torch()

    def constants(self) -> pd.DataFrame:
        """The fitted numbers in the order of reading: the `state` of their equation, `value` and `stderr`."""
        check_is_fitted(self)
        pairs = zip(self.states_, self.formulas_, strict=True)
        rows = [(state, number) for state, formula in pairs for number in formula.numbers.tolist()]
        table = pd.DataFrame(rows, [f"c{at}" for at in range(len(rows))], ["state", "value"])
        return table.assign(stderr=np.sqrt(np.diag(self.covariance_)))

    @property
    def params_(self) -> dict[str, float]:
        return self.constants()["value"].to_dict()

    @property
    def stderr_(self) -> dict[str, float]:
        return self.constants()["stderr"].to_dict()

    def summary(self) -> Summary:
        """Each equation, and how well its state is followed."""
        lines = self.formula().lines()
        hidden = [""] * (len(lines) - len(self.r2_))
        rmse, r2 = [f"{x:.4g}" for x in self.rmse_], [f"{x:z.6f}" for x in self.r2_]
        return Summary({"RMSE": rmse + hidden, "R2": r2 + hidden, "equation": lines})

    def _checked_options(self) -> Sequence[Operator]:
        """The operators that terms may use."""
        steering.require_seconds(self.max_time)
        validation.require_whole("order", self.order, 2)
        validation.require_whole("max_terms", self.max_terms, MOST_TERMS)
        validation.require_choice("interpolation", self.interpolation, INTERPOLATIONS)
        chosen = ENCODING.operators if self.operators is None else operators_named(self.operators)
        for operator in set(chosen) - set(ENCODING.operators):
            raise ValueError(f"No term uses {operator}. Choose from {' '.join(map(str, ENCODING.operators))}")
        return (*chosen, *operators_named("+ - * neg square"))

    def _one(self, index: int | None) -> Formula:
        if index is None and len(self.formula().formulas) > 1:
            raise ValueError(f"Give the index of one equation, from 0 to {len(self.formulas_) - 1}")
        return self.formula(index or 0)

    def _trajectories(self, X: Any, t: Any, inputs: Any) -> list[Trajectory]:
        check_is_fitted(self)
        return trajectories.checked(
            trajectories.listed(X, t, inputs), self.states_[: len(self.r2_)], self.inputs_
        )

    def _adopt(self, equations: Equations) -> None:
        self._equations, self.formulas_ = equations, list(equations.formulas)
        self.states_, self.inputs_ = equations.states, self.columns_[len(equations.states) :]

    def _plain_options(self) -> dict[str, Any]:
        seed = self.random_state if isinstance(self.random_state, numbers.Integral) else None
        operators = self.operators and " ".join(map(str, operators_named(self.operators)))
        return self.get_params() | {"operators": operators, "random_state": seed}

    def _fields(self) -> dict[str, Any]:
        return {
            "equations": [
                {"formula": str(formula), "nodes": to_record(formula.nodes)} for formula in self.formulas_
            ],
            "scales": self._equations.scales,
            **{name: getattr(self, name + "_") for name in ("covariance", "rmse", "r2", "horizon")},
        }

    def _restore(self, document: dict[str, Any], own: Sequence[Operator]) -> Self:
        records, columns = field(document, "equations", list), self.columns_
        formulas = tuple(
            Formula(from_record(field(each, "nodes", list), len(columns)), columns) for each in records
        )
        texts = [each.get("formula") for each in records]
        if not 0 < len(formulas) <= len(columns) or list(map(str, formulas)) != texts:
            raise ValueError("the equations do not match their nodes or the columns")
        self._adopt(Equations(formulas, tuple(model_file.numbers(document, "scales", len(formulas)))))
        count, measured = sum(len(formula.numbers) for formula in formulas), len(field(document, "r2", list))
        self.covariance_ = model_file.matrix(document, "covariance", count)
        self.horizon_ = model_file.number(document, "horizon")
        self.rmse_, self.r2_ = (
            np.array(model_file.numbers(document, name, measured)) for name in ("rmse", "r2")
        )
        if len(self.covariance_) != count or len(formulas) not in (measured, 2 * measured):
            raise ValueError("the covariance or the errors do not match the equations")
        return self


def _names(table: Any, letter: str) -> list[str]:
    width = np.shape(table[0])[0] if isinstance(table, list | tuple) else (*np.shape(table), 1, 1)[1]
    return validation.column_names(table) or [f"{letter}{at}" for at in range(width)]


def _about(spikes: list[Spike], names: Sequence[str]) -> str:
    first = f"{names[spikes[0].column]!r} at the time {spikes[0].time:g}"
    values = f"the value of {first}" if len(spikes) == 1 else f"{len(spikes)} values, first that of {first},"
    return f"Took {values} for a gross error, and interpolated instead"


def _require_fit_for_a_system(columns: Sequence[str], inputs: int) -> None:
    for count, most, what in (len(columns) - inputs, MOST_STATES, "states"), (inputs, MOST_INPUTS, "inputs"):
        if count > most:
            raise ValueError(f"There are {count:,} {what}, and the limit is {most}. Each should be a column")
    for name, other in itertools.combinations(columns, 2):
        if name == other:
            raise ValueError(f"Two of the states, velocities and inputs are named {name!r}; rename one")
