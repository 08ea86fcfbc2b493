"""One generation's parents, the parts on offer to them, and how a part takes the place of a site."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxgp.evolution.splicing import GenePool, Slices
from jaxgp.fitting.linear import directions
from jaxgp.genomes.population import Population
from jaxgp.search.edits.kit import Kit
from jaxgp.search.edits.parts import Indices, Parts
from jaxgp.search.edits.sites import Sites
from jaxgp.selection.grammar import Candidate

FEWEST_SHAPES = 300
SLACK = 12
"""Nodes by which a child may exceed `max_size`, since the algebra may yet shorten it."""


class Edits(NamedTuple):
    sites: Indices
    subtrees: Slices
    savings: Float[np.ndarray, " count"]
    """The cost of numbers in them that the algebra will merge with the parent's own."""


class Generation:
    def __init__(self, kit: Kit, parents: Sequence[Candidate], rng: np.random.Generator) -> None:
        self.kit, self.parents, self.rng, self.settings = kit, parents, rng, kit.sample.settings
        pool = self.pool = GenePool(kit.like)
        sites = self.sites = Sites(kit.sample, parents, pool, rng)
        self.open = np.flatnonzero(sites.is_open)
        self.varied = np.flatnonzero(sites.is_open & ~sites.is_number)
        simple = Parts(pool.add(kit.simple), kit.simple_values)
        self.stock = Parts.together(simple, self._unlike_subtrees(simple))
        """Columns, monomials and the parents' subtrees."""
        self._chances = self._chances_of(self.stock)
        self.parts = self._with_shapes()
        """The stock, pairs from it, and shapes of both."""

    def costs(self, slices: Slices) -> Float[np.ndarray, " count"]:
        return self.pool.totals(self.kit.token_costs, slices)

    def from_stock(self, count: int) -> Indices:
        return np.searchsorted(self._chances[:-1], self.rng.random(count))

    def joined(self, cuts: Indices, joins: Indices, others: Parts) -> Edits:
        """The sites, each with another part taken in by one of the kit's joins."""
        return self.placed(cuts, self.kit.joins.make(self.pool, joins, self.sites.parts.take(cuts), others))

    def placed(self, cuts: Indices, parts: Parts, shifts: Bool[np.ndarray, " count"] | None = None) -> Edits:
        """Parts in place of the sites, each times a number and perhaps plus one, to suit the residual."""
        sites, kit = self.sites, self.kit
        shifts = self.rng.random(len(cuts)) < self.settings.shifting if shifts is None else shifts
        is_shifted, adjoints = kit.can_shift & (sites.has_offset[cuts] | shifts), sites.adjoints[cuts]
        line, target = adjoints * parts.values, adjoints * sites.parts.values[cuts] + sites.residuals[cuts]
        mean, aim = (is_shifted * _multiples(adjoints, each) for each in (line, target))
        a = _multiples(line - mean[:, None] * adjoints, target) if kit.can_scale else np.ones(len(cuts))
        kept = np.flatnonzero(np.isfinite(a + mean + aim) & (a != 0))
        chosen = np.searchsorted(kit.placings.places, 2 * (not kit.can_scale) + is_shifted[kept])
        numbers = self.pool.add_numbers(a[kept]), self.pool.add_numbers((aim - a * mean)[kept])
        merged = 1.0 * sites.has_scale[cuts] * kit.can_scale + (is_shifted & sites.has_offset[cuts])
        subtrees = kit.placings.fill(self.pool, chosen, parts.slices[kept], *numbers)
        return Edits(cuts[kept], subtrees, kit.factor_cost * merged[kept])

    def children(self, edits: Sequence[Edits]) -> tuple[Population, Float[np.ndarray, " children"]]:
        """The edited parents, and what each will cost, roughly."""
        cuts, subtrees, savings = map(np.concatenate, zip(*edits, strict=True))
        hosts, old = self.sites.genomes[cuts], self.sites.parts.slices[cuts]
        room = min(self.kit.like.length, self.kit.sample.grammar.max_size + SLACK)
        fits = hosts[:, 1] - old[:, 1] + subtrees[:, 1] <= room
        costs = np.array([parent.cost for parent in self.parents])[self.sites.parent[cuts]]
        costs += self.costs(subtrees) - self.costs(old) - savings
        return self.pool.grafted(hosts[fits], old[fits], subtrees[fits]), costs[fits]

    def _unlike_subtrees(self, simple: Parts) -> Parts:
        """Of those that are multiples of each other the cheapest, and none that a simple part stands for."""
        subtrees = self.sites.parts.take(self.varied)
        subtrees = subtrees.take(np.argsort(self.costs(subtrees.slices), kind="stable"))
        firsts = np.unique(directions(np.concatenate([simple.values, subtrees.values])), return_index=True)[1]
        return subtrees.take(np.sort(firsts[firsts >= len(simple.values)]) - len(simple.values))

    def _with_shapes(self) -> Parts:
        kit, rng, stock, settings = self.kit, self.rng, self.stock, self.settings
        count = max(settings.shape_cells // len(kit.sample.y), FEWEST_SHAPES)
        pairs = count // settings.shapes_a_pair
        u, v = stock.take(self.from_stock(pairs)), stock.take(self.from_stock(pairs))
        bases = Parts.together(stock, kit.paired(self.pool, u, v, rng))
        of_pairs, of_stock = len(stock.values) + rng.integers(pairs, size=count), self.from_stock(count)
        chosen = np.where(rng.random(count) < settings.paired_shapes, of_pairs, of_stock)
        return Parts.together(bases, kit.shaper.shaped(self.pool, bases, chosen, rng))

    def _chances_of(self, stock: Parts) -> Float[np.ndarray, " parts"]:
        """Cumulative. Each kind of part has its share, within which the cheap are likelier."""
        chances = np.exp(-self.settings.part_cost_weight * self.costs(stock.slices))
        kinds = np.split(chances, [self.kit.column_count, len(self.kit.simple)])
        for kind, share in zip(kinds, self.settings.part_shares, strict=True):
            kind *= share / (kind.sum() + 1e-300)
        return np.cumsum(chances) / chances.sum()


def _multiples(lines: np.ndarray, targets: np.ndarray) -> Float[np.ndarray, " count"]:
    """The multiple of each line that is nearest its target."""
    return np.einsum("cr,cr->c", lines, targets) / np.einsum("cr,cr->c", lines, lines)
