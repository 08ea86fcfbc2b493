"""A line on standard error that shows how a search is going. It stays silent in a pipe or a log."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from jaxgp.evolution.driver import Callback
from jaxgp.evolution.strategy import Report


@contextlib.contextmanager
def progress(target_variance: float) -> Iterator[Callback]:
    from rich.console import Console

    started = time.monotonic()
    with Console(stderr=True).status("Starting") as status:

        def show(generation: int, state: Any, report: Report) -> None:
            r2 = 1 - float(report.best_loss) / (target_variance or 1)  # type: ignore[arg-type]
            seconds = time.monotonic() - started
            status.update(
                f"{seconds:.0f} s, step {generation}, best R² {r2:.6f}  [dim]Ctrl-C keeps the best so far"
            )

        yield show
