"""In prefix order a subtree is a slice, so swapping one for another is three copies."""

import jax.numpy as jnp
from jax import Array
from jaxtyping import Int

from jaxgp.evolution.vary import below, rearranged, where
from jaxgp.genomes.population import Population

Positions = Int[Array, "formulas 1"]


def random_nodes(key: Array, population: Population) -> Positions:
    return below(key, population.sizes[:, None], (len(population), 1))


def subtree_ends(population: Population, starts: Positions) -> Positions:
    """One past the last token of the subtree at each start."""
    unfilled = population.unfilled
    before = unfilled - population.encoding.arity(population.tokens) + 1
    is_closed = unfilled < jnp.take_along_axis(before, starts, axis=1)
    return 1 + jnp.argmax(is_closed & (jnp.arange(population.length) >= starts), axis=1, keepdims=True)


def graft(hosts: Population, cuts: Positions, donors: Population, starts: Positions) -> Population:
    """Each host with its donor's subtree in place of its own, or unchanged if that would not fit."""
    size = subtree_ends(donors, starts) - starts
    growth = size - (subtree_ends(hosts, cuts) - cuts)
    position = jnp.arange(hosts.length)
    kept = rearranged(hosts, jnp.where(position < cuts, position, position - growth))
    donated = rearranged(donors, position - cuts + starts)
    children = where((position >= cuts) & (position < cuts + size), donated, kept)
    return where(hosts.sizes[:, None] + growth <= hosts.length, children, hosts)
