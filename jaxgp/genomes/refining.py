"""Fits the constants of a whole population at once."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jaxgp.genomes.population import Population
from jaxgp.genomes.scoring import as_column, as_table
from jaxgp_kernels.cpu.gradients import losses_and_gradients
from jaxgp_kernels.cpu.least_squares import least_squares
from jaxgp_kernels.cpu.loops import wide_jit
from jaxgp_kernels.cpu.threads import across_cores
from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.losses import Loss
from jaxgp_kernels.tiles import Tiles

_cut = jax.jit(Tiles.cut)


def refine(
    population: Population,
    X: ArrayLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    loss: Loss | None = None,
    optimizer: Any = None,
    steps: int | None = None,
) -> Population:
    """The population with its constants fitted; no formula comes back worse than it went in.

    Squared error is minimised by at most `steps` (30) of Levenberg-Marquardt. Given a differentiable
    `loss(prediction, target)` or an optax `optimizer`, it takes `steps` (300) of that, or of Adam.
    Pure, and usable inside a caller's `jit`.
    """
    X = as_table(population, X)
    weights = np.ones(len(X)) if weights is None else weights
    tiles = _cut(X, as_column("y", y, X), as_column("weights", weights, X))
    if loss is None and optimizer is None:
        steps = 30 if steps is None else steps
        kernel = functools.partial(_by_least_squares, tiles=tiles, steps=steps, encoding=population.encoding)
    else:
        steps = 300 if steps is None else steps
        settings = {"loss": loss, "optimizer": optimizer, "steps": steps, "encoding": population.encoding}
        kernel = functools.partial(_by_descent, tiles=tiles, **settings)
    work = 4 * population.tokens.size * len(X) * min(steps, 10)
    constants = across_cores(kernel, population.tokens, population.constants.astype(X.dtype), work)
    return population.with_genes(population.tokens, constants)


def _by_least_squares(tokens: Array, constants: Array, tiles: Tiles, steps: int, encoding: Encoding) -> Array:
    tolerance = jnp.finfo(constants.dtype).eps ** 0.75
    leaves = (tokens.shape[1] + 1) // 2
    return least_squares(tokens, constants, tiles, steps, tolerance, encoding=encoding, capacity=leaves)[0]


@wide_jit("encoding", "loss", "optimizer", "steps")
def _by_descent(
    tokens: Array,
    constants: Array,
    tiles: Tiles,
    encoding: Encoding,
    loss: Loss | None,
    optimizer: Any,
    steps: int,
) -> Array:
    import optax

    loss = loss or optax.squared_error
    optimizer = optimizer or optax.chain(
        optax.adam(optax.cosine_decay_schedule(0.1, max(steps, 1))),
        optax.stateless(lambda step, now: step * jnp.maximum(jnp.abs(now), 1)),  # large constants move far
    )

    def descend(_: Array, state: tuple) -> tuple:
        constants, momentum, best, least = state
        losses, gradients = losses_and_gradients(tokens, constants, tiles, encoding=encoding, loss=loss)
        best, least = jnp.where((losses < least)[:, None], constants, best), jnp.minimum(losses, least)
        updates, momentum = jax.vmap(optimizer.update)(gradients, momentum, constants)
        return optax.apply_updates(constants, updates), momentum, best, least

    worst = jnp.full(len(tokens), jnp.inf, constants.dtype)
    start = (constants, jax.vmap(optimizer.init)(constants), constants, worst)
    return lax.fori_loop(0, steps + 1, descend, start)[2]
