"""Cells from a Parquet file, of which only the wanted columns are read."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from jaxgp.tables.cells import Cells
from jaxgp.tables.names import tidy

BATCH_CELLS = 2**20
_ROW_LABELS = re.compile(r"__index_level_[0-9]+__")
"""Where pandas keeps an index that has no name."""


def parquet_cells(path: Path, label: str) -> Cells:
    """A folder holds the parts of one table. Those whose names start with `.` or `_` are not data."""
    parts = sorted(part for part in path.iterdir() if part.name[0] not in "._") if path.is_dir() else [path]
    if not parts or any(part.is_dir() for part in parts):
        raise ValueError(f"{label} must hold the Parquet files of one table, and no folders")
    names, rows = [], 0
    for part in parts:
        with _opened(part, label) as file:
            names.append([name for name in file.schema_arrow.names if not _ROW_LABELS.fullmatch(name)])
            rows += file.metadata.num_rows
        if names[-1] != names[0]:
            raise ValueError(f"{part.name} and {parts[0].name} in {label} have different columns")

    def batches(wanted: Sequence[int]) -> Iterator[pa.Table]:
        chosen = {names[0][at]: str(at) for at in wanted}
        for part in parts:
            with _opened(part, label) as file:
                for batch in file.iter_batches(
                    max(2**10, BATCH_CELLS // max(len(chosen), 1)), columns=chosen
                ):
                    table = pa.Table.from_batches([batch]).select(list(chosen))
                    yield table.rename_columns(list(chosen.values())) if chosen else table

    return Cells(label, list(map(tidy, names[0])), 1, rows, batches, has_blank_rows=False)


@contextlib.contextmanager
def _opened(path: Path, label: str) -> Iterator[pq.ParquetFile]:
    try:
        # Without these settings, whole row groups are held in memory.
        with pa.OSFile(str(path)) as file:
            yield pq.ParquetFile(file, pre_buffer=False, buffer_size=2**14, page_checksum_verification=True)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{label} cannot be read as Parquet: {error}") from None
