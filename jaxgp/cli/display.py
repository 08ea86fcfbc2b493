"""What the commands print. Users' text never reaches the terminal as markup or control codes."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jaxgp import SymbolicRegressor


def note(message: str) -> None:
    print(_printable(message), file=sys.stderr)


def show_front(model: "SymbolicRegressor") -> None:
    """One unwrapped line for each formula, so that any of them can be copied whole."""
    print(f"  {'#':>2} {'size':>4} {'RMSE':>10} {'R2':>9}  formula")
    for row in model.equations_.itertuples():
        mark = ">" if row.Index == model.best_index_ else " "
        figures = f"{row.Index:2} {row.complexity:4} {row.loss**0.5:10.4g} {row.r2:z9.6f}"
        print(f"{mark} {figures}  {_printable(row.equation)}")
    print("\n" + _printable(str(model.formula_)))


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
