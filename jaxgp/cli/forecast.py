"""`jaxgp forecast`."""

from typing import Annotated

import typer

from jaxgp.cli.display import lines_of, note, show_backtest
from jaxgp.cli.errors import plain_errors
from jaxgp.cli.options import Decimal, MaxTime, Method, Seed, Sheet, Table, Target, estimator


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
    sheet: Sheet = None,
    decimal: Decimal = None,
) -> None:
    """Continue a column whose rows are in order of time, as CSV."""
    with plain_errors():
        from jaxgp import Forecaster
        from jaxgp.tables.reading import read_series

        series, known, to_come = read_series(table, target, outside or (), steps, sheet, decimal)
        model = Forecaster(estimator(strategy, seed, max_time=max_time), lags)
        if backtest:
            show_backtest(model.backtest(series, known, test_size=backtest, horizon=steps), steps)
        for line in lines_of(model.fit(series, known).estimator_):
            note(line)
        lines = [f"{step},{value}" for step, value in enumerate(model.forecast(steps, to_come).tolist(), 1)]
        print("step,forecast", *lines, sep="\n")
