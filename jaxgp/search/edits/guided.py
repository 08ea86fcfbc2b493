"""Edits chosen by linear algebra: at a site, the dictionary entries that would best mend the residual.

To first order, putting `c * g` at a site changes the formula by `c * adjoint * g`. So one matrix product
scores every entry at every site, allowing for the parent's numbers to be refitted.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from jaxgp.search.dictionaries.dictionary import Dictionary, Query
from jaxgp.search.edits.generation import Edits, Generation
from jaxgp.search.edits.parts import Indices, Menu, Parts
from jaxgp.search.edits.sites import Sites

ADD, MODULATE, REPLACE = range(3)
REACHES = (1 / 2, 1 / 4, 1 / 8, 1 / 16)
"""The shares of the dictionary of products, cheapest first, that a generation may ask."""
FIRST_STEP = 0.3
"""The share of its best coefficient that a new term starts with, so that first order still holds."""
RESCALED = 0.7
"""The share of edits at a site with no fitted scale that give it one."""


def guided_edits(generation: Generation, discount: float) -> list[Edits]:
    """`discount` lowers what an entry's cost weighs against its gain."""
    kit, rng, sites, settings = generation.kit, generation.rng, generation.sites, generation.settings
    if not (kit.can_scale and kit.sums.patterns):
        return []
    count = len(generation.parents) * settings.queries
    cuts, kinds = rng.choice(generation.open, count), rng.integers(3, size=count)
    cuts = np.where((kinds == MODULATE) & sites.is_number[cuts], cuts - sites.position[cuts], cuts)
    order = np.lexsort(
        [sites.parent[cuts], kinds == REPLACE]
    )  # neighbours with like bases are matched at once
    cuts, kinds = cuts[order], kinds[order]
    queries = [_query(sites, site, kind) for site, kind in zip(cuts.tolist(), kinds.tolist(), strict=True)]
    asked, found = _matches(generation, queries, discount * float(rng.choice(settings.cost_weights)))
    a = np.array(
        [_coefficient(queries[at], line) for at, line in zip(asked.tolist(), found.values, strict=True)]
    )
    cuts, kinds = cuts[asked], np.where(np.isfinite(a), kinds[asked], -1)
    added, modulated, replaced = (np.flatnonzero(kinds == kind) for kind in (ADD, MODULATE, REPLACE))
    edits = [
        generation.placed(cuts[replaced], found.take(replaced), np.full(len(replaced), s))
        for s in (False, True)
    ]
    edits.append(_gently(generation, kit.sums, cuts[added], found.take(added), a[added]))
    if kit.modulations.patterns:
        twice = rng.permutation(np.tile(modulated, 2))
        bounded = a[twice] / np.maximum(1, 2 * np.abs(a[twice, None] * found.values[twice]).max(axis=1))
        edits.append(_gently(generation, kit.modulations, cuts[twice], found.take(twice), bounded))
        edits.append(generation.joined(cuts[modulated], np.zeros(len(modulated), int), found.take(modulated)))
    return edits


def _query(sites: Sites, site: int, kind: int) -> Query:
    adjoint, residual = sites.adjoints[site], sites.residuals[site]
    effect = adjoint * sites.parts.values[site]
    if kind == REPLACE:
        return Query(residual + effect, adjoint, _extended(sites.basis_outside(site), adjoint))
    basis = sites.bases[sites.parent[site]]
    basis = basis if sites.has_scale[site] else _extended(basis, effect)
    return Query(residual, effect if kind == MODULATE else adjoint, basis)


def _matches(generation: Generation, queries: Sequence[Query], cost_weight: float) -> tuple[Indices, Parts]:
    """The best products and the best of the generation's own parts, and the query that each answers."""

    def best(dictionary: Dictionary, reach: int = 0) -> np.ndarray:
        found = enumerate(dictionary.matches(queries, generation.settings.matches, cost_weight, reach))
        return (
            np.array([(at, match.entry) for at, matches in found for match in matches], int).reshape(-1, 2).T
        )

    products, parts = generation.kit.library.products, generation.parts
    asked, entries = best(products, int(len(products) * generation.rng.choice(REACHES)))
    also_asked, own = best(Dictionary.of(parts.values, generation.costs(parts.slices) / 2))
    if not len(asked):
        return also_asked, parts.take(own)
    spell = generation.kit.sample.grammar.spell
    slices = generation.pool.add([spell(products.entry(entry)) or (1.0,) for entry in entries.tolist()])
    values = products.values[:, entries].T * products.sizes[entries, None]
    return np.concatenate([asked, also_asked]), Parts.together(Parts(slices, values), parts.take(own))


def _gently(
    generation: Generation, menu: Menu, cuts: Indices, parts: Parts, a: Float[np.ndarray, " count"]
) -> Edits:
    sites, pool, rng = generation.sites, generation.pool, generation.rng
    operands = sites.parts.slices[cuts], parts.slices, pool.add_numbers(FIRST_STEP * a)
    new = menu.fill(pool, menu.draw(len(cuts), rng), *operands)
    bare = np.flatnonzero(~sites.has_scale[cuts] & (rng.random(len(cuts)) < RESCALED))
    one = pool.add_numbers(np.ones(len(bare)))
    new[bare] = generation.kit.placings.fill(pool, np.zeros(len(bare), int), new[bare], one, one)
    return Edits(cuts, new, np.zeros(len(cuts)))


def _extended(basis: np.ndarray, line: np.ndarray) -> np.ndarray:
    new = line - (basis @ line) @ basis
    size = new @ new
    return np.vstack([basis, new / size**0.5]) if size > 1e-10 * (line @ line) else basis


def _coefficient(query: Query, entry: np.ndarray) -> float:
    line = query.multiplier * entry
    line = line - (query.basis @ line) @ query.basis
    return line @ query.target / (line @ line)
