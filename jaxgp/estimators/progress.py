"""A line that shows a search's best formula so far, in a terminal or a notebook. In a pipe it is silent."""

import contextlib
import time
from collections.abc import Callable, Iterator

lazy from IPython.display import display
lazy from rich.console import Console
lazy from rich.text import Text

from jaxgp.estimators.summary import printable

PAUSE = 0.25
"""Seconds between updates."""
Show = Callable[[Callable[[], str]], None]
"""Takes a function that describes the search, and calls it only when the line is due."""


@contextlib.contextmanager
def progress(verbose: int) -> Iterator[Show]:
    started = due = time.monotonic()
    with _line() if verbose else contextlib.nullcontext() as write:

        def show(describe: Callable[[], str]) -> None:
            nonlocal due
            if write and (now := time.monotonic()) >= due:
                write(f"{now - started:.0f} s, {printable(describe())}")
                due = now + PAUSE

        yield show


@contextlib.contextmanager
def _line() -> Iterator[Callable[[str], None] | None]:
    console = Console(stderr=True)
    if console.is_jupyter:
        handle = display({"text/plain": "Starting"}, raw=True, display_id=True)
        try:
            yield lambda text: handle.update({"text/plain": text}, raw=True)
        finally:
            handle.update({"text/plain": ""}, raw=True)
    elif console.is_terminal:
        with console.status("Starting. Ctrl-C will keep the best so far") as status:
            yield lambda text: status.update(Text(text))
    else:
        yield None
