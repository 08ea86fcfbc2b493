"""How the reader says what it leaves out."""

import inspect
import warnings


class TableWarning(UserWarning):
    """Part of a table was left out, or may not be what it seems."""


def report(message: str) -> None:
    """The warning points at the caller's line, however deep it arises."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(("jaxgp.", "contextlib")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, TableWarning, stacklevel=level)


def rows_in_words(count: int) -> str:
    return "1 row" if count == 1 else f"{count} rows"
