"""What the regressors share: predicting, exporting and plotting one formula."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from jaxgp.estimators import validation
from jaxgp.estimators.estimator import Estimator
lazy from jaxgp import plots


class Regressor(RegressorMixin, Estimator):
    """Wherever a method takes an `index`, that picks another member of a model's front."""

    def formula(self, index: int | None = None) -> Any:
        """What the model computes."""
        raise NotImplementedError

    def predict(self, X: Any, index: int | None = None) -> np.ndarray:
        """The formula's values; NaN where it is undefined.

        A data frame's columns are matched by name, and it needs only those that the formula uses.
        """
        formula = self.formula(index)
        return self._defined(formula(self._inputs(X, formula)))[0]

    def sympy(self, index: int | None = None) -> Any:
        """The formula as a SymPy expression."""
        return self.formula(index).sympy()

    def latex(self, index: int | None = None, digits: int | str | None = "auto") -> str:
        """LaTeX for math mode. "auto" shows as many significant digits as keep the values, and None all."""
        return self.formula(index).latex(digits)

    def jax(self, index: int | None = None) -> tuple[Callable[..., Any], np.ndarray]:
        """A differentiable `function(X, parameters)`, and the fitted parameters."""
        return self.formula(index).jax()

    def torch(self, index: int | None = None) -> Any:
        """A `torch.nn.Module` whose parameters are the fitted numbers."""
        return self.formula(index).torch()

    def export(self, language: str, index: int | None = None) -> str:
        """Stand-alone source: "text", "latex", "sympy", "numpy", "jax", "torch", "c" or "spreadsheet"."""
        return self.formula(index).export(language)

    def plot(self, X: Any, y: Any, index: int | None = None) -> Any:
        """A matplotlib figure of the fit on these rows, its residuals, and whatever else the model has."""
        formula = self.formula(index)
        inputs, panels = self._inputs(X, formula), self._panels(X, index)
        if len(formula.variables) == 1:
            panels |= {"x": self._column(inputs, formula.variables[0]), "x_name": formula.variables[0]}
        prediction, y_name = self.predict(X, index), str(getattr(y, "name", None) or "y")
        y = validation.as_column(y, len(prediction), "the target y")
        first = self._first_panels(inputs, y, prediction, y_name, index)
        return plots.overview(y, prediction, y_name=y_name, first=first, **panels)

    def _first_panels(
        self, inputs: Any, y: np.ndarray, prediction: np.ndarray, y_name: str, index: int | None
    ) -> list:
        """Panels to draw in place of the usual fit and residuals, if others suit the model better."""
        return []

    def _panels(self, X: Any, index: int | None) -> dict[str, Any]:
        """Further arguments of `plots.overview`."""
        raise NotImplementedError
