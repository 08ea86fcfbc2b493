import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.linear_model import LinearRegression

import jaxgp
import reference
from jaxgp import GMDHRegressor
from jaxgp.formulas.digits import shortened
from jaxgp.gmdh.network import Network, Trend
from jaxgp.storage.model_file import signed

X, FRESH = reference.table(600), reference.table(200, seed=1)


def law(X):
    return (X[:, 0] * X[:, 1] + X[:, 0]) ** 2 / 4 + X[:, 2]


def fit(X, y, weights=None, **options):
    return GMDHRegressor(random_state=0, **options).fit(X, y, weights)


@pytest.fixture(scope="module")
def model():
    return fit(pd.DataFrame(X, columns=["u0", "flow rate", "z1"]), law(X))


def test_a_quadratic_takes_one_unit_in_any_units():
    y, units = 1e9 + 2 * X[:, 0] * X[:, 2] - X[:, 2] ** 2, np.array([1e-25, 1, 1e23])
    model = fit(X * units, y)
    assert len(model.network_.units) == 1
    np.testing.assert_allclose(model.predict(X * units), y, atol=1e-5, rtol=0)


def test_layers_compose_what_one_unit_cannot_and_only_needed_units_stay(model):
    assert model.score(FRESH, law(FRESH)) > 0.9 > fit(X, law(X), max_layers=1).score(FRESH, law(FRESH))
    used = {signal for unit in model.network_.units for signal in unit[:2]}
    assert used >= set(range(3, 2 + len(model.network_.units)))


def test_the_printed_network_and_sympy_have_the_values_of_predict(model):
    signals = dict(zip(model.columns_, FRESH.T, strict=True))
    for line in str(model.network_).splitlines():
        name, text = line.split(" = ")
        signals[name] = values = jaxgp.Formula.parse(text)(signals)
    np.testing.assert_allclose(values, model.predict(FRESH), atol=1e-12)
    function = sympy.lambdify([sympy.Symbol(name) for name in model.columns_], model.sympy(), cse=True)
    np.testing.assert_allclose(function(*FRESH.T), model.predict(FRESH), atol=1e-9)


def test_far_rows_get_the_linear_models_values_and_near_ones_stay_close_to_them(model):
    line = LinearRegression().fit(X, law(X))
    np.testing.assert_allclose(model.predict(1e6 * FRESH), line.predict(1e6 * FRESH))
    misses = law(X) - line.predict(X)
    assert np.abs(model.predict(2 * FRESH) - line.predict(2 * FRESH)).max() < 1.5 * np.abs(misses).max()


@pytest.mark.parametrize("noise", [0, 0.05, 2])
@pytest.mark.parametrize("shape", [(20, 2), (100, 10), (100, 50), (40, 60), (1500, 50), (700, 270)], ids=str)
def test_it_is_as_good_as_a_linear_model_inside_the_table_and_beyond(shape, noise):
    rng = np.random.default_rng(0)
    table, fresh, slopes = rng.random(shape), rng.random((1000, shape[1])), rng.normal(size=shape[1])
    y = table @ slopes + noise * rng.normal(size=len(table))
    models = fit(table, y, max_layers=2), LinearRegression().fit(table, y)
    for rows in (fresh, 5 * fresh):
        ours, linear = (np.mean((m.predict(rows) - rows @ slopes) ** 2) + noise**2 for m in models)
        assert np.sqrt(ours) <= 1.15 * np.sqrt(linear) + 1e-10


