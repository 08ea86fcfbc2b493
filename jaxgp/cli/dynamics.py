"""`jaxgp dynamics`."""

from pathlib import Path
from typing import Annotated

import typer

from jaxgp.cli.display import show_model
from jaxgp.cli.errors import check_output, plain_errors
from jaxgp.cli.fit import check_plot
from jaxgp.cli.options import DateFormat, Decimal, Encoding, Json, MaxTime, Seed, Sheet, Table

Names = list[str] | None


def dynamics(
    table: Table,
    time: Annotated[str, typer.Option("--time", "-t", help="The column of the times. Dates count in days.")],
    state: Annotated[
        Names, typer.Option(help="A measured state; can be repeated. Default: every other column.")
    ] = None,
    inputs: Annotated[Names, typer.Option("--input", help="An outside input; can be repeated.")] = None,
    trajectory: Annotated[
        str | None, typer.Option(help="The column that numbers the trajectories, if there are several.")
    ] = None,
    order: Annotated[int, typer.Option(min=1, max=2, help="2 if only positions were measured.")] = 1,
    operators: Annotated[
        str | None, typer.Option(help="Such as '+ - *' for polynomials alone. Default: all.")
    ] = None,
    max_terms: Annotated[int, typer.Option(min=1, help="The most terms of one equation.")] = 6,
    interpolation: Annotated[
        str, typer.Option(help="Of the inputs between rows: auto, cubic, linear or hold.")
    ] = "auto",
    max_time: MaxTime = None,
    seed: Seed = 0,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Save the model as JSON.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw the data and the simulation to this file.")] = None,
    as_json: Json = False,
    sheet: Sheet = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    date_format: DateFormat = None,
) -> None:
    """Find the differential equations that drive a time series, and print them last."""
    with plain_errors():
        for path in output, plot:
            check_output(path, table)
        if plot:
            check_plot(plot)
            if output and output.resolve() == plot.resolve():
                raise ValueError("--output and --plot each need a file of their own")
        from jaxgp import DynamicsRegressor, read_table
        from jaxgp.tables.names import positions

        others = [*(inputs or ()), *filter(None, [trajectory])]
        if len(set(named := [*(state or ()), *others])) < len(named):
            raise ValueError("A column can be only one of a state, an input and the trajectory's number")
        frame, t, _ = read_table(
            table,
            time,
            columns=named if state else None,
            sheet=sheet,
            decimal=decimal,
            encoding=encoding,
            date_format=date_format,
        )
        others = [frame.columns[at] for at in positions(others, list(frame.columns))]
        runs = [rows for _, rows in frame.groupby(others[-1], sort=False)] if trajectory else [frame]
        X, times = [rows.drop(columns=others) for rows in runs], [t[rows.index] for rows in runs]
        for each in times:
            for row in each.index[each.diff() <= 0][:1]:
                hint = "" if trajectory else ", or number the trajectories for --trajectory"
                raise ValueError(f"The time in row {row} is not after the one before; sort the rows{hint}")
        outside = [rows[others[: len(inputs)]] for rows in runs] if inputs else None
        model = DynamicsRegressor(
            order=order,
            operators=operators,
            max_terms=max_terms,
            interpolation=interpolation,
            max_time=max_time,
            verbose=1,
            random_state=seed,
        ).fit(X, times, outside)
        try:
            if output:
                model.save(output)
        finally:  # whichever of the two fails, the other has the result
            show_model(model, as_json)
        if plot:
            model.plot(X, times, outside).savefig(plot, dpi=150)
