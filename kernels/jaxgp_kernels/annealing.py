"""The coefficients of many GMDH units at once, by a binary genetic algorithm with simulated annealing."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

BITS, INDIVIDUALS, GENERATIONS = 10, 16, 120
REACH = 0.5
"""How far a coefficient may lie from its centre, on standardized inputs."""
FIRST_TEMPERATURE, COOLING = 0.05, 0.94
"""The temperature is a share of the centre's loss, and falls by this factor each generation."""
_State = tuple[Array, Array, Array]
"""Genes, losses and temperatures."""


def mean_losses(coefficients: Array, terms: Array, y: Array, weights: Array, power: int) -> Array:
    """`Σ weight * |error|**power` for coefficients of the shape `(units, individuals, 6)`."""
    with jax.default_matmul_precision("highest"):  # a GPU's default keeps 10 bits
        return jnp.abs(coefficients @ terms - y) ** power @ weights


def metropolis(key: Array, old: Array, new: Array, temperature: Array) -> Array:
    """Whether to take each new loss: always if it is lower, and else with the chance `exp(-rise / T)`."""
    return new - old <= -temperature * jnp.log(jax.random.uniform(key, old.shape, old.dtype))


@functools.partial(jax.jit, static_argnames="power")
def anneal(
    key: Array,
    centres: Float[Array, "units 6"],
    terms: Float[Array, "units 6 rows"],
    y: Array,
    weights: Array,
    power: int,
) -> Float[Array, "units 6"]:
    """The best coefficients ever seen. A chromosome is six strings of bits; one starts at the centre."""
    shape, units = (len(centres), INDIVIDUALS), jnp.arange(len(centres))[:, None]
    middle = 2 ** (BITS - 1)

    def decoded(genes: Array) -> Array:
        for shift in (1, 2, 4, 8):  # from Gray code, in which neighbouring numbers differ by one bit
            genes ^= genes >> shift
        return centres[:, None] + REACH * (genes - middle) / middle

    def bits_below(key: Array, extra: int) -> Array:
        """A mask of each chromosome's bits up to a random place, and one that is `extra` longer."""
        place = jax.random.randint(key, (*shape, 1), 0, 6 * BITS) - BITS * jnp.arange(6)
        return jnp.stack([2 ** jnp.clip(place + more, 0, BITS) - 1 for more in (0, extra)])

    def offer(key: Array, genes: Array, losses: Array, new: Array, temperature: Array) -> tuple[Array, Array]:
        new_losses = mean_losses(decoded(new), terms, y, weights, power)
        is_taken = metropolis(key, losses, new_losses, temperature)
        return jnp.where(is_taken[..., None], new, genes), jnp.where(is_taken, new_losses, losses)

    def generation(state: _State, key: Array) -> tuple[_State, tuple[Array, Array]]:
        (genes, losses, temperature), keys = state, jax.random.split(key, 5)
        first, second = jax.random.randint(keys[0], (2, *shape), 0, INDIVIDUALS)
        winners = jnp.where(losses[units, first] <= losses[units, second], first, second)
        genes, losses = genes[units, winners], losses[units, winners]
        cut = bits_below(keys[1], 0)[0]
        genes, losses = offer(
            keys[2], genes, losses, genes & cut | jnp.roll(genes, 1, axis=1) & ~cut, temperature
        )
        shorter, longer = bits_below(keys[3], 1)
        genes, losses = offer(keys[4], genes, losses, genes ^ shorter ^ longer, temperature)
        return (genes, losses, COOLING * temperature), (
            genes[units[:, 0], losses.argmin(axis=1)],
            losses.min(axis=1),
        )

    start_key, key = jax.random.split(key)
    genes = jax.random.randint(start_key, (*shape, 6), middle // 2, 3 * middle // 2).at[:, 0].set(middle)
    genes ^= genes >> 1
    losses = mean_losses(decoded(genes), terms, y, weights, power)
    start = genes, losses, FIRST_TEMPERATURE * losses[:, :1]
    record: Any = lax.scan(generation, start, jax.random.split(key, GENERATIONS))[1]
    bests, least = record
    best = decoded(bests[least.argmin(axis=0), units[:, 0]][:, None])[:, 0]
    return jnp.where(least.min(axis=0)[:, None] < losses[:, :1], best, centres)
