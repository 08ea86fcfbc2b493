"""Fits the constants of all formulas in step, from normal equations that any back end has summed."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

from jaxgp_kernels.backends.per_device import Shard
from jaxgp_kernels.cpu.least_squares import FIRST_DAMPING, MOST_DAMPING
from jaxgp_kernels.encoding import FIXED
from jaxgp_kernels.losses import Loss
from jaxgp_kernels.lowering import constant_ranks

Constants = Float[Array, "formulas length"]


class _Fits(NamedTuple):
    constants: Constants
    losses: Array
    grams: Array
    trials: Constants
    dampings: Array
    is_done: Array
    steps_left: Array


def least_squares(
    shard: Shard, tokens: Array, constants: Constants, steps: Array, tolerance: Array, *, capacity: int
) -> Constants:
    """Levenberg-Marquardt, by the rules of the CPU's, until the last formula has stopped."""
    count, dtype = len(tokens), constants.dtype
    ranks = constant_ranks(tokens, shard.encoding, capacity)

    def try_step(fits: _Fits) -> _Fits:
        running = jnp.where(fits.is_done[:, None], FIXED, tokens)  # a lone number costs no instruction
        losses, grams = shard.normal_equations(running, fits.trials, None, capacity=capacity)
        gains = (losses < fits.losses) & ~fits.is_done
        grams = jnp.where(gains[:, None, None], grams, fits.grams)
        best = jnp.where(gains[:, None], fits.trials, fits.constants)
        dampings = jnp.where(gains, fits.dampings / 10, jnp.maximum(fits.dampings * 20, FIRST_DAMPING))
        dampings = jnp.maximum(dampings, 10 * jnp.finfo(dtype).eps)
        least = jnp.where(gains, losses, fits.losses)
        is_flat = jnp.abs(fits.losses - losses) <= tolerance * least
        is_stuck = (least == jnp.inf) | (dampings > MOST_DAMPING) | (ranks.max(axis=1) < 0)
        trials = best + _by_position(ranks, jax.vmap(_damped_step)(grams, dampings))
        is_done = fits.is_done | is_flat | is_stuck
        return _Fits(best, least, grams, trials, dampings, is_done, fits.steps_left - 1)

    worst, dampings = jnp.full(count, jnp.inf, dtype), jnp.full(count, 10 * FIRST_DAMPING, dtype)
    grams = jnp.zeros((count, capacity + 1, capacity + 1), dtype)
    start = _Fits(constants, worst, grams, constants, dampings, jnp.zeros(count, bool), steps)
    return lax.while_loop(lambda fits: (fits.steps_left >= 0) & ~fits.is_done.all(), try_step, start)[0]


def gradient_descent(
    shard: Shard, tokens: Array, constants: Constants, loss: Loss | None, *, capacity: int, **settings: Any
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
    import optax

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


def _damped_step(gram: Array, damping: Array) -> Array:
    """Solved with every slope scaled to length one, which makes the step independent of units."""
    squares = jnp.diagonal(gram)[:-1]
    scales = jnp.where((squares > 0) & (squares < jnp.inf), lax.rsqrt(squares), 0)
    is_used = scales > 0
    matrix = jnp.where(is_used[:, None] & is_used, gram[:-1, :-1] * scales * scales[:, None], 0)
    matrix += damping * jnp.eye(len(matrix), dtype=gram.dtype)
    with jax.default_matmul_precision("highest"):
        return scales * jnp.linalg.solve(matrix, jnp.where(is_used, scales * gram[-1, :-1], 0))


def _by_position(ranks: Array, by_rank: Array) -> Constants:
    return jnp.where(ranks >= 0, jnp.take_along_axis(by_rank, jnp.maximum(ranks, 0), axis=1), 0)
