"""The commands. Results go to standard output, and all else to standard error."""

import contextlib
import enum
import os
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from jaxgp.cli.display import note, show_backtest, show_model, text_of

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
Target = Annotated[str, typer.Option("--target", "-t", help="The column to explain.")]
Method = Annotated[
    str, typer.Option(help="auto, gp, improved-gp, gep, mixed-dynamic-gep, model-ga, runoff-gp or gmdh.")
]
MaxTime = Annotated[float | None, typer.Option(help="Seconds to search. Default: until it stalls.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Fixes the result.")]
Decimal = Annotated[Mark | None, typer.Option(help="The decimal mark, where 1,234 could mean either.")]


@app.command()
def fit(
    table: Table,
    target: Target,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save the model here, as JSON.")
    ] = None,
    drop: Annotated[list[str] | None, typer.Option(help="A column to leave out; can be repeated.")] = None,
    strategy: Method = "auto",
    max_time: MaxTime = None,
    seed: Seed = 0,
    operators: Annotated[
        str | None, typer.Option(help="What formulas may use, such as '+ - * / sin'.")
    ] = None,
    max_size: Annotated[int | None, typer.Option(help="The most nodes in a formula.")] = None,
    decimal: Decimal = None,
) -> None:
    """Find a formula for one column, and print it last."""
    with _plain_errors():
        _check_output(output, table)
        from jaxgp.cli.tables import read_for_fitting

        X, y = read_for_fitting(table, target, drop or (), decimal)
        model = _estimator(strategy, seed, max_time=max_time, operators=operators, max_size=max_size).fit(
            X, y
        )
        show_model(model)
        if output:
            model.save(output)


@app.command()
def forecast(
    table: Table,
    target: Target,
    lags: Annotated[int, typer.Option(min=1, help="How many earlier values each one may depend on.")] = 3,
    steps: Annotated[int, typer.Option(min=1, help="How far ahead to forecast.")] = 1,
    outside: Annotated[
        list[str] | None,
        typer.Option(help="Another column to use, filled in for the rows to come; can be repeated."),
    ] = None,
    backtest: Annotated[int, typer.Option(min=0, help="First test on this many of the last rows.")] = 0,
    strategy: Method = "auto",
    max_time: MaxTime = None,
    seed: Seed = 0,
    decimal: Decimal = None,
) -> None:
    """Continue a column whose rows are in order of time, as CSV."""
    with _plain_errors():
        from jaxgp import Forecaster
        from jaxgp.cli.tables import read_series

        series, known, to_come = read_series(table, target, outside or (), steps, decimal)
        model = Forecaster(_estimator(strategy, seed, max_time=max_time), lags)
        if backtest:
            show_backtest(model.backtest(series, known, test_size=backtest, horizon=steps), steps)
        for line in text_of(model.fit(series, known).estimator_).splitlines():
            note(line)
        lines = [f"{step},{value}" for step, value in enumerate(model.forecast(steps, to_come).tolist(), 1)]
        print("step,forecast", *lines, sep="\n")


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
    """Write a prediction for each row of a table, as CSV."""
    with _plain_errors():
        _check_output(output, table, model)
        import pandas as pd

        from jaxgp import load
        from jaxgp.cli.tables import read_for_predicting
        from jaxgp.estimators.files import replacing

        fitted = load(model)
        if index is not None and not hasattr(fitted, "formulas_"):
            raise ValueError("A GMDH network has no front, so --index does not apply")
        needed = (fitted.formula(index) if hasattr(fitted, "formulas_") else fitted.network_).variables
        X = read_for_predicting(table, needed, fitted.columns_, decimal)
        complete = X.dropna()
        predictions = pd.Series(float("nan"), X.index, name="prediction")
        if len(complete):
            rows = complete.reindex(columns=fitted.columns_, fill_value=0)
            predictions[complete.index] = (
                fitted.predict(rows) if index is None else fitted.predict(rows, index)
            )
        with replacing(output) if output else contextlib.nullcontext(sys.stdout) as file:
            predictions.to_csv(file, index=False, na_rep="NaN", lineterminator="\n")


@app.command()
def show(model: Model) -> None:
    """Print a model's front, and its chosen formula last."""
    with _plain_errors():
        from jaxgp import load

        show_model(load(model))


def _estimator(strategy: str, seed: int, **search: Any) -> Any:
    from jaxgp import GMDHRegressor, SymbolicRegressor

    if strategy != "gmdh":
        return SymbolicRegressor(strategy=strategy, random_state=seed, verbose=1, **search)
    if given := [name for name, value in search.items() if value is not None]:
        raise ValueError(f"--{given[0].replace('_', '-')} does not apply to gmdh")
    return GMDHRegressor(random_state=seed)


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
