"""Edits that choose their parts at random: prune a site, join another part to it, or bend it."""

import numpy as np

from jaxgp.formulas.nodes import Exact
from jaxgp.search.edits.generation import Edits, Generation
from jaxgp.selection.pruning import prunings

FROM_STOCK = 0.6
"""The share of joins that take a plain part, and not a shape of one."""
FROM_WITHIN = 0.4
"""The share of bends that keep only a subtree of their site."""


def blind_edits(generation: Generation) -> list[Edits]:
    return [
        _pruned(generation),
        _joined(generation),
        *([_bent(generation)] if len(generation.varied) else []),
    ]


def _pruned(generation: Generation) -> Edits:
    sites = generation.sites
    formulas = zip(sites.roots.tolist(), sites.formulas, strict=True)
    found = [(root + at, new) for root, formula in formulas for at, new in prunings(formula)]
    found = [(site, new) for site, new in found if sites.is_open[site]] or [(0, (1.0,))]
    cuts, subtrees = np.array([site for site, _ in found]), [new for _, new in found]
    is_number = np.array([type(new[0]) is Exact or float in map(type, new[:2]) for new in subtrees])
    is_merged = is_number & (sites.has_scale | sites.has_offset)[cuts]
    return Edits(cuts, generation.pool.add(subtrees), generation.kit.factor_cost * is_merged)


def _joined(generation: Generation) -> Edits:
    rng, parts, count = generation.rng, generation.parts, len(generation.parents) * generation.settings.joins
    plain, anything = generation.from_stock(count), rng.integers(len(parts.values), size=count)
    others = parts.take(np.where(rng.random(count) < FROM_STOCK, plain, anything))
    return generation.joined(
        rng.choice(generation.open, count), generation.kit.joins.draw(count, rng), others
    )


def _bent(generation: Generation) -> Edits:
    rng, sites = generation.rng, generation.sites
    count, varied = len(generation.parents), generation.varied
    cuts = rng.choice(varied, count * generation.settings.bends)
    within = cuts + (rng.random(len(cuts)) * sites.parts.slices[cuts, 1]).astype(int)
    bases = np.where((rng.random(len(cuts)) < FROM_WITHIN) & ~sites.is_number[within], within, cuts)
    odds = sites.odds_of_a_bend()[varied]
    odds /= np.bincount(sites.parent[varied], odds)[sites.parent[varied]]
    curved = rng.choice(varied, count * generation.settings.wraps, p=odds / odds.sum())
    order = rng.permutation(len(cuts) + len(curved))
    cuts, bases = np.r_[cuts, curved][order], np.r_[bases, curved][order]
    return generation.placed(cuts, generation.kit.shaper.shaped(generation.pool, sites.parts, bases, rng))
