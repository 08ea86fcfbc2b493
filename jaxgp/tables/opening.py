"""Opens a file or standard input as cells, whatever its format."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from jaxgp.tables.cells import Cells
from jaxgp.tables.parquet import parquet_cells
from jaxgp.tables.text import text_cells
from jaxgp.tables.workbooks import workbook_cells

_COMPRESSIONS = {b"\x1f\x8b\x08": "gzip", b"BZh": "bz2", b"\x28\xb5\x2f": "zstd"}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@contextlib.contextmanager
def open_cells(
    source: str | os.PathLike, names: Sequence[str], sheet: str | None, encoding: str | None
) -> Iterator[Cells]:
    """The `names` that the user needs mark the sheet and the header."""
    path, is_stdin = Path(source), os.fspath(source) == "-"
    label = "standard input" if is_stdin else os.fspath(source)
    with contextlib.ExitStack() as stack:

        def copied(parts: Iterable[bytes]) -> Path:
            copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="jaxgp-")), "table")
            with copy.open("wb") as file:
                file.writelines(parts)
            return copy

        if is_stdin or not (path.is_file() or path.is_dir()):  # a table is read more than once
            path = copied(sys.stdin.buffer if is_stdin else stack.enter_context(path.open("rb")))
        if compression := _COMPRESSIONS.get(_signature(path)[:3]):
            try:
                stream = stack.enter_context(pa.input_stream(path, compression))
                path = copied(iter(lambda: stream.read(2**20), b""))
            except OSError as error:
                raise ValueError(f"{label} cannot be decompressed: {error}") from None
        if _signature(path).startswith(_WORKBOOKS):
            yield workbook_cells(path, label, names, sheet)
        elif sheet is not None:
            raise ValueError(f"--sheet does not apply, as {label} is not a workbook")
        elif _signature(path) == b"PAR1\x15" or path.suffix.lower() in (".parquet", ".pq"):
            yield parquet_cells(path, label)
        else:
            try:
                if encoding:
                    path = copied(_decoded(path, encoding))
                yield text_cells(path, label, names)
            except UnicodeError as error:
                cause = f"is not a table in {encoding or 'UTF-8'} text ({getattr(error, 'reason', error)})"
                raise ValueError(f"{label} {cause}; name its --encoding, such as cp1252 or utf-16") from None


def _decoded(path: Path, encoding: str) -> Iterator[bytes]:
    try:
        with path.open(encoding=encoding) as file:
            yield from map(str.encode, file)
    except LookupError:
        raise ValueError(f"Unknown --encoding {encoding!r}; try cp1252 or utf-16") from None


def _signature(path: Path) -> bytes:
    if path.is_dir():
        return b""
    with path.open("rb") as file:
        return file.read(5)
