"""Measured curves come out in the form, and with the numbers, that a scientist would give."""

import re

import numpy as np
import pytest
import sympy

from jaxgp import Formula, SymbolicRegressor

CURVES = {
    "7 + 40/(1 + ((x0 - 2410)/6)**2)": (np.linspace(2370, 2460, 150), [2410, 6, 40]),
    "4*exp(-((x0 - 3.3)/0.6)**2) + 2.5*exp(-((x0 - 4.9)/0.9)**2)": (np.linspace(0, 9, 200), [3.3, 4.9, 2.5]),
    "9*exp(-2.5*x0) + 3*exp(-0.2*x0)": (np.linspace(0, 15, 200), [2.5, 0.2]),
    "5 + 60/(1 + exp(-0.45*(x0 - 1971)))": (np.linspace(1950, 1995, 120), [1971, 60, 0.45]),
    "2 + 1.5*maximum(x0 - 61, 0)": (np.linspace(50, 75, 80), [61, 1.5]),
    "0.3*x0 + 4*sin(37*x0 + 0.8)": (np.random.default_rng(0).uniform(0, 30, 300), [37, 4]),
}


@pytest.mark.parametrize("law", CURVES)
def test_a_curve_shows_its_numbers(law):
    (x, numbers), truth = CURVES[law], Formula.parse(law)
    y = truth(x[:, None])
    y = y + np.random.default_rng(1).normal(0, 0.01 * y.std(), len(y))
    model = SymbolicRegressor(generations=26, random_state=0).fit(x[:, None], y)
    assert model.formula_.size <= truth.size + 2
    shown = np.array(re.findall(r"(?<!x)\d+\.?\d*", str(model.formula_)), float)
    assert all(np.isclose(shown, number, rtol=0.03).any() for number in numbers)


@pytest.mark.parametrize("law", ["3/(exp(0.9*(x0 - 2004)) + 1)", "exp(0.9*(x0 - 2004))"])
def test_a_rate_in_years_does_not_overflow_in_sympy(law):
    years, formula = np.linspace(1995, 2010, 9), Formula.parse(law)
    function = sympy.lambdify(sympy.Symbol("x0"), formula.sympy())
    np.testing.assert_allclose(function(years), formula(years[:, None]), rtol=1e-9)
