"""Nodes to text, with only the brackets that keep the order of operations."""

import math
from collections.abc import Sequence

import numpy as np

from jaxgp.formulas import syntax
from jaxgp.formulas.nodes import Node, fold
from jaxgp_kernels.operators import Operator

_Text = tuple[str, int]
"""Text, and how strongly its outermost operator binds."""
_NAMES = {value: name for name, value in syntax.NAMED_NUMBERS.items()}


def to_text(nodes: Sequence[Node], columns: Sequence[str]) -> str:
    return fold(nodes, lambda index: (syntax.quoted(columns[index]), syntax.ATOM), _number, applied)[0]


def _number(value: float) -> _Text:
    """The shortest digits that give the same float back."""
    size = abs(value)
    if syntax.is_small_whole(size):
        digits = str(int(size))
    elif 1e-4 <= size < 1e6:
        digits = _NAMES.get(size, repr(size))
    else:
        digits = np.format_float_scientific(size, trim="-", exp_digits=1).replace("+", "")
    return ("-" + digits, syntax.NEGATION) if math.copysign(1, value) < 0 else (digits, syntax.ATOM)


def applied(operator: Operator, *operands: _Text) -> _Text:
    if operator.name == "neg":
        return "-" + bound(operands[0], syntax.POWER), syntax.NEGATION
    if operator.name == "square":
        return bound(operands[0], syntax.ATOM) + "**2", syntax.POWER
    if operator.name not in syntax.INFIX:
        return f"{operator.name}({', '.join(text for text, _ in operands)})", syntax.ATOM
    (left, right), (sign, strength) = operands, syntax.INFIX[operator.name]
    if strength == syntax.POWER:
        return bound(left, syntax.ATOM) + sign + bound(right, syntax.NEGATION), strength
    gap = " " if strength == syntax.SUM else ""
    return bound(left, strength) + gap + sign + gap + bound(right, strength + 1), strength


def bound(operand: _Text, strength: int) -> str:
    return operand[0] if operand[1] >= strength else f"({operand[0]})"
