"""One generation's children, as a population."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxgp.evolution.splicing import GenePool, Slices
from jaxgp.formulas.evaluation import values_of
from jaxgp.formulas.nodes import Exact
from jaxgp.genomes.population import Population
from jaxgp.search.dictionaries.dictionary import Dictionary, Query
from jaxgp.search.dictionaries.library import Library
from jaxgp.search.edits.parts import Indices, Menu, Parts, Shaper
from jaxgp.search.edits.sites import Sites
from jaxgp.search.sample import Sample
from jaxgp.selection import prior
from jaxgp.selection.grammar import Candidate, node_cost
from jaxgp.selection.pruning import prunings

ADD, MODULATE, REPLACE = range(3)
FREE_NUMBER = prior.FITTED + prior.OPERATORS["*"]


class Edits(NamedTuple):
    sites: Indices
    subtrees: Slices
    savings: Float[np.ndarray, " count"]
    """The cost of numbers in them that the algebra will merge with the parent's own."""


class Breeder:
    def __init__(
        self, sample: Sample, library: Library, rng: np.random.Generator, discount: float = 1
    ) -> None:
        """`discount` lowers what an entry's cost weighs against its gain."""
        self.discount = discount
        self.sample, self.settings, self.library, self.rng = sample, sample.settings, library, rng
        grammar = self.grammar = sample.grammar
        self.like = grammar.pack([(0,)])
        self.token_costs = np.array(
            [prior.FITTED, 1.0, *map(node_cost, self.like.encoding.operators), prior.COLUMN]
        )
        others = {
            f"{op}(u, v)": 1.0
            for op in grammar.operators
            if op.arity == 2 and op.name.isalpha() and op.name != "pow"
        }
        self.shaper, self.joins = Shaper(grammar), Menu.of(grammar, prior.JOINS | others, "uv")
        self.modulations = Menu.of(grammar, prior.MODULATIONS, "uva")
        self.sums = Menu.of(grammar, {"u + a*v": 1}, "uva")
        self.placings = Menu.of(grammar, {"a*v": 1, "a*v + d": 1, "v": 1, "v + d": 1}, "vad")
        self.can_scale, self.can_shift = 0 in self.placings.places, 3 in self.placings.places
        columns = [
            grammar.spell(terms[index])
            for index in sample.focus
            for terms in (grammar.columns, grammar.shifted)
        ]
        monomials = list(map(grammar.spell, library.monomials[:60]))
        self.simple = [*dict.fromkeys(columns), *[nodes for nodes in monomials if len(nodes) > 1]]
        self.simple_values = np.array([values_of(nodes, sample.X) for nodes in self.simple])
        self.column_count = len(set(columns))

    def children(self, parents: list[Candidate]) -> tuple[Population, Float[np.ndarray, " children"]]:
        """And what each will cost, roughly."""
        pool = self.pool = GenePool(self.like)
        sites = self.sites = Sites(self.sample, parents, pool, self.rng)
        self.open, self.varied = (
            np.flatnonzero(sites.is_open),
            np.flatnonzero(sites.is_open & ~sites.is_number),
        )
        self.stock = Parts.together(
            Parts(pool.add(self.simple), self.simple_values), sites.parts.take(self.varied)
        )
        costs = pool.totals(self.token_costs, self.stock.slices)
        chances = np.exp(-0.25 * costs)
        chances[len(self.simple) :] *= (
            chances[self.column_count : len(self.simple)].sum()
            / (chances[len(self.simple) :].sum() + 1e-9)
            * 1.5
        )
        chances[: self.column_count] *= (
            0.5 * chances[self.column_count :].sum() / chances[: self.column_count].sum() + 1e-9
        )
        self.chances = np.cumsum(chances) / chances.sum()
        count = max(self.settings.shape_cells // len(self.sample.y), 400)
        shaped = self.shaper.shaped(pool, self.stock, self._from_stock(count), self.rng)
        self.shapes = Parts.together(self.stock, shaped)
        edits = [self._pruned(), *self._guided(len(parents)), *self._blind(len(parents))]
        cuts, subtrees, savings = map(np.concatenate, zip(*edits, strict=True))
        hosts, old = sites.genomes[cuts], sites.parts.slices[cuts]
        fits = hosts[:, 1] - old[:, 1] + subtrees[:, 1] <= min(self.like.length, self.grammar.max_size + 12)
        costs = np.array([parent.cost for parent in parents])[sites.parent[cuts]] - savings
        costs += pool.totals(self.token_costs, subtrees) - pool.totals(self.token_costs, old)
        return pool.grafted(hosts[fits], old[fits], subtrees[fits]), costs[fits]

    def _from_stock(self, count: int) -> Indices:
        return np.searchsorted(self.chances[:-1], self.rng.random(count))

    def _pruned(self) -> Edits:
        roots = np.flatnonzero(self.sites.position == 0)
        found = [
            (root + at, new)
            for root, formula in zip(roots, self.sites.formulas, strict=True)
            for at, new in prunings(formula)
        ]
        found = [(site, new) for site, new in found if self.sites.is_open[site]] or [(0, (1.0,))]
        cuts, subtrees = np.array([site for site, _ in found]), [new for _, new in found]
        is_merged = np.array([type(new[0]) is Exact or float in map(type, new[:2]) for new in subtrees])
        return Edits(
            cuts,
            self.pool.add(subtrees),
            FREE_NUMBER * (is_merged & (self.sites.has_scale | self.sites.has_offset)[cuts]),
        )

    def _blind(self, parents: int) -> list[Edits]:
        rng, sites, settings = self.rng, self.sites, self.settings
        cuts = rng.choice(self.open, parents * settings.joins)
        count = len(cuts)
        others = np.where(
            rng.random(count) < 0.6,
            self._from_stock(count),
            rng.integers(len(self.shapes.values), size=count),
        )
        edits = [
            self._placed(
                cuts,
                self.joins.make(
                    self.pool, self.joins.draw(count, rng), sites.parts.take(cuts), self.shapes.take(others)
                ),
            )
        ]
        if len(self.varied):
            cuts = rng.choice(self.varied, parents * settings.wraps)
            within = cuts + (rng.random(len(cuts)) * sites.parts.slices[cuts, 1]).astype(int)
            bases = np.where((rng.random(len(cuts)) < 0.4) & ~sites.is_number[within], within, cuts)
            edits.append(self._placed(cuts, self.shaper.shaped(self.pool, sites.parts, bases, rng)))
        return edits

    def _placed(self, cuts: Indices, parts: Parts, shifts: np.ndarray | None = None) -> Edits:
        """Parts in place of the sites, each times a number and perhaps plus one, as best suits the residual."""
        sites = self.sites
        adjoints, old = sites.adjoints[cuts], sites.parts.values[cuts]
        is_shifted = self.can_shift & (
            sites.has_offset[cuts] | (self.rng.random(len(cuts)) < 0.35 if shifts is None else shifts)
        )
        line, target = adjoints * parts.values, adjoints * old + sites.residuals[cuts]
        weight = np.einsum("cr,cr->c", adjoints, adjoints)
        mean, aim = (is_shifted * np.einsum("cr,cr->c", adjoints, each) / weight for each in (line, target))
        line -= mean[:, None] * adjoints
        a = (
            np.einsum("cr,cr->c", line, target) / np.einsum("cr,cr->c", line, line)
            if self.can_scale
            else np.ones(len(cuts))
        )
        kept = np.flatnonzero(np.isfinite(a + mean + aim) & (a != 0))
        chosen = np.searchsorted(self.placings.places, 2 * (not self.can_scale) + is_shifted[kept])
        numbers = self.pool.add_numbers(a[kept]), self.pool.add_numbers((aim - a * mean)[kept])
        savings = FREE_NUMBER * (
            1.0 * sites.has_scale[cuts] * self.can_scale + (is_shifted & sites.has_offset[cuts])
        )
        return Edits(
            cuts[kept], self.placings.fill(self.pool, chosen, parts.slices[kept], *numbers), savings[kept]
        )

    def _guided(self, parents: int) -> list[Edits]:
        if not (self.can_scale and self.sums.patterns):
            return []
        rng, sites, settings = self.rng, self.sites, self.settings
        count = parents * settings.questions
        cuts, kinds = rng.choice(self.open, count), rng.integers(3, size=count)
        cuts = np.where((kinds == MODULATE) & sites.is_number[cuts], cuts - sites.position[cuts], cuts)
        order = np.argsort(sites.parent[cuts] + 1000 * (kinds == REPLACE), kind="stable")
        cuts, kinds = cuts[order], kinds[order]
        queries = [self._query(site, kind) for site, kind in zip(cuts.tolist(), kinds.tolist(), strict=True)]
        cost_weight = float(rng.choice(settings.cost_weights)) * self.discount
        products = self.library.products
        shapes = Dictionary.of(self.shapes.values, self.pool.totals(self.token_costs, self.shapes.slices) / 2)
        reach = len(products) // int(rng.choice([2, 4, 8, 16]))
        by_products, by_shapes = (
            np.array(
                [
                    (at, match.entry)
                    for at, found in enumerate(d.matches(queries, settings.answers, cost_weight, r))
                    for match in found
                ],
                int,
            )
            .reshape(-1, 2)
            .T
            for d, r in ((products, reach), (shapes, 0))
        )
        if not len(by_products[0]):
            return []
        spelled = self.pool.add(
            [self.grammar.spell(products.entry(entry)) or (1.0,) for entry in by_products[1].tolist()]
        )
        values = products.values[:, by_products[1]].T * products.sizes[by_products[1], None]
        found, asked = (
            Parts.together(Parts(spelled, values), self.shapes.take(by_shapes[1])),
            np.concatenate([by_products[0], by_shapes[0]]),
        )
        a = np.array(
            [_coefficient(queries[at], line) for at, line in zip(asked.tolist(), found.values, strict=True)]
        )
        cuts, kinds = cuts[asked], np.where(np.isfinite(a), kinds[asked], -1)
        added, modulated, replaced = (np.flatnonzero(kinds == kind) for kind in (ADD, MODULATE, REPLACE))
        edits = [self._placed(cuts[replaced], found.take(replaced), np.zeros(len(replaced), bool))]
        edits.append(self._placed(cuts[replaced], found.take(replaced), np.ones(len(replaced), bool)))
        edits.append(self._gently(self.sums, cuts[added], found.take(added), a[added]))
        if self.modulations.patterns:
            twice = rng.permutation(np.tile(modulated, 2))
            bounded = a[twice] / np.maximum(1, 2 * np.abs(a[twice, None] * found.values[twice]).max(axis=1))
            edits.append(self._gently(self.modulations, cuts[twice], found.take(twice), bounded))
            old, new = sites.parts.take(cuts[modulated]), found.take(modulated)
            edits.append(
                self._placed(
                    cuts[modulated], self.joins.make(self.pool, np.zeros(len(modulated), int), old, new)
                )
            )
        return edits

    def _query(self, site: int, kind: int) -> Query:
        sites = self.sites
        adjoint, residual = sites.adjoints[site], sites.residuals[site]
        effect = adjoint * sites.parts.values[site]
        if kind == REPLACE:
            return Query(residual + effect, adjoint, _extended(sites.basis_outside(site), adjoint))
        basis = sites.bases[sites.parent[site]]
        if not sites.has_scale[site]:
            basis = _extended(basis, effect)
        return Query(residual, effect if kind == MODULATE else adjoint, basis)

    def _gently(self, menu: Menu, cuts: Indices, parts: Parts, a: np.ndarray) -> Edits:
        """Starting near the parent makes the first step of the fit the one that was promised."""
        sites, pool = self.sites, self.pool
        new = menu.fill(
            pool,
            menu.draw(len(cuts), self.rng),
            sites.parts.slices[cuts],
            parts.slices,
            pool.add_numbers(0.3 * a),
        )
        bare = np.flatnonzero(~sites.has_scale[cuts] & (self.rng.random(len(cuts)) < 0.7))
        one = pool.add_numbers(np.ones(len(bare)))
        new[bare] = self.placings.fill(pool, np.zeros(len(bare), int), new[bare], one, one)
        return Edits(cuts, new, np.zeros(len(cuts)))


def _extended(basis: np.ndarray, line: np.ndarray) -> np.ndarray:
    new = line - (basis @ line) @ basis
    size = new @ new
    return np.vstack([basis, new / size**0.5]) if size > 1e-10 * (line @ line) else basis


def _coefficient(query: Query, entry: np.ndarray) -> float:
    line = query.multiplier * entry
    line = line - (query.basis @ line) @ query.basis
    return line @ query.target / (line @ line)
