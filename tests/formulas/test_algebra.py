import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reference
from jaxgp import Formula
from jaxgp.formulas.algebra.arithmetic import from_nodes
from jaxgp.formulas.algebra.rewriting import expanded, factored, thawed, without_nested_fractions
from jaxgp.formulas.algebra.spelling import Speller
from jaxgp.formulas.algebra.terms import Column, as_term
from jaxgp.formulas.nodes import Exact
from jaxgp_kernels.operators import OPERATORS, Operator, operators_named

NAMES = ("x0", "x1", "x2")
COLUMNS = [as_term(Column(0, True)), as_term(Column(1, True)), as_term(Column(2, False))]
X = reference.table(60, [0.1, 0.1, -2], 2)


def term_of(text):
    """Whole numbers are exact, and the others are fitted."""
    nodes = [
        Exact(n) if isinstance(n, float) and n.is_integer() else n for n in Formula.parse(text, NAMES).nodes
    ]
    return from_nodes(nodes, COLUMNS)


def text_of(term, operators=OPERATORS):
    nodes = Speller(operators_named(operators))(term)
    return nodes and str(Formula(nodes, NAMES))


@settings(max_examples=400)
@given(
    reference.texts(),
    st.sampled_from([lambda term: term, factored, expanded, thawed, without_nested_fractions]),
)
def test_simplifying_keeps_the_values(text, rewrite):
    rows = X[reference.steady(text, X, 1e-11, 1e-8)]
    nodes = Speller(OPERATORS.values())(rewrite(term_of(text)))
    np.testing.assert_allclose(
        Formula(nodes, NAMES)(rows), reference.values(text, rows), rtol=1e-5, atol=1e-6
    )


@given(reference.texts(), st.sets(st.sampled_from(list(OPERATORS)), min_size=12))
def test_spelling_uses_only_the_allowed_operators(text, names):
    nodes = Speller(operators_named(names))(term_of(text))
    assert {node.name for node in nodes or () if isinstance(node, Operator)} <= names


@pytest.mark.parametrize(
    ("text", "simple"),
    [
        ("x0*x1/x0 + 0*x2", "x1"),
        ("x0 + x0 - x1 + x1", "2*x0"),
        ("x0*x1 + x0*x2", "x0*(x1 + x2)"),
        ("x0*(1 + x1/x0)", "x0 + x1"),
        ("exp(x0)*exp(x1)", "exp(x0 + x1)"),
        ("exp(1.5*log(x0))", "x0**1.5"),
        ("exp(x1*log(x0))", "x0**x1"),
        ("sqrt(x0)*sqrt(x1)", "sqrt(x0*x1)"),
        ("sqrt(x0**2)", "x0"),
        ("-(x0 - x1)*x2", "x2*(x1 - x0)"),
        ("cos(-x2)*abs(x2)**2", "x2**2*cos(x2)"),
        ("x0*3/2", "3*x0/2"),
        ("1.5*(2.5*x0 + 0.5)", "3.75*x0 + 0.75"),
    ],
)
def test_formulas_come_out_as_a_person_would_write_them(text, simple):
    assert text_of(factored(term_of(text))) == simple


def test_a_root_does_not_lose_the_sign_of_a_signed_column():
    assert Formula.parse(text_of(term_of("sqrt(x2**2)")))(x2=-3) == 3


def test_spelling_finds_a_way_round_missing_operators():
    assert text_of(term_of("x0**3 - x1"), "+ *") == "x0*x0*x0 + -1*x1"
    assert text_of(term_of("1/sqrt(x0)"), "pow") == "x0**-0.5"
    assert text_of(term_of("sin(x0)"), "+ *") is None
