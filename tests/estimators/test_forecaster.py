import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from jaxgp import Forecaster, GMDHRegressor, SymbolicRegressor, TableWarning, hydrology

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


MONTHS = pd.date_range("2001-01-31", periods=90, freq="ME")
INDEXES = {
    "dates": MONTHS,
    "a time zone": MONTHS.tz_localize("Europe/Paris"),
    "periods": MONTHS.to_period("M"),
    "durations": MONTHS - MONTHS[0],
    "date objects": pd.Index(MONTHS.date),
    "text": MONTHS.strftime("%b %Y"),
    "years": pd.RangeIndex(1930, 2020),
    "years and months": pd.MultiIndex.from_arrays([MONTHS.year, MONTHS.month], names=["year", "month"]),
}


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_an_index_of_dates_gives_the_order(index):
    series, drive, mixed = pd.Series(SERIES, index), DRIVE.set_axis(index), np.argsort(SERIES[:80])
    for past in series.iloc[mixed], series.to_frame().iloc[mixed], SERIES[mixed]:
        model = Forecaster(LinearRegression(), 3).fit(past, drive.iloc[mixed])
        np.testing.assert_allclose(model.forecast(10, drive.iloc[:79:-1]), SERIES[80:], atol=1e-9)
    trial = model.backtest(series.iloc[::-1], test_size=3)
    assert trial.actual.to_dict() == {2: SERIES[87], 1: SERIES[88], 0: SERIES[89]}


def test_row_labels_are_no_dates():
    model = Forecaster(LinearRegression(), 1).fit(pd.Series(range(9, 0, -1)).iloc[::-1])
    assert model.forecast(1) == pytest.approx([10])


def test_dates_that_repeat_or_differ_are_refused_and_gaps_reported():
    model, series = Forecaster(LinearRegression(), 1), pd.Series(SERIES, MONTHS)
    with pytest.raises(ValueError, match="2001-01-31 in the index is repeated"):
        model.fit(pd.concat([series, series[:1]]))
    with pytest.raises(ValueError, match="two indexes differ"):
        model.fit(series, DRIVE.set_axis(MONTHS[::-1]))
    with pytest.warns(TableWarning, match="2 gaps, the first from 2001-02-28 to 2001-04-30"):
        model.fit(series.drop(MONTHS[[2, 9]]))


def test_runoff_follows_the_dates_and_comes_back_in_the_rows_order():
    rain = pd.Series(np.abs(SERIES), MONTHS)
    runoff, model = 0.1 * rain + 0.05 * rain.shift(fill_value=0), hydrology.RunoffModel(LinearRegression())
    expected = model.fit(rain.to_numpy(), runoff.to_numpy()).forecast(rain.to_numpy())
    np.testing.assert_allclose(model.fit(rain[::-1], runoff[::-1]).forecast(rain[::-1]), expected[::-1])
    indexes = [hydrology.antecedent_index(rain[::step], runoff[::step], 0.9)[::step] for step in (1, -1)]
    np.testing.assert_allclose(*indexes)
