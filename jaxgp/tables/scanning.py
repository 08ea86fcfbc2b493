"""One pass over a table's cells, which keeps their numbers and a tally of what else they hold."""

import collections
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from jaxgp.tables.batches import parse_batch
from jaxgp.tables.cells import Cells
from jaxgp.tables.numerals import Kind
from jaxgp.tables.storage import allocate

_TAIL_ROWS = 20


class Example(NamedTuple):
    at: int
    text: str


class Row(NamedTuple):
    at: int
    batch: pa.Table
    within: int

    def cells(self) -> list[object]:
        """Dates stay numbers, since Python's own cannot hold them all."""
        cells = (column[self.within] for column in self.batch.columns)
        return [cell.value if pa.types.is_temporal(cell.type) else cell.as_py() for cell in cells]


class Scan:
    """Columns count within `wanted`, and rows from the first under the header."""

    def __init__(self, cells: Cells, wanted: Sequence[int], decimal: str | None) -> None:
        self.cells, self.names = cells, [cells.names[at] for at in wanted]
        self.block = allocate(len(wanted), cells.most_rows)
        self.is_filled = np.zeros(cells.most_rows, bool)
        """Whether a row holds anything, in any column."""
        self.is_total = np.zeros(cells.most_rows, bool)
        """Whether a cell in a row says that it is a total."""
        self.counts = np.zeros((len(wanted), len(Kind)), int)
        self.examples: list[dict[Kind, Example]] = [{} for _ in wanted]
        """The first cell of each kind in each column."""
        self.tail: collections.deque[Row] = collections.deque(maxlen=_TAIL_ROWS)
        """The last rows that hold anything."""
        self._rows = 0
        self._unwritten: list[list[slice]] = [[] for _ in wanted]
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            for batch in filter(len, cells.batches(wanted)):
                self._add(batch, [batch.column(str(at)) for at in wanted], decimal, pool)
        if not self.tail:
            raise ValueError(f"The table {cells.label} is empty: it has no rows under its header")
        self.is_filled = self.is_filled[: self.tail[-1].at + 1]
        self.filled_rows = int(np.count_nonzero(self.is_filled))

    def values(self, column: int) -> np.ndarray:
        """NaN where a cell is no number. A column of `block` is whole only once this has been asked for."""
        while self._unwritten[column]:
            self.block[column, self._unwritten[column].pop()] = np.nan
        return self.block[column, : len(self.is_filled)]

    def numbers_in(self, column: int) -> int:
        return int(self.counts[column, : Kind.EMPTY].sum())

    def texts_in(self, column: int) -> int:
        return int(self.counts[column, Kind.WORD :].sum())

    def row_number(self, at: int | np.integer) -> int:
        return self.cells.first_row + int(at)

    def _add(self, batch: pa.Table, columns: list, decimal: str | None, pool: Executor) -> None:
        rows = slice(self._rows, self._rows + len(batch))
        if rows.stop > self.cells.most_rows:
            raise ValueError(f"{self.cells.label} changed while it was being read")
        values, kinds = parse_batch(columns, len(batch), decimal, pool)
        self._tally(columns, kinds)
        self.is_total[rows] = (kinds == Kind.TOTAL.value).any(axis=0)
        # A column of text is never written, and so takes no memory.
        for column, has_numbers in enumerate(kinds.min(axis=1) < Kind.EMPTY):
            if has_numbers:
                self.block[column, rows] = values[column]
            else:
                self._unwritten[column].append(rows)
        self.is_filled[rows] = self._filled(batch, kinds, pool) if self.cells.has_blank_rows else True
        last = np.flatnonzero(self.is_filled[rows])[-_TAIL_ROWS:].tolist()
        self.tail.extend(Row(rows.start + at, batch, at) for at in last)
        self._rows = rows.stop

    def _tally(self, columns: list, kinds: np.ndarray) -> None:
        for kind in list(Kind)[: kinds.max(initial=0) + 1]:
            is_kind = kinds == kind.value
            counts = np.array([np.count_nonzero(line) for line in is_kind] if is_kind.any() else 0)
            if kind not in (Kind.NUMBER, Kind.EMPTY, Kind.MISSING, Kind.DATE):
                for column in np.flatnonzero((counts > 0) & (self.counts[:, kind] == 0)):
                    at = int(is_kind[column].argmax())
                    text = str(columns[column][at].as_py()).strip()[:60]
                    self.examples[column][kind] = Example(self._rows + at, text)
            self.counts[:, kind] += counts

    @staticmethod
    def _filled(batch: pa.Table, kinds: np.ndarray, pool: Executor) -> np.ndarray:
        is_filled = (kinds != Kind.EMPTY.value).any(axis=0)
        if not is_filled.all():
            others = batch.filter(~is_filled)
            _, kinds = parse_batch(others.columns, len(others), ".", pool)
            is_filled[~is_filled] = (kinds != Kind.EMPTY.value).any(axis=0)
        return is_filled
