"""Opens a file or standard input as cells, whatever its format."""

import contextlib
import io
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from jaxgp.tables.cells import Cells

_PARQUET = b"PAR1\x15"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@contextlib.contextmanager
def open_cells(
    source: str | os.PathLike, needed: Sequence[str], likely: Sequence[str], sheet: str | None
) -> Iterator[Cells]:
    """The `needed` names mark the sheet. Together with the `likely` ones, they mark the header."""
    label = "standard input" if os.fspath(source) == "-" else os.fspath(source)
    with _as_file(source) as path:
        is_parquet = path.suffix.lower() in (".parquet", ".pq")
        with io.BytesIO() if is_parquet and path.is_dir() else path.open("rb") as file:
            start = file.read(8)
        if start.startswith(_WORKBOOKS):
            from jaxgp.tables.workbooks import workbook_cells

            yield workbook_cells(path, label, needed, [*needed, *likely], sheet)
        elif sheet is not None:
            raise ValueError(f"--sheet does not apply, as {label} is not a workbook")
        elif start.startswith(_PARQUET) or is_parquet:
            from jaxgp.tables.parquet import parquet_cells

            yield parquet_cells(path, label)
        else:
            from jaxgp.tables.text import text_cells

            yield text_cells(path, label, [*needed, *likely])


@contextlib.contextmanager
def _as_file(source: str | os.PathLike) -> Iterator[Path]:
    """A pipe is copied to a temporary file, as a table is read more than once."""
    is_stdin = os.fspath(source) == "-"
    if not is_stdin and (Path(source).is_file() or Path(source).is_dir()):
        yield Path(source)
        return
    with tempfile.TemporaryDirectory(prefix="jaxgp-") as folder:
        copy = Path(folder, "table")
        with (
            contextlib.nullcontext(sys.stdin.buffer) if is_stdin else Path(source).open("rb") as pipe,
            copy.open("wb") as file,
        ):
            shutil.copyfileobj(pipe, file)
        yield copy
