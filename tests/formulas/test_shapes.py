import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reference
from jaxgp import Formula
from jaxgp.formulas.intervals import _SLOPES, _VALUES, enclose
from jaxgp.formulas.shapes import Shapes
from jaxgp_kernels.operators import OPERATORS

COLUMNS = ("x0", "x1", "x2")


def test_every_operator_has_bounds():
    assert _VALUES.keys() == _SLOPES.keys() == OPERATORS.keys()


@settings(max_examples=300)
@given(reference.texts(), st.integers(0, 1000))
def test_bounds_hold_the_values_and_the_slopes_within_a_box(text, seed):
    rng = np.random.default_rng(seed)
    low = rng.uniform(-2, 3, 3)
    box = np.array([low, low + 10 ** rng.uniform(-2, 0.8, 3)])
    values, slopes = enclose(Formula.parse(text, COLUMNS).nodes, box[..., None], [0])
    if not np.isfinite(values).all():
        return
    X = rng.uniform(*box, (200, 3))
    moved = np.column_stack([rng.uniform(*box[:, 0], 200), X[:, 1:]])
    y, slack = reference.values(text, X), 1e-9 * (1 + np.abs(values).max())
    assert values[0, 0, 0] - slack <= y.min() <= y.max() <= values[1, 0, 0] + slack
    # By the mean value theorem, every secant is a slope somewhere.
    secants = (reference.values(text, moved) - y) / (moved[:, 0] - X[:, 0])
    least, most = (0, 0) if slopes is None else slopes[:, 0, 0]
    assert not (secants < least - 1e4 * slack).any()
    assert not (secants > most + 1e4 * slack).any()


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("3*x/(x + 2)", True),
        ("3/(1 + 0.01/x)", True),
        ("x**3 - 3*x**2 + 3.1*x", True),
        ("sqrt(x)*exp(z) + z**2", True),
        ("1 - exp(-x)", True),
        ("cube(x) + maximum(x - 3, 0)", True),
        ("x + 0.999*sin(x)", True),
        ("x + 1.001*sin(x)", False),
        ("x*z", False),
        ("x - 1e-9", False),
        ("x + 1/(z - 0.123456)**2", False),
        ("x + 1 - 1e-3*exp(-1e8*(x - 7.123)**2)", False),
        ("x + tanh(1/(z - 0.3)) + 1 + sqrt(19.999 - x)*0", False),
    ],
)
def test_a_formula_is_shown_to_rise_and_stay_positive_or_else_is_refused(text, holds):
    shapes = Shapes(np.array([[0.0, -1], [20, 1]]), (0, np.inf), {0: 1})
    assert shapes.hold(Formula.parse(text, ["x", "z"]).nodes) is holds
