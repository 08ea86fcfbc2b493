"""What every format gives: a header, and the cells under it."""

import collections
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa


@dataclass(frozen=True)
class Cells:
    label: str
    """What messages call the table."""
    names: list[str]
    first_row: int
    """The number that a spreadsheet shows beside the first row under the header."""
    most_rows: int
    batches: Callable[[Sequence[int]], Iterator[pa.Table]]
    """All rows, with at least the columns at the given positions. A column's name is its position."""
    dots_may_group: bool = False
    """Whether 1.234 could be a thousand and more, with no other sign of decimal commas."""
    has_blank_rows: bool = True
    """Whether a row of empty cells is only layout, and no record."""

    def __post_init__(self) -> None:
        for name, count in collections.Counter(filter(None, self.names)).items():
            if count > 1:
                raise ValueError(f"{self.label} has two columns named {name!r}; give each its own name")


def by_position(columns: Sequence[pa.Array]) -> pa.Table:
    return pa.table(list(columns), list(map(str, range(len(columns)))))
