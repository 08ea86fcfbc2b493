"""Opens a saved model of any estimator."""

import inspect
import os
from typing import Any

from jaxgp.estimators.classifier import SymbolicClassifier
from jaxgp.estimators.dynamics import DynamicsRegressor
from jaxgp.estimators.estimator import MissingOperator
from jaxgp.estimators.gmdh import GMDHRegressor
from jaxgp.estimators.known import FormulaRegressor
from jaxgp.estimators.symbolic import SymbolicRegressor
from jaxgp.estimators.transformer import SymbolicTransformer
from jaxgp.formulas.custom import operators_from, own_among
from jaxgp.storage import model_file
from jaxgp.storage.model_file import field
from jaxgp_kernels.operators import Operator

_ESTIMATORS = {kind.__name__: kind for kind in (SymbolicRegressor, GMDHRegressor, FormulaRegressor)}
_ESTIMATORS |= {kind.__name__: kind for kind in (SymbolicClassifier, SymbolicTransformer, DynamicsRegressor)}


def load(path: str | os.PathLike, operators: Any = None) -> Any:
    """The estimator that `save` wrote. The file is plain data: loading it runs no code.

    `operators` are those of your own that the file cannot hold, as they need more than the built-in ones.
    """
    given = own_among(operators_from(operators)) if operators else ()
    try:
        return _restored(model_file.read(path), {operator.name: operator for operator in given})
    except MissingOperator as error:
        raise ValueError(
            f"{os.fspath(path)} needs your operator {error}: load it with operators=[...]"
        ) from None
    except (ValueError, RecursionError, OverflowError) as error:
        raise ValueError(f"{os.fspath(path)} is not a valid jaxgp model: {error}") from None


def _restored(document: dict[str, Any], given: dict[str, Operator]) -> Any:
    name, options = field(document, "estimator", str), field(document, "options", dict)
    if name not in _ESTIMATORS:
        raise ValueError(f"this release has no estimator {name!r}")
    known = inspect.signature(_ESTIMATORS[name]).parameters
    if unknown := sorted(options.keys() - known.keys()):
        raise ValueError(f"it has an unknown option {unknown[0]!r}")
    required = {
        name: field(options, name, str) for name, option in known.items() if option.default is option.empty
    }
    model = _ESTIMATORS[name](**required | options)
    if given and isinstance(options.get("operators"), str):  # names alone could not be fitted again
        names, _, definitions = options["operators"].partition(";")
        model.set_params(operators=[*(given.get(name, name) for name in names.split()), definitions])
    return model._take_up(document, given)
