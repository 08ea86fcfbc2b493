"""What the parser and the printer agree on: Python's arithmetic, with odd names in backticks."""

import math
from typing import Any

SUM, PRODUCT, NEGATION, POWER, ATOM = range(5)
INFIX = {"+": ("+", SUM), "-": ("-", SUM), "*": ("*", PRODUCT), "/": ("/", PRODUCT), "pow": ("**", POWER)}
"""The sign and the strength of binding of each operator that stands between its operands."""
NAMED_NUMBERS = {"pi": math.pi}

MAX_CHARACTERS = 100_000
MAX_NESTING = 200


def quoted(name: str) -> str:
    """A column's name as it stands in a formula."""
    is_plain = name.isidentifier() and name.replace("_", "a").isalnum() and name not in NAMED_NUMBERS
    return name if is_plain else "`" + name.replace("`", "``") + "`"


def unquoted(text: str) -> str:
    return text[1:-1].replace("``", "`") if text.startswith("`") else text


def is_small_whole(value: float) -> bool:
    """Whether a number is written as an integer. A large round one is a measurement, not a count."""
    return value.is_integer() and abs(value) < 1000


def sympy_number(sympy: Any, value: float) -> Any:
    if abs(value) == math.pi:
        return sympy.pi if value > 0 else -sympy.pi
    return sympy.Integer(int(value)) if is_small_whole(value) else sympy.Float(repr(float(value)))
