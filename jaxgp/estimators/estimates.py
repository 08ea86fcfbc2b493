"""What the regressors that end in one formula share: standard errors and prediction intervals."""

import numbers
from typing import Any

import numpy as np

from jaxgp.estimators import validation
from jaxgp.estimators.base import Regressor
from jaxgp.fitting.uncertainty import Uncertainty
from jaxgp.storage.model_file import field, matrix, number

CHUNK = 8192


class IntervalRegressor(Regressor):
    def predict_interval(
        self, X: Any, level: float = 0.95, index: int | None = None, sample_weight: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """`(low, high)`, between which a new measurement falls with the chance `level`.

        `sample_weight` says how precise the new rows are, on the scale of `fit`'s.
        By default they are a mix like the table's.
        """
        if not (isinstance(level, numbers.Real) and 0 < level < 1):
            raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
        formula, uncertainty = self.formula(index), self._place_uncertainty(index)
        inputs = self._inputs(X, formula)
        values = formula(inputs)
        weights, reach = validation.as_weights(sample_weight, len(values)), np.empty(len(values))
        used = formula.without_unused_columns()
        for part in (slice(first, first + CHUNK) for first in range(0, len(values), CHUNK)):
            rows = np.transpose([*(self._column(inputs, name)[part] for name in used.columns), values[part]])
            reach[part] = uncertainty.reach(
                used.nodes, rows, level, None if weights is None else weights[part]
            )
        low, high = self._defined(values, values - reach, values + reach)[1:]
        return low, high

    def _place_uncertainty(self, index: int | None) -> Uncertainty:
        """That of each fitted number, in the order in which the formula is read."""
        raise NotImplementedError

    def _panels(self, X: Any, index: int | None) -> dict[str, Any]:
        return {"formula": self.formula(index), "interval": self.predict_interval(X, index=index)}


def uncertainty_record(uncertainty: Uncertainty) -> dict[str, Any]:
    return uncertainty._asdict() | {"undetermined": np.flatnonzero(uncertainty.undetermined)}


def uncertainty_from(record: Any, count: int) -> Uncertainty:
    """That of `count` numbers."""
    undetermined = np.array([at in field(record, "undetermined", list) for at in range(count)], bool)
    even, relative, weight, spare_rows = (number(record, name) for name in Uncertainty._fields[2:])
    if not (even >= 0 and relative >= 0 and weight > 0):
        raise ValueError("a variance or a weight is negative")
    return Uncertainty(
        matrix(record, "directions", count), undetermined, even, relative, weight, int(spare_rows)
    )
