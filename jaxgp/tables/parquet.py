"""Cells from a Parquet file, of which only the wanted columns are read."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import types

from jaxgp.tables.cells import Cells
from jaxgp.tables.names import tidy

BATCH_CELLS = 2**20
_ROW_LABELS = "__index_level_"
"""Where pandas keeps an index that has no name."""


def parquet_cells(path: Path, label: str) -> Cells:
    """A folder holds the parts of one table. Those whose names start with `.` or `_` are not data."""
    parts = sorted(part for part in path.iterdir() if part.name[0] not in "._") if path.is_dir() else [path]
    if not parts or any(part.is_dir() for part in parts):
        raise ValueError(f"{label} must hold the Parquet files of one table, and no folders")
    schemas, rows = [], 0
    for part in parts:
        with _opened(part, label) as file:
            schemas.append(file.schema_arrow)
            rows += file.metadata.num_rows
        if schemas[-1].names != schemas[0].names:
            raise ValueError(f"{part.name} and {parts[0].name} in {label} have different columns")
    names = [name for name in schemas[0].names if not name.startswith(_ROW_LABELS)]

    def batches(wanted: Sequence[int], _: str | None) -> Iterator[dict[int, pa.ChunkedArray]]:
        chosen, size = [names[at] for at in wanted], max(2**10, BATCH_CELLS // (len(wanted) or 1))
        for part in parts:
            with _opened(part, label) as file:
                for batch in filter(len, file.iter_batches(size, columns=chosen)):
                    yield {at: _as_numbers_or_text(batch[names[at]]) for at in wanted}

    described = (schemas[0].pandas_metadata or {}).get("columns", ())
    categories = [tidy(str(column["name"])) for column in described if column["pandas_type"] == "categorical"]
    return Cells(label, list(map(tidy, names)), 1, rows, batches, False, False, categories)


def _as_numbers_or_text(cells: pa.Array) -> pa.ChunkedArray:
    if types.is_decimal(cells.type):  # the direct cast is not correctly rounded
        cells = cells.cast(pa.string()).cast(pa.float64())
    if types.is_integer(cells.type) or types.is_floating(cells.type) or types.is_boolean(cells.type):
        return pa.chunked_array([cells.cast(pa.float64(), safe=False)])
    try:
        return pa.chunked_array([cells.cast(pa.string()).fill_null("")])
    except pa.ArrowException:  # lists, bytes and the like
        return pa.chunked_array([pa.repeat(f"a {str(cells.type).partition('<')[0]}", len(cells))])


@contextlib.contextmanager
def _opened(path: Path, label: str) -> Iterator[pq.ParquetFile]:
    try:
        # Without these settings, whole row groups are held in memory.
        with pa.OSFile(str(path)) as file:
            yield pq.ParquetFile(file, pre_buffer=False, buffer_size=2**14, page_checksum_verification=True)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{label} cannot be read as Parquet: {error}") from None
