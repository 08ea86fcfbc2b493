"""Who becomes a parent."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jax.tree_util import Partial

from jaxgp.evolution.state import State
from jaxgp.evolution.vary import as_part, below, with_static

Select = Callable[[Array, State], Array]
"""`(key, state) -> rows` of the current population, as many as it has."""


def tournament(size: int = 5) -> Select:
    """Each parent is the best of `size` drawn at random."""
    return Partial(with_static(_tournament, size))


def _tournament(size: int, key: Array, state: State) -> Array:
    losses = state.current.losses
    entrants = below(key, len(losses), (len(losses), size))
    return entrants[jnp.arange(len(losses)), jnp.argmin(losses[entrants], axis=1)]


def inverse_error(losses: Array) -> Array:
    """`1 / loss`, scaled so that it is finite for a perfect formula."""
    return jnp.where(losses == losses.min(), 1, losses.min() / losses)


def roulette(merit: Callable[[Array], Array] = inverse_error) -> Select:
    """Each parent is drawn with a chance in proportion to `merit(losses)`."""
    return Partial(_roulette, as_part(merit))


def _roulette(merit: Callable[[Array], Array], key: Array, state: State) -> Array:
    shares = merit(state.current.losses)
    shares = jnp.where(shares.sum() > 0, shares, 1)
    return jax.random.choice(key, len(shares), shares.shape, p=shares)


def distinct_pairs(select: Select, tries: int = 8) -> Select:
    """A mate whose loss equals its partner's is drawn again, up to `tries` times."""
    return Partial(_distinct_pairs, as_part(select), tries)


def _distinct_pairs(select: Select, tries: int, key: Array, state: State) -> Array:
    losses = state.current.losses
    rows = jnp.arange(len(losses))

    def redraw(attempt: Array, parents: Array) -> Array:
        is_alike = (rows % 2 == 1) & (losses[parents] == losses[parents[rows - rows % 2]])
        return jnp.where(is_alike, select(jax.random.fold_in(key, attempt), state), parents)

    return jax.lax.fori_loop(0, tries, redraw, select(key, state))


def mixed_selection(select: Select) -> Select:
    """`select` while the best is no worse than a generation ago, and else blind chance."""
    return Partial(_mixed_selection, as_part(select))


def _mixed_selection(select: Select, key: Array, state: State) -> Array:
    losses = state.current.losses
    return jnp.where(
        losses.min() <= state.previous_best, select(key, state), below(key, len(losses), losses.shape)
    )
