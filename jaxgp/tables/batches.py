"""A batch of cells of any type as numbers, on all cores."""

import collections
from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np
import pyarrow as pa
from pyarrow import types

from jaxgp.tables.numerals import Kind, parse_text

_CELLS_AT_ONCE = 2**14


def parse_batch(
    columns: Sequence[pa.ChunkedArray], rows: int, decimal: str | None, pool: Executor
) -> tuple[np.ndarray, np.ndarray]:
    """Values and kinds, as columns by rows. Short columns of one type are joined, to share fixed costs."""
    values, kinds = np.empty((len(columns), rows)), np.empty((len(columns), rows), np.uint8)

    def parse(group: list[int]) -> None:
        cells = pa.concat_arrays([chunk for at in group for chunk in columns[at].chunks])
        parsed = _parse(cells, decimal, len(group) == 1)
        values[group], kinds[group] = (array.reshape(len(group), rows) for array in parsed)

    by_type, step = collections.defaultdict(list), max(1, _CELLS_AT_ONCE // rows)
    for at, column in enumerate(columns):
        by_type[column.type].append(at)
    list(
        pool.map(parse, [same[i : i + step] for same in by_type.values() for i in range(0, len(same), step)])
    )
    return values, kinds


def _parse(cells: pa.Array, decimal: str | None, is_one_column: bool) -> tuple[np.ndarray, np.ndarray]:
    if types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if types.is_decimal(cells.type):  # the direct cast is not correctly rounded
        cells = cells.cast(pa.string()).cast(pa.float64())
    if cells.type in (pa.string(), pa.large_string(), pa.string_view()):
        return parse_text(cells.cast(pa.string()), decimal, is_one_column)
    if types.is_integer(cells.type) or types.is_floating(cells.type) or types.is_boolean(cells.type):
        values = np.asarray(cells.cast(pa.float64(), safe=False))
        return values, np.isnan(values) * np.uint8(Kind.EMPTY)
    kind = Kind.DATE if types.is_temporal(cells.type) else Kind.WORD
    return np.full(len(cells), np.nan), np.where(cells.is_null(), Kind.EMPTY, kind)
