import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from jaxgp import Forecaster, GMDHRegressor, SymbolicRegressor

DRIVE = pd.DataFrame({"drive": np.random.default_rng(0).normal(size=90)})
SERIES = np.zeros(90)
for t in range(3, 90):
    SERIES[t] = 0.5 * SERIES[t - 1] - 0.3 * SERIES[t - 3] + DRIVE.drive[t]


@pytest.mark.parametrize(
    "estimator", [SymbolicRegressor(random_state=0), GMDHRegressor(random_state=0)], ids=type
)
def test_a_chaotic_map_is_continued_several_steps(estimator):
    series = [0.3]
    for _ in range(105):
        series.append(3.7 * series[-1] * (1 - series[-1]))
    np.testing.assert_allclose(Forecaster(estimator, 1).fit(series[:-5]).forecast(5), series[-5:], atol=1e-5)


def test_chosen_lags_and_outside_columns():
    model = Forecaster(LinearRegression(), [3, 1]).fit(SERIES[:80], DRIVE[:80])
    assert model.estimator_.feature_names_in_.tolist() == ["lag1", "lag3", "drive"]
    np.testing.assert_allclose(model.forecast(10, DRIVE[80:]), SERIES[80:], atol=1e-9)


def test_a_backtest_sees_nothing_of_the_future():
    model = Forecaster(LinearRegression(), 3)
    trial = model.backtest(SERIES, test_size=10, horizon=3)
    assert trial.index.tolist() == list(range(82, 90))
    assert trial.forecast[82] == pytest.approx(model.fit(SERIES[:80]).forecast(3)[-1])
    assert trial.naive[82] == SERIES[79]
    changed = model.backtest(np.where(np.arange(90) >= 85, 9, SERIES), test_size=10, horizon=3)
    assert (changed.forecast == trial.forecast).tolist() == [True] * 6 + [False] * 2
    exact = model.backtest(SERIES, DRIVE, test_size=10, horizon=3)
    np.testing.assert_allclose(exact.forecast, exact.actual, atol=1e-9)


def test_bad_input_is_named():
    model = Forecaster(LinearRegression(), 3)
    for call, cause in [
        (lambda: model.fit(SERIES[:4]), "needs 5 values or more"),
        (lambda: model.fit([1, 2, np.nan, 4, 5, 6]), "NaN in the series, row 2"),
        (lambda: model.fit(SERIES, DRIVE[:5]), "X has 5 rows, but the length of the series is 90"),
        (lambda: model.fit(SERIES, DRIVE).forecast(2), "same outside columns"),
        (lambda: model.fit(SERIES).forecast(0), "steps must be"),
        (lambda: Forecaster(LinearRegression(), [0]).fit(SERIES), "each lag must be"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
