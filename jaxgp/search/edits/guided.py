"""Edits chosen by linear algebra: at a site, the dictionary entries that would best mend the residual.

To first order, putting `c * g` at a site changes the formula by `c * adjoint * g`. So one matrix product
scores every entry at every site, allowing for the parent's numbers to be refitted.
"""

import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from jaxgp.fitting.linear import Lines, Stacks, Vector, directions, outside
from jaxgp.search.dictionaries.dictionary import Dictionary, Queries
from jaxgp.search.edits.generation import Edits, Generation
from jaxgp.search.edits.parts import Indices, Menu, Parts
from jaxgp.search.edits.sites import Sites

ADD, MODULATE, REPLACE = range(3)
REACHES = (1 / 2, 1 / 4, 1 / 8, 1 / 16)
"""The shares of the dictionary of products, cheapest first, that a generation may ask."""
LONG = 4
"""Nodes from which a subtree may have a shorter form."""
FIRST_STEP = 0.3
"""The share of its best coefficient that a new term starts with, so that first order still holds."""
RESCALED = 0.7
"""The share of edits at a site with no fitted scale that give it one."""


def guided_edits(generation: Generation, discount: float) -> list[Edits]:
    """At a few sites, the best of all entries. `discount` lowers what a cost weighs against a gain."""
    kit, rng, sites, settings = generation.kit, generation.rng, generation.sites, generation.settings
    if not kit.can_guide:
        return []
    cuts, kinds = _questions(sites, rng.permutation(generation.varied))
    cuts, kinds = np.r_[cuts, generation.open], np.r_[kinds, np.full(len(generation.open), REPLACE)]
    odds = 1 / np.bincount(kinds)[kinds]
    count = min(len(generation.parents) * settings.queries, len(cuts))
    chosen = rng.choice(len(cuts), count, replace=False, p=odds / odds.sum())
    cost_weight, reach = discount * float(rng.choice(settings.cost_weights)), float(rng.choice(REACHES))
    return _from_dictionaries(generation, cuts[chosen], kinds[chosen], cost_weight, reach)


def shortening_edits(generation: Generation) -> list[Edits]:
    """In place of every long subtree, the entries that are most like it, from all that there are."""
    sites, varied = generation.sites, generation.varied
    cuts = _unlike(varied[sites.parts.slices[varied, 1] >= LONG], sites.parts.values)
    if not (generation.kit.can_guide and len(cuts)):
        return []
    kinds, cost_weight = np.full(len(cuts), REPLACE), max(generation.settings.cost_weights)
    return _from_dictionaries(generation, cuts, kinds, cost_weight, reach=1)


def plain_edits(generation: Generation, parents: Sequence[int]) -> list[Edits]:
    """At every site of some parents, a number and the best few plain parts. Most laws are that near one."""
    kit, rng, sites, settings = generation.kit, generation.rng, generation.sites, generation.settings
    among = rng.permutation(generation.varied[np.isin(sites.parent[generation.varied], parents)])
    if not (kit.can_guide and len(among)):
        return []
    cuts, kinds = _questions(sites, among)
    queries, stock = _queries(sites, cuts, kinds), generation.stock
    dictionary = Dictionary.of(stock.values, generation.costs(stock.slices) / 2)
    asked, entries, _ = dictionary.matches(queries, settings.plain_matches, max(settings.cost_weights))
    found = stock.take(entries)
    answered = cuts[asked], kinds[asked], queries.coefficients(asked, found.values), found
    bare = cuts[(kinds == ADD) & ~sites.has_offset[cuts]]
    shifted = generation.placed(bare, sites.parts.take(bare), np.ones(len(bare), bool))
    return [shifted, *_answers(generation, *answered, len(kit.modulations.patterns))]


def _from_dictionaries(
    generation: Generation, cuts: Indices, kinds: Indices, cost_weight: float, reach: float
) -> list[Edits]:
    queries = _queries(generation.sites, cuts, kinds)
    asked, found = _matches(generation, queries, cost_weight, reach)
    a = queries.coefficients(asked, found.values)
    return _answers(generation, cuts[asked], kinds[asked], a, found, 2)


def _questions(sites: Sites, among: Indices) -> tuple[Indices, Indices]:
    """The sites and kinds of the different ways to add to some sites, and to modulate them."""
    summands, factors = _unlike(among, sites.adjoints), _unlike(among, sites.adjoints * sites.parts.values)
    return np.r_[summands, factors], np.repeat([ADD, MODULATE], [len(summands), len(factors)])


