import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import sympy
from jax.scipy.special import erf
from scipy import special

import reference
from jaxgp import Formula, Population, evaluate, refine
from jaxgp.formulas.custom import as_text, operators_from

X = reference.table(50)
A, B = 1.5 * X[:, 0], X[:, 1]


def bump(x):
    return jnp.exp(-(x**2) / 2)


CASES = {
    "text": ("f(u) = u**3 - 1", "f(1.5*x0)", A**3 - 1),
    "two operands": ("f(p, q) = p/(1 + q*q)", "f(1.5*x0, x1)", A / (1 + B * B)),
    "function": (bump, "bump(1.5*x0)", np.exp(-(A**2) / 2)),
    "library": (jax.nn.sigmoid, "sigmoid(1.5*x0)", special.expit(A)),
    "no definition": (erf, "erf(1.5*x0)", special.erf(A)),
    "branch": ({"f": lambda a, b: jnp.where(a > b, a, 0.1 * a)}, "f(1.5*x0, x1)", np.where(A > B, A, A / 10)),
    "table": (
        {"f": lambda a: jnp.interp(a, jnp.arange(3.0), jnp.array([0, 1, 5.0]))},
        "f(1.5*x0)",
        np.interp(A, [0, 1, 2], [0, 1, 5]),
    ),
}


@pytest.mark.parametrize(("operator", "text", "expected"), CASES.values(), ids=CASES)
def test_an_own_operator_has_the_same_values_everywhere_and_a_derivative(operator, text, expected, x64):
    formula = Formula.parse(text, ["x0", "x1", "x2"], [operator])
    population = Population.parse([text, text.replace("1.5", "1.45")], 3, operators=["*", operator])
    by_sympy = sympy.lambdify(sympy.symbols("x0:3"), formula.sympy(), "numpy")(*X.T)
    for values in (formula(X), formula.inlined()(X), by_sympy, evaluate(population, X)[0]):
        np.testing.assert_allclose(values, expected, rtol=1e-12, atol=1e-15)
    np.testing.assert_allclose(evaluate(refine(population, X, expected), X)[1], expected, atol=1e-9)


def test_a_function_of_built_in_operators_becomes_text_that_reads_back():
    operators = operators_from(["+", jnp.sin, bump])
    assert as_text(operators) == "+ sin; bump(a) = exp(-a**2/2)"
    assert operators_from(as_text(operators)) == operators == pickle.loads(pickle.dumps(operators))


@pytest.mark.parametrize(
    ("operator", "cause"),
    [
        (lambda x: x, "plain word for a name"),
        ({"log": jnp.log1p}, "built-in operator 'log'"),
        ({"f": lambda x: np.sinh(x)}, "write it with jax.numpy"),
        ({"f": lambda x: x if x > 0 else 0}, "write it with jax.numpy"),
        ({"f": lambda a, b, c: a}, "one or two operands"),
        ({"f": lambda x: jnp.stack([x, x])}, "one number for each row"),
        ("f(x) = y", "Unknown column 'y'"),
        ("f(x) = 2", "must use each operand"),
        ("f = x", "not a definition"),
        ("f(x) = x; f(x) = -x", "each with its own name"),
    ],
)
def test_a_bad_operator_gets_an_error_that_names_the_cause(operator, cause):
    with pytest.raises(ValueError, match=cause):
        operators_from([operator])
