"""Symbolic regression on JAX: give it a table, get back the formula."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxgp.estimators.symbolic import SymbolicRegressor, load
    from jaxgp.evolution.strategy import Strategy
    from jaxgp.formulas.formula import Formula
    from jaxgp.genomes.population import Population
    from jaxgp.genomes.refining import refine
    from jaxgp.genomes.scoring import evaluate, fitness

__all__ = ["Formula", "Population", "Strategy", "SymbolicRegressor", "evaluate", "fitness", "load", "refine"]

# Each name is imported on first use, so that `jaxgp --help` waits for neither JAX nor scikit-learn.
_HOMES = {
    "Formula": "formulas.formula",
    "Population": "genomes.population",
    "Strategy": "evolution.strategy",
    "SymbolicRegressor": "estimators.symbolic",
    "evaluate": "genomes.scoring",
    "fitness": "genomes.scoring",
    "load": "estimators.symbolic",
    "refine": "genomes.refining",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jaxgp' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"jaxgp.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
