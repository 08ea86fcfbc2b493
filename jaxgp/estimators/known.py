"""The estimator that fits the parameters of a formula that the user knows."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from jaxgp.estimators import validation
from jaxgp.estimators.estimates import IntervalRegressor, uncertainty_from, uncertainty_record
from jaxgp.estimators.parameters import array_columns, as_table, parameters_among, start_and_bounds
from jaxgp.estimators.summary import Summary
from jaxgp.estimators.validation import Inputs
from jaxgp.fitting.covariance import Covariance
from jaxgp.fitting.known import SAMPLED_ROWS, fit_parameters
from jaxgp.fitting.normal_equations import model_sums
from jaxgp.fitting.starts import best_start
from jaxgp.fitting.uncertainty import Uncertainty
from jaxgp.formulas.custom import known_beside, own_among
from jaxgp.formulas.digits import ROWS, checked_digits
from jaxgp.formulas.formula import Formula
from jaxgp.formulas.parsing import parse
from jaxgp.problem.losses import loss_for
from jaxgp.problem.model import Model
from jaxgp.problem.table import Table
from jaxgp.storage import model_file
from jaxgp_kernels.losses import Loss, is_squared
from jaxgp_kernels.operators import Operator
from jaxgp_kernels.session import computing

MOST_NODES, MOST_PLACES = 2048, 255


class FormulaRegressor(IntervalRegressor):
    """Fits the named parameters of a formula, such as `"b1*(1 - exp(-b2*x))"`, in float64.

    Parameters
    ----------
    expression : str
        Every name that is not a column is a parameter. An array's columns are `x0, x1, ...`, or `x1, x2, ...`
        if the formula names the last one so; a lone column is `x`, or the one name that `start` lacks.
    start : dict or None
        A first value for each parameter. Where there is none, or it is None, a multi-start finds one.
    bounds : dict or None
        `(low, high)` for any of the parameters, with None for an open end.
    loss : str or function
        As in `SymbolicRegressor`.
    operators : list or None
        Any operators of your own that the formula calls.
    device : str, Device, or list of them
        As in `SymbolicRegressor`.
    random_state : int, RandomState or None
        Seeds the multi-start.

    Attributes
    ----------
    params_, stderr_ : dict
        The fitted values and their standard errors, which are infinite where the rows leave a value open.
    covariance_ : array
        In the order of `params_`.
    formula_ : Formula
        With the fitted values filled in.
    """

    def __init__(
        self,
        expression: str,
        start: Mapping[str, float | None] | None = None,
        *,
        bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
        loss: str | Callable[..., Any] = "squared",
        operators: Any = None,
        device: Any = "auto",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.expression = expression
        self.start = start
        self.bounds = bounds
        self.loss = loss
        self.operators = operators
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A row's weight is the inverse of its variance, up to a common factor."""
        own = known_beside(self.operators)
        names, start = parse(self.expression, None, own)[1], self.start or {}
        for option in ("start", "bounds"):
            if not isinstance(getattr(self, option), Mapping | None):
                raise ValueError(f"{option} must be a dict by parameter, not {getattr(self, option)!r}")
        X, target = as_table(X, names), getattr(y, "name", None)
        if present := validation.column_names(X):  # the other columns may hold anything
            parameters_among(names, present, start, target)
            X = X if set(present) <= set(names) else X[[name for name in present if name in names]]
        with computing(self.device):
            table, columns, has_names, labels = Inputs.checked(X, y, sample_weight)
            columns = columns if has_names else array_columns(names, table.width, start)
            parameters = parameters_among(names, columns, start, target)
            model, loss = _model(self.expression, columns, parameters, own), loss_for(self.loss, table)
            first, bounds = start_and_bounds(parameters, start, self.bounds or {})
            seed = self._seed()
            values, has_converged, uncertainty = table.led(
                lambda: _fitted(model, first, table, bounds, loss, seed)
            )
            digits = (
                Formula(model.filled(values).nodes, columns).with_digits_for(*table.sample(ROWS)[:2]).digits
            )
        if not has_converged:
            warnings.warn(
                "The fit was still improving when it stopped; try another start", ConvergenceWarning, 2
            )
        if loose := [
            name for name, is_open in zip(parameters, uncertainty.undetermined, strict=True) if is_open
        ]:
            doubt = (
                f"The rows do not determine {', '.join(loose)} here: drop a parameter, or try another start"
            )
            warnings.warn(doubt, ConvergenceWarning, 2)
        self._know_columns(present or columns, has_names, labels)
        model = _model(self.expression, self.columns_, parameters, own)
        return self._adopt(
            self.expression, model, dict(zip(parameters, values.tolist(), strict=True)), uncertainty, digits
        )

    def formula(self, index: int | None = None) -> Formula:
        """The formula with its fitted values."""
        check_is_fitted(self)
        validation.require_no_index(self, index)
        return self.formula_

    def constants(self) -> pd.DataFrame:
        """The parameters, with `value` and `stderr`."""
        check_is_fitted(self)
        return pd.DataFrame({"value": self.params_, "stderr": self.stderr_})

    def summary(self) -> Summary:
        """The parameters, with their standard errors."""
        check_is_fitted(self)
        digits = self.formula_.shown_digits()
        values, errors = (
            [f"{x:.{max(digits.get(x, 0), 8)}g}" for x in self.params_.values()],
            [f"{x:.3g}" for x in self.stderr_.values()],
        )
        bounds = self.bounds if isinstance(self.bounds, Mapping) else {}
        ends = {name: np.array(bounds.get(name), object).ravel().tolist() for name in self.params_}
        names = [name + " (at a bound)" * (value in ends[name]) for name, value in self.params_.items()]
        return Summary({"value": values, "stderr": errors, "parameter": names})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # on a table that the formula was not written for
        return tags

    def _adopt(
        self, text: str, model: Model, params: dict[str, float], uncertainty: Uncertainty, digits: Any
    ) -> Self:
        self._text, self._places, self._uncertainty = text, list(model.places), uncertainty
        self.params_, self.covariance_ = params, uncertainty.covariance
        self.stderr_ = dict(zip(params, np.sqrt(np.diag(self.covariance_)).tolist(), strict=True))
        formula = Formula(
            model.filled(np.array(list(params.values()))).nodes, self.columns_, self._column_numbers
        )
        self.formula_ = replace(formula, digits=checked_digits(digits, formula.chain()))
        return self

    def _inputs(self, X: Any, formula: Any) -> Any:
        return super()._inputs(as_table(X, self.columns_) if len(self.columns_) == 1 else X, formula)

    def _place_uncertainty(self, index: int | None) -> Uncertainty:
        return self._uncertainty._replace(directions=self._uncertainty.directions[:, self._places])

    def _fields(self) -> dict[str, Any]:
        return {
            "formula": self._text,
            "params": self.params_,
            "digits": self.formula_.digits,
            "uncertainty": uncertainty_record(self._uncertainty),
        }

    def _own_operators(self) -> Sequence[Operator]:
        return own_among(self.formula_.nodes)

    def _restore(self, document: dict[str, Any], own: Sequence[Operator]) -> Self:
        text, given = model_file.field(document, "formula", str), model_file.field(document, "params", dict)
        params = {name: model_file.number(given, name) for name in given}
        if not params.keys().isdisjoint(self.columns_):
            raise ValueError("a parameter has the name of a column")
        uncertainty = uncertainty_from(document.get("uncertainty"), len(params))
        return self._adopt(
            text, _model(text, self.columns_, list(params), own), params, uncertainty, document.get("digits")
        )


def _model(text: str, columns: Sequence[str], parameters: Sequence[str], own: Sequence[Operator]) -> Model:
    model = Model.named(tuple(parse(text, [*columns, *parameters], own)[0]), len(columns))
    if len(model.nodes) > MOST_NODES or len(model.places) > MOST_PLACES:
        raise ValueError(
            f"A formula to fit may have {MOST_NODES} nodes, with parameters in {MOST_PLACES} of them"
        )
    return model


@np.errstate(all="ignore")
def _fitted(
    model: Model, start: np.ndarray, table: Table, bounds: tuple, loss: Loss, seed: int
) -> tuple[np.ndarray, bool, Uncertainty]:
    """Under squared error the user's weights are taken for right, as is usual for a known formula."""
    sample = table.sample(SAMPLED_ROWS)
    if np.isnan(start).any():
        start = best_start(model, start, sample, bounds, loss, seed)
    values, has_converged = fit_parameters(model, start, table, sample, bounds, loss)
    covariance = Covariance(model.filled(values), model_sums(model, values[None], table)[1][0], table, sample)
    if not is_squared(loss):
        covariance.allow_for_uneven_noise()
        covariance.allow_for_the_loss(loss)
    return values, has_converged, covariance.uncertainty
