"""What the regressors share: reading tables in, matching their columns, and saving."""

import numbers
import os
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from jaxgp.estimators import model_file, validation
from jaxgp.formulas.formula import numbered_columns


class Table(NamedTuple):
    """Checked rows, without those of zero weight."""

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    columns: tuple[str, ...]
    has_names: bool
    """Whether the columns' names came from the user, so that data frames are matched by them."""

    @classmethod
    def checked(cls, X: Any, y: Any, weights: Any) -> "Table":
        names, X = validation.column_names(X), validation.as_features(X)
        y, weights = validation.as_target(y, len(X)), validation.as_weights(weights, len(X))
        if weights is not None and not weights.all():
            X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
        return cls(X, y, weights, tuple(names or numbered_columns(X.shape[1])), names is not None)


class Regressor(RegressorMixin, BaseEstimator):
    random_state: int | np.random.RandomState | None

    def save(self, path: str | os.PathLike) -> None:
        """Write the model and its options as JSON, for `jaxgp.load`. A failure leaves the old file whole."""
        check_is_fitted(self)
        options = self._plain_options()
        options["random_state"] = (
            self.random_state if isinstance(self.random_state, numbers.Integral) else None
        )
        fields = {"columns": self.columns_, "has_names": hasattr(self, "feature_names_in_"), **self._fields()}
        model_file.write(path, {"estimator": type(self).__name__, "options": options, **fields})

    def _plain_options(self) -> dict[str, Any]:
        return self.get_params()

    def _fields(self) -> dict[str, Any]:
        """What the fit learned, as plain data."""
        raise NotImplementedError

    def _restore(self, document: dict[str, Any]) -> Self:
        """The inverse of `_fields`, once the columns are known."""
        raise NotImplementedError

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _know_columns(self, columns: Sequence[str], has_names: bool) -> None:
        self.columns_, self.n_features_in_ = tuple(columns), len(columns)
        self.__dict__.pop("feature_names_in_", None)
        if has_names:
            self.feature_names_in_ = np.array(columns, object)

    def _columns_of(self, X: Any, used: Sequence[str]) -> np.ndarray:
        """The `used` columns: by name from a data frame, which needs no others, and else by position."""
        names = validation.column_names(X)
        if names is not None and hasattr(self, "feature_names_in_"):
            validation.require_columns(used, names)
            return validation.as_features(X[list(used)]) if used else np.empty((len(X), 0))
        if (X := validation.as_features(X)).shape[1] != self.n_features_in_:
            expected = f"{type(self).__name__} is expecting {self.n_features_in_} features as input"
            raise ValueError(f"X has {X.shape[1]} features, but {expected}")
        return X if tuple(used) == self.columns_ else X[:, [self.columns_.index(name) for name in used]]
