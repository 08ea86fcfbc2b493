"""`jaxgp forecast`."""

from typing import Annotated

import typer
lazy import numpy as np
lazy from pandas import DataFrame, Series

from jaxgp.cli.display import lines_of, note, show_backtest
from jaxgp.cli.errors import plain_errors
from jaxgp.cli.options import (
    DateFormat,
    Decimal,
    Encoding,
    MaxTime,
    Method,
    Seed,
    Sheet,
    Table,
    Target,
    estimator,
)
from jaxgp.tables.notes import rows_in_words
lazy from jaxgp import Forecaster
lazy from jaxgp.estimators.timeline import order_of, times_in
lazy from jaxgp.tables.reading import read_series

LONGEST_HORIZON = 100
"""The most steps of the trial forecasts by which the formula is chosen."""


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
    keep_order: Annotated[
        bool, typer.Option("--keep-order", help="Take the rows as they stand, whatever their dates.")
    ] = False,
    strategy: Method = "auto",
    max_time: MaxTime = None,
    seed: Seed = 0,
    sheet: Sheet = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    date_format: DateFormat = None,
) -> None:
    """Continue a column beyond its latest date, or else its last row, as CSV."""
    with plain_errors():
        how = {"sheet": sheet, "decimal": decimal, "encoding": encoding, "date_format": date_format}
        numbers, texts = read_series(table, [target, *(outside or ())], **how)
        if not numbers.columns.is_unique:
            raise ValueError("An outside column must differ from the target and from the others")
        filled = numbers.dropna(how="all").index
        rows, numbers = len(numbers), numbers.loc[filled[0] : filled[-1]]
        if blanks := rows - len(numbers):
            note(f"Skipped {rows_in_words(blanks)} with no number, before the first or after the last")
        if not keep_order:
            others = texts.loc[numbers.index].drop(columns=numbers.columns[0])
            numbers = _in_time_order(numbers, others, date_format)
        series, known, to_come = _past_and_future(numbers, steps)
        model = Forecaster(estimator(strategy, seed, max_time=max_time), lags, min(steps, LONGEST_HORIZON))
        if backtest:
            show_backtest(model.backtest(series, known, test_size=backtest, horizon=steps), steps)
        for line in lines_of(model.fit(series, known).estimator_):
            note(line)
        lines = [f"{step},{value}" for step, value in enumerate(model.forecast(steps, to_come).tolist(), 1)]
        print("step,forecast", *lines, sep="\n")


def _in_time_order(numbers: DataFrame, texts: DataFrame, date_format: str | None) -> DataFrame:
    try:
        if (times := times_in(texts, date_format)) is None:
            if len(texts.columns) >= len(numbers.columns):
                note("Found no dates, so the rows are taken to run from the oldest to the latest")
            return numbers
        times = times[times.notna() | numbers.notna().any(axis=1)]  # the others are headings
        rows = times.index[order_of(times)]
    except ValueError as error:
        raise ValueError(f"{error}. --keep-order takes the rows as they stand") from None
    if not rows.is_monotonic_increasing:
        note(f"Sorted the rows by {times.name!r}")
    return numbers.loc[rows]


def _past_and_future(table: DataFrame, steps: int) -> tuple[Series, DataFrame | None, DataFrame | None]:
    """The series in the first column, and any outside columns: beside it, and for the `steps` to come."""
    target, *outside = table.columns
    end = len(table.loc[: table[target].last_valid_index()])
    past, to_come = table.iloc[:end], table.iloc[end : end + steps, 1:]
    if outside and len(to_come) < steps:
        raise ValueError(f"{steps} steps need the outside columns on {steps} rows after the last {target!r}")
    for name, values in [*past.items(), *to_come.items()]:
        if not (is_finite := np.isfinite(values)).all():
            row = is_finite.idxmin()
            raise ValueError(f"The column {name!r} has a gap at row {row}; a series cannot skip rows")
    past, to_come = past.reset_index(drop=True), to_come.reset_index(drop=True)
    return past[target], *((past[outside], to_come) if outside else (None, None))
