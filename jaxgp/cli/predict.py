"""`jaxgp predict`."""

from typing import Annotated, Any

import typer
lazy import numpy as np

from jaxgp.cli.errors import plain_errors
from jaxgp.cli.options import DateFormat, Decimal, Encoding, Index, Model, Output, Sheet, Table
from jaxgp.cli.outputs import check_outputs, opened
lazy from jaxgp import DynamicsRegressor, GMDHRegressor, load
lazy from jaxgp.cli.writing import write_columns
lazy from jaxgp.estimators.formula_set import FormulaSet
lazy from jaxgp.estimators.validation import Columns
lazy from jaxgp.tables.reading import read_for_predicting


def predict(
    model: Model,
    table: Table,
    output: Output = None,
    index: Index = None,
    interval: Annotated[
        float | None,
        typer.Option(help="Add the ends of the prediction interval at this level, such as 0.95."),
    ] = None,
    weight: Annotated[
        str | None, typer.Option(help="The column of the rows' weights, for --interval.")
    ] = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    date_format: DateFormat = None,
) -> None:
    """Write a prediction for each row of a table, as CSV."""
    with plain_errors():
        check_outputs(table, model, output=output)
        fitted = load(model)
        if isinstance(fitted, DynamicsRegressor) and (index is None or interval is not None):
            raise ValueError("A system of equations predicts the slope of one state: give --index alone")
        if interval is not None and isinstance(fitted, GMDHRegressor):
            raise ValueError("A GMDH network has no prediction intervals")
        is_set = isinstance(fitted, FormulaSet)
        group = [fitted.groups_.name] if hasattr(fitted, "groups_") else []
        if is_set and (index is not None or interval is not None):
            raise ValueError("--index and --interval apply only to a regressor")
        formulas = fitted.formulas_ if is_set else fitted.formula(index)
        formulas = formulas if isinstance(formulas, list) else [formulas]
        used = [name for formula in formulas for name in formula.variables if name in fitted.columns_]
        needed = list(dict.fromkeys([*used, *group, *filter(None, [weight])]))
        how = {"sheet": sheet, "decimal": decimal, "encoding": encoding, "date_format": date_format}
        frame, is_complete = read_for_predicting(table, needed, fitted.columns_, group, **how)
        X = frame if group or not len(frame) else Columns(frame, needed, needed)
        names = _names(fitted, interval)
        results = np.full((len(names), len(is_complete)), np.nan)
        if len(frame):
            results[:, is_complete] = _values(fitted, X, index, interval, frame[weight] if weight else None).T
        columns = dict(zip(names, results, strict=True))
        if hasattr(fitted, "classes_"):
            likeliest = fitted.classes_.astype(str)[np.nan_to_num(results).argmax(axis=0)]
            columns = {"prediction": np.where(np.isnan(results[0]), "", likeliest)} | columns
        with opened(output, binary=True) as file:
            write_columns(file, columns)


def _names(fitted: Any, interval: float | None) -> list[str]:
    if hasattr(fitted, "classes_"):
        return [f"probability_{label}" for label in fitted.classes_]
    if hasattr(fitted, "transform"):
        return [f"feature_{at}" for at in range(len(fitted.formulas_))]
    ends = [f"_{name}" for name in getattr(fitted, "targets_", ())] or [""]
    return [kind + end for kind in ["prediction", *["low", "high"] * (interval is not None)] for end in ends]


def _values(fitted: Any, X: Any, index: int | None, interval: float | None, weights: Any) -> Any:
    if hasattr(fitted, "classes_") or hasattr(fitted, "transform"):
        return fitted.predict_proba(X) if hasattr(fitted, "classes_") else fitted.transform(X)
    ends = () if interval is None else fitted.predict_interval(X, interval, index, weights)
    return np.column_stack([fitted.predict(X, index), *ends])
