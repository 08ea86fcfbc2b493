import pickle

import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

import reference
from jaxgp import Formula

X = reference.table(50)
COLUMNS = ["x0", "x1", "x2"]


@given(reference.texts())
def test_a_formula_and_its_printed_text_have_numpys_values(text):
    formula, expected = Formula.parse(text, COLUMNS), reference.values(text, X)
    np.testing.assert_allclose(formula(X), expected, rtol=1e-9)
    np.testing.assert_allclose(reference.values(str(formula), X), expected, rtol=1e-9)


@given(reference.texts(max_leaves=15))
def test_parsing_the_printed_text_gives_the_same_nodes(text):
    formula = Formula.parse(text, COLUMNS)
    assert Formula.parse(str(formula), COLUMNS).nodes == formula.nodes


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_number_prints_without_loss(number):
    assert Formula.parse(str(Formula((number,), ()))).nodes == (number,)


@given(reference.texts(max_leaves=5, smooth=True))
def test_sympy_has_the_same_values(text):
    rows = X[reference.steady(text, X, 1e-12, 1e-9)][:3]
    expression = Formula.parse(text, COLUMNS).sympy() if len(rows) else None
    for row, expected in zip(rows, reference.values(text, rows), strict=True):
        value = expression.evalf(subs=dict(zip(sympy.symbols("x:3"), row, strict=True)))
        assert not value.is_finite or complex(value) == pytest.approx(expected, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("((a) + (b * c))", "a + b*c"),
        ("(a - b) - c", "a - b - c"),
        ("a - (b - c)", "a - (b - c)"),
        ("a / (b * c)", "a/(b*c)"),
        ("-a^2", "-a**2"),
        ("(-a)^2", "(-a)**2"),
        ("(-2)^a", "(-2)**a"),
        ("a^b^c", "a**b**c"),
        ("(a^b)^c", "(a**b)**c"),
        ("pow(a, -1.5)", "a**-1.5"),
        ("2*pi*asin(a)", "2*pi*arcsin(a)"),
        ("min(a, 3.0e8)", "minimum(a, 3e8)"),
    ],
)
def test_printing_keeps_only_the_brackets_that_matter(text, printed):
    assert str(Formula.parse(text)) == printed


@pytest.mark.parametrize(
    "name",
    [
        "N",
        "E",
        "I",
        "gamma",
        "lambda",
        "pi",
        "sin",
        "flow rate (m³/s)",
        "温度",
        "a`b",
        "2x",
        "__import__('os')",
    ],
)
def test_any_column_name_stays_a_variable(name):
    formula = Formula(Formula.parse("2.5*x0").nodes, (name,))
    assert Formula.parse(str(formula)).variables == (name,)
    assert formula.sympy() == 2.5 * sympy.Symbol(name)
    assert formula({name: 2}) == 5


@given(st.text(max_size=12))
def test_every_name_survives_printing(name):
    assert Formula.parse(str(Formula((0,), (name,))), [name]).nodes == (0,)


def test_calling_takes_rows_frames_and_names():
    formula, frame = Formula.parse("a - b"), pd.DataFrame({"b": [1, 2], "c": [0, 0], "a": [5, 9]})
    assert (
        formula(frame).tolist()
        == formula([[5, 1], [9, 2]]).tolist()
        == formula(a=[5, 9], b=[1, 2]).tolist()
        == [4, 7]
    )
    assert Formula.parse("x2")([[1, 2, 3]]) == 3
    assert Formula.parse("3")(frame).tolist() == [3, 3]
    assert pickle.loads(pickle.dumps(formula)).nodes == formula.nodes
    with pytest.raises(ValueError, match="needs the column 'b'"):
        formula(a=1)


def test_no_operator_is_protected():
    assert np.isnan(Formula.parse("log(x)")(x=-1))
    assert np.isnan(Formula.parse("sqrt(x)")(x=-1))
    assert Formula.parse("1/x")(x=0) == np.inf


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "Expected a number"),
        ("a +", "found its end"),
        ("(a", r"Expected '\)'"),
        ("a b", "Expected an operator .* character 3"),
        ("sine(a)", "Unknown operator 'sine'. Did you mean 'sin'"),
        ("min(a)", "Expected ','"),
        ("aa", "Unknown column 'aa'"),
        ("1e999", "too large"),
        ("__import__('os').system('true')", "Unknown operator '__import__'"),
        ("(" * 300 + "a" + ")" * 300, "nested more than 200"),
        ("-" * 300 + "a", "nested more than 200"),
        ("a+" * 60_000 + "a", "the limit is 100,000"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_text_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        Formula.parse(text, ["a", "b"])


def test_a_long_sum_needs_no_recursion_and_a_tower_of_powers_does_not_hang():
    assert Formula.parse("+".join(["a"] * 5000))(a=1) == 5000
    assert Formula.parse("999**999**999").sympy() == sympy.oo
