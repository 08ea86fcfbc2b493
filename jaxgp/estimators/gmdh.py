"""The estimator that grows a polynomial network."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from jaxgp.estimators.base import Regressor
from jaxgp.estimators.summary import Summary
from jaxgp.estimators.validation import Inputs, require_choice, require_no_index, require_whole
from jaxgp.formulas.digits import checked_digits
from jaxgp.gmdh.growing import Settings, grow
from jaxgp.gmdh.network import LINEAR, Network, Trend, Unit
from jaxgp.problem.losses import require_defined
from jaxgp.storage.model_file import field, matrix, number, numbers
from jaxgp_kernels.operators import Operator
from jaxgp_kernels.session import computing

SAMPLE_ROWS = 128


class GMDHRegressor(Regressor):
    """A linear model, corrected by a network of quadratics in pairs: the group method of data handling.

    Parameters
    ----------
    solver : "lstsq" or "saga"
        Least squares, or a genetic algorithm with simulated annealing.
    loss : "squared", "absolute" or "relative"
        The last two need `solver="saga"`.
    width : int
        The most units that survive a layer.
    max_layers : int
        The most layers.
    keep_inputs : bool
        Whether later layers also see the table's own columns.
    device, n_jobs
        As in `SymbolicRegressor`.
    random_state : int, RandomState or None
        Seeds the split of the rows, and the genetic algorithm.

    Attributes
    ----------
    network_ : Network
        `print` it for one equation a signal.
    """

    def __init__(
        self,
        *,
        solver: str = "lstsq",
        loss: str = "squared",
        width: int = 8,
        max_layers: int = 8,
        keep_inputs: bool = True,
        device: Any = "auto",
        n_jobs: int | None = -1,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.solver = solver
        self.loss = loss
        self.width = width
        self.max_layers = max_layers
        self.keep_inputs = keep_inputs
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        require_choice("solver", self.solver, ["lstsq", "saga"])
        require_choice("loss", self.loss, ["squared", "absolute", "relative"])
        require_whole("width", self.width, 256)
        require_whole("max_layers", self.max_layers, 100)
        if self.solver == "lstsq" and self.loss != "squared":
            raise ValueError(f"Least squares cannot minimise the {self.loss} loss; use solver='saga'")
        settings = Settings(
            self.width, self.max_layers, self.keep_inputs, self.loss if self.solver == "saga" else None
        )
        with computing(self.device, self.n_jobs):
            rows, columns, has_names, labels = Inputs.checked(X, y, sample_weight)
            require_defined(self.loss, rows)
            network = grow(rows, columns, settings, self._seed())
            self.network_ = replace(network, column_numbers=labels, sample=rows.sample(SAMPLE_ROWS)[:2])
        self._know_columns(columns, has_names, labels)
        return self

    def formula(self, index: int | None = None) -> Network:
        """The network. Far from the table's rows, its values are the linear model's."""
        check_is_fitted(self)
        require_no_index(self, index)
        return self.network_

    def summary(self) -> Summary:
        """One equation a unit."""
        equations = self.formula().equations()
        return Summary({"signal": list(equations), "formula": list(map(str, equations.values()))})

    def _panels(self, X: Any, index: int | None) -> dict[str, Any]:
        count = len(self.network_.units)
        return {"formula": f"A network of {count} units" if count else "A linear model"}

    def _fields(self) -> dict[str, Any]:
        network = self.network_
        return {
            "means": network.means,
            "scales": network.scales,
            "bounds": [network.low, network.high],
            "units": [unit._asdict() for unit in network.units],
            "trend": network.trend and network.trend._asdict(),
            "digits": network.known_digits(),
        }

    def _restore(self, document: dict[str, Any], own: Sequence[Operator]) -> Self:
        count, records = len(self.columns_), field(document, "units", list)
        units = [Unit(field(r, "a", int), field(r, "b", int), numbers(r, "coefficients", 6)) for r in records]
        trend = _trend_from(document["trend"], count, bool(units)) if document.get("trend") else None
        if not (units or trend) or not all(
            (LINEAR if trend else 0) <= signal < at
            for at, unit in enumerate(units, count)
            for signal in unit[:2]
        ):
            raise ValueError("each of 'units' must take columns or earlier units")
        means, scales = numbers(document, "means", count + 1), numbers(document, "scales", count + 1)
        # 0.2 had other names for the bounds, so it refuses a file whose trend it would leave out.
        low, high = numbers({"bounds": [document.get("low"), document.get("high")]} | document, "bounds", 2)
        network = Network(self.columns_, means, scales, low, high, units, trend, self._column_numbers)
        self.network_ = replace(network, digits=checked_digits(document.get("digits"), network.chain()))
        return self


def _trend_from(record: Any, count: int, is_corrected: bool) -> Trend:
    line = number(record, "intercept"), numbers(record, "slopes", count)
    if len(ranges := matrix(record, "ranges", 2).tolist()) != (count + 1) * is_corrected:
        raise ValueError("'ranges' must have one for each column, and one for the linear model")
    return Trend(*line, number(record, "share"), numbers(record, "limits", 2), ranges)
