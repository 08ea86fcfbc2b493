"""Which of a table's first rows names its columns, and where the rows of numbers begin."""

import bisect
import collections
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from jaxgp.tables.names import loosely, tidy
from jaxgp.tables.notes import rows_in_words
from jaxgp.tables.numerals import GAPS

SAMPLE_ROWS = 100
"""The last rows of a table's head, from which its `Shape` is taken."""
_MOST_CELLS = 2**13
"""The cells of data after which no header is looked for."""
_LAST_COMMENTS, _MOST_UNIT_ROWS = 5, 4
"""The comments above the data that may be the header, and the rows under it that may be units."""
is_number = re.compile(r"[-+−]?[.,]?\d+([.,'’\xa0\u202f]\d+| \d{3})*\.?([eED][-+]?\d+)?").fullmatch
_is_unit = re.compile(r"[(\[].*|\w{0,4}[/^°%].{0,8}|[kcmµn]?[msg][23]?|K|Pa|Hz|pp[mb]|deg.?").fullmatch
_is_value = re.compile(
    r"(?!\W?1[)\]]?$)(?!.*=1)\W*\d[\W\deED]*|(?i:true|false|[-+]?inf)|\w+\W(1[89]|20)\d\d"
).fullmatch


class Row(NamedTuple):
    cells: list[str]
    spellings: Iterable[list[str]] = ()
    """The ways to cut it into names, the likeliest first, if there is more than one."""
    is_comment: bool = False


class Shape(NamedTuple):
    """The layout of a typical row of data: its width, and which of its cells are numbers."""

    share_of_numbers: float
    width: int
    numeric: frozenset[int]
    filled_width: int
    """Less than `width` where rows end in a separator."""

    @classmethod
    def of(cls, sample: Iterable[Row]) -> Shape:
        rows = [row.cells for row in sample if not row.is_comment]
        counts = collections.Counter(
            (len(row), frozenset(at for at, cell in enumerate(row) if is_number(cell))) for row in rows
        )
        usual = max(counts, key=lambda key: (counts[key] * len(key[1]), key[0]), default=(0, frozenset()))
        numbers = sum(count * len(key[1]) for key, count in counts.items() if key[0] == usual[0])
        filled = (at + 1 for row in rows if len(row) == usual[0] for at, cell in enumerate(row) if cell)
        return cls(numbers / max(1, sum(map(len, rows))), *usual, max(filled, default=0))

    def is_data(self, row: Row) -> bool:
        cells = [row.cells[at] for at in self.numeric] if len(row.cells) == self.width else []
        return any(map(is_number, cells)) and all(is_number(c) or c in GAPS or _is_value(c) for c in cells)

    def is_units(self, row: Row) -> bool:
        """Whether it has words over the numbers and no value, as units, dashes or further names do."""
        words = {cell for at, cell in enumerate(row.cells) if at in self.numeric} - GAPS - {"1"}
        is_one_a_unit = "1" not in row.cells or any(map(_is_unit, words))
        return bool(words) and is_one_a_unit and not any(map(_is_value, row.cells))


class Header(NamedTuple):
    lacking: list[str]
    """The needed names that it does not have."""
    is_misfit: bool
    """Whether it has too few or too many names for the rows of data."""
    names: list[str]
    start: int
    """The first row under the header and any units."""
    shape: Shape
    notes: list[str]


def find_header(rows: Iterable[Row], shape: Shape, needed: Sequence[str]) -> Header:
    """The row with the most `needed` names that fits the rows of numbers, or else names x0, x1, ..."""
    head = list[Row]()
    data, worded = list[int](), list[int]()  # the rows of numbers, and the others that have any word
    for at, row in enumerate(rows):
        head.append(row)
        if not row.is_comment and shape.is_data(row):
            data.append(at)
        elif re.search(r"\w", "".join(row.cells)):
            worded.append(at)
        if len(data) > 2 and len(data) * shape.width > _MOST_CELLS:
            break

    def lacking(names: list[str]) -> list[str]:
        present = set(map(loosely, names))
        return [name for name in needed if loosely(name) not in present]

    def merit(at: int, names: list[str]) -> tuple:
        """A row's rank as the header: by the needed names that it has, by fitting the data, and by its words.

        Among equals, the first table wins, and above it the nearest row that is no comment or units.
        """
        is_plain, words = not head[at].is_comment, [name for name in names if not is_number(name or "0")]
        fits = len(names) >= shape.filled_width and not any(names[shape.width :]) and "=" not in names
        found = (len(needed) - len(lacking(names))) * (fits or is_plain)
        units = len(list(filter(_is_unit, words)))
        return found, fits, len(words), -bisect.bisect(data, at), is_plain, -units, at if data else -at

    def best_spelling(at: int) -> tuple[int, list[str]]:
        spellings = (list(map(tidy, names)) for names in head[at].spellings or [head[at].cells])
        return at, max(spellings, key=lambda names: merit(at, names)[1::-1])

    titles = bisect.bisect(worded, data[0] if data else len(head))
    places = {*worded[max(0, titles - _LAST_COMMENTS) : titles], *data[:1]}
    places |= {at for at in worded if not head[at].is_comment}
    at, names = max(map(best_spelling, places), key=lambda option: merit(*option), default=(0, []))
    found, fits, *_ = merit(at, names) if names else (0, True)
    if data and not found:
        is_aside = head[at].is_comment or (at < data[0] and not any(head[data[0] - 1].cells))
        numbered = [f"x{place}" for place in range(shape.width)]
        if not fits or at >= data[0] or any(map(is_number, names)) or (is_aside and not lacking(numbered)):
            note = f"No header fits the rows of numbers, which begin at row {data[0] + 1}"
            notes = [f"{note}, so their columns are x0 to {numbered[-1]}"]
            return Header(lacking(numbered), False, numbered, data[0], shape, notes)
    titles, start = bisect.bisect_left(worded, at), at + 1
    notes = [f"Skipped {rows_in_words(titles)} above the header, which is row {at + 1}"] * bool(titles)
    for number, row in enumerate(head[at + 1 :][:_MOST_UNIT_ROWS], at + 2):
        if shape.is_units(row) and not row.is_comment:
            notes, start = [*notes, f"Skipped row {number}, taken for units: {row.cells[:6]}"], number
        elif any(row.cells) and not row.is_comment:
            break
    names += [""] * (shape.width - len(names)) * fits
    return Header(lacking(names), not fits, names, start, shape, notes)
