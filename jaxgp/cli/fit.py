"""`jaxgp fit`."""

import importlib.util
import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from jaxgp.cli.display import note, show_model
from jaxgp.cli.errors import check_output, plain_errors
from jaxgp.cli.options import (
    DateFormat,
    Decimal,
    Encoding,
    Json,
    MaxTime,
    Method,
    Seed,
    Sheet,
    Table,
    Target,
    estimator,
)


def fit(
    table: Table,
    target: Target,
    output: Annotated[Path | None, Option("--output", "-o", help="Save the model here, as JSON.")] = None,
    plot: Annotated[Path | None, Option(help="Draw the fit in this .png, .pdf or .svg file.")] = None,
    as_json: Json = False,
    columns: Annotated[
        list[str] | None, Option(help="A column to use; can be repeated. Default: all with numbers.")
    ] = None,
    drop: Annotated[list[str] | None, Option(help="A column to leave out; can be repeated.")] = None,
    weight: Annotated[str | None, Option(help="The column of the rows' weights.")] = None,
    unit: Annotated[
        list[str] | None, Option(help="A column's unit, such as speed=m/s; give one for every column.")
    ] = None,
    strategy: Method = "auto",
    max_time: MaxTime = None,
    generations: Annotated[int | None, Option(help="Steps to search, in place of seconds.")] = None,
    seed: Seed = 0,
    loss: Annotated[str | None, Option(help="squared, absolute, huber, relative or log.")] = None,
    operators: Annotated[
        str | None, Option(help="What formulas may use, such as '+ - * / sin; cube(x) = x**3'.")
    ] = None,
    max_size: Annotated[int | None, Option(help="The most nodes in a formula.")] = None,
    constraints: Annotated[str | None, Option(help="""JSON, such as '{"pow": [-1, 1]}'.""")] = None,
    nested_constraints: Annotated[str | None, Option(help="""JSON, such as '{"sin": {"sin": 0}}'.""")] = None,
    complexity_of_operators: Annotated[str | None, Option(help="""JSON, such as '{"sin": 3}'.""")] = None,
    guess: Annotated[list[str] | None, Option(help="A formula to start from; can be repeated.")] = None,
    model_selection: Annotated[str | None, Option(help="best, accuracy or score.")] = None,
    formula: Annotated[str | None, Option(help="Fit this formula's parameters, and search for none.")] = None,
    start: Annotated[list[str] | None, Option(help="A parameter's first value, such as b=2.")] = None,
    checkpoint: Annotated[Path | None, Option(help="Keep the search here, and go on from it.")] = None,
    device: Annotated[str | None, Option(help="auto, cpu, gpu, tpu or all.")] = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    date_format: DateFormat = None,
) -> None:
    """Find a formula for one column, and print it last."""
    with plain_errors():
        written = [path for path in (output, plot, checkpoint) if path]
        for path in written:
            check_output(path, table)
        if len({path.resolve() for path in written}) < len(written):
            raise ValueError("--output, --plot and --checkpoint each need a file of their own")
        limits = {
            "constraints": constraints,
            "nested_constraints": nested_constraints,
            "complexity_of_operators": complexity_of_operators,
        }
        model = estimator(
            strategy,
            seed,
            max_time=max_time,
            generations=generations,
            loss=loss,
            operators=operators,
            max_size=max_size,
            guesses=guess or None,
            model_selection=model_selection,
            expression=formula,
            start={name: _number(name, value) for name, value in _pairs("start", start).items()} or None,
            checkpoint=checkpoint,
            device=device,
            **{name: text and _from_json(name, text) for name, text in limits.items()},
        )
        if plot:
            _check_plot(plot)
        if unit and (formula or strategy == "gmdh"):
            raise ValueError("--unit applies only to a search for a formula")
        from jaxgp import read_table

        X, y, weights = read_table(
            table,
            target,
            columns=columns or (_named_in(formula, operators) if formula else None),
            drop=drop or (),
            weight=weight,
            sheet=sheet,
            decimal=decimal,
            encoding=encoding,
            date_format=date_format,
        )
        units = _pairs("unit", unit)
        model.fit(X, y, weights, **({"y_units": units.pop(y.name, None), "X_units": units} if units else {}))
        for name, meant in {**model.X_units_, y.name: model.y_units_}.items() if unit else ():
            note(f"The unit of {name} is {meant or 'not given'}")
        try:
            if output:
                model.save(output)
        finally:  # whichever of the two fails, the other has the result
            for line in str(model.constants()).splitlines() if unit else ():
                note(line)
            show_model(model, as_json)
        if plot:
            model.plot(X, y).savefig(plot, dpi=150)


def _named_in(formula: str, operators: str | None) -> Callable[[str], bool]:
    """A gap in a column that a known formula does not use must cost no row."""
    from jaxgp import Formula
    from jaxgp.estimators.parameters import resembles

    names = Formula.parse(formula, None, operators).variables
    return lambda column: any(resembles(name, column) for name in names)


def _pairs(option: str, given: list[str] | None) -> dict[str, str]:
    if wrong := [pair for pair in given or () if "=" not in pair]:
        raise ValueError(f"--{option} takes name=value, not {wrong[0]!r}")
    return {name.strip(): value for name, _, value in (pair.rpartition("=") for pair in given or ())}


def _number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"--start needs a number for {name!r}, not {text!r}") from None


def _from_json(name: str, text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"--{name.replace('_', '-')} is not JSON: {error}") from None


def _check_plot(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"The plot {path} must end in .png, .pdf or .svg")
    if not importlib.util.find_spec("matplotlib"):
        raise ValueError("--plot needs matplotlib: pip install 'jaxgp[plot]'")
