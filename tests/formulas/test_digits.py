import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxgp
import reference
from jaxgp import Formula, FormulaRegressor, SymbolicRegressor
from jaxgp.storage.model_file import signed

SHARE, NOISE = np.linspace(0, 1, 60)[:, None], np.random.default_rng(0).normal(size=60)
YEARS = 1990 + 30 * SHARE
PARABOLA = 0.05 * (YEARS[:, 0] - 2004.6) ** 2 + 3 + 0.1 * NOISE
FRAGILE = {
    "0.0501234567*x0**2 - 200.9549626*x0 + 201420.16789": YEARS,
    "2.5123456*sin(7.27220521664e-5*x0 + 0.4123456)": 1.7e9 + 3e5 * SHARE,
    "100000.31234*x0 - 99999.12345*x1": np.hstack([SHARE, SHARE + 1e-6]),
    "1000000000.5123 + 2.123456*x0": SHARE,
    "exp(0.31234567*x0 - 625.123456)": YEARS,
    "1/(x0 - 1989.98765)": YEARS,
    "1.00004321*(x0 + 1e9)": SHARE,
}


def read(latex, X):
    return reference.values(reference.as_python(latex), X)


@pytest.mark.parametrize("has_rows", [True, False])
@pytest.mark.parametrize("text", FRAGILE)
def test_what_is_shown_has_the_values(text, has_rows):
    X, formula = FRAGILE[text], Formula.parse(text)
    values = reference.values(text, X)
    if has_rows:
        formula = formula.with_digits_for(X, values + 0.01 * values.std() * NOISE)
    assert np.abs(read(formula.latex(4), X) - values).max() > 0.01 * values.std()
    for shown in (read(formula.latex(), X), reference.values(str(formula.rounded()), X)):
        np.testing.assert_allclose(shown, values, rtol=0, atol=0.002 * values.std())


@given(st.integers(1, 4), st.integers(0, 4), st.integers(0, 99))
def test_a_polynomial_far_from_zero_keeps_its_values(degree, decade, seed):
    rng, X = np.random.default_rng(seed), 10.0**decade + 30 * SHARE
    series = np.polynomial.Polynomial(rng.normal(size=degree + 1), domain=[X.min(), X.max()]).convert()
    formula = Formula.parse(" + ".join(f"{c}*x0**{power}" for power, c in enumerate(series.coef)))
    values = formula(X)
    shown = formula.with_digits_for(X, y := values + 0.1 * NOISE).rounded()
    np.testing.assert_allclose(shown(X), values, rtol=0, atol=1e-3 * np.ptp(y))


def test_only_the_numbers_that_need_digits_get_them():
    for text, X, shown in [
        ("2.5123456*x0 + 0.987654321", SHARE, "2.512*x0 + 0.9877"),
        ("2.5123456*sin(7.27220521664e-5*x0)", 1.7e9 + 3e5 * SHARE, "2.512*sin(7.2722052e-5*x0)"),
    ]:
        formula = Formula.parse(text)
        assert str(formula.with_digits_for(X, formula(X) + 0.1 * NOISE).rounded()) == shown


def test_small_values_of_a_target_that_spans_decades_are_kept():
    formula, X = Formula.parse("x0**3 + 1000.4*x0 - 1000.3"), np.geomspace(1, 1e4, 60)[:, None]
    shown = formula.with_digits_for(X, formula(X) * (1 + 0.1 * NOISE)).rounded()
    np.testing.assert_allclose(shown(X), formula(X), rtol=0.05, atol=0.5)
    assert shown.with_numbers([3, 1.23456, 6.54321]).latex() == r"x_{0}^{3} + 1.23456 \, x_{0} - 6.54321"


def test_a_precise_fit_keeps_its_precision_and_a_written_number_its_digits():
    model = FormulaRegressor("a*log10(x0 + 273.15)").fit(SHARE, 2 * np.log10(SHARE[:, 0] + 273.15))
    assert model.latex().startswith(r"2 \cdot \frac{\ln{\left(x_{0} + 273.15 \right)}}{2.302585")
    assert FormulaRegressor("a*x0").fit(SHARE, 6.6743e-11 * SHARE[:, 0]).latex().startswith("6.6743 ")


@pytest.mark.parametrize(
    "model",
    [
        FormulaRegressor("a*x0**2 + b*x0 + c"),
        SymbolicRegressor(generations=2, guesses="0.05*x0**2 - 200*x0 + 2e5", random_state=0),
    ],
    ids=type,
)
def test_a_model_shows_its_values_also_once_loaded(model, tmp_path):
    model.fit(YEARS, PARABOLA).save(path := tmp_path / "model.json")
    np.testing.assert_allclose(read(model.latex(), YEARS), model.predict(YEARS), atol=0.02)
    assert model.formula_.variables and len(model.latex()) <= len(model.latex(digits=None))
    assert jaxgp.load(path).latex() == model.latex()
    assert not hasattr(model, "latex_table") or model.latex() in jaxgp.load(path).latex_table()
    document = json.loads(path.read_text())
    document.get("front", [document])[0]["digits"] = [0]
    path.write_text(json.dumps(signed(document)))
    with pytest.raises(ValueError, match="'digits' must have a count"):
        jaxgp.load(path)


def test_the_table_of_parameters_has_the_values():
    X = 1.7e9 + SHARE
    model = FormulaRegressor("a*x0 + b", {"a": 2, "b": -3.4e9}).fit(X, 2 * SHARE[:, 0] + 0.01 * NOISE)
    a, b = map(float, model.summary().columns["value"])
    np.testing.assert_allclose(a * X[:, 0] + b, model.predict(X), atol=0.003)
