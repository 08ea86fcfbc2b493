"""Symbolic regression on JAX: give it a table, get back the formula."""

import importlib
from typing import Any

import jaxgp_kernels.process  # noqa: F401  it must be there before a fork, to notice it

# So that `jaxgp --help` waits for neither JAX nor scikit-learn.
lazy from jaxgp.estimators.classifier import SymbolicClassifier
lazy from jaxgp.estimators.dynamics import DynamicsRegressor
lazy from jaxgp.estimators.forecaster import Forecaster
lazy from jaxgp.estimators.gmdh import GMDHRegressor
lazy from jaxgp.estimators.known import FormulaRegressor
lazy from jaxgp.estimators.loading import load
lazy from jaxgp.estimators.symbolic import OutlierWarning, SymbolicRegressor
lazy from jaxgp.estimators.transformer import SymbolicTransformer
lazy from jaxgp.evolution.strategy import Strategy
lazy from jaxgp.formulas.formula import Formula
lazy from jaxgp.genomes.population import Population
lazy from jaxgp.genomes.refining import refine
lazy from jaxgp.genomes.scoring import evaluate, fitness
lazy from jaxgp.tables.notes import TableWarning
lazy from jaxgp.tables.reading import read_table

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

_MODULES = ("evolution", "hydrology", "papers")


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("jaxgp")
    if name in _MODULES:
        return importlib.import_module(f"jaxgp.{name}")
    raise AttributeError(f"module 'jaxgp' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
