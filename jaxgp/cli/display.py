"""What the commands print. Users' text never reaches the terminal as markup or control codes."""

import contextlib
import json
import math
import sys
from typing import Any

import jaxgp
from jaxgp.estimators.summary import printable


def note(message: str) -> None:
    print(printable(message), file=sys.stderr)


def show_model(model: Any, as_json: bool) -> None:
    """The model's table, and its formula last. A network's equations say all that its table would."""
    if as_json:
        print(json.dumps(_finite(_facts(model)), indent=2))
        return
    if not isinstance(model, jaxgp.GMDHRegressor):
        print(model.summary(), end="\n\n")
    print(*map(printable, lines_of(model)), sep="\n")


def lines_of(model: Any) -> list[str]:
    if isinstance(model, jaxgp.DynamicsRegressor):
        return model.formula().lines()
    if isinstance(model.formula(), list):
        return [f"{name}: {formula}" for name, formula in parts_of(model).items()]
    text = str(model.formula())
    return text.split("\n") if isinstance(model, jaxgp.GMDHRegressor) else [text]


def parts_of(model: Any, index: int | None = None) -> dict[str, Any]:
    """Of a model with several formulas, each by its target, its class or its number."""
    formulas = model.formula() if index is None else model.formula(index)
    names = getattr(model, "targets_", getattr(model, "classes_", range(len(formulas))))
    return dict(zip(map(str, names), formulas, strict=True))


def show_backtest(trial: Any, horizon: int) -> None:
    ours, naive = (((trial[name] - trial.actual) ** 2).mean() ** 0.5 for name in ("forecast", "naive"))
    note(
        f"Backtest of {len(trial)} forecasts {horizon} ahead: RMSE {ours:.4g}; "
        f"the last known value gives {naive:.4g}"
    )


def _facts(model: Any) -> dict[str, Any]:
    if hasattr(model, "targets_"):
        return {"targets": dict(zip(model.targets_, map(_facts, model.estimators_), strict=True))}
    if isinstance(model, jaxgp.SymbolicClassifier | jaxgp.SymbolicTransformer):
        classes = {"classes": model.classes_.tolist()} if hasattr(model, "classes_") else {}
        return classes | {"formulas": model.equations_.to_dict("records")}
    facts = {"formula": str(model.formula()), "variables": model.formula().variables}
    if not isinstance(model, jaxgp.GMDHRegressor):
        with contextlib.suppress(ValueError):  # a file of version 1 has no standard errors
            facts["constants"] = model.constants().to_dict("index")
    if isinstance(model, jaxgp.SymbolicRegressor):
        facts |= {"chosen": model.best_index_, "front": model.equations_.to_dict("records")}
    if hasattr(model, "functions_"):
        facts["functions"] = {name: str(function) for name, function in model.functions_.items()}
    return facts


def _finite(value: Any) -> Any:
    """JSON has no infinity."""
    if isinstance(value, dict):
        return {name: _finite(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
