"""Short forms in a column or two, tried blindly, as in exhaustive symbolic regression.

A smooth curve has so many look-alikes that no path of ever better fits need lead to its own form. The two
outermost steps need no drawing: a transform of the target undoes the last, and matrix products try millions
of pairs of forms for the one before.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxgp.evolution.splicing import GenePool, Slices
from jaxgp.fitting.linear import Lines, orthonormal_each, outside, solve_each
from jaxgp.genomes.population import Population
from jaxgp.search.dictionaries.dictionary import Dictionary, Queries
from jaxgp.search.dictionaries.forms import Forms
from jaxgp.search.edits.kit import Kit
from jaxgp.search.edits.parts import Indices, Menu, Parts
from jaxgp.search.seeds.transforms import TRANSFORMS, Target, targets

ROWS = 24
"""Enough to tell which of a form's random numbers make the best start."""
PLAIN_ODDS = 3
"""How many times as often as under each transform the target is taken as it is."""
BARE_SHARE = 0.05
"""The share of links whose second part is a column."""
_MIXERS = np.array([1, 2**5, 2**10 + 1, 2**20 + 3])


class _Questions(NamedTuple):
    """With which form `u` is a link to `v` nearest a transform of the target? The first has neither."""

    transforms: Indices
    links: Indices
    v: Slices
    lines: Float[np.ndarray, "questions 3 rows"]
    """What multiplies `a*u`, `b` and `d`, weighted."""
    aims: Lines


class ShortForms:
    def __init__(
        self, kit: Kit, grow: Callable[..., Forms], links: dict[str, float], rng: np.random.Generator
    ) -> None:
        self._kit, self._pool, self._settings = kit, GenePool(kit.like), kit.sample.settings
        sample, grammar = kit.sample, kit.sample.grammar
        order = np.argsort(sample.X[:, sample.focus[0]])
        rows = order[np.linspace(0, len(order) - 1, ROWS).astype(int)]
        columns = Parts(self._pool.add([(at,) for at in sample.focus]), sample.X[rows].T[sample.focus])
        self._forms = grow(kit, self._pool, columns, rng)
        aims = [aim.on(rows) for aim in targets(sample, TRANSFORMS)]
        inverses = [grammar.spell(aim.finish(grammar.columns[0])) for aim in aims]
        self._inverses = Menu(grammar, zip(inverses, [PLAIN_ODDS, *[1] * len(aims[1:])], strict=True))
        self._links = Menu.of(grammar, links, "uvabd")
        self._questions = self._drawn_questions(aims, rng)

    def best(self) -> tuple[Population, Float[np.ndarray, " formulas"]]:
        """Formulas in the columns of the sample's focus, no two of one structure, and their costs."""
        (*_, lines, aims), forms, settings = self._questions, self._forms.parts, self._settings
        bases = orthonormal_each(lines[:, 1:])
        dictionary = Dictionary.of(forms.values, self._costs(forms.slices))
        asked, entries, _ = dictionary.matches(
            Queries(outside(bases, aims), lines[:, 0], bases),
            settings.link_matches,
            settings.link_cost_weight,
            settings.linked_forms,
        )
        every = np.arange(len(dictionary))
        lone = self._answers(0 * every, every, settings.lone_forms)
        wholes = np.concatenate([lone, self._answers(asked, entries, len(asked))])
        return self._pool.grafted(wholes, wholes, wholes), self._costs(wholes)

    def _drawn_questions(self, aims: list[Target], rng: np.random.Generator) -> _Questions:
        (columns, bent, *_), count = self._forms.by_size, self._settings.links
        v = np.where(rng.random(count) < BARE_SHARE, rng.choice(columns, count), rng.choice(bent, count))
        drawn = [self._links.draw(count, rng), rng.permutation(self._inverses.draw(count, rng)), v]
        links, transforms, v = np.unique(np.column_stack([[0, 0, 0], drawn]), axis=1)
        parts, roots = self._forms.parts.take(v), np.array([aim.root for aim in aims])[transforms]
        lines = [
            roots * self._links.values(links, np.ones_like(roots), parts.values, *numbers)
            for numbers in np.eye(3)[:, :, None, None] * np.ones((len(v), 1))
        ]
        values = np.array([aim.values for aim in aims])[transforms]
        finite = np.nan_to_num(np.stack(lines, axis=1), posinf=0, neginf=0)
        return _Questions(transforms, links, parts.slices, finite, roots * values)

    def _answers(self, asked: Indices, entries: Indices, count: int) -> Slices:
        """The `count` structures that fit best, each with the best of its random numbers."""
        pool, forms = self._pool, self._forms.parts.take(entries)
        transforms, links, v, lines, aims = (field[asked] for field in self._questions)
        lines[:, 0] *= forms.values
        numbers, errors = solve_each(lines, aims)
        order = np.argsort(errors, kind="stable")[: np.isfinite(errors).sum()]
        structures = np.column_stack([transforms, links, pool.hashes(v), pool.hashes(forms.slices)])
        best = order[np.sort(np.unique(structures[order] @ _MIXERS, return_index=True)[1])[:count]]
        operands = forms.slices[best], v[best], *map(pool.add_numbers, numbers[best].T)
        return self._inverses.fill(pool, transforms[best], self._links.fill(pool, links[best], *operands))

    def _costs(self, slices: Slices) -> Float[np.ndarray, " count"]:
        return self._pool.totals(self._kit.token_costs, slices)
