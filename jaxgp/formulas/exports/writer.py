"""What the writers of source share.

SymPy's printers reorder and regroup sums and products, which changes where they cancel or overflow. So the
arithmetic is laid out as the formula prints, and SymPy is asked about one operator at a time.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

lazy import sympy

from jaxgp.formulas import printing, syntax
from jaxgp.formulas.chain import Chain
from jaxgp.formulas.exports.chain import Parameter, constant_value, in_builtins
from jaxgp_kernels.operators import OPERATORS, Operator

# A part past either limit gets a line of its own. The tightest limits are Excel's: 8,192 and 64.
_LONGEST, _DEEPEST = 3000, 50


class Code(NamedTuple):
    text: str
    strength: int = syntax.ATOM
    """How strongly its outermost operator binds."""
    value: float | None = None
    """Known if it reads no column and no parameter."""

    def bound(self, strength: int) -> str:
        return printing.bound((self.text, self.strength), strength)


class Writer:
    """Writes a chain as `lines` of a name and its expression, the last being the prediction.

    Columns are `x0, x1, ...`, so nothing that a user wrote ever stands in an expression.
    """

    infinity: str
    nan: str

    def __init__(self, chain: Chain) -> None:
        self.chain = in_builtins(chain)
        self.lines: list[tuple[str, str]] = []
        self.chain.run(lambda at: Code(self.column(at)), self.number, self._apply, self._store)

    def column(self, at: int) -> str:
        return f"x{at}"

    def variable(self, name: str) -> str:
        """How the latest line is referred to."""
        return name

    def digits(self, size: float) -> str:
        return repr(size)

    def call(self, operator: Operator, *operands: Code) -> str:
        raise NotImplementedError

    def apply(self, operator: Operator, *operands: Code) -> Code:
        if operator.name == "arccot":
            return self._apply(OPERATORS["arctan"], self._apply(OPERATORS["/"], self.number(1.0), *operands))
        if operator.name in (*syntax.INFIX, "neg", "square"):
            return Code(*printing.applied(operator, *[(code.text, code.strength) for code in operands]))
        return Code(self.call(operator, *operands))

    def number(self, value: float) -> Code:
        if isinstance(value, Parameter):
            return Code(f"p[{value.place}]")
        if math.isnan(value):
            return Code(self.nan, value=value)
        text = self.infinity if math.isinf(value) else self.digits(float(abs(value)))
        is_negative = math.copysign(1, value) < 0
        return Code("-" + text, syntax.NEGATION, value) if is_negative else Code(text, value=value)

    def _apply(self, operator: Operator, *operands: Code) -> Code:
        value = constant_value(operator, [operand.value for operand in operands])
        known = [value or 0, *(code.value or 0 for code in operands)]
        if value is not None and not all(map(math.isfinite, known)):
            return self.number(value)  # in Python, `1/0` raises and `(-1)**0.5` is complex
        parts = [
            self._store(f"part{len(self.lines)}", code) if _is_large(code) else code for code in operands
        ]
        return self.apply(operator, *parts)._replace(value=value)

    def _store(self, name: str, code: Code) -> Code:
        self.lines.append((name, code.text))
        return Code(self.variable(name), value=code.value)


def _is_large(code: Code) -> bool:
    depths = itertools.accumulate((letter == "(") - (letter == ")") for letter in code.text)
    return len(code.text) > _LONGEST or (code.text.count("(") > _DEEPEST and max(depths) > _DEEPEST)


def through_sympy(printer: Callable[[Any], str], operator: Operator, *operands: str) -> str:
    """An operator as a printer of SymPy's spells it, round operands that are already text."""
    return _template(printer, operator).translate(dict(enumerate(operands)))


@functools.lru_cache(256)
def _template(printer: Callable[[Any], str], operator: Operator) -> str:
    return printer(operator.sympy(sympy, *[sympy.Symbol(chr(at)) for at in range(operator.arity)]))
