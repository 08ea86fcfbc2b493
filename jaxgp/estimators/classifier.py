"""The estimator that turns a table into a formula for the odds of each class."""

import functools
import time
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from jaxgp.estimators import labels
from jaxgp.estimators.formula_set import FormulaSet
from jaxgp.estimators.searching import Search
from jaxgp.estimators.several import in_turn
from jaxgp.estimators.summary import Summary
from jaxgp.estimators.symbolic import SymbolicRegressor
from jaxgp.estimators.validation import Inputs
from jaxgp.evolution import Strategy
from jaxgp.evolution.driver import Callback
from jaxgp.formulas.digits import ROWS
from jaxgp.formulas.formula import Formula
from jaxgp.problem.losses import logistic
from jaxgp.problem.table import Rows, Table
from jaxgp.search.schedule import auto
from jaxgp.search.settings import Settings
from jaxgp.selection.logits import Calibration
from jaxgp.storage.model_file import array, field
from jaxgp_kernels.operators import Operator
from jaxgp_kernels.session import computing
lazy from jaxgp import plots
lazy from jaxgp.estimators import panels

MOST_CLASSES, CALIBRATED_ROWS = 50, 8192
SEARCH_COST = 5.0
"""Nats that each search must save on a linear model, as a formula picked from millions flatters itself."""
SETTINGS = Settings(patience_gained=0)
"""A label says too little to reward a long wait, however much the search has found before."""


class _TermSearch(SymbolicRegressor):
    def _checked_strategy(self) -> Strategy:
        super()._checked_strategy()
        return auto(SETTINGS)

    def _finished(self, search: Search) -> tuple[list[Any], np.ndarray]:
        """Its terms are fitted anew to a sample, so a fit of the front to a long table would be wasted."""
        return search.finished(most_rows=2 * CALIBRATED_ROWS)


