import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxgp_kernels.cpu.elementary import SLOPES
from jaxgp_kernels.operators import OPERATORS

STAND_INS = [operator for operator in OPERATORS.values() if operator.tile]
SPECIAL = [0.0, 1.0, -1.0, 2.0, -2.0, 3.0, -3.0, 0.5, -0.5, np.inf, -np.inf, np.nan, 1e-30, 1e30, -1e30, 7.0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("operator", STAND_INS, ids=str)
def test_a_stand_in_agrees_with_numpy_at_every_scale(operator, dtype, x64):
    rng, eps, tile = np.random.default_rng(0), np.finfo(dtype).eps, jax.jit(operator.tile)
    for scale in [1e-12, 1e-3, 1, 30, 8e3, 1e6, 2e8, 1e20]:
        operands = [rng.uniform(-scale, scale, 256).astype(dtype), rng.uniform(-1.5, 1.5, 256).astype(dtype)]
        operands = operands[: operator.arity]
        with np.errstate(all="ignore"):
            expected = operator.numpy(*[operand.astype(np.float64) for operand in operands])
        is_wave = operator.name in ("sin", "cos", "tan") and scale > 0.1
        rtol = {"pow": 100, "tan": 2000}.get(operator.name, 8) * eps
        np.testing.assert_allclose(tile(*operands), expected, rtol=rtol, atol=2 * eps * is_wave)


@pytest.mark.parametrize("operator", STAND_INS, ids=str)
def test_a_stand_in_has_numpys_special_values(operator, x64):
    operands = [grid.ravel() for grid in np.meshgrid(SPECIAL, SPECIAL)][: operator.arity]
    with np.errstate(all="ignore"):
        expected = operator.numpy(*operands)
    np.testing.assert_allclose(jax.jit(operator.tile)(*operands), expected, rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize(
    "operator", [op for op in OPERATORS.values() if (op.tile or op.jax) in SLOPES], ids=str
)
def test_slopes_from_the_value_are_those_that_jax_derives(operator, x64):
    operands = list(np.random.default_rng(0).uniform(0.05, 0.95, (operator.arity, 64)))
    value, pull_back = jax.vjp(operator.jax, *operands)
    found = [slope(value, *operands) for slope in SLOPES[operator.tile or operator.jax]]
    np.testing.assert_allclose(found, pull_back(jnp.ones(64)), 1e-11)
