"""`jaxgp fit`."""

from pathlib import Path
from typing import Annotated

import typer

from jaxgp.cli.display import show_model
from jaxgp.cli.errors import check_output, plain_errors
from jaxgp.cli.options import Decimal, MaxTime, Method, Seed, Sheet, Table, Target, estimator


def fit(
    table: Table,
    target: Target,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save the model here, as JSON.")
    ] = None,
    columns: Annotated[
        list[str] | None, typer.Option(help="A column to use; can be repeated. Default: all with numbers.")
    ] = None,
    drop: Annotated[list[str] | None, typer.Option(help="A column to leave out; can be repeated.")] = None,
    weight: Annotated[str | None, typer.Option(help="The column of the rows' weights.")] = None,
    strategy: Method = "auto",
    max_time: MaxTime = None,
    seed: Seed = 0,
    operators: Annotated[
        str | None, typer.Option(help="What formulas may use, such as '+ - * / sin'.")
    ] = None,
    max_size: Annotated[int | None, typer.Option(help="The most nodes in a formula.")] = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
) -> None:
    """Find a formula for one column, and print it last."""
    with plain_errors():
        check_output(output, table)
        from jaxgp import read_table

        X, y, weights = read_table(
            table,
            target,
            columns=columns or None,
            drop=drop or (),
            weight=weight,
            sheet=sheet,
            decimal=decimal,
        )
        model = estimator(strategy, seed, max_time=max_time, operators=operators, max_size=max_size)
        show_model(model.fit(X, y, weights))
        if output:
            model.save(output)
