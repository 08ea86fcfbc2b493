import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy

import jaxgp
import reference
from jaxgp import GMDHRegressor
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


def test_far_rows_do_not_explode(model):
    assert np.abs(model.predict(1e6 * FRESH)).max() < 1.6 * np.ptp(law(X))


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
    document = json.loads(path.read_text())
    document["units"][0]["a"] = 50
    path.write_text(json.dumps(signed(document)))
    with pytest.raises(ValueError, match="must take columns or earlier units"):
        jaxgp.load(path)


def test_a_file_of_format_version_1_always_opens():
    model = jaxgp.load(Path(__file__).with_name("gmdh_version_1.json"))
    assert model.predict(pd.DataFrame({"b": [2.0], "a": [5.0]})) == 10 + 3 * (0.5 + 2 * 2)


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
