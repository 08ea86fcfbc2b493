"""`jaxgp fit`, `predict` and `show`. Results go to standard output, and all else to standard error."""

import contextlib
import enum
import os
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from jaxgp.cli.display import note, show_front

app = typer.Typer(
    help="Symbolic regression: give it a table, get back the formula.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


class Mark(enum.StrEnum):
    point = "."
    comma = ","


Table = Annotated[Path, typer.Argument(help="A CSV, TSV or Parquet file with a header.")]
Model = Annotated[Path, typer.Argument(help="A model saved by 'jaxgp fit --output'.")]
Decimal = Annotated[Mark | None, typer.Option(help="The decimal mark, where 1,234 could mean either.")]


@app.command()
def fit(
    table: Table,
    target: Annotated[str, typer.Option("--target", "-t", help="The column to explain.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save the model here, as JSON.")
    ] = None,
    drop: Annotated[list[str] | None, typer.Option(help="A column to leave out; can be repeated.")] = None,
    max_time: Annotated[
        float | None, typer.Option(help="Seconds to search. Default: until it stalls.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Fixes the result.")] = 0,
    operators: Annotated[
        str | None, typer.Option(help="What formulas may use, such as '+ - * / sin'.")
    ] = None,
    max_size: Annotated[int | None, typer.Option(help="The most nodes in a formula. Default: 64.")] = None,
    decimal: Decimal = None,
) -> None:
    """Find a formula for one column in terms of the others, and print it last."""
    with _plain_errors():
        _check_output(output, table)
        from jaxgp.cli.tables import read_for_fitting

        X, y = read_for_fitting(table, target, drop or (), decimal)
        from jaxgp import SymbolicRegressor

        given = {
            name: v for name, v in {"operators": operators, "max_size": max_size}.items() if v is not None
        }
        model = (
            SymbolicRegressor(max_time=max_time, random_state=seed, verbose=1).set_params(**given).fit(X, y)
        )
        show_front(model)
        if output:
            model.save(output)


@app.command()
def predict(
    model: Model,
    table: Table,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write here, not to standard output.")
    ] = None,
    index: Annotated[
        int | None, typer.Option(min=0, help="Another formula of the front; see 'show'.")
    ] = None,
    decimal: Decimal = None,
) -> None:
    """Write a CSV column 'prediction', with a line for each row of the table."""
    with _plain_errors():
        _check_output(output, table, model)
        import pandas as pd

        from jaxgp import load
        from jaxgp.cli.tables import read_for_predicting
        from jaxgp.estimators.files import replacing

        fitted = load(model)
        formula = fitted.formula(index)
        X = read_for_predicting(table, formula.variables, formula.columns, decimal)
        complete = X.dropna()
        predictions = pd.Series(float("nan"), X.index, name="prediction")
        if len(complete):
            rows = complete.reindex(columns=formula.columns, fill_value=0)
            predictions[complete.index] = fitted.predict(rows, index)
        with replacing(output) if output else contextlib.nullcontext(sys.stdout) as file:
            predictions.to_csv(file, index=False, na_rep="NaN", lineterminator="\n")


@app.command()
def show(model: Model) -> None:
    """Print a model's front of size against error, and its chosen formula last."""
    with _plain_errors():
        from jaxgp import load

        show_front(load(model))


def _check_output(output: Path | None, *inputs: Path) -> None:
    """Refuse before the work, rather than after it."""
    if output is None:
        return
    if output.is_dir():
        raise ValueError(f"The output {output} is a folder; give a file name")
    if not os.access(output if output.exists() else output.parent, os.W_OK):
        raise ValueError(f"Cannot write {output}: its folder does not exist, or it is read-only")
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"The output would overwrite the input {output}")


@contextlib.contextmanager
def _plain_errors() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
        try:
            yield
        except BrokenPipeError:
            raise
        except (ValueError, IndexError, OSError) as error:
            names_a_file = isinstance(error, OSError) and error.filename
            note(f"Error: {error.filename}: {error.strerror}" if names_a_file else f"Error: {error}")  # type: ignore[union-attr]
            raise typer.Exit(1) from None
