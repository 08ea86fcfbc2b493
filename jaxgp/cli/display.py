"""What the commands print. Users' text never reaches the terminal as markup or control codes."""

import json
import math
import sys
from typing import Any

from jaxgp.estimators.summary import printable


def note(message: str) -> None:
    print(printable(message), file=sys.stderr)


def show_model(model: Any, as_json: bool) -> None:
    """The model's table, and its formula last. A network's equations say all that its table would."""
    if as_json:
        print(json.dumps(_finite(_facts(model)), indent=2))
        return
    if hasattr(model, "formula_"):
        print(model.summary(), end="\n\n")
    print(*map(printable, lines_of(model)), sep="\n")


def lines_of(model: Any) -> list[str]:
    return [str(model.formula_)] if hasattr(model, "formula_") else str(model.formula()).split("\n")


def show_backtest(trial: Any, horizon: int) -> None:
    ours, naive = (((trial[name] - trial.actual) ** 2).mean() ** 0.5 for name in ("forecast", "naive"))
    note(
        f"Backtest of {len(trial)} forecasts {horizon} ahead: RMSE {ours:.4g}; "
        f"the last known value gives {naive:.4g}"
    )


def _facts(model: Any) -> dict[str, Any]:
    facts = {"formula": str(model.formula()), "variables": model.formula().variables}
    if hasattr(model, "stderr_"):
        facts["constants"] = model.constants().to_dict("index")
    if hasattr(model, "equations_"):
        facts |= {"chosen": model.best_index_, "front": model.equations_.to_dict("records")}
    return facts


def _finite(value: Any) -> Any:
    """JSON has no infinity."""
    if isinstance(value, dict):
        return {name: _finite(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
