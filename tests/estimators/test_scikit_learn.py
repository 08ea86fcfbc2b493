import pytest
from sklearn.exceptions import SkipTestWarning
from sklearn.utils import estimator_checks as checks

from jaxgp import (
    Forecaster,
    FormulaRegressor,
    GMDHRegressor,
    SymbolicClassifier,
    SymbolicRegressor,
    SymbolicTransformer,
)
from jaxgp.hydrology import RunoffModel

ESTIMATORS = [
    SymbolicRegressor(generations=2),
    SymbolicClassifier(generations=1),
    SymbolicTransformer(2, generations=1),
    GMDHRegressor(),
    FormulaRegressor("a*x0 + b", {"a": 1, "b": 0}),
]


def inapplicable(estimator):
    reasons = {
        SymbolicRegressor: "a repeated row is more evidence for a formula, while a weight is only precision",
        GMDHRegressor: "rows are split at random to fit and to rank, and a repeated row can land in both",
    }
    reasons |= dict.fromkeys([SymbolicClassifier, SymbolicTransformer], reasons[SymbolicRegressor])
    reason = reasons.get(type(estimator))
    return {"check_sample_weight_equivalence_on_dense_data": reason} if reason else {}


@checks.parametrize_with_checks(ESTIMATORS, expected_failed_checks=inapplicable)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [Forecaster(GMDHRegressor()), RunoffModel()], ids=repr)
def test_estimators_of_series_pass_the_checks_that_need_no_table(estimator):
    with pytest.warns(SkipTestWarning, match="Can't test estimator"):
        assert {result["status"] for result in checks.check_estimator(estimator)} == {"passed"}
    for name in ("no_attributes_set_in_init", "get_params_invariance", "set_params", "estimator_repr"):
        getattr(checks, f"check_{name}")(type(estimator).__name__, estimator)
