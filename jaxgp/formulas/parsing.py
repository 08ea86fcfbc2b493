"""Text to nodes, by precedence climbing. The text is never run."""

import difflib
import math
import re
from collections.abc import Sequence
from typing import NoReturn

from jaxgp.formulas import syntax
from jaxgp.formulas.nodes import Node
from jaxgp_kernels.operators import OPERATORS, Operator, operator_named

_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<name>[^\W\d]\w*|`(?:[^`]|``)*`)"
    r"|(?P<sign>\*\*|\S)"
)
_BINARY = {sign: (OPERATORS[name], strength) for name, (sign, strength) in syntax.INFIX.items()}
_BINARY["^"] = _BINARY["**"]
_HINTS = {"=": ". Give only the right-hand side", ".": ". Write exp, not np.exp; put odd names in backticks"}


def parse(
    text: str, columns: Sequence[str] | None = None, own: Sequence[Operator] = ()
) -> tuple[list[Node], tuple[str, ...]]:
    """The nodes of a formula, and the names of the columns that they count. It may call `own` operators."""
    if not isinstance(text, str):
        raise TypeError(f"A formula is text, not {type(text).__name__}")
    if len(text) > syntax.MAX_CHARACTERS:
        raise ValueError(f"The formula has {len(text):,} characters; the limit is {syntax.MAX_CHARACTERS:,}")
    parser = _Parser(text, columns, own)
    nodes = parser.expression(syntax.SUM, depth=0)
    if parser.tokens:
        parser.fail("an operator")
    return nodes, tuple(parser.columns)


class _Parser:
    def __init__(self, text: str, columns: Sequence[str] | None, own: Sequence[Operator]) -> None:
        self.text, self.own = text, own
        self.tokens = list(_TOKEN.finditer(text))[::-1]
        self.learns_columns = columns is None
        self.columns = {name: index for index, name in enumerate(columns or ())}

    def expression(self, weakest: int, depth: int) -> list[Node]:
        """Read for as long as the operators bind at least as strongly as `weakest`."""
        if depth > syntax.MAX_NESTING:
            raise ValueError(f"The formula is nested more than {syntax.MAX_NESTING} deep")
        nodes = self.operand(depth)
        while self.tokens and self.tokens[-1][0] in _BINARY:
            operator, strength = _BINARY[self.tokens[-1][0]]
            if strength < weakest:
                break
            self.tokens.pop()
            right = self.expression(syntax.NEGATION if strength == syntax.POWER else strength + 1, depth + 1)
            is_square = strength == syntax.POWER and right == [2] and isinstance(right[0], float)
            nodes[:0] = [OPERATORS["square"] if is_square else operator]
            nodes += [] if is_square else right
        return nodes

    def operand(self, depth: int) -> list[Node]:
        if self.take("-"):
            nodes = self.expression(syntax.NEGATION, depth + 1)
            if isinstance(nodes[0], float) and math.copysign(1, nodes[0]) > 0:
                return [-nodes[0]]
            return [OPERATORS["neg"], *nodes]
        if self.take("+"):
            return self.expression(syntax.NEGATION, depth + 1)
        if self.take("("):
            nodes = self.expression(syntax.SUM, depth + 1)
            self.expect(")")
            return nodes
        if not self.tokens or self.tokens[-1].lastgroup == "sign":
            self.fail("a number, a name or '('")
        token = self.tokens.pop()
        if token.lastgroup == "number":
            if not math.isfinite(float(token[0])):
                raise ValueError(f"The number {token[0][:30]} is too large")
            return [float(token[0])]
        if self.take("("):
            operator = operator_named(token[0], self.own)
            nodes = [operator, *self.expression(syntax.SUM, depth + 1)]
            for _ in range(operator.arity - 1):
                self.expect(",")
                nodes += self.expression(syntax.SUM, depth + 1)
            self.expect(")")
            return nodes
        if token[0] in syntax.NAMED_NUMBERS:
            return [syntax.NAMED_NUMBERS[token[0]]]
        return [self.column(syntax.unquoted(token[0]))]

    def column(self, name: str) -> int:
        if name not in self.columns and not self.learns_columns:
            close = difflib.get_close_matches(name, self.columns, n=5, cutoff=0)
            raise ValueError(f"Unknown column {name!r} in the formula. The nearest names are {close}")
        return self.columns.setdefault(name, len(self.columns))

    def take(self, sign: str) -> bool:
        return bool(self.tokens and self.tokens[-1][0] == sign and self.tokens.pop())

    def expect(self, sign: str) -> None:
        if not self.take(sign):
            self.fail(repr(sign))

    def fail(self, expected: str) -> NoReturn:
        at = self.tokens[-1].start() if self.tokens else len(self.text)
        found = f"{self.text[at : at + 20]!r} at character {at + 1}" if self.tokens else "its end"
        hint = _HINTS.get(self.text[at : at + 1], "")
        raise ValueError(f"Expected {expected} in the formula, but found {found}{hint}")
