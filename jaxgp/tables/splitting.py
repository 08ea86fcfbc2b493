"""Cuts delimited text into cells, a block of lines at a time."""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from jaxgp.tables.cells import by_position
from jaxgp.tables.notes import report

BLOCK_BYTES = 2**23
BYTES_PER_COLUMN = 2**12
"""A wide table gets larger blocks, as each column of a block has a fixed cost."""
_SHORT_ROW = "fewer cells than the header; such rows are taken to lack their last cells"
_ROW_IN_QUOTES = "a quoted cell that seems to hold further rows; if so, remove the stray quote"


@contextlib.contextmanager
def decoding(label: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        message = f"{label} is not a table in UTF-8 text ({error.reason}); save it as 'CSV UTF-8'"
        raise ValueError(message) from None


@dataclass
class Splitter:
    path: Path
    label: str
    start: int
    """The first byte under the header."""
    first_row: int
    separator: str
    width: int
    usual_width: int
    """The first row's. It exceeds the header's `width` where rows end in a separator."""
    reported: set[str] = field(default_factory=set)

    def batches(self) -> Iterator[pa.Table]:
        row, size = self.first_row, max(BLOCK_BYTES, BYTES_PER_COLUMN * self.width)
        with self.path.open("rb") as file:
            file.seek(self.start)
            unfinished = b""
            while block := file.read(size):
                rest = file.readline()
                end = b"" if (rest or block).endswith(b"\n") else b"\n"
                # A blank line is added. It comes back as an empty row, unless a quoted cell is still open.
                block = b"".join([unfinished, block, rest, end, b"\n"])
                batch, is_finished = self._split(self._without_padding(block), row)
                if is_finished:
                    yield batch
                    row += len(batch)
                elif len(block) > 4 * size or not file.peek(1):
                    raise ValueError(f"A quote in row {row + len(batch)} of {self.label} is never closed")
                unfinished = b"" if is_finished else block[:-1]

    def _without_padding(self, block: bytes) -> bytes:
        if self.separator == " ":
            block = block.replace(b"\t", b" ")
            while b"  " in block:
                block = block.replace(b"  ", b" ")
            for end in b"\n", b"\r":
                block = block.replace(b" " + end, end).replace(end + b" ", end)
            return block.removeprefix(b" ")
        if b'"' in block and b' "' in block:
            separator = self.separator.encode()
            return re.sub(re.escape(separator) + b' +"', separator + b'"', block)
        return block

    def _split(self, block: bytes, row: int) -> tuple[pa.Table, bool]:
        """All rows but the last, and whether that one is blank."""
        try:
            batch = self._even_rows(block)
        except pa.ArrowInvalid:
            batch = self._uneven_rows(block, row)
        is_finished = not any(column[-1].as_py() for column in batch.columns) if b'"' in block else True
        batch = batch.slice(0, len(batch) - 1)
        for extra in batch.columns[self.width :]:
            if (at := pc.index(pc.not_equal(pc.utf8_trim_whitespace(extra), ""), True).as_py()) >= 0:
                raise ValueError(
                    f"Row {row + at} of {self.label} does not match its header of {self.width} columns: "
                    f"it goes on with {extra[at].as_py()[:40]!r}"
                )
        if b'"' in block and block.count(b"\n") > len(batch) + 1:
            for column in batch.columns:
                is_wide = pc.greater_equal(pc.count_substring(column, self.separator), self.width - 1)
                if (at := pc.index(pc.and_(is_wide, pc.match_substring(column, "\n")), True).as_py()) >= 0:
                    self._report_first(row + at, _ROW_IN_QUOTES)
        return batch, is_finished

    def _even_rows(self, block: bytes) -> pa.Table:
        names = list(map(str, range(max(self.width, self.usual_width))))
        return pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(column_names=names, block_size=max(2**20, BYTES_PER_COLUMN * self.width)),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator, newlines_in_values=b'"' in block, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )

    def _uneven_rows(self, block: bytes, row: int) -> pa.Table:
        """Arrow cannot fill up short rows. What lies beyond the header is joined into one more column."""
        with decoding(self.label):
            reader = csv.reader(io.StringIO(block.decode(), newline=""), delimiter=self.separator)
        rows = []
        try:
            for cells in reader:
                rows.append([*cells[: self.width], "".join(cells[self.width :])])
                # A single cell is a remark. With more, a missing one may have shifted the others.
                if 1 < len(cells) < self.width and "\n" not in cells[-1]:
                    self._report_first(row + len(rows) - 1, _SHORT_ROW)
        except csv.Error as error:
            message = f"Row {row + len(rows)} of {self.label} may have a quote that is never closed: {error}"
            raise ValueError(message) from None
        columns = itertools.zip_longest(*rows, [""] * self.width, fillvalue="")
        return by_position([pa.array(column[:-1], pa.string()) for column in columns])

    def _report_first(self, row: int, oddity: str) -> None:
        if oddity not in self.reported:
            self.reported.add(oddity)
            report(f"Row {row} is the first with {oddity}")
