"""Fits the constants of all formulas in step, from normal equations that any back end has summed."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float
lazy import optax

from jaxgp_kernels.backends.per_device import Shard
from jaxgp_kernels.damping import FIRST_DAMPING, FIRST_GROWTH, Damping, Stop, damped_steps
from jaxgp_kernels.encoding import FIXED
from jaxgp_kernels.losses import Loss
from jaxgp_kernels.lowering import constant_ranks

Constants = Float[Array, "formulas length"]


class _Fits(NamedTuple):
    constants: Constants
    losses: Array
    grams: Array
    trials: Constants
    promises: Array
    damping: Damping
    is_done: Array
    steps_left: Array


def least_squares(
    shard: Shard, tokens: Array, constants: Constants, loss: Loss, stop: Stop, *, capacity: int
) -> tuple[Constants, Array]:
    """Constants and mean losses by Levenberg-Marquardt, until the last formula has stopped."""
    count, dtype = len(tokens), constants.dtype
    ranks, weight = constant_ranks(tokens, shard.encoding, capacity), shard.weight()

    def try_step(fits: _Fits) -> _Fits:
        running = jnp.where(fits.is_done[:, None], FIXED, tokens)  # a lone number costs no instruction
        losses, grams = (
            s / weight for s in shard.normal_equations(running, fits.trials, loss, capacity=capacity)
        )
        gains = (losses <= fits.losses) & ~fits.is_done
        grams = jnp.where(gains[:, None, None], grams, fits.grams)
        best = jnp.where(gains[:, None], fits.trials, fits.constants)
        damping = fits.damping.after(fits.losses - losses, fits.promises)
        losses = jnp.where(gains, losses, fits.losses)
        with jax.default_matmul_precision("highest"):
            steps, promises = damped_steps(grams, jnp.diagonal(grams, 0, 1, 2)[:, :-1], damping)
        is_done = fits.is_done | ~stop.goes_on(losses, promises, damping)
        trials = best + _by_position(ranks, steps)
        return _Fits(best, losses, grams, trials, promises, damping, is_done, fits.steps_left - 1)

    ones, grams = jnp.ones(count, dtype), jnp.zeros((count, capacity + 1, capacity + 1), dtype)
    damping = Damping(FIRST_DAMPING * ones, FIRST_GROWTH * ones)
    start = _Fits(constants, jnp.inf * ones, grams, constants, ones, damping, ones < 0, stop.steps)
    return lax.while_loop(lambda fits: (fits.steps_left >= 0) & ~fits.is_done.all(), try_step, start)[:2]


def gradient_descent(
    shard: Shard, tokens: Array, constants: Constants, loss: Loss, *, capacity: int, **settings: Any
) -> Constants:
    """`descend`, where the residual's line of the normal equations is minus half the gradient."""
    ranks, weight = constant_ranks(tokens, shard.encoding, capacity), shard.weight()

    def losses_and_gradients(constants: Constants) -> tuple[Array, Constants]:
        losses, grams = shard.normal_equations(tokens, constants, loss, capacity=capacity)
        return losses, _by_position(ranks, -2 * grams[:, -1, :-1] / weight)

    return descend(losses_and_gradients, constants, **settings)


def descend(
    losses_and_gradients: Callable[[Constants], tuple[Array, Constants]],
    constants: Constants,
    *,
    optimizer: Any,
    steps: int,
) -> Constants:
    """The best constants met in `steps` of an optax `optimizer`, or of Adam."""
    optimizer = optimizer or optax.chain(
        optax.adam(optax.cosine_decay_schedule(0.1, max(steps, 1))),
        optax.stateless(lambda step, now: step * jnp.maximum(jnp.abs(now), 1)),  # large constants move far
    )

    def step(_: Array, state: tuple) -> tuple:
        constants, momentum, best, least = state
        losses, gradients = losses_and_gradients(constants)
        best, least = jnp.where((losses < least)[:, None], constants, best), jnp.minimum(losses, least)
        updates, momentum = jax.vmap(optimizer.update)(gradients, momentum, constants)
        return optax.apply_updates(constants, updates), momentum, best, least

    worst = jnp.full(len(constants), jnp.inf, constants.dtype)
    start = (constants, jax.vmap(optimizer.init)(constants), constants, worst)
    return lax.fori_loop(0, steps + 1, step, start)[2]


def _by_position(ranks: Array, by_rank: Array) -> Constants:
    return jnp.where(ranks >= 0, jnp.take_along_axis(by_rank, jnp.maximum(ranks, 0), axis=1), 0)
