"""What every format gives: a header, and the cells under it."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

COMMENT = r"#(?!N/A|DIV/0!|VALUE!|REF!|NUM!|NAME\?|NULL!)"
COMMENTED_OUT = "(commented-out)"
"""The only cell of a row that stands for a comment."""


class Cells(NamedTuple):
    label: str
    """What messages call the table."""
    names: list[str]
    first_row: int
    """The number that a spreadsheet shows beside the first row under the header."""
    most_rows: int
    batches: Callable[[Sequence[int], str | None], Iterator[dict[int, pa.ChunkedArray]]]
    """Given positions and a decimal mark, yields at least those columns. With no mark, text stays text."""
    dots_may_group: bool = False
    """Whether 1.234 could be a thousand and more, with no other sign of decimal commas."""
    has_blank_rows: bool = True
    categories: Sequence[str] = ()
