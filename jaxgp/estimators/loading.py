"""Opens a saved model of any estimator."""

import os
from typing import Any

from jaxgp.estimators import model_file
from jaxgp.estimators.gmdh import GMDHRegressor
from jaxgp.estimators.model_file import field
from jaxgp.estimators.symbolic import SymbolicRegressor

_ESTIMATORS = {estimator.__name__: estimator for estimator in (SymbolicRegressor, GMDHRegressor)}


def load(path: str | os.PathLike) -> Any:
    """The estimator that `save` wrote. The file is plain data: loading it runs no code."""
    try:
        return _restored(model_file.read(path))
    except (ValueError, RecursionError, OverflowError) as error:
        raise ValueError(f"{os.fspath(path)} is not a valid jaxgp model: {error}") from None


def _restored(document: dict[str, Any]) -> Any:
    name, options = field(document, "estimator", str), field(document, "options", dict)
    if name not in _ESTIMATORS:
        raise ValueError(f"this release has no estimator {name!r}")
    model, columns = _ESTIMATORS[name](), field(document, "columns", list)
    if unknown := sorted(options.keys() - model.get_params().keys()):
        raise ValueError(f"it has an unknown option {unknown[0]!r}")
    if not all(isinstance(column, str) for column in columns) or len(set(columns)) != len(columns):
        raise ValueError("'columns' must be distinct names")
    model.set_params(**options)._know_columns(columns, field(document, "has_names", bool))
    return model._restore(document)
