"""Gene expression programming: Ferreira's, and Du, Yu and Su's with mixed selection and dynamic rates."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.tree_util import Partial

from jaxgp import evolution as ev
from jaxgp.evolution.vary import Vary, with_static


class Rates(NamedTuple):
    """Ferreira's usual values: mutation for each token, and the others for each gene or couple."""

    mutation: float = 0.044
    transposition: float = 0.1
    recombination: float = 0.3


def gep(
    *,
    mixed: bool = False,
    dynamic: bool = False,
    elitism: bool = True,
    genes: int = 1,
    constants: bool = False,
    band: float = 100.0,
    relative: bool = False,
    rates: Rates = Rates(),  # noqa: B008
) -> ev.Strategy:
    """Each row earns `band` less its error, or its error in percent if `relative`, and never less than 0."""
    leaves, merit = ev.Leaves(constant_share=0.25 if constants else 0.0), Partial(_earnings, band)
    variation = Partial(with_static(_variation, genes), leaves)
    score = ev.mean_loss(with_static(_shortfall, band, relative))
    return ev.generational(
        order="karva",
        create=ev.gene_by_gene(ev.random_genes(leaves=leaves), genes),
        score=score if genes == 1 else ev.expressed_by(ev.linked(genes), score),
        select=ev.mixed_selection(ev.roulette(merit)) if mixed else ev.roulette(merit),
        vary=ev.Adaptive(Partial(_at_dynamic_rates, variation, rates, merit))
        if dynamic
        else variation(rates),
        survive=ev.keep_elite(1) if elitism else ev.children_only,
        generations=200,
    )


def mixed_dynamic_gep(**options: Any) -> ev.Strategy:
    """Both changes react to a fall in the best, so the best ever is kept outside the population."""
    return functools.partial(gep, mixed=True, dynamic=True, elitism=False)(**options)


def _shortfall(band: float, relative: bool, prediction: Array, target: Array) -> Array:
    error = jnp.abs(prediction - target)
    return jnp.minimum(100 * error / jnp.maximum(jnp.abs(target), 1e-30) if relative else error, band)


def _earnings(band: float, losses: Array) -> Array:
    return jnp.maximum(band - losses, 0)


def _variation(genes: int, leaves: ev.Leaves, rates: Rates) -> Vary:
    within_a_gene = ev.chain(
        ev.point_mutation(rates.mutation, leaves),
        ev.transposition(rates.transposition),
        ev.transposition(rates.transposition, root=True),
    )
    return ev.chain(
        ev.gene_by_gene(within_a_gene, genes),
        ev.point_recombination(rates.recombination, points=1),
        ev.point_recombination(rates.recombination, points=2),
    )


def _at_dynamic_rates(
    variation: Callable[[Rates], Vary], rates: Rates, merit: Callable[[Array], Array], state: ev.State
) -> Vary:
    before, now = merit(state.previous_best), merit(state.current.losses.min())
    factor = jnp.where(before == now, 1, before / now)
    return variation(Rates(*[rate * factor for rate in rates]))  # type: ignore[arg-type]
