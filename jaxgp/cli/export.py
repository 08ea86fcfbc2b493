"""`jaxgp export`."""

from typing import Annotated, Any

import typer

from jaxgp.cli.display import parts_of
from jaxgp.cli.errors import plain_errors
from jaxgp.cli.options import Index, Model, Output
from jaxgp.cli.outputs import check_outputs, opened
lazy from jaxgp import SymbolicRegressor, load
lazy from jaxgp.estimators.formula_set import FormulaSet


def export(
    model: Model,
    to: Annotated[
        str, typer.Option(help="text, latex, latex-table, sympy, numpy, jax, torch, c or spreadsheet.")
    ],
    output: Output = None,
    index: Index = None,
    of: Annotated[
        str | None, typer.Option(help="The target, the class or the feature's number, of several.")
    ] = None,
    group: Annotated[
        str | None, typer.Option(help="Fill in this group's numbers, which are else inputs.")
    ] = None,
) -> None:
    """Write a model's formula as source code that needs no jaxgp."""
    with plain_errors():
        check_outputs(model, output=output)
        if hasattr(fitted := load(model), "targets_"):
            fitted, of = _one(dict(zip(fitted.targets_, fitted.estimators_, strict=True)), of), None
        if to == "latex-table" and not isinstance(fitted, SymbolicRegressor):
            raise ValueError("Only a model with a front has a table; use --to latex")
        source = fitted.latex_table() if to == "latex-table" else _source(fitted, to, index, of, group)
        with opened(output) as file:
            file.write(source.rstrip("\n") + "\n")


def _source(fitted: Any, language: str, index: int | None, of: str | None, group: str | None) -> str:
    if group is not None and not hasattr(fitted, "groups_"):
        raise ValueError("--group applies only to a model that was fitted with --group-by")
    if index is not None and isinstance(fitted, FormulaSet):
        raise ValueError("This model has no front, so --index does not apply")
    if isinstance(fitted.formula(), list):
        return _one(parts_of(fitted), of).export(language)
    if of is not None:
        raise ValueError("This model has only one formula, so --of does not apply")
    if group is not None:
        return fitted.formula(index, group).export(language)
    return fitted.export(language) if index is None else fitted.export(language, index)


def _one(parts: dict[str, Any], name: str | None) -> Any:
    if name not in parts:
        raise ValueError(
            f"The model has several formulas; give --of with one of {', '.join(map(repr, parts))}"
        )
    return parts[name]
