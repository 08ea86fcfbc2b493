"""Cuts delimited text into cells, a block of lines at a time."""

import contextlib
import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from jaxgp.tables.cells import COMMENTED_OUT
from jaxgp.tables.header import Header, Row, is_number
from jaxgp.tables.notes import report
from jaxgp.tables.numerals import GAPS

ENDING_COMMENT = r"(?<=\d) +# [^\r\n]*"
BLOCK_BYTES, BYTES_PER_COLUMN, _LONGEST_QUOTE = 2**22, 2**12, 2**25
"""A wide table gets larger blocks, as each column of a block has a fixed cost."""
_PREVIEW_BYTES = 2**17
"""Of a block that is read as text, such as the one that settles the decimal mark."""


@dataclass
class Splitter:
    path: Path
    start: int
    """The first byte under the header."""
    label: str
    header: Header
    separator: str
    comment: str
    markers: list[bytes]
    has_short_rows: bool = False

    def batches(self, _: Sequence[int], mark: str | None) -> Iterator[dict[int, pa.ChunkedArray]]:
        width, row, unfinished = len(self.header.names), self.header.start + 1, b""
        size = _PREVIEW_BYTES if mark is None else max(BLOCK_BYTES, BYTES_PER_COLUMN * width)
        with self.path.open("rb") as file:
            file.seek(self.start)
            while len(unfinished) < _LONGEST_QUOTE and (block := file.read(size)):
                # A blank line is added. It comes back as an empty row, unless a quoted cell is still open.
                rest = file.readline()
                end = b"\n" if (rest or block).endswith(b"\n") else b"\n\n"
                block = self._tidied(b"".join([unfinished, block, rest, end]))
                table = self._split(block, row, mark)
                is_open = b'"' in block and any(column[-1].as_py() for column in table.columns)
                if not (unfinished := block[:-1] if is_open else b""):
                    if b'"' in block and block.count(b"\n") > len(table):
                        self._refuse_rows_in_quotes(table, row)
                    yield dict(enumerate(table[: len(table) - 1].columns))
                    row += len(table) - 1
        if unfinished:
            raise ValueError(f"A quote in row {row + len(table) - 1} of {self.label} is never closed")

    def _tidied(self, block: bytes) -> bytes:
        """The block without padding, and with `COMMENTED_OUT` in place of each line of comment."""
        separator = re.escape(self.separator)
        if self.separator == " ":
            block = block.replace(b"\t", b" ").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            while b"  " in block:
                block = block.replace(b"  ", b" ")
            block = block.replace(b" \n", b"\n").replace(b"\n ", b"\n").removeprefix(b" ")
        elif b'"' in block and b' "' in block:
            block = re.sub(f'{separator} +"'.encode(), f'{self.separator}"'.encode(), block)
        if not any(marker[:1] in block and marker in block for marker in self.markers):
            return block
        # In a column of text, a sample's number or a colour is no comment.
        label = "" if 0 in self.header.shape.numeric else rf"(?!#(?:\d+|[0-9a-fA-F]{{6}}){separator})"
        quoted = rf'(?<![^\r\n{separator}])"[^"]*(?:""[^"]*)*"?'
        pattern = rf"(?<![^\r\n]) *{label}({self.comment})[^\r\n]*|({quoted})|{ENDING_COMMENT}"
        comment = (COMMENTED_OUT + self.separator * (len(self.header.names) - 1)).encode()
        return re.sub(pattern.encode(), lambda match: comment if match[1] else match[2] or b"", block)

    def _split(self, block: bytes, row: int, mark: str | None) -> pa.Table:
        """The block's cells, by the quickest way that works: as numbers, then as text, then row by row."""
        content, names = _owned_by_arrow(block), list(map(str, range(len(self.header.names))))
        reading = ReadOptions(column_names=names, block_size=max(2**20, BYTES_PER_COLUMN * len(names)))
        parsing = ParseOptions(delimiter=self.separator, newlines_in_values=b'"' in block)
        parsing.ignore_empty_lines, texts = False, dict.fromkeys(names, pa.string())
        numbers = texts | {str(at): pa.float64() for at in self.header.shape.numeric}
        for types in [texts] if mark is None else [numbers, texts]:
            converting = ConvertOptions(column_types=types, null_values=GAPS, decimal_point=mark or "?")
            with contextlib.suppress(pa.ArrowInvalid, IndexError):
                table = read_csv(content, reading, parsing, converting)
                # Only as text does a last row of nothing but "n/a" differ from a blank line.
                if types is texts or any(column[-2].as_py() not in (None, "") for column in table.columns):
                    return table
        rows = list[list[str]]()
        try:
            for cells in csv.reader(io.StringIO(block.decode(), newline=""), delimiter=self.separator):
                rows.append([*self._evened(cells, row + len(rows)), *[""] * len(names)][: len(names)])
        except csv.Error:
            raise ValueError(f"A quote in row {row + len(rows)} of {self.label} is never closed") from None
        return pa.table(list(zip(*rows, strict=True)), names)

    def _evened(self, cells: list[str], row: int) -> list[str]:
        """The cells of a row that may not match the header.

        A remark becomes one cell. So does a row that lacks a number between spaces, as any may be lost.
        """
        width, numeric = len(self.header.names), self.header.shape.numeric
        if extra := "".join(cells[width:]).strip():
            numbers = [bool(is_number(cell.strip())) for cell in cells]
            if numbers[0] or not (0 in numeric or cells[0].endswith(":") or sum(numbers) < len(numeric)):
                cause = f"does not match its header of {width} columns: it goes on with {extra[:40]!r}"
                raise ValueError(f"Row {row} of {self.label} {cause}")
        if extra or (self.separator == " " and len(cells) <= max(numeric, default=0)):
            return [self.separator.join(cells)]
        if 1 < len(cells) < width and "\n" not in cells[-1] and not self.has_short_rows:
            report(f"Row {row} is the first with fewer cells than the header; it is taken to lack the last")
            self.has_short_rows = True
        return cells

    def _refuse_rows_in_quotes(self, table: pa.Table, row: int) -> None:
        for column in (column for column in table.columns if pa.types.is_string(column.type)):
            for at in pc.indices_nonzero(pc.match_substring(column, "\n")).to_pylist():
                lines = column[at].as_py().split("\n")
                if any(self.header.shape.is_data(Row(line.split(self.separator))) for line in lines):
                    raise ValueError(f"A stray quote in row {row + at} of {self.label} hides further rows")


def _owned_by_arrow(block: bytes) -> pa.Buffer:
    """Arrow's threads may free a buffer late. For one of Python's, that hangs a process which is exiting."""
    stream = pa.BufferOutputStream()
    stream.write(block)
    return stream.getvalue()
