"""Thousands of random short formulas in a column or two, each a shape of a shorter one or a join of two."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from jaxgp.evolution.splicing import GenePool
from jaxgp.fitting.linear import directions
from jaxgp.search.edits.kit import Kit
from jaxgp.search.edits.parts import Indices, Menu, Parts
from jaxgp.selection import prior

BENT = 0.55
"""The share of forms that are a shape, and not a join."""


class Forms(NamedTuple):
    parts: Parts
    """No two are multiples of each other, and the shortest come first."""
    by_size: list[Indices]
    """The draws with no operator, one and so on. A form with no random number comes up many times."""


def random_forms(kit: Kit, pool: GenePool, columns: Parts, rng: np.random.Generator) -> Forms:
    """With numbers to be fitted, each drawn to suit its place."""
    bend, join = (
        functools.partial(kit.shaper.shaped, pool, rng=rng),
        functools.partial(kit.paired, pool, rng=rng),
    )
    return _grown(columns, bend, join, kit.sample.settings.drawn_forms, rng)


def natural_forms(kit: Kit, pool: GenePool, columns: Parts, rng: np.random.Generator) -> Forms:
    """With no number to be fitted, as laws in dimensionless quantities mostly are. So they can be longer."""
    grammar = kit.sample.grammar
    shapes, joins = Menu.of(grammar, prior.NATURAL_SHAPES, "z"), Menu.of(grammar, prior.NATURAL_JOINS, "uv")

    def bend(parts: Parts, bases: Indices) -> Parts:
        return shapes.make(pool, shapes.draw(len(bases), rng), parts.take(bases))

    def join(u: Parts, v: Parts) -> Parts:
        return joins.make(pool, joins.draw(len(u.values), rng), u, v)

    return _grown(columns, bend, join, kit.sample.settings.natural_forms, rng)


def _grown(
    columns: Parts,
    bend: Callable[[Parts, Indices], Parts],
    join: Callable[[Parts, Parts], Parts],
    counts: Sequence[int],
    rng: np.random.Generator,
) -> Forms:
    forms = Forms(columns, [np.arange(len(columns.values))])
    for size, count in enumerate(counts):
        shapes = int(BENT * count)
        drawn = [bend(forms.parts, rng.choice(forms.by_size[size], shapes))]
        for left in range(size + 1):
            u, v = (
                rng.choice(forms.by_size[at], (count - shapes) // (size + 1)) for at in (left, size - left)
            )
            drawn.append(join(forms.parts.take(u), forms.parts.take(v)))
        forms = _extended(forms, Parts.together(*drawn))
    return forms


def _extended(forms: Forms, drawn: Parts) -> Forms:
    """With the draws of one more size, each in the shortest spelling that has come up."""
    spans = np.ptp(drawn.values, axis=1)
    varied = np.flatnonzero((spans > 1e-9 * np.abs(drawn.values[:, 0])) & (spans < np.inf))
    parts = Parts.together(
        forms.parts, drawn.take(varied[np.argsort(drawn.slices[varied, 1], kind="stable")])
    )
    _, firsts, kinds = np.unique(directions(parts.values), return_index=True, return_inverse=True)
    kept = np.sort(firsts)
    places = np.searchsorted(kept, firsts[kinds[len(forms.parts.values) :]])
    return Forms(parts.take(kept), [*forms.by_size, places])
