"""`jaxgp bench`."""

from typing import Annotated

import typer

from jaxgp.cli.errors import plain_errors
lazy from jaxgp.genomes.throughput import measure
lazy from jaxgp_kernels.disk_cache import disk_cache


def bench(
    rows: Annotated[int | None, typer.Option(min=1, max=10**8, help="Time only a table this long.")] = None,
    formulas: Annotated[int, typer.Option(min=1, max=10**5, help="How many, with --rows.")] = 1000,
) -> None:
    """Print how many nodes a second the hardware at hand evaluates."""
    with plain_errors():
        line = "{:24} {:9} {:8} {:15} {:>8} {:>9} {:>14}".format
        print(line("device", "back end", "call", "operators", "formulas", "rows", "nodes a second"))
        with disk_cache():
            for *labels, speed in measure([(formulas, rows)] if rows else ()):
                print(line(*labels, f"{speed:.3g}"), flush=True)
