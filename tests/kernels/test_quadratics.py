import jax
import numpy as np
import pytest
from scipy.optimize import linprog

from jaxgp_kernels import annealing, quadratics


def test_a_layer_agrees_with_numpys_least_squares_for_every_pair(x64):
    rng = np.random.default_rng(0)
    inputs, y, weights = rng.normal(size=(4, 90)), rng.normal(size=90), rng.uniform(0.5, 2, 90)
    fit, rank = slice(60), slice(60, None)
    sums = np.array([quadratics.moments(inputs[:, s], y[s], weights[s]) for s in (fit, rank)])
    coefficients, errors = np.split(quadratics.solve_layer(sums), [6], axis=1)
    for unit, (a, b) in enumerate(inputs[quadratics.pairs(4).T]):
        design, root = np.column_stack([a**0, a, b, a * a, b * b, a * b]), np.sqrt(weights[fit])
        expected = np.linalg.lstsq(design[fit] * root[:, None], y[fit] * root)[0]
        np.testing.assert_allclose(coefficients[unit], expected, atol=1e-8)
        assert errors[unit] == pytest.approx(
            np.average((design[rank] @ expected - y[rank]) ** 2, weights=weights[rank])
        )


def test_the_metropolis_test_takes_a_rise_with_the_boltzmann_chance():
    old = np.zeros(20_000, np.float32)
    assert annealing.metropolis(jax.random.key(0), old, old + 1, 2.0).mean() == pytest.approx(
        np.exp(-0.5), abs=0.02
    )
    assert annealing.metropolis(jax.random.key(0), old, old - 1, 1e-9).all()


def test_annealing_nears_the_least_absolute_error_from_the_least_squares(x64):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 80))
    terms, y = (
        np.asarray(quadratics.monomials(a, b)),
        a * b + 0.05 * rng.normal(size=80) + 4 * (np.arange(80) < 5),
    )
    centre = np.linalg.lstsq(terms.T, y)[0]
    found = annealing.anneal(jax.random.key(0), centre[None], terms[None], y, np.full(80, 1 / 80), power=1)[0]
    least = -linprog(y, A_eq=terms, b_eq=np.zeros(6), bounds=(-1, 1)).fun
    assert np.abs(found @ terms - y).sum() < 1.05 * least < np.abs(centre @ terms - y).sum()
