import numpy as np
import pytest
from scipy.optimize import least_squares
from sklearn.linear_model import LinearRegression

import jaxgp
from jaxgp import Forecaster, Formula, SymbolicRegressor, hydrology
from jaxgp.dynamics import recurrences

WALK = 50 + np.random.default_rng(0).normal(1, 1, 120).cumsum()


def best_of(texts, series, horizon=10):
    formulas = [Formula.parse(text, ["lag1"]).nodes for text in texts]
    return recurrences.best_forecaster(formulas, series[:-1, None], series, [1], horizon, 0)


def test_a_formula_that_cannot_leave_the_range_of_its_rows_loses():
    assert best_of(["200*tanh(0.006*lag1)", "lag1", "lag1 + 0.5"], WALK) == 2


def test_a_formula_that_is_undefined_in_a_run_loses():
    assert best_of(["lag1 + sqrt(20 - lag1)", "lag1"], WALK) == 1
    assert best_of(["log(-lag1)"], WALK) is None


def test_the_plane_is_linear_regression():
    X = np.column_stack([WALK[1:-1], WALK[:-2]])
    plane = Formula(recurrences.plane(X, WALK[2:]), ("a", "b"))
    np.testing.assert_allclose(plane(X), LinearRegression().fit(X, WALK[2:]).predict(X))


@pytest.fixture
def poor_search(monkeypatch):
    """A search that finds only a constant, and a curve that levels off."""
    fit = SymbolicRegressor.fit

    def poor_fit(self, X, y):
        options = self.get_params()
        fit(self.set_params(max_size=4, operators="* tanh", generations=1), X, y)
        return self.set_params(**options)

    monkeypatch.setattr(SymbolicRegressor, "fit", poor_fit)
    return SymbolicRegressor(random_state=0)


def test_a_baseline_that_forecasts_better_becomes_the_estimators_formula(poor_search, tmp_path):
    model = Forecaster(poor_search, 1).fit(WALK)
    step = np.diff(WALK)
    assert str(model.estimator_.formula_.rounded(3)) == f"lag1 + {step.mean():.3g}"
    assert model.estimator_.stderr_["c0"] == pytest.approx(step.std() / np.sqrt(119), rel=0.01)
    np.testing.assert_allclose(model.forecast(3), WALK[-1] + step.mean() * np.arange(1, 4))
    model.estimator_.save(tmp_path / "m.json")
    assert jaxgp.load(tmp_path / "m.json").formula_ == model.estimator_.formula_
    for other in Forecaster(poor_search, 1, None), Forecaster(poor_search.set_params(max_size=9), 1):
        assert "+" not in str(other.fit(WALK).estimator_.formula_)


def test_the_runoff_formula_is_fitted_as_it_will_forecast(poor_search):
    rng = np.random.default_rng(0)
    rain = rng.exponential(8, 800) * (rng.random(800) < 0.5)

    def simulated(a, b, c):
        flows, index = [], 0.0
        for depth in rain:
            flows.append(max(a * depth + b * index + c, 0))
            index = max(0.95 * (index + depth - flows[-1]), 0)
        return np.array(flows)

    runoff = simulated(0.2, 0.1, -2) * rng.lognormal(0, 0.4, 800)
    best = least_squares(lambda numbers: simulated(*numbers) - runoff, [0.2, 0.1, -2]).x
    model = hydrology.RunoffModel(poor_search, K=0.95).fit(rain, runoff)
    np.testing.assert_allclose(model.forecast(rain, initial=0), simulated(*best), atol=0.02)
