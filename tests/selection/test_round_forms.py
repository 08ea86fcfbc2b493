"""An exact law is printed with its scales where its numbers are round."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
from jaxgp import SymbolicRegressor
from jaxgp.formulas.algebra.rescaling import rescalings
from jaxgp.formulas.evaluation import values_of
from jaxgp.formulas.printing import to_text
from jaxgp.selection.writing import written
from searching import criterion_for, nodes_of

pytestmark = pytest.mark.usefixtures("computing")
X = reference.table(200, 0.5, 3)
LAWS = {
    f"{1 / 149}*x0/(x1**2 + {1 / 149})": "x0/(149*x1**2 + 1)",
    f"{25.8**0.5}*sqrt(x0 + {1 / 25.8}*x1)*cos(x2)": "sqrt(25.8*x0 + x1)*cos(x2)",
    f"6.7*log(x0 + {1 / 4.06}*x1) + {6.7 * np.log(4.06)}": "6.7*log(4.06*x0 + x1)",
    f"x0/log({np.exp(1.85)}*x1)": "x0/(log(x1) + 1.85)",
    f"{2**0.5}*sqrt(x0/x1)": "sqrt(2*x0/x1)",
    f"{(4 * np.pi) ** -0.5}*sqrt(x0/x1)": "sqrt(x0/(4*pi*x1))",
    f"{1 / (8 * np.pi**2)}*x0**2/x1": "x0**2/(8*pi**2*x1)",
    f"{5 / 9}*x0*x1": "5*x0*x1/9",
    "9.80665*sqrt(x0)": "9.80665*sqrt(x0)",
}


def printed(text):
    criterion = criterion_for(X, reference.values(text, X))
    return to_text(written(criterion, nodes_of(text)), ["x0", "x1", "x2"])


def letters(text):
    """Whatever the order of the factors."""
    return sorted(re.findall(r"[\w.]+|\S", text))


@pytest.mark.parametrize(("fitted", "law"), LAWS.items(), ids=LAWS.values())
def test_a_law_gets_its_round_numbers_back(fitted, law):
    text = printed(fitted)
    np.testing.assert_allclose(reference.values(text, X), reference.values(law, X), rtol=1e-12)
    assert letters(text) == letters(law)


@pytest.mark.parametrize("digits", [6, 9])
@pytest.mark.parametrize("law", ["x0*x2/(37*x1**2 + 1)", "2*pi*sqrt(x0/x1)"])
def test_a_table_that_was_saved_with_few_digits_gives_round_numbers_too(law, digits):
    saved = np.vectorize(lambda value: float(f"{value:.{digits}g}"))
    model = SymbolicRegressor(generations=10, random_state=0).fit(saved(X), saved(reference.values(law, X)))
    assert letters(str(model.formula_)) == letters(law)


@pytest.mark.parametrize(("factor", "noise"), [(2.00001, 1e-6), (2, 1e-2)])
def test_a_number_stays_as_fitted_if_it_is_not_round_or_the_rows_cannot_show_that(factor, noise):
    y = factor * X[:, 0] + np.random.default_rng(0).normal(0, noise, len(X))
    fitted = float(X[:, 0] @ y / (X[:, 0] @ X[:, 0]))
    _, number, _ = written(criterion_for(X, y), nodes_of(f"{fitted}*x0"))
    assert number == pytest.approx(fitted, abs=noise / 1000)


GRAMMAR = criterion_for(X, X[:, 0]).grammar
SUMS = st.builds("({}*x0 + {}*x1/x2 + {})".format, *[st.sampled_from([-1.7, 0.3, 1, 40.5])] * 3)
BENT = st.builds(
    str.format, st.sampled_from(["log({})", "sqrt(x0*{})", "x1/{}", "{}**2", "(x2/{})**0.25"]), SUMS
)


@given(st.builds("-2.5*{}*{} + 3.1*{} - 0.4".format, BENT, BENT, BENT))
def test_moving_a_scale_keeps_the_values(text):
    expected = reference.values(text, X)
    is_defined = np.isfinite(expected)
    for form in rescalings(GRAMMAR.read(nodes_of(text))):
        found = values_of(GRAMMAR.spell(form), X)
        np.testing.assert_allclose(found[is_defined], expected[is_defined], rtol=1e-7, atol=1e-9)
