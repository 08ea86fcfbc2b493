"""A line on standard error that shows how a search is going. It stays silent in a pipe or a log."""

import contextlib
import time
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress(verbose: int) -> Iterator[Callable[[int, float], None]]:
    """Gives a function to call with the step and the best loss."""
    if not verbose:
        yield lambda step, loss: None
        return
    from rich.console import Console

    started, hint = time.monotonic(), "[dim]Ctrl-C keeps the best so far"
    with Console(stderr=True).status("Starting") as status:
        yield lambda step, loss: status.update(
            f"{time.monotonic() - started:.0f} s, step {step}, best loss {loss:.4g}  {hint}"
        )
