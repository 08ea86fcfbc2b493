"""The default search's stand-in where formulas cannot multiply, so that linear algebra is no use."""

from typing import Any

from jaxgp import evolution as ev
from jaxgp.genomes.population import Population
from jaxgp.genomes.scoring import squared_error
from jaxgp.search.auto import MOST_STEPS
from jaxgp_kernels.losses import Loss


def blind(loss: Loss | None) -> ev.Strategy:
    """Plain tree evolution."""
    refined = ev.with_refined_constants(2)

    def under_the_loss(population: Population, *table: Any) -> ev.Scored:
        return ev.mean_loss(loss or squared_error)(refined(population, *table).population, *table)

    return ev.generational(
        create=ev.half_and_half(1, 3),
        select=ev.tournament(4),
        vary=ev.chain(ev.subtree_crossover(0.6), ev.subtree_mutation(0.3), ev.point_mutation(0.03)),
        survive=ev.keep_elite(5),
        score=under_the_loss,
        population_size=200,
        generations=MOST_STEPS,
    )
