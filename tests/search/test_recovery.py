"""The default search on made-up laws, one for each way in which it can find them."""

import numpy as np
import pytest
from scipy.optimize import least_squares

import reference
from jaxgp import Formula, SymbolicRegressor
from jaxgp_kernels.cpu import threads
from jaxgp_kernels.operators import Operator

X = reference.table(400, 0.5, 3)
FRESH = reference.table(200, 0.4, 3.5, seed=1)
NOISE = np.random.default_rng(2).normal(size=400)


def fit(X, y, **options):
    return SymbolicRegressor(**{"random_state": 0} | options).fit(X, y)


@pytest.mark.parametrize(
    "law",
    [
        "4.2*x0**1.37/x2",
        "x1*log(1 + x0/x2)/(x0 + x1)",
        "0.7*x0*x1 - 2.2*cos(x2)/x0 + 5",
        "x2/sqrt(1.9*x0**2 + x1**3)",
        "(x0**2 - 1.7*x1)/(2.3 + x0*x1)",
        "x0*tanh(0.43*x1/x2)",
        "3.3*x0**0.45*x1 + x2**1.8",
        "x1*sin(5.3*x0)",
        "x2 + x0*exp(-0.8*x1)/x1",
        "x0**x1",
        "sqrt(x0**2*x1**2 + 3.1*x2/x0) - x0*x1",
    ],
)
def test_a_law_is_recovered_in_about_its_own_size(law):
    model = fit(X, reference.values(law, X))
    np.testing.assert_allclose(model.predict(FRESH), reference.values(law, FRESH), rtol=1e-7, atol=1e-9)
    assert model.formula_.size <= Formula.parse(law).size + 4


@pytest.mark.parametrize(
    "law",
    [
        "2*pi*sqrt(x0/x1)",
        "3*x0*x2/2",
        "x0**1.5",
        "4.2*x0*x1/(x0 + 0.8)",
        "x0*(x1**2 + x2**2)/2",
        "x1**(1/3)",
        "exp(-x0**2/2)",
    ],
)
def test_a_law_reads_as_a_scientist_would_write_it(law):
    assert str(fit(X, reference.values(law, X)).formula_) == law


def test_signs_zeros_and_idle_columns():
    table = np.column_stack(
        [reference.table(300, -4, 4).round(1), np.random.default_rng(5).normal(size=(300, 3))]
    )
    assert str(fit(table, table[:, 0] ** 3 * np.abs(table[:, 2])).formula_) == "x0**3*abs(x2)"


def test_units_and_offsets_change_nothing():
    units = np.array([1e-25, 1e23, 1])
    model = fit(X * units, 1e-30 * X[:, 0] / (1 + 0.6 * X[:, 1]))
    np.testing.assert_allclose(
        model.predict(FRESH * units), 1e-30 * FRESH[:, 0] / (1 + 0.6 * FRESH[:, 1]), rtol=1e-8
    )
    assert str(fit(X, 1e9 + 0.37 * X[:, 0] * X[:, 1]).formula_) == "0.37*x0*x1 + 1e9"


def test_a_noisy_law_is_recovered_with_least_squares_constants():
    y = 2.7 * X[:, 0] / (0.8 + X[:, 1]) + 0.02 * NOISE
    formula = fit(X, y).formula_
    assert formula.size <= 9
    assert formula.variables == ("x0", "x1")
    best = least_squares(lambda c: c[0] * X[:, 0] / (c[1] + X[:, 1]) - y, [2.7, 0.8])
    assert np.sum((formula(X) - y) ** 2) == pytest.approx(2 * best.cost, rel=1e-6)


def test_six_measured_rows_give_the_law_and_not_a_curve_through_them():
    radius = np.array([[0.4], [0.7], [1.1], [1.6], [5.0], [9.0]])
    period = 21.3 * radius[:, 0] ** 1.5 * (1 + 0.003 * NOISE[:6])
    assert str(fit(radius, period).formula_).endswith("*x0**1.5")


def test_pure_noise_gives_a_constant():
    assert fit(X[:120], 5 + NOISE[:120]).formula_.size == 1


def test_measured_data_with_many_columns_beats_a_straight_line_on_new_rows():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(900, 25))
    truth = table[:, 3] + 0.5 * table[:, 17] + table[:, 8] * table[:, 21]
    model = fit(table[:300], truth[:300] + 0.5 * NOISE[:300], generations=90)
    assert model.score(table[300:], truth[300:]) > 0.97


@pytest.mark.parametrize(
    ("operators", "max_size"), [("+ * sin", 12), ("- / log", 9), ("* pow", 64), ("+ max", 7)]
)
def test_every_formula_on_the_front_obeys_the_limits(operators, max_size):
    y = np.exp(X[:, 0]) / X[:, 1] - X[:, 2] ** 2
    model = fit(X, y, operators=operators, max_size=max_size, generations=30)
    allowed = set(operators.replace("max", "maximum").split())
    assert len(model.formulas_) > 1
    for formula in model.formulas_:
        assert formula.size <= max_size
        assert {node.name for node in formula.nodes if isinstance(node, Operator)} <= allowed


def test_a_seed_gives_the_same_front_on_any_number_of_cores(monkeypatch):
    monkeypatch.setattr(threads, "_available", lambda: 3)
    y = np.sin(X[:, 0] * X[:, 1]) / X[:, 2] + 0.3 * NOISE
    alone, together = (fit(X, y, n_jobs=n_jobs, generations=50).formulas_ for n_jobs in (1, 3))
    assert alone == together


def test_a_long_sorted_table_is_fitted_on_all_its_rows():
    x = np.linspace(1, 5, 30_000)
    y = 1.7 * x**2 + np.random.default_rng(0).normal(0, 0.1, len(x))
    model = fit(x[:, None], y, generations=10)
    np.testing.assert_allclose(model.predict([[1.0]]), y @ x**2 / np.sum(x**4), rtol=1e-6)


def test_a_line_in_a_timestamp_is_straight():
    model = fit(np.column_stack([1.7e9 + 100 * X[:, 0], X[:, 1]]), 3 * X[:, 0] + X[:, 1])
    assert model.predict([[1.7e9 - 100, 1]]) == pytest.approx(-2)


@pytest.mark.parametrize("rare", [1000.0, 2.5], ids=["extreme", "ordinary"])
def test_a_term_that_shows_on_three_rows_of_a_long_table_is_found(rare):
    table = reference.table(30_000, 1, 5)
    table[:, 1] = 0
    table[[11, 777, 20_011], 1] = 1, 2, 3
    y = 2 * table[:, 0] + rare * table[:, 1]
    np.testing.assert_allclose(fit(table, y).predict(table), y)


def test_one_row_where_the_law_is_undefined_does_not_spoil_a_long_table():
    table = reference.table(30_000, -5, 5)
    table[:, 1] += np.sign(table[:, 1])
    y = table[:, 0] / table[:, 1]
    table[12_345, 1] = y[12_345] = 0
    assert fit(table, y, generations=100).score(table, y) > 0.95
