"""The estimator that grows a polynomial network."""

from typing import Any, Self

import jax
import numpy as np
from sklearn.utils.validation import check_is_fitted

from jaxgp.estimators.base import Regressor, Table
from jaxgp.estimators.model_file import field, number, numbers
from jaxgp.estimators.validation import require_choice, require_whole
from jaxgp.gmdh.growing import Settings, grow
from jaxgp.gmdh.network import Network, Unit
from jaxgp_kernels.disk_cache import disk_cache


class GMDHRegressor(Regressor):
    """A network whose every unit is a quadratic in two inputs, by the group method of data handling.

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
    random_state : int, RandomState or None
        Seeds the split of the rows, and the genetic algorithm.

    Attributes
    ----------
    network_ : Network
        `print` it for one equation a unit.
    """

    def __init__(
        self,
        *,
        solver: str = "lstsq",
        loss: str = "squared",
        width: int = 8,
        max_layers: int = 8,
        keep_inputs: bool = True,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.solver = solver
        self.loss = loss
        self.width = width
        self.max_layers = max_layers
        self.keep_inputs = keep_inputs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        require_choice("solver", self.solver, ["lstsq", "saga"])
        require_choice("loss", self.loss, ["squared", "absolute", "relative"])
        require_whole("width", self.width, 256)
        require_whole("max_layers", self.max_layers, 100)
        if self.solver == "lstsq" and self.loss != "squared":
            raise ValueError(f"Least squares cannot minimise the {self.loss} loss; use solver='saga'")
        X, y, weights, columns, has_names = Table.checked(X, y, sample_weight)
        if self.loss == "relative" and not y.all():
            raise ValueError("The relative loss is undefined where the target is 0")
        settings = Settings(
            self.width, self.max_layers, self.keep_inputs, self.loss if self.solver == "saga" else None
        )
        with jax.enable_x64(), disk_cache():
            self.network_ = grow(
                X, y, np.ones(len(y)) if weights is None else weights, columns, settings, self._seed()
            )
        self._know_columns(columns, has_names)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predictions, which stay within a quarter of the target's range of its least and greatest value."""
        check_is_fitted(self)
        return self.network_(self._columns_of(X, self.network_.variables))

    def sympy(self) -> Any:
        """The network as one nested SymPy expression, not multiplied out."""
        check_is_fitted(self)
        return self.network_.sympy()

    def _fields(self) -> dict[str, Any]:
        fields = {name: getattr(self.network_, name) for name in ("means", "scales", "low", "high")}
        return fields | {"units": [unit._asdict() for unit in self.network_.units]}

    def _restore(self, document: dict[str, Any]) -> Self:
        count, records = len(self.columns_), field(document, "units", list)
        units = [Unit(field(r, "a", int), field(r, "b", int), numbers(r, "coefficients", 6)) for r in records]
        if not units or not all(
            0 <= signal < at for at, unit in enumerate(units, count) for signal in unit[:2]
        ):
            raise ValueError("each of 'units' must take columns or earlier units")
        means, scales = numbers(document, "means", count + 1), numbers(document, "scales", count + 1)
        self.network_ = Network(
            self.columns_, means, scales, number(document, "low"), number(document, "high"), units
        )
        return self
