"""The estimator that fits the parameters of a formula that the user knows."""

import difflib
import numbers
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from jaxgp.estimators import model_file, validation
from jaxgp.estimators.estimates import IntervalRegressor, uncertainty_from, uncertainty_record
from jaxgp.estimators.settings import computing
from jaxgp.estimators.summary import Summary
from jaxgp.estimators.validation import Table
from jaxgp.fitting.known import Template, fit_parameters, uncertainty_of
from jaxgp.fitting.losses import loss_for
from jaxgp.fitting.starts import best_start
from jaxgp.fitting.uncertainty import Uncertainty
from jaxgp.formulas.custom import as_text, definitions_of, operators_from
from jaxgp.formulas.formula import Formula, numbered_columns
from jaxgp.formulas.parsing import parse
from jaxgp.tables.names import require_columns
from jaxgp_kernels.operators import Operator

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
        own = operators_from(self.operators) if self.operators else ()
        names = parse(self.expression, None, own)[1]
        for option in ("start", "bounds"):
            if not isinstance(getattr(self, option), Mapping | None):
                raise ValueError(f"{option} must be a dict by parameter, not {getattr(self, option)!r}")
        with computing(self.device):
            rows, columns, has_names, labels = Table.checked(_as_table(X, names), y, sample_weight)
            columns = columns if has_names else _array_columns(names, rows.width, self.start or {})
            parameters = self._parameters(names, columns)
            template, loss = _template(self.expression, columns, parameters, own), loss_for(self.loss, rows)
            start, bounds = self._checked_start(parameters)
            if np.isnan(start).any():
                start = best_start(template, start, rows, bounds, loss, self._seed())
            values, has_converged = fit_parameters(template, start, rows, bounds, loss)
            uncertainty = uncertainty_of(template, values, rows, loss)
        if not has_converged:
            warnings.warn(
                "The fit was still improving when it stopped; try another start", ConvergenceWarning, 2
            )
        self._know_columns(columns, has_names, labels)
        return self._adopt(
            self.expression, template, dict(zip(parameters, values.tolist(), strict=True)), uncertainty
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
        values, errors = (
            [f"{x:.8g}" for x in self.params_.values()],
            [f"{x:.3g}" for x in self.stderr_.values()],
        )
        return Summary({"value": values, "stderr": errors, "parameter": list(self.params_)})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # on a table that the formula was not written for
        return tags

    def _parameters(self, names: Sequence[str], columns: Sequence[str]) -> list[str]:
        parameters = [name for name in names if name not in columns]
        for option in (self.start, self.bounds):
            require_columns(option or (), parameters, "parameter")
        unused = {column.lower(): column for column in columns if column not in names}
        for name in (name for name in parameters if name not in (self.start or ()) and len(name) > 2):
            if close := difflib.get_close_matches(name.lower(), unused, n=1, cutoff=0.8):
                raise ValueError(
                    f"Is {name!r} the column {unused[close[0]]!r}? If it is a parameter, put it in start"
                )
        if not parameters or len(parameters) == len(names):
            lacking = "column" if parameters else "parameter"
            raise ValueError(f"The formula names no {lacking}; the columns are {', '.join(columns[:20])}")
        return [*(self.start or ()), *(name for name in parameters if name not in (self.start or ()))]

    def _checked_start(self, parameters: Sequence[str]) -> tuple[np.ndarray, tuple]:
        lines = []
        for name in parameters:
            value, ends = (self.start or {}).get(name), (self.bounds or {}).get(name, (None, None))
            if np.array(ends, object).shape != (2,) or not all(
                isinstance(x, numbers.Real | None) for x in (value, *ends)
            ):
                raise ValueError(
                    f"{name!r} needs a number to start from and a pair for bounds, not {value!r}, {ends!r}"
                )
            low, high = -np.inf if ends[0] is None else ends[0], np.inf if ends[1] is None else ends[1]
            if not (low < high and (value is None or (low <= value <= high and np.isfinite(value)))):
                raise ValueError(
                    f"{name!r} needs a finite start between rising bounds, not {value} in {ends}"
                )
            lines.append([np.nan if value is None else value, low, high])
        start, *bounds = np.array(lines, float).T
        return start, tuple(bounds)

    def _adopt(
        self, text: str, template: Template, params: dict[str, float], uncertainty: Uncertainty
    ) -> Self:
        self._text, self._places, self._uncertainty = text, template.places, uncertainty
        self.params_, self.covariance_ = params, uncertainty.covariance
        self.stderr_ = dict(zip(params, np.sqrt(np.diag(self.covariance_)).tolist(), strict=True))
        self.formula_ = Formula(template.filled(np.array(list(params.values()))), self.columns_)
        return self

    def _inputs(self, X: Any, formula: Any) -> Any:
        return super()._inputs(_as_table(X, self.columns_) if len(self.columns_) == 1 else X, formula)

    def _place_uncertainty(self, index: int | None) -> Uncertainty:
        return self._uncertainty._replace(directions=self._uncertainty.directions[:, self._places])

    def _plain_options(self) -> dict[str, Any]:
        return self.get_params() | {
            "operators": as_text(operators_from(self.operators)) if self.operators else None,
            "loss": self.loss if isinstance(self.loss, str) else "custom",
        }

    def _fields(self) -> dict[str, Any]:
        fitted = {
            "formula": self._text,
            "params": self.params_,
            "uncertainty": uncertainty_record(self._uncertainty),
        }
        return {"definitions": definitions_of(self.formula_.nodes), **fitted}

    def _restore(self, document: dict[str, Any], own: Sequence[Operator]) -> Self:
        text, given = model_file.field(document, "formula", str), model_file.field(document, "params", dict)
        params = {name: model_file.number(given, name) for name in given}
        if not params.keys().isdisjoint(self.columns_):
            raise ValueError("a parameter has the name of a column")
        uncertainty = uncertainty_from(document.get("uncertainty"), len(params))
        return self._adopt(text, _template(text, self.columns_, list(params), own), params, uncertainty)


def _as_table(X: Any, names: Sequence[str]) -> Any:
    """A lone column may come as a vector, unless the formula numbers its columns."""
    if "x0" in names or hasattr(X, "columns") or np.ndim(X) != 1:
        return X
    return X.to_frame() if getattr(X, "name", None) in names else np.asanyarray(X)[:, None]


def _array_columns(names: Sequence[str], width: int, start: Mapping[str, Any]) -> tuple[str, ...]:
    others = [name for name in names if name not in start]
    if numbered := [
        int(name[1:]) for name in others if re.fullmatch(r"x[0-9]{1,6}", name) and "x" not in others
    ]:
        if max(numbered) > width or (max(numbered) == width and 0 in numbered):
            raise ValueError(f"The formula needs x{max(numbered)}, but X has {width} feature(s)")
        return numbered_columns(width + 1)[1:] if max(numbered) == width else numbered_columns(width)
    if width > 1 or not ("x" in others or len(others) == 1):
        raise ValueError(
            f"Which of {others} are X's {width} columns? Call them x0, x1, ... or pass a data frame"
        )
    return ("x",) if "x" in others else tuple(others)


def _template(
    text: str, columns: Sequence[str], parameters: Sequence[str], own: Sequence[Operator]
) -> Template:
    template = Template(tuple(parse(text, [*columns, *parameters], own)[0]), len(columns))
    if len(template.nodes) > MOST_NODES or len(template.places) > MOST_PLACES:
        raise ValueError(
            f"A formula to fit may have {MOST_NODES} nodes, with parameters in {MOST_PLACES} of them"
        )
    return template