@pytest.mark.parametrize("options", [{}, {"keep_inputs": False}, {"solver": "saga", "loss": "absolute"}])
def test_forecasts_follow_a_trend(options):
    times = np.arange(120)
    for series in (100 + 10 * times, 50 - times + 8 * np.sin(times * np.pi / 6), 1.03**times):
        ahead = jaxgp.Forecaster(GMDHRegressor(random_state=0, **options), 4).fit(series[:60]).forecast(60)
        np.testing.assert_allclose(ahead, series[60:], rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("rows", [60, 600])
def test_a_law_in_two_of_many_columns_reads_only_those(rows):
    table, fresh = np.random.default_rng(0).uniform(1, 3, (2, rows, 100))
    model = fit(table, table[:, 7] * table[:, 70])
    assert model.network_.variables == ("x7", "x70")
    assert model.score(fresh, fresh[:, 7] * fresh[:, 70]) > 0.99


def test_what_is_shown_of_a_network_has_its_values_and_a_pickle_has_no_rows():
    table = np.column_stack([1.7e9 + X[:, 0], X[:, 1], X[:, 1] + 1e-3 * X[:, 2]])
    model = fit(table, law(X))
    copy = pickle.loads(pickle.dumps(model))
    assert copy.latex() == model.latex() and copy.network_.sample is None
    signals, digits = dict(zip(model.columns_, table.T, strict=True)), model.network_.shown_digits()
    for name, formula in model.network_.equations().items():
        signals[name] = jaxgp.Formula(shortened(formula.nodes, digits), formula.columns)(signals)
    np.testing.assert_allclose(signals[name], model.predict(table), atol=0.003 * np.ptp(law(X)))
    assert np.median(list(digits.values())) < 12


def test_sympy_prints_each_unit_once(model):
    assert len(model.network_.units) > 5
    for printer in (str, sympy.latex):
        assert len(printer(model.sympy())) < 2 * len(str(model.network_))
    line = Network(list(map(str, range(400))), [0.0] * 401, [1.0] * 401, 0, 1, [], Trend(0, [0.5] * 400))
    assert str(line.sympy()).count("+") >= 399


@pytest.mark.parametrize("keep_inputs", [True, False])
@pytest.mark.parametrize(
    "table",
    [X[:, [0, 0, 1, 1]] * [1, -2, 0, 0], X[:, :1], np.c_[X[:, 0], np.full(600, 0.1)]],
    ids=["collinear", "one", "constant"],
)
def test_awkward_columns_are_survived(table, keep_inputs):
    np.testing.assert_allclose(
        fit(table, X[:, 0] ** 2, keep_inputs=keep_inputs).predict(table), X[:, 0] ** 2, atol=1e-6
    )


@pytest.mark.parametrize("rows", [1, 3, 600])
def test_a_constant_target_is_predicted(rows):
    np.testing.assert_allclose(fit(X[:rows], np.full(rows, 0.1)).predict(FRESH), 0.1)


def test_moments_are_summed_over_tiles_and_a_zero_weight_is_no_row():
    table = reference.table(15_000)
    y = np.where(np.arange(15_000) < 50, 1e6, table[:, 0] * table[:, 1])
    np.testing.assert_allclose(fit(table, y, y < 1e6).predict(X), X[:, 0] * X[:, 1], atol=1e-7)


@pytest.mark.parametrize("loss", ["absolute", "relative"])
def test_saga_beats_least_squares_on_its_own_loss(loss):
    y = 5 + X[:, 0] * X[:, 1] + 10 * (np.arange(600) % 15 == 0)
    unit = y if loss == "relative" else 1
    saga, lstsq = (
        np.abs((m.predict(X) - y) / unit).mean() for m in (fit(X, y, solver="saga", loss=loss), fit(X, y))
    )
    assert saga < 0.8 * lstsq


def test_a_saved_network_opens_whole_and_a_broken_one_is_refused(model, tmp_path):
    model.save(path := tmp_path / "model.json")
    np.testing.assert_array_equal(jaxgp.load(path).predict(FRESH), model.predict(FRESH))
    assert jaxgp.load(path).latex() == model.latex()
    document = json.loads(path.read_text())
    document["units"][0]["a"] = 50
    path.write_text(json.dumps(signed(document)))
    with pytest.raises(ValueError, match="must take columns or earlier units"):
        jaxgp.load(path)


def test_a_file_of_format_version_1_always_opens():
    model = jaxgp.load(Path(__file__).with_name("gmdh_version_1.json"))
    assert model.predict(pd.DataFrame({"b": [2.0], "a": [5.0]})) == 10 + 3 * (0.5 + 2 * 2)


def test_a_file_of_format_version_2_keeps_its_bounds_also_when_saved_again(tmp_path):
    jaxgp.load(Path(__file__).with_name("gmdh_version_2.json")).save(tmp_path / "again.json")
    values = jaxgp.load(tmp_path / "again.json").predict([[2.0, 3.0], [40.0, 1.0]])
    np.testing.assert_allclose(values, [6.901803541329332, 80.2984114284496], rtol=1e-13)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"solver": "sgd"}, "Unknown solver 'sgd'. Choose from 'lstsq', 'saga'"),
        ({"loss": "absolute"}, "use solver='saga'"),
        ({"loss": "relative", "solver": "saga"}, "where the target is 0"),
        ({"width": 0}, "width must be"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        fit(X, X[:, 0].round(), **options)
