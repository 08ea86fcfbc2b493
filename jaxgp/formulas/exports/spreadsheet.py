"""Two rows of cells with tabs between, to paste at A1: headings, then the formulas of the first row."""

import math
import re

from jaxgp.formulas import syntax
from jaxgp.formulas.chain import Chain
from jaxgp.formulas.exports.writer import Code, Writer
from jaxgp_kernels.operators import Operator

MOST_COLUMNS = 16_384
_NAMES = {"log": "ln", "minimum": "min", "maximum": "max"}


class _Sheet(Writer):
    infinity = nan = "NA()"

    def column(self, at: int) -> str:
        return _letters(at) + "2"

    def variable(self, name: str) -> str:
        return self.column(len(self.chain.columns) + len(self.lines) - 1)

    def digits(self, size: float) -> str:
        return "PI()" if size == math.pi else repr(size).removesuffix(".0").upper()

    def call(self, operator: Operator, *operands: Code) -> str:
        name = _NAMES.get(operator.name, operator.name.replace("arc", "a"))
        return f"{name.upper()}({','.join(code.text for code in operands)})"

    def apply(self, operator: Operator, *operands: Code) -> Code:
        if operator.name == "arccot":  # ACOT has another branch, and 1/0 is an error
            return Code(f"IF({operands[0].text}=0,PI()/2,{super().apply(operator, *operands).text})")
        if operator.name in ("pow", "square"):
            return self._power(*operands)
        code = super().apply(operator, *operands)
        return code._replace(text=code.text.replace(" ", ""))  # a space is an operator

    def _power(self, base: Code, exponent: Code | None = None) -> Code:
        exponent = exponent or self.number(2.0)
        if exponent.value and _is_odd_root(exponent.value):
            # Spreadsheets take odd roots of negative numbers, where the formula is undefined.
            base, exponent = Code(f"SQRT({base.text})"), self.number(2 * exponent.value)
        # A minus binds more strongly than ^ here, so a negated power needs brackets.
        return Code(f"{base.bound(syntax.ATOM)}^{exponent.bound(syntax.ATOM)}", syntax.NEGATION)


def _is_odd_root(exponent: float) -> bool:
    return 1e-9 < abs(exponent) < 0.5 and math.isclose(1 / exponent % 2, 1, abs_tol=1e-6)


def _letters(at: int) -> str:
    return (_letters(at // 26 - 1) if at >= 26 else "") + chr(ord("A") + at % 26)


def _heading(name: str) -> str:
    """An apostrophe keeps a cell text, also where a reader splits it at commas or semicolons."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    return ("" if name[:1].isalpha() else "'") + re.sub(r'(?<=[,;])(?=[ "]*[-+=@])', "'", name)


def source(chain: Chain) -> str:
    names, texts = zip(*_Sheet(chain).lines, strict=True)
    if (width := len(chain.columns) + len(names)) > MOST_COLUMNS:
        raise ValueError(f"The sheet would have {width:,} columns; the limit is {MOST_COLUMNS:,}")
    rows = map(_heading, [*chain.columns, *names]), [""] * len(chain.columns) + ["=" + text for text in texts]
    return "".join("\t".join(row) + "\n" for row in rows)
