"""What the regressors that end in one formula share: standard errors and prediction intervals."""

import functools
import numbers
from typing import Any

import numpy as np
import pandas as pd

from jaxgp.estimators import counts, validation
from jaxgp.estimators.base import Regressor
from jaxgp.fitting.uncertainty import Uncertainty
from jaxgp.formulas.evaluation import linearize
from jaxgp.storage.model_file import field, matrix, number
lazy from jaxgp import plots
lazy from jaxgp.estimators import panels

CHUNK = 8192


class IntervalRegressor(Regressor):
    loss: Any

    def constants(self, index: int | None = None) -> pd.DataFrame:
        raise NotImplementedError

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²; or under the poisson loss D², the share of the deviance that is explained."""
        if self.loss != "poisson":
            return super().score(X, y, sample_weight)
        means = self.predict(X).reshape(len(y), -1).T
        weights = validation.as_weights(sample_weight, len(y))
        targets = np.asarray(y, float).reshape(len(y), -1).T
        return float(np.mean([counts.d2_score(*pair, weights) for pair in zip(targets, means, strict=True)]))

    def predict_interval(
        self, X: Any, level: float = 0.95, index: int | None = None, sample_weight: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """`(low, high)`, between which a new measurement falls with the chance `level`.

        `sample_weight` says how precise the new rows are, on the scale of `fit`'s.
        By default they are a mix like the table's.
        """
        if not (isinstance(level, numbers.Real) and 0 < level < 1):
            raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
        formula = self.formula(index)
        inputs = self._inputs(X, formula)
        values = formula(inputs)
        ends = self._intervals(inputs, level, index, validation.as_weights(sample_weight, len(values)))
        low, high = self._defined(values, *ends)[1:]
        return low, high

    def _intervals(
        self, inputs: Any, level: float, index: int | None, weights: np.ndarray | None
    ) -> np.ndarray:
        formula, uncertainty = self.formula(index), self._place_uncertainty(index)
        values, used = formula(inputs), formula.without_unused_columns()
        ends = np.empty((2, len(values)))
        for part in (slice(first, first + CHUNK) for first in range(0, len(values), CHUNK)):
            rows = np.transpose([*(self._column(inputs, name)[part] for name in used.columns), values[part]])
            some = None if weights is None else weights[part]
            if isinstance(uncertainty, counts.CountUncertainty):
                errors = np.sum((uncertainty.directions @ linearize(used.nodes, rows).jacobian) ** 2, axis=0)
                ends[:, part] = uncertainty.interval(values[part], errors, level, some)
            else:
                reach = uncertainty.reach(used.nodes, rows, level, some)
                with np.errstate(invalid="ignore"):
                    ends[:, part] = values[part] - reach, values[part] + reach
        return ends

    def _index(self, index: int | None) -> int:
        """Where a formula stands on the front."""
        raise NotImplementedError

    def _numbers(self) -> tuple[Any, Any, Any]:
        """What `params_`, `stderr_` and `covariance_` give."""
        raise NotImplementedError

    def _first_panels(
        self, inputs: Any, y: np.ndarray, prediction: np.ndarray, y_name: str, index: int | None
    ) -> list:
        if self.loss != "poisson":
            return []
        formula, ends = self.formula(index), self._intervals(inputs, 0.95, index, None)
        name = formula.variables[0] if len(formula.variables) == 1 else ""
        x = self._column(inputs, name) if name else None
        return [
            functools.partial(plots.fit, y, prediction, ends, x, name, y_name, formula=formula),
            functools.partial(panels.deviance_residuals, y, prediction, y_name),
        ]

    def _place_uncertainty(self, index: int | None) -> Uncertainty:
        """The uncertainty of each fitted number, in the order in which the formula is read."""
        raise NotImplementedError

    def _panels(self, X: Any, index: int | None) -> dict[str, Any]:
        return {"formula": self.formula(index), "interval": self.predict_interval(X, index=index)}


def uncertainty_record(uncertainty: Uncertainty) -> dict[str, Any]:
    record = uncertainty._asdict() | {"undetermined": np.flatnonzero(uncertainty.undetermined)}
    return record | ({"counts": True} if isinstance(uncertainty, counts.CountUncertainty) else {})


def uncertainty_from(record: Any, count: int) -> Uncertainty:
    """The inverse of `uncertainty_record`, for a formula with `count` fitted numbers."""
    undetermined = np.array([at in field(record, "undetermined", list) for at in range(count)], bool)
    even, relative, weight, spare_rows = (number(record, name) for name in Uncertainty._fields[2:])
    if not (even >= 0 and relative >= 0 and weight > 0):
        raise ValueError("a variance or a weight is negative")
    return (counts.CountUncertainty if record.get("counts") else Uncertainty)(
        matrix(record, "directions", count), undetermined, even, relative, weight, int(spare_rows)
    )
