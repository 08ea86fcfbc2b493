"""The command line. Results go to standard output, and all else to standard error.

Commands import the library lazily, so that `--help` is instant.
"""

import gc
from typing import Annotated

import typer

import jaxgp
from jaxgp.cli import bench, dynamics, export, fit, forecast, predict, show

__all__ = ["app"]

app = typer.Typer(
    help="Symbolic regression: give it a table, get back the formula.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_version(is_asked_for: bool) -> None:
    if is_asked_for:
        print(f"jaxgp {jaxgp.__version__}")
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    gc.set_threshold(200_000)  # importing and searching make millions of objects, and few cycles


_COMMANDS = (
    fit.fit,
    predict.predict,
    show.show,
    export.export,
    forecast.forecast,
    dynamics.dynamics,
    bench.bench,
)
for command in _COMMANDS:
    app.command()(command)
