"""Symbolic regression on JAX: give it a table, get back the formula."""

import importlib
from typing import TYPE_CHECKING, Any

import jaxgp_kernels.process  # noqa: F401  it must be there before a fork, to notice it

if TYPE_CHECKING:
    from jaxgp.estimators.classifier import SymbolicClassifier
    from jaxgp.estimators.dynamics import DynamicsRegressor
    from jaxgp.estimators.forecaster import Forecaster
    from jaxgp.estimators.gmdh import GMDHRegressor
    from jaxgp.estimators.known import FormulaRegressor
    from jaxgp.estimators.loading import load
    from jaxgp.estimators.symbolic import OutlierWarning, SymbolicRegressor
    from jaxgp.estimators.transformer import SymbolicTransformer
    from jaxgp.evolution.strategy import Strategy
    from jaxgp.formulas.formula import Formula
    from jaxgp.genomes.population import Population
    from jaxgp.genomes.refining import refine
    from jaxgp.genomes.scoring import evaluate, fitness
    from jaxgp.tables.notes import TableWarning
    from jaxgp.tables.reading import read_table

__all__ = [
    "DynamicsRegressor",
    "Forecaster",
    "Formula",
    "FormulaRegressor",
    "GMDHRegressor",
    "OutlierWarning",
    "Population",
    "Strategy",
    "SymbolicClassifier",
    "SymbolicRegressor",
    "SymbolicTransformer",
    "TableWarning",
    "evaluate",
    "fitness",
    "load",
    "read_table",
    "refine",
]

# Each name is imported on first use, so that `jaxgp --help` waits for neither JAX nor scikit-learn.
_HOMES = {
    "DynamicsRegressor": "estimators.dynamics",
    "Forecaster": "estimators.forecaster",
    "Formula": "formulas.formula",
    "FormulaRegressor": "estimators.known",
    "GMDHRegressor": "estimators.gmdh",
    "OutlierWarning": "estimators.symbolic",
    "Population": "genomes.population",
    "Strategy": "evolution.strategy",
    "SymbolicClassifier": "estimators.classifier",
    "SymbolicRegressor": "estimators.symbolic",
    "SymbolicTransformer": "estimators.transformer",
    "TableWarning": "tables.notes",
    "evaluate": "genomes.scoring",
    "fitness": "genomes.scoring",
    "load": "estimators.loading",
    "read_table": "tables.reading",
    "refine": "genomes.refining",
}
_MODULES = ("evolution", "hydrology", "papers")


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("jaxgp")
    if name in _MODULES:
        return importlib.import_module(f"jaxgp.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'jaxgp' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"jaxgp.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
