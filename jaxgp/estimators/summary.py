"""A model as a small table, in plain text or HTML. Users' text stays text in both."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace


@dataclass(frozen=True, repr=False)
class Summary:
    """The last column is never padded or wrapped, so that any formula in it can be copied whole."""

    columns: Mapping[str, Sequence[str]]
    chosen: int | None = None
    below: Summary | None = None
    """A further table, such as that of the groups."""

    @classmethod
    def stacked(cls, tables: Sequence[Summary]) -> Summary:
        first, *rest = tables
        rest = [first.below, *rest] if first.below else rest
        return replace(first, below=cls.stacked(rest)) if rest else first

    def about(self, target: str) -> Summary:
        """With the target's name in the last heading."""
        *figures, (heading, cells) = self.columns.items()
        return replace(self, columns=dict([*figures, (f"{heading} for {target}", cells)]))

    def __repr__(self) -> str:
        *figures, last = (
            [printable(cell) for cell in (name, *cells)] for name, cells in self.columns.items()
        )
        marks = [">" if row == self.chosen else " " for row in range(-1, len(last) - 1)]
        padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in figures]
        lines = ["  ".join(row).rstrip() for row in zip(marks, *padded, last, strict=True)]
        return "\n".join([*lines, *(["", repr(self.below)] if self.below else [])])

    def _repr_html_(self) -> str:
        def line(cells: Sequence[str], tag: str, is_chosen: bool = False) -> str:
            *figures, last = (html.escape(printable(cell)) for cell in cells)
            row = "".join(f"<{tag}>{cell}</{tag}>" for cell in figures)
            style = ' style="font-weight: bold"' * is_chosen
            return f'<tr{style}>{row}<{tag} style="text-align: left"><code>{last}</code></{tag}></tr>'

        rows = [
            line(row, "td", at == self.chosen)
            for at, row in enumerate(zip(*self.columns.values(), strict=True))
        ]
        body = "".join([line(list(self.columns), "th"), *rows])
        table = f'<table class="tex2jax_ignore mathjax_ignore">{body}</table>'  # a dollar sign is not TeX
        return table + (self.below._repr_html_() if self.below else "")


def printable(text: str) -> str:
    """With control codes spelled out."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
