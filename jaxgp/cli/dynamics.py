"""`jaxgp dynamics`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from jaxgp.cli.errors import plain_errors
from jaxgp.cli.options import DateFormat, Decimal, Encoding, Json, MaxTime, Seed, Sheet, Table
from jaxgp.cli.outputs import check_outputs, deliver
lazy from jaxgp import DynamicsRegressor, read_table
lazy from jaxgp.tables.names import positions

Names = list[str] | None


def dynamics(
    table: Table,
    time: Annotated[str, typer.Option("--time", "-t", help="The column of the times. Dates count in days.")],
    state: Annotated[
        Names, typer.Option(help="A measured state; can be repeated. Default: every other column.")
    ] = None,
    inputs: Annotated[Names, typer.Option("--input", help="An outside input; can be repeated.")] = None,
    trajectory: Annotated[
        str | None, typer.Option(help="The column that tells several trajectories apart.")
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
        check_outputs(table, output=output, plot=plot)
        how = {"sheet": sheet, "decimal": decimal, "encoding": encoding, "date_format": date_format}
        data = _trajectories(table, time, state or [], inputs or [], trajectory, **how)
        model = DynamicsRegressor(
            order=order,
            operators=operators,
            max_terms=max_terms,
            interpolation=interpolation,
            max_time=max_time,
            verbose=1,
            random_state=seed,
        )
        deliver(model.fit(*data), data, output, plot, as_json)


def _trajectories(
    table: str, time: str, states: list[str], inputs: list[str], trajectory: str | None, **how: Any
) -> tuple[list, list, list | None]:
    """The states, the times and any inputs, each as a list by trajectory. The time may be an input too."""
    labels = [trajectory] if trajectory else []
    if len(set(named := [*states, *inputs, *labels])) < len(named):
        raise ValueError("A column can be only one of a state, an input and the trajectory's number")
    columns = [*states, *(name for name in inputs if name != time)] if states else None
    frame, t, _ = read_table(table, time, columns=columns, labels=labels, **how)
    frame = frame.join(t)
    inputs, labels = (list(frame.columns[positions(names, list(frame))]) for names in (inputs, labels))
    runs = [rows for _, rows in frame.groupby(labels[0], sort=False)] if labels else [frame]
    for rows in runs:
        for row in rows.index[rows[t.name].diff() <= 0][:1]:
            hint = "" if labels else ", or number the trajectories for --trajectory"
            raise ValueError(f"The time in row {row} is not after the one before; sort the rows{hint}")
    X = [rows.drop(columns=[t.name, *inputs, *labels]) for rows in runs]
    return X, [rows[t.name] for rows in runs], [rows[inputs] for rows in runs] if inputs else None
