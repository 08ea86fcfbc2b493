"""`jaxgp predict`."""

import contextlib
import sys
from typing import Annotated

import typer

from jaxgp.cli.errors import check_output, plain_errors
from jaxgp.cli.options import DateFormat, Decimal, Encoding, Index, Model, Output, Sheet, Table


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
        check_output(output, table, model)
        import numpy as np

        from jaxgp import DynamicsRegressor, GMDHRegressor, load
        from jaxgp.cli.writing import write_columns
        from jaxgp.estimators.validation import Columns
        from jaxgp.storage.files import replacing
        from jaxgp.tables.reading import read_for_predicting

        fitted = load(model)
        if isinstance(fitted, DynamicsRegressor) and (index is None or interval is not None):
            raise ValueError("A system of equations predicts the slope of one state: give --index alone")
        if interval is not None and isinstance(fitted, GMDHRegressor):
            raise ValueError("A GMDH network has no prediction intervals")
        needed = list(dict.fromkeys([*fitted.formula(index).variables, *filter(None, [weight])]))
        how = {"sheet": sheet, "decimal": decimal, "encoding": encoding, "date_format": date_format}
        frame, is_complete = read_for_predicting(table, needed, fitted.columns_, **how)
        names = ["prediction"] if interval is None else ["prediction", "low", "high"]
        results = np.full((len(names), len(is_complete)), np.nan)
        if len(frame):
            X = Columns(frame, needed, needed)
            results[0, is_complete] = fitted.predict(X, index)
            if interval is not None:
                results[1:, is_complete] = fitted.predict_interval(
                    X, interval, index, X[weight] if weight else None
                )
        with replacing(output, binary=True) if output else contextlib.nullcontext(sys.stdout.buffer) as file:
            write_columns(file, dict(zip(names, results, strict=True)))
