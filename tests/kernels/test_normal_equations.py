import jax.numpy as jnp
import numpy as np
import pytest
from jax.tree_util import Partial
from scipy.optimize import minimize

import reference
from jaxgp import Population
from jaxgp_kernels.backends import HostRows, least_squares, normal_equations
from jaxgp_kernels.damping import Stop
from jaxgp_kernels.losses import SQUARED

X, rng = reference.table(300, 0.5, 2), np.random.default_rng(0)
Y, WEIGHTS = 2 * np.exp(0.5 * X[:, 0]) + X[:, 1] + rng.standard_t(2, 300) / 5, rng.uniform(1, 2, 300)
TEXTS, OPERATORS = ["1.5*exp(0.7*x0) + 0.5*x1", "x2"], "+ * exp"


def test_normal_equations_follow_the_constants_in_token_order(x64):
    population = Population.parse(TEXTS, 3, operators=OPERATORS)
    genes = population.tokens, population.constants
    losses, grams = normal_equations(
        *genes, HostRows(X, Y, WEIGHTS), SQUARED, encoding=population.encoding, capacity=4
    )
    grown, residual = np.exp(0.7 * X[:, 0]), Y - reference.values(TEXTS[0], X)
    lines = np.array([grown, 1.5 * X[:, 0] * grown, X[:, 1], 0 * Y, residual])
    np.testing.assert_allclose(grams[0], lines * WEIGHTS @ lines.T, rtol=1e-12)
    np.testing.assert_allclose(losses, [WEIGHTS @ residual**2, WEIGHTS @ (Y - X[:, 2]) ** 2], rtol=1e-12)


@pytest.mark.parametrize(
    "loss",
    [lambda xp, p, y: xp.maximum(0.9 * (y - p), 0.1 * (p - y)), lambda xp, p, y: p - y * xp.log(p)],
    ids=["quantile", "poisson"],
)
def test_any_loss_is_minimised_as_well_as_scipy_can(loss, x64):
    population = Population.parse(TEXTS[:1], 3, operators=OPERATORS)
    genes, row_loss = (population.tokens, population.constants), Partial(lambda p, y: loss(jnp, p, y))
    problem = HostRows(X, Y, WEIGHTS), row_loss, Stop(300, 1e-12)
    found = least_squares(*genes, *problem, encoding=population.encoding, capacity=4)[1]

    def total(c):
        return np.average(loss(np, c[0] * np.exp(c[1] * X[:, 0]) + c[2] * X[:, 1], Y), weights=WEIGHTS)

    best = minimize(total, [2, 0.5, 1], method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-12}).fun
    assert found[0] == pytest.approx(best, rel=1e-5)
