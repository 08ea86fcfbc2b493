"""Who goes on to the next generation."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array
from jax.tree_util import Partial

from jaxgp.evolution.state import Scored, State

Survive = Callable[[Array, State, Scored], Scored]
"""`(key, state, children) -> the next generation`"""


def best_of_both(key: Array, state: State, children: Scored) -> Scored:
    """Parents and children are pooled, and the better half survives."""
    return state.current.join(children).best(len(children.losses))


def keep_elite(count: int = 1) -> Survive:
    """The children survive, but for the first `count`, which give way to the best parents."""
    return Partial(_keep_elite, count)


def _keep_elite(count: int, key: Array, state: State, children: Scored) -> Scored:
    rows = jnp.arange(len(children.losses))
    survivors = jnp.where(rows < count, jnp.argsort(state.current.losses), len(rows) + rows)
    return state.current.join(children).take(survivors)
