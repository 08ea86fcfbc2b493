"""`jaxgp export`."""

import contextlib
import sys
from typing import Annotated

import typer

from jaxgp.cli.errors import check_output, plain_errors
from jaxgp.cli.options import Index, Model, Output


def export(
    model: Model,
    to: Annotated[
        str, typer.Option(help="text, latex, latex-table, sympy, numpy, jax, torch, c or spreadsheet.")
    ],
    output: Output = None,
    index: Index = None,
) -> None:
    """Write a model's formula as source code that needs no jaxgp."""
    with plain_errors():
        check_output(output, model)
        from jaxgp import SymbolicRegressor, load
        from jaxgp.storage.files import replacing

        fitted = load(model)
        if to == "latex-table" and not isinstance(fitted, SymbolicRegressor):
            raise ValueError("Only a model with a front has a table; use --to latex")
        source = fitted.latex_table() if to == "latex-table" else fitted.export(to, index)
        with replacing(output) if output else contextlib.nullcontext(sys.stdout) as file:
            file.write(source.rstrip("\n") + "\n")
