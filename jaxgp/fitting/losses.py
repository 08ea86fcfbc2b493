"""The built-in losses, and the checking of a user's own."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial

from jaxgp.fitting.rows import Rows
from jaxgp.formulas.tracing import traced_afresh
from jaxgp_kernels.host_calls import on_host
from jaxgp_kernels.losses import Loss, linearized

NAMES = ("squared", "absolute", "huber", "relative", "log")
HUBER_SHARE = 0.1
"""Of the target's median deviation: where Huber's loss turns from squared to straight."""
_linearized = jax.jit(linearized)


def loss_for(option: str | Callable[..., Any], rows: Rows) -> Loss | None:
    """A loss that `jit` can take as an argument, or None for squared error."""
    if callable(option):
        return _checked(option)
    if option not in NAMES:
        raise ValueError(
            f"Unknown loss {option!r}. Choose from {', '.join(map(repr, NAMES))}, or pass a function"
        )
    require_defined(option, rows)
    if option == "huber":
        y = rows.sample(4096).y
        deviations = np.abs(y - np.median(y))
        return Partial(huber, HUBER_SHARE * np.float64(np.median(deviations) or deviations.mean() or 1))
    return {
        "squared": None,
        "absolute": Partial(absolute_error),
        "relative": Partial(relative),
        "log": Partial(log),
    }[option]


def require_defined(option: str, rows: Rows) -> None:
    if option in ("relative", "log") and rows.extremes.has_zero[-1]:
        raise ValueError(f"The {option} loss is undefined where the target is 0")
    if option == "log" and rows.extremes.least[-1] < 0 < rows.extremes.greatest[-1]:
        raise ValueError("The log loss needs a target of one sign")


def on_rows(
    loss: Loss | None, prediction: np.ndarray, target: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`linearized`, on NumPy arrays."""
    return on_host(functools.partial(_linearized, loss), prediction, target)


def loss_slopes(loss: Loss, prediction: np.ndarray, target: np.ndarray) -> np.ndarray:
    _, roots, residuals = on_rows(loss, prediction, target)
    return -2 * roots * residuals


def lowered(loss: Loss, by: float) -> Loss:
    return Partial(_less, np.float64(by), loss)


def _less(by: Array, loss: Loss, prediction: Array, target: Array) -> Array:
    return loss(prediction, target) - by


def absolute_error(prediction: Array, target: Array) -> Array:
    return jnp.abs(prediction - target)


def relative(prediction: Array, target: Array) -> Array:
    return jnp.abs((prediction - target) / target)


def log(prediction: Array, target: Array) -> Array:
    return jnp.log(prediction / target) ** 2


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
