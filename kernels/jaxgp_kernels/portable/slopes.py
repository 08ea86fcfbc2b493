"""The steps of the normal equations that both accelerator back ends take alike."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxgp_kernels.cpu.interpreter import weighted_loss
from jaxgp_kernels.losses import Loss, linearized
from jaxgp_kernels.operators import Operator


def apply(operator: Operator, left: Array, right: Array) -> Array:
    return operator.jax(*(left, right)[: operator.arity]).astype(left.dtype)


def slope_along(side: int, operator: Operator, left: Array, right: Array, outer: Array) -> Array:
    """`outer` times the operator's slope along its left (0) or right (1) operand; zero if not finite."""
    vary = (lambda v: apply(operator, left, v)) if side else (lambda v: apply(operator, v, right))
    slope = jax.jvp(vary, [(left, right)[side]], [outer])[1]
    return jnp.where(jnp.abs(slope) < jnp.inf, slope, 0)


def weighted_rows(loss: Loss, prediction: Array, target: Array, weight: Array) -> tuple[Array, ...]:
    """Each row's weighted loss, the factor of its slopes, and its weighted residual."""
    losses, root, residual = linearized(loss, prediction, target)
    scaled = (jnp.where(weight > 0, jnp.sqrt(weight) * line, 0) for line in (root, residual))
    return weighted_loss(lambda *_: losses, prediction, target, weight), *scaled
