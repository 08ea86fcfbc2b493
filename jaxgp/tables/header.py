"""Which of a table's first rows is its header."""

import collections
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jaxgp.tables.names import loosely, tidy
from jaxgp.tables.notes import report, rows_in_words

HEADER_WITHIN = 50
_NUMBER = re.compile(r"\s*[-+\N{MINUS SIGN}]?[0-9.,]+([eE][-+]?[0-9]+)?\s*")


class Merit(NamedTuple):
    """Reasons to take a row for the header, the weightiest first."""

    landmarks: int
    is_over_numbers: bool
    rows_as_wide: int
    has_several_names: bool
    has_a_name: bool


class Header(NamedTuple):
    merit: Merit
    row: int
    names: list[str]
    titles: int
    """How many rows above it hold anything."""

    def report_titles(self) -> None:
        if self.titles:
            report(f"Skipped {rows_in_words(self.titles)} above the header, which is row {self.row + 1}")


def find_header(rows: Sequence[Sequence[str]], landmarks: Sequence[str]) -> Header:
    """The first row with the most of the `landmarks`, which are names that the user expects."""
    merits = list(_merits(rows or [[]], set(map(loosely, landmarks))))
    row = merits.index(max(merits))
    names = list(map(tidy, rows[row])) if rows else []
    return Header(merits[row], row, names, sum(merit.has_a_name for merit in merits[:row]))


def _merits(rows: Sequence[Sequence[str]], landmarks: set[str]) -> Iterator[Merit]:
    widths = collections.Counter(len(cells) for cells in rows if len(cells) > 1)
    for row, cells in enumerate(rows[:HEADER_WITHIN]):
        below = next((other for other in rows[row + 1 :] if any(other)), cells)
        names = list(filter(None, map(loosely, cells)))
        is_over_numbers = len(cells) == len(below) and any(
            name and _NUMBER.fullmatch(cell) for name, cell in zip(cells, below, strict=True)
        )
        found = len(landmarks.intersection(names))
        yield Merit(found, is_over_numbers, widths[len(cells)], len(names) > 1, bool(names))
