"""The arguments and options that commands share, and the estimator that they describe."""

import enum
from pathlib import Path
from typing import Annotated, Any

import typer

import jaxgp


class Mark(enum.StrEnum):
    point = "."
    comma = ","


# Not a Path, which would turn the file ./- into standard input.
Table = Annotated[str, typer.Argument(help="A text, Parquet or Excel table, or - for standard input.")]
Model = Annotated[Path, typer.Argument(help="A model saved by 'jaxgp fit --output'.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="Write here, not to standard output.")]
Index = Annotated[int | None, typer.Option(min=0, help="Another formula of the front; see 'show'.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, for scripts.")]
Target = Annotated[str, typer.Option("--target", "-t", help="The column to explain.")]
Sheet = Annotated[str | None, typer.Option(help="The name of a workbook's sheet.")]
Decimal = Annotated[Mark | None, typer.Option(help="The decimal mark, where 1,234 could mean either.")]
Encoding = Annotated[str | None, typer.Option(help="That of a text file not in UTF-8, such as cp1252.")]
DateFormat = Annotated[str | None, typer.Option(help="Such as %d/%m/%Y, where 01/02/2024 could mean either.")]
Method = Annotated[
    str, typer.Option(help="auto, gp, improved-gp, gep, mixed-dynamic-gep, model-ga, runoff-gp or gmdh.")
]
MaxTime = Annotated[float | None, typer.Option(help="Seconds to search. Default: until it stalls.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Fixes the result.")]
_FLAGS = {"guesses": "guess", "monotonic_cst": "monotonic", "n_components": "features"}


def estimator(strategy: str, seed: int, **options: Any) -> Any:
    """The estimator that the options call for. Those that are None keep their defaults."""
    given = {name: value for name, value in options.items() if value is not None}
    given |= {} if strategy == "auto" else {"strategy": strategy}
    if "expression" in given:
        what, model = "--formula", jaxgp.FormulaRegressor(given["expression"])
    elif given.pop("classify", False):
        what, model = "--classify", jaxgp.SymbolicClassifier(verbose=1)
    elif "n_components" in given:
        what, model = "--features", jaxgp.SymbolicTransformer(verbose=1)
    elif strategy == "gmdh":
        solver = "lstsq" if given.get("loss", "squared") == "squared" else "saga"
        what, model = given.pop("strategy"), jaxgp.GMDHRegressor(solver=solver)
    else:
        what, model = "a search", jaxgp.SymbolicRegressor(verbose=1)
    if others := [name for name in given if name not in model.get_params()]:
        raise ValueError(f"--{_FLAGS.get(others[0], others[0].replace('_', '-'))} does not apply to {what}")
    return model.set_params(random_state=seed, **given)