def _unlike(cuts: Indices, lines: Lines) -> Indices:
    """One of the sites for each line that they have, up to a factor."""
    return np.sort(cuts[np.unique(directions(lines[cuts]), return_index=True)[1]])


def _answers(
    generation: Generation, cuts: Indices, kinds: Indices, a: Vector, found: Parts, ways: int
) -> list[Edits]:
    """The edits that bring in each part found, with its coefficient `a`. Modulations come in `ways`."""
    kit, rng = generation.kit, generation.rng
    added, modulated, replaced = (np.flatnonzero(np.isfinite(a) & (kinds == kind)) for kind in range(3))
    edits = [
        generation.placed(cuts[replaced], found.take(replaced), np.full(len(replaced), is_shifted))
        for is_shifted in (False, True)
        if len(replaced)
    ]
    edits.append(_gently(generation, kit.sums, 0 * added, cuts[added], found.take(added), a[added]))
    if count := len(kit.modulations.patterns):
        each = rng.permutation(np.tile(modulated, ways)) if ways < count else np.tile(modulated, count)
        chosen = (
            kit.modulations.draw(len(each), rng) if ways < count else np.arange(count).repeat(len(modulated))
        )
        bounded = a[each] / np.maximum(1, 2 * np.abs(a[each, None] * found.values[each]).max(axis=1))
        edits.append(_gently(generation, kit.modulations, chosen, cuts[each], found.take(each), bounded))
        edits.append(generation.joined(cuts[modulated], 0 * modulated, found.take(modulated)))
    return edits


def _queries(sites: Sites, cuts: Indices, kinds: Indices) -> Queries:
    """A new term may rescale its site, and a replacement may bring an offset."""
    adjoints, bases, is_replaced = sites.adjoints[cuts], sites.bases[sites.parent[cuts]], kinds == REPLACE
    effects = adjoints * sites.parts.values[cuts]
    if is_replaced.any():
        bases[is_replaced] = sites.bases_outside(cuts[is_replaced])
    bases = _extended(bases, np.where(is_replaced[:, None], adjoints, effects))
    residuals = outside(bases, sites.residuals[cuts] + is_replaced[:, None] * effects)
    return Queries(residuals, np.where((kinds == MODULATE)[:, None], effects, adjoints), bases)


def _matches(
    generation: Generation, queries: Queries, cost_weight: float, reach: float
) -> tuple[Indices, Parts]:
    """The best products and the best of the generation's own parts, and the query that each answers."""
    products, parts, count = generation.kit.library.products, generation.parts, generation.settings.matches
    asked, entries, _ = products.matches(queries, count, cost_weight, math.ceil(reach * len(products)))
    dictionary = Dictionary.of(parts.values, generation.costs(parts.slices) / 2)
    also_asked, own, _ = dictionary.matches(queries, count, cost_weight)
    if not len(asked):
        return also_asked, parts.take(own)
    spell = generation.kit.sample.grammar.spell
    slices = generation.pool.add([spell(products.entry(entry)) or (1.0,) for entry in entries.tolist()])
    values = products.values[:, entries].T * products.sizes[entries, None]
    return np.concatenate([asked, also_asked]), Parts.together(Parts(slices, values), parts.take(own))


def _gently(
    generation: Generation,
    menu: Menu,
    chosen: Indices,
    cuts: Indices,
    parts: Parts,
    a: Float[np.ndarray, " count"],
) -> Edits:
    sites, pool, rng = generation.sites, generation.pool, generation.rng
    operands = sites.parts.slices[cuts], parts.slices, pool.add_numbers(FIRST_STEP * a)
    new = menu.fill(pool, chosen, *operands)
    bare = np.flatnonzero(~sites.has_scale[cuts] & (rng.random(len(cuts)) < RESCALED))
    one = pool.add_numbers(np.ones(len(bare)))
    new[bare] = generation.kit.placings.fill(pool, np.zeros(len(bare), int), new[bare], one, one)
    return Edits(cuts, new, np.zeros(len(cuts)))


def _extended(bases: Stacks, lines: Lines) -> Stacks:
    new = outside(bases, lines)
    sizes = np.vecdot(new, new)[:, None]
    new = np.where(sizes > 1e-10 * np.vecdot(lines, lines)[:, None], new / np.sqrt(sizes), 0)
    return np.concatenate([bases, new[:, None]], axis=1)
