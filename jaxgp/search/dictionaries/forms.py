"""Thousands of random short formulas in a column or two, each a shape of a shorter one or a join of two."""

from typing import NamedTuple

import numpy as np

from jaxgp.evolution.splicing import GenePool
from jaxgp.fitting.linear import directions
from jaxgp.search.edits.kit import Kit
from jaxgp.search.edits.parts import Indices, Parts

BENT = 0.55
"""The share of forms that are a shape, and not a join."""


class Forms(NamedTuple):
    parts: Parts
    """No two are multiples of each other, and the shortest come first."""
    by_size: list[Indices]
    """The draws with no operator, one and so on. A form with no random number comes up many times."""


def random_forms(kit: Kit, pool: GenePool, columns: Parts, rng: np.random.Generator) -> Forms:
    forms = Forms(columns, [np.arange(len(columns.values))])
    for size, count in enumerate(kit.sample.settings.drawn_forms):
        shapes = int(BENT * count)
        drawn = [kit.shaper.shaped(pool, forms.parts, rng.choice(forms.by_size[size], shapes), rng)]
        for left in range(size + 1):
            u, v = (rng.choice(forms.by_size[at], (count - shapes) // (size + 1)) for at in (left, size - left))
            drawn.append(kit.paired(pool, forms.parts.take(u), forms.parts.take(v), rng))
        forms = _extended(forms, Parts.together(*drawn))
    return forms


def _extended(forms: Forms, drawn: Parts) -> Forms:
    """With the draws of one more size, each in the shortest spelling that has come up."""
    spans = np.ptp(drawn.values, axis=1)
    varied = np.flatnonzero((spans > 1e-9 * np.abs(drawn.values[:, 0])) & (spans < np.inf))
    parts = Parts.together(forms.parts, drawn.take(varied[np.argsort(drawn.slices[varied, 1], kind="stable")]))
    _, firsts, kinds = np.unique(directions(parts.values), return_index=True, return_inverse=True)
    kept = np.sort(firsts)
    places = np.searchsorted(kept, firsts[kinds[len(forms.parts.values) :]])
    return Forms(parts.take(kept), [*forms.by_size, places])
