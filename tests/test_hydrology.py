import numpy as np
import pytest
from sklearn.metrics import r2_score

from jaxgp import GMDHRegressor, SymbolicRegressor, hydrology

RAIN = np.random.default_rng(0).exponential(8, 400) * (np.random.default_rng(1).random(400) < 0.5)
RUNOFF, wetness = np.zeros(400), 0.0
for day, depth in enumerate(RAIN):
    RUNOFF[day] = 0.006 * depth * wetness
    wetness = 0.85 * (wetness + depth - RUNOFF[day])


def test_areal_rain_is_a_weighted_mean():
    assert hydrology.areal_rain([[10, 20], [0, 4]], [3, 1]).tolist() == [12.5, 1]


def test_the_index_decays_gains_what_does_not_run_off_and_keeps_its_bounds():
    index = hydrology.antecedent_index([0, 10, 100, 0, 0], [0, 2, 0, 90, 0], K=0.5, capacity=30, initial=8)
    assert index.tolist() == [8, 4, 6, 30, 0]


def test_nash_sutcliffe_is_r2():
    assert hydrology.nash_sutcliffe(RUNOFF, RAIN / 9) == pytest.approx(r2_score(RUNOFF, RAIN / 9))


@pytest.mark.parametrize(
    "estimator", [SymbolicRegressor(random_state=0), GMDHRegressor(random_state=0)], ids=type
)
def test_the_decay_is_calibrated_and_the_forecast_feeds_itself(estimator):
    model = hydrology.RunoffModel(estimator).fit(RAIN[:350], RUNOFF[:350])
    assert model.K_ == 0.85
    np.testing.assert_allclose(model.forecast(RAIN[350:]), RUNOFF[350:], atol=1e-5)


def test_bad_input_is_named():
    for call, cause in [
        (lambda: hydrology.areal_rain([[1, -999]]), "negative depth in the rain"),
        (lambda: hydrology.areal_rain([[1, 2]], [1]), "2 gauges need one weight each"),
        (lambda: hydrology.antecedent_index([1], [0], K=1.5), "K must be"),
        (lambda: hydrology.RunoffModel().fit([1, 2, 3], [1, 2]), "3 rows, but the runoff has 2"),
        (lambda: hydrology.nash_sutcliffe([1, 1], [1, 2]), "is constant"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
