"""What the commands print. Users' text never reaches the terminal as markup or control codes."""

import sys
from typing import Any


def note(message: str) -> None:
    print(_printable(message), file=sys.stderr)


def text_of(model: Any) -> str:
    return str(model.formula_ if hasattr(model, "formulas_") else model.network_)


def show_model(model: Any) -> None:
    if hasattr(model, "formulas_"):
        _show_front(model)
        print(_printable(text_of(model)))
    else:
        print(*map(_printable, text_of(model).split("\n")), sep="\n")


def show_backtest(trial: Any, horizon: int) -> None:
    ours, naive = (((trial[name] - trial.actual) ** 2).mean() ** 0.5 for name in ("forecast", "naive"))
    note(
        f"Backtest of {len(trial)} forecasts {horizon} ahead: RMSE {ours:.4g}; "
        f"the last known value gives {naive:.4g}"
    )


def _show_front(model: Any) -> None:
    """One unwrapped line for each formula, so that any of them can be copied whole."""
    print(f"  {'#':>2} {'size':>4} {'RMSE':>10} {'R2':>9}  formula")
    for row in model.equations_.itertuples():
        mark = ">" if row.Index == model.best_index_ else " "
        figures = f"{row.Index:2} {row.complexity:4} {row.loss**0.5:10.4g} {row.r2:z9.6f}"
        print(f"{mark} {figures}  {_printable(row.equation)}")
    print()


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
