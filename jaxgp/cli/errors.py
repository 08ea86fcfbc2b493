"""Errors and warnings as plain lines on standard error."""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import typer

from jaxgp.cli.display import note
from jaxgp.tables.notes import TableWarning


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    with warnings.catch_warnings(action="always", category=TableWarning):
        warnings.showwarning = lambda message, category, *_, **__: note(
            str(message) if category is TableWarning else f"Warning: {message}"
        )
        try:
            yield
        except BrokenPipeError:
            raise
        except (ValueError, IndexError, OSError) as error:
            names_a_file = isinstance(error, OSError) and error.filename
            note(f"Error: {error.filename}: {error.strerror}" if names_a_file else f"Error: {error}")  # type: ignore[union-attr]
            raise typer.Exit(1) from None


def check_output(output: Path | None, *inputs: str | Path) -> None:
    """Refuse before the work, rather than after it."""
    if output is None:
        return
    if output.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet"):
        raise ValueError(f"The output is text, so {output} would not open; name a .csv, .tsv or .json file")
    if output.is_dir():
        raise ValueError(f"The output {output} is a folder; give a file name")
    if not os.access(output if output.exists() else output.parent, os.W_OK):
        raise ValueError(f"Cannot write {output}: its folder does not exist, or it is read-only")
    for source in inputs:
        with contextlib.suppress(OSError):  # one of the two is no file
            status = os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).stat()
            if output.is_file() and os.path.samestat(output.stat(), status):
                raise ValueError(f"The output would overwrite the input {output}")
