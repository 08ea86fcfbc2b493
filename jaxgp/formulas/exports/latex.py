"""LaTeX, in the order in which the formula prints. It needs the package amsmath."""

import functools
import itertools
import math
import numbers
import re
from collections.abc import Mapping, Sequence
from typing import Any

lazy import sympy

from jaxgp.formulas.chain import Chain
from jaxgp.formulas.digits import FEWEST, Digits
from jaxgp.formulas.exports.latex_names import escaped, symbols
from jaxgp.formulas.exports.writer import Code, through_sympy
from jaxgp.formulas.syntax import ATOM, POWER, PRODUCT, SUM, is_small_whole
from jaxgp_kernels.operators import OPERATORS, Operator

LONGEST_BOUNDED = 80
"""A longer part of a network, such as a unit, would overrun the line together with its bounds."""


def typeset(chain: Chain, digits: Digits | int | str | None) -> str:
    """A single formula as an expression, and a longer chain as aligned equations."""
    _require_digits(digits)
    names = symbols(chain.names)
    lines: list[tuple[str, str]] = []
    units = itertools.count()

    def column(at: int) -> Code:
        """A name of several words takes brackets under a power, and one with a sign under more."""
        name = chain.columns[at]
        is_sum = re.search(r"[-+]", re.sub(r"\(.*?\)", "", name))
        return Code(names[name], SUM if is_sum else POWER if re.search(r"\W", name) else ATOM)

    def store(name: str, code: Code) -> Code:
        lines.append((names[name], code.text))
        return Code(names[name])

    def apply(operator: Operator, *operands: Code) -> Code:
        if operator.name == "maximum" and len(chain.steps) > 1 and len(operands[0].text) > LONGEST_BOUNDED:
            lines.append((rf"\tilde{{u}}_{{{next(units)}}}", operands[0].text))
            operands = Code(lines[-1][0]), operands[1]
        return _apply(operator, *operands)

    chain.run(column, functools.partial(_number, digits=digits), apply, store)
    if len(lines) == 1:
        return lines[0][1]
    return "\\begin{aligned}\n" + " \\\\\n".join(map(" &= ".join, lines)) + "\n\\end{aligned}"


def latex_table(
    formulas: Sequence[Any],
    columns_of_figures: Mapping[str, Sequence],
    chosen: int | None = None,
    digits: int | str | None = "auto",
) -> str:
    """A `tabular` with a row for each formula: its figures, then itself. A star marks row `chosen`."""
    for heading, figures in columns_of_figures.items():
        if len(figures) != len(formulas):
            raise ValueError(f"{heading!r} has {len(figures)} figures for {len(formulas)} formulas")
    if chosen is not None and not 0 <= chosen < len(formulas):
        raise ValueError(f"There is no formula {chosen} to mark among {len(formulas)}")
    _require_digits(figure_digits := FEWEST if digits == "auto" else digits)
    rows = [["", *map(escaped, columns_of_figures), "equation"]]
    for at, (formula, *figures) in enumerate(zip(formulas, *columns_of_figures.values(), strict=True)):
        cells = [_figure(figure, figure_digits) for figure in figures]
        rows.append([r"$\star$" * int(at == chosen), *cells, rf"$\displaystyle {formula.latex(digits)}$"])
    head, *body = [" & ".join(row) + r" \\ \noalign{\smallskip}" for row in rows]
    # In a paragraph column a long sum breaks into lines.
    begin = rf"\begin{{tabular}}{{c{'r' * len(columns_of_figures)}p{{0.45\linewidth}}}}"
    rule = r"\hline\noalign{\smallskip}"
    return "\n".join([begin, rule, head, rule, *body, r"\hline", r"\end{tabular}"])


def _require_digits(digits: Any) -> None:
    if not (isinstance(digits, Mapping | None) or (isinstance(digits, numbers.Integral) and int(digits) > 0)):
        raise ValueError(f"digits must be 'auto', a positive whole number or None, not {digits!r}")


def _figure(figure: Any, digits: Any) -> str:
    if not isinstance(figure, numbers.Real):
        return "--" if figure is None else escaped(str(figure))
    if isinstance(figure, numbers.Integral):
        return f"${figure}$"
    return "--" if math.isnan(figure) else f"${_number(float(figure), digits).text}$"


def _number(value: float, digits: Any) -> Code:
    size, digits = float(abs(value)), digits.get(value) if isinstance(digits, Mapping) else digits
    text = repr(size).removesuffix(".0") if digits is None or is_small_whole(size) else f"{size:.{digits}g}"
    mantissa, _, exponent = {math.pi: r"\pi", math.inf: r"\infty"}.get(size, text).partition("e")
    code = Code(mantissa)
    if exponent:
        code = Code((rf"{mantissa} \times " if mantissa != "1" else "") + f"10^{{{int(exponent)}}}", PRODUCT)
    return Code("-" + code.text, PRODUCT) if value < 0 else code


def _apply(operator: Operator, *operands: Code) -> Code:
    a, b = operands[0], operands[-1]
    match operator.name:
        case "+" if _is_negated(b):
            return Code(f"{a.text} - {b.text[1:]}", SUM)
        case "+" | "-":
            return Code(f"{a.text} {operator.name} {_bound(b, PRODUCT)}", SUM)
        case "*":
            left, right = a.text if _is_negated(a) else _bound(a, PRODUCT), _bound(b, PRODUCT)
            # Side by side, two numbers would read as one, and so would two words.
            needs_dot = right[0].isdigit() or right.startswith((r"\frac", r"\text")) or r"\text" in left
            return Code(left + (r" \cdot " if needs_dot else r" \, ") + right, PRODUCT)
        case "/" if _is_negated(a):
            return Code(rf"-\frac{{{a.text[1:]}}}{{{b.text}}}", PRODUCT)
        case "/":
            return Code(rf"\frac{{{a.text}}}{{{b.text}}}", PRODUCT)
        case "neg":
            return Code("-" + _bound(a, PRODUCT), PRODUCT)
        case "pow" | "square":
            return Code(f"{_bound(a, ATOM)}^{{{b.text if operator.name == 'pow' else 2}}}", POWER)
        case "exp":  # a column may be called e
            return Code(rf"\exp{{\left({a.text}\right)}}", POWER)
    texts = [code.text for code in operands]
    if operator.name in OPERATORS:
        return Code(through_sympy(_latex, operator, *texts), ATOM if operator.name == "abs" else POWER)
    return Code(rf"\operatorname{{{escaped(operator.name)}}}\left({', '.join(texts)}\right)", POWER)


def _is_negated(code: Code) -> bool:
    return code.strength >= PRODUCT and code.text.startswith("-")


def _bound(code: Code, strength: int) -> str:
    return code.text if code.strength >= strength and not _is_negated(code) else rf"\left({code.text}\right)"


def _latex(expression: Any) -> str:
    names = {symbol: symbol.name for symbol in expression.free_symbols}
    return sympy.latex(expression, symbol_names=names, ln_notation=True, inv_trig_style="full")
