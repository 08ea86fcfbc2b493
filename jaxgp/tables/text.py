"""Cells from delimited text: finding its separator, and where its rows start."""

import contextlib
import csv
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from jaxgp.tables.cells import Cells
from jaxgp.tables.header import HEADER_WITHIN, find_header
from jaxgp.tables.splitting import Splitter, decoding

SEPARATORS = (",", ";", "\t", "|", " ")
_HEAD_SIZE = 2**20


def text_cells(path: Path, label: str, landmarks: Sequence[str]) -> Cells:
    """The separator is the one that gives the best header."""
    with decoding(label), path.open(encoding="utf-8", newline="") as file:
        lines = file.readlines(_HEAD_SIZE) + file.readlines(1)
    heads = {separator: dict(_first_rows(lines, separator)) for separator in SEPARATORS}
    headers = {separator: find_header(list(head.values()), landmarks) for separator, head in heads.items()}
    separator = max(headers, key=lambda option: (headers[option].merit, -headers[option].row))
    header = headers[separator]
    if not any(header.names):
        raise ValueError(f"The table {label} is empty")
    header.report_titles()

    (header_end, _), *below = list(heads[separator].items())[header.row :]
    start, first_row = len("".join(lines[:header_end]).encode()), header.row + 2
    usual_width = next((len(cells) for _, cells in below if any(cells)), len(header.names))
    splitter = Splitter(path, label, start, first_row, separator, len(header.names), usual_width)
    most_rows = _count_lines(path, start)
    return Cells(label, header.names, first_row, most_rows, lambda _: splitter.batches(), separator == ";")


def _first_rows(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each with the line on which it ends. NumPy writes its header as a comment."""
    bare = (line.removeprefix("\ufeff").strip(" \r\n").removeprefix("# ") + "\n" for line in lines)
    reader = csv.reader(bare, delimiter=separator, skipinitialspace=True)
    with contextlib.suppress(csv.Error):  # the wrong separator makes one overlong cell of a wide row
        for cells in itertools.islice(reader, HEADER_WITHIN + 1):
            yield reader.line_num, cells


def _count_lines(path: Path, start: int) -> int:
    """Never too few, and exact for most files, so that their numbers need not be moved up afterwards."""
    count, last = 0, b"\n"
    with path.open("rb") as file:
        file.seek(start)
        while block := file.read(2**18):
            codes, last = np.frombuffer(block, np.uint8), block[-1:]
            ends = codes == ord("\n")
            if b"\r" in block:
                ends |= (codes == ord("\r")) & ~np.append(ends[1:], False)
            count += int(np.count_nonzero(ends))
    return count + (last not in b"\r\n")
