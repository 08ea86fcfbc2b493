"""Who goes on to the next generation."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.tree_util import Partial

from jaxgp.evolution.create import Create
from jaxgp.evolution.state import Scored, State
from jaxgp.evolution.vary import as_part
from jaxgp.genomes.scoring import fitness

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


def children_only(key: Array, state: State, children: Scored) -> Scored:
    return children


def restart_when_converged(survive: Survive, create: Create, threshold: float = 0.9) -> Survive:
    """Once the best loss passes `threshold` of the mean, all but the best quarter give way to new formulas.

    They are scored by mean squared error.
    """
    return Partial(_restart_when_converged, as_part(survive), as_part(create), threshold)


def _restart_when_converged(
    survive: Survive, create: Create, threshold: float, key: Array, state: State, children: Scored
) -> Scored:
    survive_key, create_key = jax.random.split(key)
    survivors, count = survive(survive_key, state, children), len(children.losses)

    def restarted() -> Scored:
        kept = survivors.best(max(count // 4, 1))
        new = create(create_key, survivors.population)
        return kept.join(Scored(new, fitness(new, *state.table))).take(jnp.arange(count))

    return lax.cond(
        survivors.losses.min() > threshold * survivors.losses.mean(), restarted, lambda: survivors
    )
