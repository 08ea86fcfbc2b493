"""One formula: call it, print it, export it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxgp.formulas.chain import Chain, inlined
from jaxgp.formulas.custom import known_beside
from jaxgp.formulas.digits import digits_on_rows, shortened
from jaxgp.formulas.expression import Expression
from jaxgp.formulas.nodes import Node, rounded
from jaxgp.formulas.parsing import parse
from jaxgp.formulas.printing import to_text
from jaxgp.tables.names import require_columns
lazy from jaxgp.formulas.exports.sympy_expression import sympy_expression

_NUMBERED = re.compile(r"x(0|[1-9][0-9]{0,4})")


def numbered_columns(count: int) -> tuple[str, ...]:
    return tuple(f"x{index}" for index in range(count))


@dataclass(frozen=True, eq=False, repr=False)
class Formula(Expression):
    """A formula over named columns. Two are equal when they print the same.

    >>> kepler = Formula.parse("365.25 * a^1.5")
    >>> print(kepler, kepler(a=4))
    365.25*a**1.5 2922.0
    """

    nodes: tuple[Node, ...]
    columns: tuple[str, ...]
    """The names of an input array's columns, in order. The formula need not use them all."""
    column_numbers: Sequence[int] | None = None
    """The columns' labels, if it was fitted to a data frame whose labels are integers."""
    digits: Sequence[int] | None = None
    """The significant digits that each number needs on the fitted rows, if those are known."""

    @classmethod
    def parse(cls, text: str, columns: Sequence[str] | None = None, operators: Any = None) -> Formula:
        """Read a formula. Without `columns`, `x0, x1, ...` count columns, and other names come as met.

        `operators` are any of your own that it calls.
        """
        own = known_beside(operators)
        nodes, names = parse(text, columns, own)
        if columns is None and names and all(map(_NUMBERED.fullmatch, names)):
            nodes, names = parse(text, numbered_columns(1 + max(int(name[1:]) for name in names)), own)
        return cls(tuple(nodes), names)

    @property
    def size(self) -> int:
        """The number of nodes: operators, columns and numbers."""
        return len(self.nodes)

    @property
    def numbers(self) -> np.ndarray:
        """The fitted numbers, from left to right."""
        return np.array([node for node in self.nodes if type(node) is float])

    def with_numbers(self, numbers: Iterable[float]) -> Formula:
        new = iter(numbers)
        nodes = tuple(float(next(new)) if type(n) is float else n for n in self.nodes)
        return replace(self, nodes=nodes, digits=None)

    def with_digits_for(self, X: np.ndarray, y: np.ndarray) -> Formula:
        """The same formula, which shows the digits that it needs on a sample of the rows that it fits."""
        return replace(self, digits=digits_on_rows(self.chain(), X, y))

    def rounded(self, digits: int | None = None) -> Formula:
        """With the fitted numbers at so many significant digits, or at as many as keep the values."""
        nodes = shortened(self.nodes, self.shown_digits()) if digits is None else rounded(self.nodes, digits)
        return replace(self, nodes=nodes, digits=None)

    def with_columns(self, columns: Sequence[str]) -> Formula:
        """The same formula for rows of other columns, which include those that it uses."""
        require_columns(self.variables, columns)
        nodes = (columns.index(self.columns[node]) if isinstance(node, int) else node for node in self.nodes)
        return Formula(tuple(nodes), tuple(columns), digits=self.digits)

    def without_unused_columns(self) -> Formula:
        return self.with_columns(self.variables)

    def inlined(self) -> Formula:
        """The formula with each of the user's operators that has a definition written out."""
        return replace(self, nodes=inlined(self.nodes))

    def chain(self) -> Chain:
        return Chain(self.columns, {"prediction": self.nodes}, self.column_numbers)

    def sympy(self) -> Any:
        """The formula as a SymPy expression. Every column is a plain symbol, whatever its name."""
        return sympy_expression(self.nodes, self.columns)

    def __str__(self) -> str:
        return to_text(self.nodes, self.columns)

    def __repr__(self) -> str:
        return f"Formula({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))
