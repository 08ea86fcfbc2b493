"""Children that take after two parents."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial

from jaxgp.evolution.subtrees import graft, random_nodes
from jaxgp.evolution.vary import Vary, below, require_order, where, with_static
from jaxgp.genomes.population import Population


def subtree_crossover(rate: float) -> Vary:
    """Mates swap subtrees at uniform points. A child that would be too long stays as its parent."""
    return Partial(_subtree_crossover, rate)


def _subtree_crossover(rate: float, key: Array, parents: Population) -> Population:
    require_order("prefix", parents, "subtree_crossover")
    cut_key, rate_key = jax.random.split(key)
    cuts, mates = random_nodes(cut_key, parents), _mates(len(parents))
    return where(
        _couples(rate_key, rate, len(parents)), graft(parents, cuts, parents[mates], cuts[mates]), parents
    )


def point_recombination(rate: float, points: int = 1) -> Vary:
    """Mates' K-expressions, or other position-bound strings, change sides at `points` cuts."""
    return Partial(with_static(_point_recombination, points), rate)


def _point_recombination(points: int, rate: float, key: Array, parents: Any) -> Any:
    if isinstance(parents, Population):
        require_order("karva", parents, "point_recombination")
    cut_key, rate_key = jax.random.split(key)
    count, length = jax.tree.leaves(parents)[0].shape
    cuts = below(cut_key, length, (count, points, 1))[np.arange(count) // 2]
    is_swapped = (jnp.arange(length) > cuts).sum(axis=1) % 2 == 1
    mates = jax.tree.map(lambda genes: genes[_mates(count)], parents)
    return where(is_swapped & _couples(rate_key, rate, count), mates, parents)


def _mates(count: int) -> np.ndarray:
    """The row of each row's mate. An odd one out is its own."""
    return np.minimum(np.arange(count) ^ 1, count - 1)


def _couples(key: Array, rate: float, count: int) -> Array:
    """Whether each row crosses, drawn once for both mates."""
    return (jax.random.uniform(key, (count, 1)) < rate)[np.arange(count) // 2]
