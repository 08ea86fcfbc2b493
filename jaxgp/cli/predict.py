"""`jaxgp predict`."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from jaxgp.cli.errors import check_output, plain_errors
from jaxgp.cli.options import Decimal, Model, Sheet, Table


def predict(
    model: Model,
    table: Table,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write here, not to standard output.")
    ] = None,
    index: Annotated[
        int | None, typer.Option(min=0, help="Another formula of the front; see 'show'.")
    ] = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
) -> None:
    """Write a prediction for each row of a table, as CSV."""
    with plain_errors():
        check_output(output, table, model)
        import numpy as np

        from jaxgp import load
        from jaxgp.estimators.files import replacing
        from jaxgp.tables.reading import read_for_predicting
        from jaxgp.tables.writing import write_column

        fitted = load(model)
        if index is not None and not hasattr(fitted, "formulas_"):
            raise ValueError("A GMDH network has no front, so --index does not apply")
        needed = (fitted.formula(index) if hasattr(fitted, "formulas_") else fitted.network_).variables
        X, is_complete = read_for_predicting(table, needed, fitted.columns_, sheet, decimal)
        # Matched by name, a frame needs only the columns in use, even if the model was fitted on an array.
        fitted.feature_names_in_ = np.array(fitted.columns_, object)
        if not needed:
            X[fitted.columns_[0]] = 0.0
        predictions = np.full(len(is_complete), np.nan)
        if len(X):
            predictions[is_complete] = fitted.predict(X) if index is None else fitted.predict(X, index)
        with replacing(output) if output else contextlib.nullcontext(sys.stdout) as file:
            write_column(file, "prediction", predictions)
