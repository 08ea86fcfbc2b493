"""Genetic programming on trees: Koza's, Shao, Zhou and Chen's improvement of it, and the one for runoff."""

import jax.numpy as jnp
from jax import Array

from jaxgp import evolution as ev
from jaxgp.evolution.create import DEFAULT_LEAVES
from jaxgp.genomes.scoring import evaluate

SUCCESS_ERROR, HIT, SUCCESS_HITS = 0.001, 0.01, 0.9


def gp(crossover: float = 0.9, mutation: float = 0.05, leaves: ev.Leaves = DEFAULT_LEAVES) -> ev.Strategy:
    """Koza's: absolute error, tournaments, subtree crossover, and subtree and point mutation."""
    return ev.generational(
        create=ev.half_and_half(2, 4, leaves),
        score=ev.mean_loss(ev.absolute_error),
        select=ev.tournament(7),
        vary=ev.chain(
            ev.subtree_crossover(crossover),
            ev.subtree_mutation(mutation, ev.half_and_half(0, 2, leaves)),
            ev.point_mutation(mutation / 5, leaves),
        ),
        survive=ev.children_only,
    )


def improved_gp(
    crossover: float = 0.6, mutation: float = 0.01, leaves: ev.Leaves = DEFAULT_LEAVES
) -> ev.Strategy:
    """Unlike parents, a pooled contest for survival, and mass mutation once the population converges."""
    create = ev.full_or_free(leaves)
    return ev.generational(
        create=create,
        select=ev.distinct_pairs(ev.roulette(ev.inverse_error)),
        vary=ev.chain(
            ev.subtree_crossover(crossover),
            ev.one_of((mutation, ev.redrawn(ev.subtree_mutation(1.0, create)))),
        ),
        survive=ev.restart_when_converged(ev.best_of_both, create, threshold=0.9),
        is_solved=has_succeeded,
        max_size=25,
    )


def has_succeeded(state: ev.State) -> Array:
    """The summed squared error is small, or nearly every row is hit. The size of a hit is our choice."""
    (X, y, weights), best = state.table, state.champions.take(jnp.array([-1]))
    counts = jnp.ones_like(y, bool) if weights is None else weights > 0
    hits = jnp.mean(jnp.abs(evaluate(best.population, X)[0] - y) < HIT, where=counts)
    return (best.losses[0] * counts.sum() < SUCCESS_ERROR) | (hits >= SUCCESS_HITS)


def runoff_gp(crossover: float = 0.7, mutation: float = 0.2) -> ev.Strategy:
    """The five best are copied, and each other child comes from exactly one operation."""
    create = ev.half_and_half(3, 5, ev.Leaves(low=-1.0, high=1.0))  # 4 to 6 levels
    return ev.generational(
        create=create,
        select=ev.roulette(softened_inverse_error),
        vary=ev.one_of((crossover, ev.subtree_crossover(1.0)), (mutation, ev.subtree_mutation(1.0, create))),
        survive=ev.keep_elite(5),
        operators="+ - * / sin cos arctan arccot",
        max_size=63,
    )


def softened_inverse_error(losses: Array) -> Array:
    return 1 / (losses + 0.001)
