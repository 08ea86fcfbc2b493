"""`jaxgp fit`."""

import contextlib
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from jaxgp.cli import parsing
from jaxgp.cli.display import note
from jaxgp.cli.errors import plain_errors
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
    estimator,
)
from jaxgp.cli.outputs import check_outputs, deliver
lazy from jaxgp import Formula, read_table
lazy from jaxgp.estimators.parameters import resembles
lazy from jaxgp.tables.names import positions


def fit(
    table: Table,
    target: Annotated[list[str], Option("--target", "-t", help="The column to explain; can be repeated.")],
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
    loss: Annotated[str | None, Option(help="squared, absolute, huber, relative, log or poisson.")] = None,
    operators: Annotated[
        str | None, Option(help="What formulas may use, such as '+ - * / sin; cube(x) = x**3'.")
    ] = None,
    max_size: Annotated[int | None, Option(help="The most nodes in a formula.")] = None,
    constraints: Annotated[str | None, Option(help="""JSON, such as '{"pow": [-1, 1]}'.""")] = None,
    nested_constraints: Annotated[str | None, Option(help="""JSON, such as '{"sin": {"sin": 0}}'.""")] = None,
    complexity_of_operators: Annotated[str | None, Option(help="""JSON, such as '{"sin": 3}'.""")] = None,
    guess: Annotated[list[str] | None, Option(help="A formula to start from; can be repeated.")] = None,
    group_by: Annotated[
        str | None, Option(help="One form, with numbers for each value of this column.")
    ] = None,
    template: Annotated[str | None, Option(help="An outer form, such as 'a*x*f(z) + g(w)'.")] = None,
    monotonic: Annotated[
        list[str] | None, Option(help="x=1 to rise with x, or x=-1 to fall; can be repeated.")
    ] = None,
    target_range: Annotated[str | None, Option(help="The formula's bounds, such as 0:1 or 0:.")] = None,
    domain: Annotated[
        list[str] | None, Option(help="Where those hold, such as x=0:20; can be repeated.")
    ] = None,
    classify: Annotated[bool, Option("--classify", help="The target holds classes.")] = False,
    features: Annotated[int | None, Option(help="Find so many features for another model.")] = None,
    model_selection: Annotated[str | None, Option(help="best, accuracy or score.")] = None,
    formula: Annotated[str | None, Option(help="Fit this formula's parameters, and search for none.")] = None,
    start: Annotated[list[str] | None, Option(help="A parameter's first value, such as b=2.")] = None,
    shared: Annotated[
        list[str] | None, Option(help="A parameter of --formula that all groups share.")
    ] = None,
    checkpoint: Annotated[Path | None, Option(help="Keep the search here, and go on from it.")] = None,
    device: Annotated[str | None, Option(help="auto, cpu, gpu, tpu or all.")] = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    date_format: DateFormat = None,
) -> None:
    """Find a formula for one column, and print it last."""
    with plain_errors():
        check_outputs(table, output=output, plot=plot, checkpoint=checkpoint)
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
            start=parsing.numbers("start", start),
            shared=shared or None,
            group_by=group_by,
            template=template,
            monotonic_cst=parsing.numbers("monotonic", monotonic),
            target_range=None if target_range is None else parsing.ends("target-range", target_range),
            domain=parsing.ranges("domain", domain),
            classify=classify or None,
            n_components=features,
            checkpoint=checkpoint,
            device=device,
            **{name: text and parsing.from_json(name, text) for name, text in limits.items()},
        )
        is_search = not (formula or strategy == "gmdh" or classify or features is not None)
        if (unit or len(target) > 1) and not is_search:
            raise ValueError(
                f"{'--unit' if unit else 'A second --target'} applies only to a search for a formula"
            )
        if len(target) > 1 and (plot or unit):
            raise ValueError("--plot and --unit take one target at a time")
        with _hinting_at_groups("group_by" in model.get_params() and not group_by):
            X, y, weights = read_table(
                table,
                target[0] if len(target) == 1 else target,
                labels=target if classify else [group_by] if group_by else (),
                columns=columns or (_named_in(formula, operators) if formula else None),
                drop=drop or (),
                weight=weight,
                sheet=sheet,
                decimal=decimal,
                encoding=encoding,
                date_format=date_format,
            )
        if group_by:  # as the table spells it
            model.set_params(group_by=X.columns[positions([group_by], list(X.columns))[0]])
        units = parsing.pairs("unit", unit)
        model.fit(X, y, weights, **({"y_units": units.pop(y.name, None), "X_units": units} if units else {}))
        for name, meant in {**model.X_units_, y.name: model.y_units_}.items() if unit else ():
            note(f"The unit of {name} is {meant or 'not given'}")
        for line in str(model.constants()).splitlines() if unit else ():
            note(line)
        deliver(model, (X, y), output, plot, as_json)


def _named_in(formula: str, operators: str | None) -> Callable[[str], bool]:
    """Picks the columns that a known formula uses, so that a gap in another costs no row."""
    names = Formula.parse(formula, None, operators).variables
    return lambda column: any(resembles(name, column) for name in names)


@contextlib.contextmanager
def _hinting_at_groups(is_apt: bool) -> Iterator[None]:
    """Suggests --group-by after the first note that a column of text was skipped."""
    show = warnings.showwarning

    def show_with_hint(message: Any, *details: Any, **more: Any) -> None:
        show(message, *details, **more)
        if re.match(r"Skipped the column .*: it holds (text|categories)", str(message)):
            note("If that column tells experiments apart, name it with --group-by")
            warnings.showwarning = show

    warnings.showwarning = show_with_hint if is_apt else show
    try:
        yield
    finally:
        warnings.showwarning = show
