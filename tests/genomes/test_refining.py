import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import curve_fit

import reference
from jaxgp import Formula, Population, fitness, refine
from jaxgp_kernels.cpu.gradients import losses_and_gradients
from jaxgp_kernels.encoding import FIXED
from jaxgp_kernels.tiles import Tiles

X = reference.table(300, 0.2, 2)
NOISE = np.random.default_rng(1).normal(0, 0.05, 300)
FEW = "+ - * / exp pow"


def numbers(formula):
    return [node for node in formula.nodes if isinstance(node, float)]


@functools.cache
def gradient_of_the_mean(encoding):
    return jax.jit(functools.partial(losses_and_gradients, encoding=encoding, loss=lambda value, _: value))


@pytest.mark.parametrize("order", ["prefix", "karva"])
@given(st.lists(reference.texts(), min_size=4, max_size=4))
def test_derivatives_agree_with_finite_differences(order, texts):
    row = np.array([[0.37, 0.81, 1.23]])
    with jax.enable_x64():
        population = Population.parse(texts, 3, order=order, length=64)
        tiles = Tiles.cut(row, np.zeros(1), np.ones(1))
        _, gradients = gradient_of_the_mean(population.encoding)(
            population.tokens, population.constants, tiles
        )
    tokens, constants = np.asarray(population.tokens), np.asarray(population.constants)

    def moved(formula, position, step):
        shifted = constants[[formula]] + step * (np.arange(64) == position)
        return population.with_genes(tokens[[formula]], shifted).formulas()[0](row)[0]

    for at in zip(*np.nonzero(constants), strict=True):
        with np.errstate(all="ignore"):
            left, right = ((moved(*at, step) - moved(*at, 0)) / step for step in (-1e-6, 1e-6))
            if abs(left - right) < 1e-3 * (1 + abs(left)) and abs(moved(*at, 0)) < 1e4:
                assert np.asarray(gradients)[at] == pytest.approx((left + right) / 2, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("order", ["prefix", "karva"])
def test_least_squares_reaches_scipys_optimum_with_weights(order, x64):
    def law(X, a, b, c):
        return a * np.exp(b * X[:, 0]) + X[:, 1] ** c

    y, weights = law(X, 2.5, -1.3, 1.7) + NOISE, np.random.default_rng(2).uniform(0.2, 3, 300)
    population = Population.parse(["1.5*exp(-0.5*x0) + x1**1.1"], 3, order=order, operators=FEW)
    expected = curve_fit(law, X, y, [1.5, -0.5, 1.1], sigma=weights**-0.5, xtol=1e-14, ftol=1e-14)[0]
    np.testing.assert_allclose(numbers(refine(population, X, y, weights).formulas()[0]), expected, rtol=1e-6)


def test_units_do_not_matter(x64):
    population = Population.parse(["1e-20*exp(-1e23*x0)"], 3, operators=FEW)
    fitted = refine(population, X * 1e-23, 3e-20 * np.exp(-0.7 * X[:, 0])).formulas()[0]
    np.testing.assert_allclose(numbers(fitted), [3e-20, -0.7e23], rtol=1e-9)


def test_no_formula_gets_worse_and_odd_ones_pass_through():
    texts = ["x0", "0.5", "1/(x0 - 1.1)", "(x0 - 5)**0.5", "2*3*x0 + 1 + 4", "exp(exp(4*x0))"]
    population, y = Population.parse(texts, 3, operators=FEW), X[:, 0] + 2
    fitted = jax.jit(refine)(population, X, y)
    before, after = fitness(population, X, y), fitness(fitted, X, y)
    assert (after <= before * 1.0001).all()
    assert after[1] == pytest.approx(y.var(), rel=1e-4)
    assert after[4] < 1e-9
    assert np.isfinite(fitted.constants).all()


def test_fixed_numbers_and_weightless_rows_are_left_out(x64):
    population = Population.parse(["1.5*x0**1.25"], 3, operators=FEW)
    population = population.with_genes(population.tokens.at[0, 4].set(FIXED), population.constants)
    spoilt, y, weights = X.copy(), 4 * X[:, 0] ** 1.25, np.arange(300) >= 10
    spoilt[:10] = -1
    assert numbers(refine(population, spoilt, y, weights).formulas()[0]) == [pytest.approx(4), 1.25]


@pytest.mark.parametrize("optimizer", [None, optax.adam(0.02)], ids=["default", "given"])
def test_another_loss_reaches_its_own_optimum(optimizer):
    y = np.random.default_rng(3).exponential(2, 300)
    population = Population.parse(["0.5"], 3, operators=FEW)
    fitted = refine(population, X, y, loss=lambda a, b: jnp.abs(a - b), optimizer=optimizer).formulas()[0]
    assert fitted != Formula.parse("0.5")
    assert numbers(fitted)[0] == pytest.approx(np.median(y), rel=0.02)
