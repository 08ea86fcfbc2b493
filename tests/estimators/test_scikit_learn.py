from sklearn.utils.estimator_checks import parametrize_with_checks

from jaxgp import FormulaRegressor, GMDHRegressor, SymbolicRegressor

ESTIMATORS = [
    SymbolicRegressor(generations=2),
    GMDHRegressor(),
    FormulaRegressor("a*x0 + b", {"a": 1, "b": 0}),
]


def inapplicable(estimator):
    reasons = {
        SymbolicRegressor: "a repeated row is more evidence for a formula, while a weight is only precision",
        GMDHRegressor: "rows are split at random to fit and to rank, and a repeated row can land in both",
    }
    reason = reasons.get(type(estimator))
    return {"check_sample_weight_equivalence_on_dense_data": reason} if reason else {}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=inapplicable)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)
