"""The arguments and options that commands share, and the estimator that they describe."""

import enum
from pathlib import Path
from typing import Annotated, Any

import typer


class Mark(enum.StrEnum):
    point = "."
    comma = ","


# Not a Path, which would turn the file ./- into standard input.
Table = Annotated[
    str, typer.Argument(help="A CSV, TSV, Parquet or Excel file with a header, or - for standard input.")
]
Model = Annotated[Path, typer.Argument(help="A model saved by 'jaxgp fit --output'.")]
Target = Annotated[str, typer.Option("--target", "-t", help="The column to explain.")]
Sheet = Annotated[str | None, typer.Option(help="The name of a workbook's sheet.")]
Decimal = Annotated[Mark | None, typer.Option(help="The decimal mark, where 1,234 could mean either.")]
Method = Annotated[
    str, typer.Option(help="auto, gp, improved-gp, gep, mixed-dynamic-gep, model-ga, runoff-gp or gmdh.")
]
MaxTime = Annotated[float | None, typer.Option(help="Seconds to search. Default: until it stalls.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Fixes the result.")]


def estimator(strategy: str, seed: int, **search: Any) -> Any:
    from jaxgp import GMDHRegressor, SymbolicRegressor

    if strategy != "gmdh":
        return SymbolicRegressor(strategy=strategy, random_state=seed, verbose=1, **search)
    if given := [name for name, value in search.items() if value is not None]:
        raise ValueError(f"--{given[0].replace('_', '-')} does not apply to gmdh")
    return GMDHRegressor(random_state=seed)
