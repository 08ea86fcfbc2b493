"""A search for each of several targets, and a regressor that answers for all of them at once."""

import functools
import inspect
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from jaxgp.estimators import validation
from jaxgp.estimators.structured import StructuredRegressor
from jaxgp.estimators.summary import Summary
from jaxgp.formulas.custom import own_among
from jaxgp.storage.model_file import field
from jaxgp_kernels.operators import Operator

MOST_TARGETS = 1000
_LISTED = ("equations_", "formulas_", "best_index_", "history_", "outliers_", "X_units_", "y_units_")


def targets_of(Y: Any) -> list[pd.Series] | None:
    """The columns of `Y`, if it has several."""
    cells = Y if hasattr(Y, "shape") else np.asarray(Y, object)
    if len(cells.shape) != 2 or cells.shape[1] < 2 or hasattr(Y, "toarray"):
        return None
    if cells.shape[1] > MOST_TARGETS:
        raise ValueError(f"y has {cells.shape[1]:,} columns; the limit is {MOST_TARGETS:,} targets")
    names = validation.column_names(Y)
    columns = (
        {name: Y[name] for name in names}
        if names
        else {f"y{at}": line for at, line in enumerate(np.asanyarray(Y).T)}
    )
    return [
        pd.Series(validation.as_column(line, len(line), f"the target {name!r}"), name=name)
        for name, line in columns.items()
    ]


def in_turn(searches: Sequence[Any], max_time: float | None, checkpoint: Any) -> Iterator[Any]:
    """Each regressor when it is due, with its share of the time that is left and a checkpoint of its own.

    After Ctrl-C, each of the rest takes one step.
    """
    deadline, was_interrupted = time.monotonic() + (max_time or math.inf), False
    for at, search in enumerate(searches):
        if max_time is not None:
            search.max_time = max((deadline - time.monotonic()) / (len(searches) - at), 1e-3)
        if checkpoint is not None and len(searches) > 1:
            search.checkpoint = f"{os.fspath(checkpoint)}.{at}"
        if was_interrupted:
            search.generations = 1
        yield search
        was_interrupted |= search._was_interrupted


def _for_each(name: str, join: Callable[[list], Any] = list) -> Any:
    """A method that asks each target's regressor. Its `index` may be a list."""
    signature = inspect.signature(getattr(StructuredRegressor, name))

    @functools.wraps(getattr(StructuredRegressor, name))
    def method(self: MultiRegressor, *arguments: Any, **options: Any) -> Any:
        if "estimators_" not in vars(self):
            return getattr(StructuredRegressor, name)(self, *arguments, **options)
        call, results = signature.bind(self, *arguments, **options), []
        index: Any = call.arguments.get("index")
        if np.ndim(index) and len(index) != len(self.estimators_):
            raise ValueError(f"index must be one number, or one for each of {len(self.estimators_)} targets")
        for at, each in enumerate(self.estimators_):
            call.arguments |= {"index": index[at]} if np.ndim(index) else {}
            results.append(getattr(each, name)(*call.args[1:], **call.kwargs))
        return join(results)

    return method


class MultiRegressor(StructuredRegressor):
    """With several targets, predictions have a column for each, and all else is a list."""

    estimators_: list[Any]
    targets_: list[str]

    formula, constants, functions = map(_for_each, ("formula", "constants", "functions"))
    sympy, latex, jax, torch = map(_for_each, ("sympy", "latex", "jax", "torch"))
    export, latex_table = _for_each("export"), _for_each("latex_table")
    predict = _for_each("predict", np.column_stack)
    predict_interval = _for_each("predict_interval", lambda pairs: tuple(np.moveaxis(np.array(pairs), 0, 2)))
    _numbers = _for_each("_numbers", lambda triples: tuple(map(list, zip(*triples, strict=True))))

    def summary(self) -> Summary:
        """The front, with the chosen formula marked; or one front for each target."""
        if "estimators_" not in vars(self):
            return super().summary()
        return Summary.stacked([each.summary().about(name) for name, each in self._by_target()])

    def plot(self, X: Any, y: Any, index: int | None = None) -> Any:
        """A matplotlib figure of the fit on these rows, its residuals and the front; one for each target."""
        if "estimators_" not in vars(self):
            return super().plot(X, y, index)
        return [each.plot(X, target, index) for each, target in self._paired(y)]

    def fit_groups(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the groups in `X`, new or known, with the form and the shared numbers kept. Others stay."""
        if "estimators_" not in vars(self):
            return super().fit_groups(X, y, sample_weight)
        for each, target in self._paired(y):
            each.fit_groups(X, target, sample_weight)
        return self._adopt_each(self.estimators_, self.targets_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _by_target(self) -> Iterator[tuple[str, Any]]:
        return zip(self.targets_, self.estimators_, strict=True)

    def _paired(self, Y: Any) -> Iterator[tuple[Any, pd.Series]]:
        if len(targets := targets_of(Y) or []) != len(self.targets_):
            raise ValueError(f"y needs a column for each of the targets {', '.join(self.targets_)}")
        named = {target.name: target for target in targets}
        ordered = map(named.get, self.targets_) if named.keys() == set(self.targets_) else targets
        return zip(self.estimators_, ordered, strict=True)

    def _adopt_each(self, estimators: list[Any], targets: list[str]) -> Self:
        self.estimators_, self.targets_ = estimators, targets
        for name in (name for name in _LISTED if name in vars(estimators[0])):
            setattr(self, name, [getattr(each, name) for each in estimators])
        if estimators[0]._grouped:
            self.groups_ = estimators[0].groups_
        return self

    def _own_operators(self) -> Sequence[Operator]:
        if "estimators_" not in vars(self):
            return super()._own_operators()
        return own_among(operator for each in self.estimators_ for operator in each._own_operators())

    def _fields(self) -> dict[str, Any]:
        if "estimators_" not in vars(self):
            return super()._fields()
        return {"targets": [{"target": name, **each._document()} for name, each in self._by_target()]}

    def _restore(self, document: dict[str, Any], own: Sequence[Operator]) -> Self:
        if "targets" not in document:
            return super()._restore(document, own)
        records, given = field(document, "targets", list), {operator.name: operator for operator in own}
        options = {name: value for name, value in vars(self).items() if name in self._get_param_names()}
        names = [field(record, "target", str) for record in records]
        if len(records) < 2 or any("targets" in record for record in records):
            raise ValueError("'targets' must hold two or more models of one target each")
        return self._adopt_each([type(self)(**options)._take_up(record, given) for record in records], names)
