"""The built-in losses, and the checking of a user's own."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial

from jaxgp.formulas.tracing import traced_afresh
from jaxgp.problem.table import Table
from jaxgp_kernels.host_calls import on_host
from jaxgp_kernels.losses import SQUARED, Loss, linearized

NAMES = ("squared", "absolute", "huber", "relative", "log", "poisson")
HUBER_SHARE = 0.1
"""Of the target's median deviation: where Huber's loss turns from squared to straight."""
_linearized = jax.jit(linearized)


def loss_for(option: str | Callable[..., Any], table: Table) -> Loss:
    """A loss that `jit` can take as an argument."""
    if callable(option):
        return _checked(option)
    if option not in NAMES:
        raise ValueError(
            f"Unknown loss {option!r}. Choose from {', '.join(map(repr, NAMES))}, or pass a function"
        )
    require_defined(option, table)
    if option == "huber":
        y = table.sample(4096).y
        deviations = np.abs(y - np.median(y))
        return Partial(huber, HUBER_SHARE * np.float64(np.median(deviations) or deviations.mean() or 1))
    others = {"absolute": absolute_error, "relative": relative, "log": log, "poisson": poisson}
    return Partial(others[option]) if option in others else SQUARED


def require_defined(option: str, table: Table) -> None:
    if option in ("relative", "log") and table.extremes.has_zero[-1]:
        raise ValueError(f"The {option} loss is undefined where the target is 0")
    if option == "log" and table.extremes.least[-1] < 0 < table.extremes.greatest[-1]:
        raise ValueError("The log loss needs a target of one sign")
    if option == "poisson" and not table.extremes.least[-1] >= 0 < table.extremes.greatest[-1]:
        raise ValueError("The poisson loss needs counts or rates: none negative, and not all 0")


def on_rows(
    loss: Loss, prediction: np.ndarray, target: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`linearized`, on NumPy arrays."""
    return on_host(functools.partial(_linearized, loss), prediction, target)


def loss_slopes(loss: Loss, prediction: np.ndarray, target: np.ndarray) -> np.ndarray:
    _, roots, residuals = on_rows(loss, prediction, target)
    return -2 * roots * residuals


def absolute_error(prediction: Array, target: Array) -> Array:
    return jnp.abs(prediction - target)


def relative(prediction: Array, target: Array) -> Array:
    return jnp.abs((prediction - target) / target)


def log(prediction: Array, target: Array) -> Array:
    return jnp.log(prediction / target) ** 2


def poisson(prediction: Array, target: Array) -> Array:
    """The deviance, for a prediction that is the mean and so must not be negative."""
    ratio = jnp.where(target > 0, prediction / jnp.where(target > 0, target, 1), 1)
    return jnp.where(prediction >= 0, 2 * (prediction - target - target * jnp.log(ratio)), jnp.nan)


def logistic(prediction: Array, target: Array) -> Array:
    """The log loss, for a prediction that is the logit of a target of 1."""
    return jax.nn.softplus(prediction) - target * prediction


def huber(delta: Array, prediction: Array, target: Array) -> Array:
    error = jnp.abs(prediction - target)
    return jnp.where(error < delta, error**2 / 2, delta * (error - delta / 2))


def _checked(function: Callable[..., Any]) -> Loss:
    try:
        traced, snapshot = traced_afresh(function, *np.ones((2, 3)))
    except TypeError as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"The loss must be a jax.numpy function of (prediction, target). {cause}") from None
    if [(value.shape, value.dtype.kind) for value in traced.out_avals] != [((3,), "f")]:
        raise ValueError("The loss must give one floating-point number for each row, not their sum or mean")
    return Partial(snapshot)
