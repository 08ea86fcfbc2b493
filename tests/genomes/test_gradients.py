"""`jax.grad` through `evaluate` and `fitness`, against SymPy's derivatives."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import sympy
from jax.tree_util import Partial

import reference
from jaxgp import Population, evaluate, fitness
from jaxgp_kernels.backends import differentiable
from jaxgp_kernels.backends.choosing import using_backend
from jaxgp_kernels.portable import blocks

X, rng = reference.table(700, 0.3, 2), np.random.default_rng(1)
Y, WEIGHTS = rng.normal(size=700), rng.uniform(0.1, 2, 700)
FORMS = ["a*sin(b*x0) + x1", "x0*x0/(a + x2) - b", "x1**a*exp(x1 - b*x2)", "x2", "a"]
NUMBERS, OPERATORS = {"a": 1.25, "b": 0.75}, "+ - * / pow sin exp"
NAMES = [*NUMBERS, "x0", "x1", "x2"]


def parsed(texts, order="prefix"):
    texts = [text.replace("a", "1.25").replace("b", "0.75") for text in texts]
    return Population.parse(texts, 3, operators=OPERATORS, order=order, length=16)


@functools.cache
def by_sympy():
    """Each form's values, and its slopes along `NAMES`."""
    forms, at = sympy.sympify(FORMS), [*NUMBERS.values(), *X.T]
    rows = [[form, *(form.diff(sympy.Symbol(name)) for name in NAMES)] for form in forms]
    found = np.array([[sympy.lambdify(NAMES, each)(*at) + 0 * Y for each in row] for row in rows])
    return found[:, 0], found[:, 1:]


def check(population, found, seeds):
    """That `found` is the gradient of `(seeds * values).sum()` along the constants and `X`."""
    slopes, constants = seeds[:, None] * by_sympy()[1], np.asarray(population.constants)
    expected = sum((constants == n) * slopes[:, [k]].sum(axis=2) for k, n in enumerate(NUMBERS.values()))
    np.testing.assert_allclose(found[0], expected, rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(found[1], slopes[:, 2:].sum(axis=0).T, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(("backend", "order"), [("auto", "karva"), ("portable", "prefix")])
def test_values_have_sympys_derivatives(backend, order, x64, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 3 * 2**18)  # three tiles, which overlap
    population, seeds = parsed(FORMS, order), rng.normal(size=(len(FORMS), len(X)))

    def total(constants, X):
        return (seeds * evaluate(dataclasses.replace(population, constants=constants), X)).sum()

    with using_backend(backend):
        check(population, jax.grad(total, (0, 1))(population.constants, X), seeds)


def test_losses_have_sympys_derivatives_along_every_input(x64, monkeypatch):
    monkeypatch.setattr(differentiable, "CELLS", 2 * len(X))
    population, shares = parsed(FORMS), np.arange(1.0, 6)

    def total(constants, X, y, weights, scale):
        loss = Partial(lambda scale, prediction, target: scale * (prediction - target) ** 4, scale)
        return shares @ fitness(population.with_genes(population.tokens, constants), X, y, weights, loss=loss)

    found = jax.jit(jax.grad(total, range(5)))(population.constants, X, Y, WEIGHTS, 2.0)
    errors, weights = by_sympy()[0] - Y, WEIGHTS / WEIGHTS.sum()
    seeds, row_losses = 8 * shares[:, None] * errors**3 * weights, 2 * shares @ errors**4
    check(population, found, seeds)
    np.testing.assert_allclose(found[2], -seeds.sum(axis=0), rtol=1e-9)
    np.testing.assert_allclose(found[3], (row_losses - row_losses @ weights) / WEIGHTS.sum(), rtol=1e-8)
    np.testing.assert_allclose(found[4], row_losses @ weights / 2, rtol=1e-9)


def test_what_is_undefined_has_no_slope_and_spoils_no_other():
    population, table = parsed(["(x0 - 5.5)**0.5 + x1", "a/x0"]), jnp.float32([[0, 1, 1], [2, 1, 1]])
    y, weights = jnp.float32([np.nan, 1]), jnp.float32([0, 3])
    jacobian = jax.jacrev(
        lambda c, X: fitness(population.with_genes(population.tokens, c), X, y, weights), (0, 1)
    )
    by_constant, by_table = jacobian(population.constants, table)
    assert not by_constant[0].any() and not by_table[0].any()
    error = 1.25 / 2 - 1
    np.testing.assert_allclose(by_constant[1].sum(), 2 * error / 2)
    np.testing.assert_allclose(by_table[1], [[0, 0, 0], [-2 * error * 1.25 / 4, 0, 0]])
