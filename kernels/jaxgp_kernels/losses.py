"""Any differentiable loss as a weighted least-squares problem near a prediction."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jax.tree_util import Partial

Loss = Callable[[Array, Array], Array]
"""The loss of each row, from `(prediction, target)`."""

NEAREST = 1e-9
"""The share of its target by which a row is taken to be off at least, so that a kink has a finite weight."""


def squared_error(prediction: Array, target: Array) -> Array:
    return jnp.square(prediction - target)


SQUARED = Partial(squared_error)
"""As a pytree, the form in which `jit` takes a loss."""


def is_squared(loss: Loss) -> bool:
    return getattr(loss, "func", loss) is squared_error


def linearized(loss: Loss, prediction: Array, target: Array) -> tuple[Array, Array, Array]:
    """Each row's loss, and the `root` and `residual` with which `(residual - root * step)**2` stands for it.

    The parabola bends at least as much as the loss does on average about the target,
    which makes a step safe also for a loss with straight sides.
    """
    error = prediction - target
    if is_squared(loss):
        return error**2, jnp.ones_like(error), -error

    def slope_at(point: Array) -> Array:
        return jax.jvp(lambda point: loss(point, target), [point], [jnp.ones_like(point)])[1]

    precision = jnp.finfo(error.dtype)
    least = max(NEAREST, 8 * precision.eps) * jnp.abs(target) + precision.tiny**0.25
    gap = jnp.where(jnp.abs(error) < least, jnp.where(error < 0, -least, least), error)
    slope, bend = jax.jvp(slope_at, [target + gap], [jnp.ones_like(gap)])
    secant, mirrored = jnp.abs(slope / gap), (slope - slope_at(target - gap)) / (2 * gap)
    secant = jnp.where(mirrored >= 0, jnp.minimum(secant, mirrored), secant)
    root, slope = jnp.sqrt(jnp.maximum(secant, bend) / 2), slope - secant * (gap - error)
    return loss(prediction, target), root, jnp.where(root > 0, -slope / (2 * root), 0)