class SymbolicClassifier(ClassifierMixin, FormulaSet):
    """Finds a logit for each class, or one for the second of two. The probabilities are their softmax.

    Parameters
    ----------
    max_size : int
        The most complexity of each logit.
    max_time : float or None
        Seconds for all classes together.
    operators, generations, constraints, nested_constraints, complexity_of_operators, checkpoint, device,
    n_jobs, verbose, random_state
        As in `SymbolicRegressor`, for each class's search.

    Attributes
    ----------
    classes_ : array
    formulas_ : list of Formula
        The logits.
    formula_ : Formula or list
        The one logit of two classes, and else the list.
    equations_ : DataFrame
        For each logit: its `class`, `complexity` and `equation`, and on the fitted rows the `log_loss` and
        the `accuracy` of telling that class from the rest.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, callback: Callback | None = None) -> Self:
        """The labels may be text or whole numbers. Only the ratios of the weights matter."""
        started, (classes, codes) = time.monotonic(), _coded(y)
        with computing(self.device, self.n_jobs), np.errstate(all="ignore"):
            labels.require_one_host("A classifier")
            table = (inputs := Inputs.checked(X, codes, sample_weight)).rows
            rows, (grammar, domain) = _sample(table, classes), self._grammar(table)
            calibration = Calibration(grammar, rows, len(classes))
            best, searched = calibration.linear(), range(len(classes) == 2, len(classes))
            if best.length > SEARCH_COST * len(searched):  # or else no search could pay
                size = max(self.max_size - 2, 1)  # leaves room for an intercept
                options = self._regressor(loss=logistic, max_size=size, domain=domain).get_params()
                searches = [_TermSearch(**options) for _ in searched]
                seconds = self.max_time and max(
                    self.max_time - 3 * (time.monotonic() - started), self.max_time / 2
                )
                for code, search in zip(searched, in_turn(searches, seconds, self.checkpoint), strict=True):
                    search.fit(X, 1.0 * (codes == code), sample_weight, callback)
                found = calibration.with_terms_of([search.formula_.nodes for search in searches])
                best = found if found.length + SEARCH_COST * len(searched) < best.length else best
            self._forget()
            self._know_columns(*inputs[1:])
            some = rows.X[:: 1 + len(rows.y) // ROWS]
            formulas = [Formula(nodes, self.columns_, self._column_numbers) for nodes in best.formulas]
            self.formulas_ = [formula.with_digits_for(some, formula(some) + 1) for formula in formulas]
            self.classes_ = classes
            return self._adopt(table.total(self._figures) / table.total_weight)

    @property
    def formula_(self) -> Any:
        return self.formula()

    def decision_function(self, X: Any) -> np.ndarray:
        """The logits; NaN where one is undefined."""
        values = self._values(X)
        if np.isnan(values).any():
            self._defined(np.where(np.isnan(values).any(axis=1), np.nan, 0))
        return values[:, 0] if len(self.classes_) == 2 else values

    def predict_log_proba(self, X: Any) -> np.ndarray:
        logits = np.clip(self.decision_function(X), -1e300, 1e300)
        with np.errstate(invalid="ignore"):
            return log_softmax(np.column_stack([0 * logits, logits]) if logits.ndim == 1 else logits, axis=1)

    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class. Where a logit is undefined there is none, and that is an error."""
        logits = self._values(X)
        for row, _ in np.argwhere(np.isnan(logits)):
            raise ValueError(
                f"A logit is undefined on row {row}, which has no class; predict_proba gives NaN there"
            )
        return self.classes_[(logits[:, 0] > 0) * 1 if len(self.classes_) == 2 else logits.argmax(axis=1)]

    def summary(self) -> Summary:
        """Each logit, and how well its class is told from the rest."""
        check_is_fitted(self)
        table = self.equations_
        figures = {
            "log loss": table.log_loss.map("{:.4g}".format),
            "accuracy": table.accuracy.map("{:.4f}".format),
        }
        columns = {"class": table["class"], "size": table.complexity, **figures, "logit": table.equation}
        return Summary({name: list(map(str, cells)) for name, cells in columns.items()})

    def plot(self, X: Any, y: Any) -> Any:
        """A matplotlib figure of the calibration on these rows, and of which classes are confused."""
        chances, (codes, names) = self.predict_proba(X), labels.factorized(column_or_1d(y), "y")
        classes = list(map(labels.plain, self.classes_.tolist()))
        if len(codes) != len(chances) or (codes := labels.places(names, classes)[codes]).min() < 0:
            raise ValueError(f"y must have one of the classes {classes} for each row of X")
        codes, chances = codes[is_defined := np.isfinite(chances[:, 0])], chances[is_defined]
        first = [
            functools.partial(panels.calibration, codes, chances, classes),
            functools.partial(panels.confusion, codes, chances.argmax(axis=1), classes),
        ]
        title = self.formulas_[0] if len(classes) == 2 else f"A logit for each of {len(classes)} classes"
        return plots.overview(None, None, title, y_name="logit", first=first)

    def _each(self, function: Callable[[Formula], Any]) -> Any:
        results = super()._each(function)
        return results[0] if len(self.classes_) == 2 else results

    def _figures(self, rows: Rows) -> np.ndarray:
        """The sums of each class's log loss and of its hits."""
        chances, first = self.predict_proba(rows.X), int(len(self.classes_) == 2)
        is_class = rows.y[:, None] == np.arange(len(self.classes_))
        right = np.where(is_class, chances, 1 - chances)
        losses = -np.log(right.clip(1e-16))
        hits = is_class == (chances.argmax(axis=1)[:, None] == np.arange(len(self.classes_)))
        return np.array([rows.weights @ losses, rows.weights @ hits])[:, first:]

    def _adopt(self, figures: np.ndarray) -> Self:
        self.equations_ = pd.DataFrame(
            {
                "class": self.classes_[-len(self.formulas_) :],
                "complexity": [formula.size for formula in self.formulas_],
                "log_loss": figures[0],
                "accuracy": figures[1],
                "equation": list(map(str, self.formulas_)),
            }
        )
        return self

    def _fields(self) -> dict[str, Any]:
        classes = {
            "classes": list(map(labels.plain, self.classes_.tolist())),
            "kind": self.classes_.dtype.str,
        }
        return (
            super()._fields() | classes | {"figures": self.equations_[["log_loss", "accuracy"]].to_numpy().T}
        )

    def _restore(self, document: dict[str, Any], own: Sequence[Operator]) -> Self:
        super()._restore(document, own)
        classes, kind = labels.checked_labels(document.get("classes")), field(document, "kind", str)
        if len(classes) < 2 or len(self.formulas_) != len(classes) - (len(classes) == 2):
            raise ValueError("its classes do not match its formulas")
        self.classes_ = np.array(classes, object if kind == "|O" else None)
        return self._adopt(array(document, "figures", 2, len(self.formulas_)))


def _coded(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The classes in order, and each row's place among them."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    y = column_or_1d(y, warn=True)
    for row in np.flatnonzero(pd.isna(y)):
        raise ValueError(f"There is NaN or no label in the target y, row {row}; drop or fill such rows")
    if y.dtype.kind in "mM":
        raise ValueError("The classes are dates or durations; convert them to text")
    if y.dtype.kind == "f" and np.isinf(y).any():
        raise ValueError("There is infinity in the target y; drop or fill such rows")
    check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    if not 2 <= len(classes) <= MOST_CLASSES and len(y):
        raise ValueError(f"y has {len(classes):,} class(es), but a classifier takes 2 to {MOST_CLASSES}")
    return classes, codes


def _sample(table: Table, classes: np.ndarray) -> Rows:
    """Rows to calibrate on: all of a rare class, and of a common one some that stand for all."""
    codes = table.y if table.weights is None else table.y[table.weights > 0]
    counts = np.bincount(codes.astype(int), minlength=len(classes))
    for at in np.flatnonzero(counts == 0):
        raise ValueError(f"The class {classes.tolist()[at]!r} has no row with a weight")
    shares = counts * CALIBRATED_ROWS // len(codes)
    kept = shares.clip(CALIBRATED_ROWS // 2 // len(classes), counts)
    rng = np.random.default_rng(0)
    chosen = [rng.choice(np.flatnonzero(codes == at), count, replace=False) for at, count in enumerate(kept)]
    rows = table.take(np.sort(np.concatenate(chosen)))
    return rows._replace(weights=rows.weights * (counts / kept)[rows.y.astype(int)])
