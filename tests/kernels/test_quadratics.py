import jax
import numpy as np
import pytest
from scipy.optimize import linprog

from jaxgp_kernels import annealing, quadratics


@pytest.mark.parametrize("moments", [quadratics.moments, jax.jit(quadratics.moments, static_argnums=2)])
@pytest.mark.parametrize(("new", "units"), [(4, 6), (2, 5), (1, 3)])
def test_a_layer_agrees_with_numpys_least_squares_for_every_new_pair(moments, new, units, x64):
    rng = np.random.default_rng(0)
    lines, weights = np.vstack([np.ones(90), rng.normal(size=(5, 90))]), rng.uniform(0.5, 2, (1, 90))
    sums = moments(np.array(np.hsplit(lines, 3)), np.array(np.hsplit(weights, 3)), new)
    coefficients, errors = quadratics.solve_layer(np.asarray(sums), new)
    assert len(errors) == units
    for unit, (a, b) in enumerate(lines[quadratics.pairs(6, new).T]):
        design, root = np.column_stack([a**0, a, b, a * a, b * b, a * b]), np.sqrt(weights[0, :60])
        expected = np.linalg.lstsq(design[:60] * root[:, None], lines[1, :60] * root)[0]
        np.testing.assert_allclose(coefficients[:, unit], expected, atol=1e-8)
        misses = (design @ expected - lines[1])[60:]
        assert errors[unit] == pytest.approx(np.average(misses**2, weights=weights[0, 60:]))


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
