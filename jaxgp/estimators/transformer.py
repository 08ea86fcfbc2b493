"""The estimator that turns a table into a few further columns for another model."""

import functools
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from jaxgp.estimators import validation
from jaxgp.estimators.formula_set import FormulaSet
from jaxgp.estimators.labels import require_one_host
from jaxgp.estimators.summary import Summary
from jaxgp.estimators.symbolic import OutlierWarning
from jaxgp.evolution.driver import Callback
from jaxgp.formulas.formula import Formula
from jaxgp.selection.evidence import MOST_ROWS
from jaxgp.selection.features import chosen_features
from jaxgp.storage.model_file import array
from jaxgp_kernels.operators import Operator
from jaxgp_kernels.session import computing
lazy from jaxgp import plots
lazy from jaxgp.estimators import panels

MOST_COMPONENTS = 100


class SymbolicTransformer(TransformerMixin, FormulaSet):
    """Finds features that help a linear model of the columns to predict `y`, and that are unlike each other.

    Parameters
    ----------
    n_components : int
        How many. There are fewer only if no further one is unlike the others and the columns.
    max_size : int
        The most complexity of each feature.
    operators, max_time, generations, constraints, nested_constraints, complexity_of_operators, checkpoint,
    device, n_jobs, verbose, random_state
        As in `SymbolicRegressor`, for the search whose formulas the features are parts of.

    Attributes
    ----------
    formulas_ : list of Formula
        The features, the most useful first. Each has a standard deviation near 1.
    equations_ : DataFrame
        Their `complexity` and `equation`, and the `r2` of a linear model of the columns and those so far.
    """

    def __init__(
        self,
        n_components: int = 8,
        *,
        operators: Any = None,
        max_size: int = 25,
        max_time: float | None = None,
        generations: int | None = None,
        constraints: Any = None,
        nested_constraints: Any = None,
        complexity_of_operators: Any = None,
        checkpoint: Any = None,
        device: Any = "auto",
        n_jobs: int | None = -1,
        verbose: int = 0,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_components = n_components
        super().__init__(
            operators=operators,
            max_size=max_size,
            max_time=max_time,
            generations=generations,
            constraints=constraints,
            nested_constraints=nested_constraints,
            complexity_of_operators=complexity_of_operators,
            checkpoint=checkpoint,
            device=device,
            n_jobs=n_jobs,
            verbose=verbose,
            random_state=random_state,
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None, callback: Callback | None = None) -> Self:
        """`y` is one column of numbers, which may be 0 and 1."""
        validation.require_whole("n_components", self.n_components, MOST_COMPONENTS)
        with computing(self.device, self.n_jobs), np.errstate(all="ignore"):
            require_one_host("A transformer")
            table = (inputs := validation.Inputs.checked(X, y, sample_weight)).rows
            (grammar, domain), rows = self._grammar(table), table.sample(MOST_ROWS)
            with warnings.catch_warnings(
                action="ignore", category=OutlierWarning
            ):  # the features see all rows
                search = self._regressor(max_size=None, domain=domain).fit(
                    X, table.y, sample_weight, callback
                )
            formulas = [formula.nodes for formula in search.formulas_]
            found = chosen_features(grammar, formulas, rows, self.n_components) or [((0,), 0.0)]
        self._forget()
        self._know_columns(*inputs[1:])
        features = [Formula(nodes, self.columns_, self._column_numbers) for nodes, _ in found]
        self.formulas_ = [feature.with_digits_for(rows.X, feature(rows.X) + 1) for feature in features]
        return self._adopt([r2 for _, r2 in found])

    def transform(self, X: Any) -> np.ndarray:
        """A column for each feature; NaN where one is undefined."""
        values = self._values(X)
        self._defined(values.sum(axis=1))
        return np.where(np.isfinite(values), values, np.nan)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The features' formulas as text, in terms of `input_features` if those are given."""
        check_is_fitted(self)
        names = self.columns_ if input_features is None else tuple(map(str, input_features))
        if hasattr(self, "feature_names_in_") and names != self.columns_:
            raise ValueError("input_features is not equal to feature_names_in_")
        if len(names) != self.n_features_in_:
            raise ValueError(
                f"input_features should have length equal to number of features ({self.n_features_in_})"
            )
        return np.array([str(Formula(formula.nodes, names)) for formula in self.formulas_], object)

    def summary(self) -> Summary:
        """The features, with the R² that a linear model reaches with each further one."""
        check_is_fitted(self)
        table = self.equations_
        columns = {
            "#": table.index,
            "size": table.complexity,
            "R2": table.r2.map("{:z.6f}".format),
            "feature": table.equation,
        }
        return Summary({name: list(map(str, cells)) for name, cells in columns.items()})

    def plot(self, X: Any, y: Any) -> Any:
        """A matplotlib figure of the target against each of the first four features."""
        values, name = self.transform(X), str(getattr(y, "name", None) or "y")
        y = validation.as_column(y, len(values), "the target y")
        first = [
            functools.partial(panels.feature, values[:, at], y, str(f.rounded()), name)
            for at, f in enumerate(self.formulas_[:4])
        ]
        return plots.overview(None, None, first=first)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _adopt(self, r2: Any) -> Self:
        sizes, texts = [formula.size for formula in self.formulas_], list(map(str, self.formulas_))
        self.equations_ = pd.DataFrame({"complexity": sizes, "r2": r2, "equation": texts})
        return self

    def _fields(self) -> dict[str, Any]:
        return super()._fields() | {"r2": self.equations_.r2}

    def _restore(self, document: dict[str, Any], own: Sequence[Operator]) -> Self:
        return super()._restore(document, own)._adopt(array(document, "r2", len(self.formulas_)))
