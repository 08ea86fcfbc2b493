"""Thousands of short forms in a column or two, tried blindly, as in exhaustive symbolic regression.

A smooth curve has so many look-alikes that no path of ever better fits need lead to its own form.
"""

import numpy as np
from jaxtyping import Float

from jaxgp.evolution.splicing import GenePool
from jaxgp.genomes.population import Population
from jaxgp.search.edits.kit import Kit
from jaxgp.search.edits.parts import Parts

ROWS = 24
"""Enough to tell which of a form's random numbers make the best start."""
BENT = 0.55
"""The share of forms that are a shape of a shorter one, and not a join of two."""


def short_forms(kit: Kit, rng: np.random.Generator) -> tuple[Population, Float[np.ndarray, " formulas"]]:
    """Lines through random forms in the columns of the sample's focus, and their costs."""
    sample, pool = kit.sample, GenePool(kit.like)
    order = np.argsort(sample.X[:, sample.focus[0]])
    rows = order[np.linspace(0, len(order) - 1, ROWS).astype(int)]
    forms = _grown(
        kit, pool, Parts(pool.add([(at,) for at in sample.focus]), sample.X[rows].T[sample.focus]), rng
    )
    y, weights = sample.y[rows], sample.root_weights[rows] ** 2 / np.sum(sample.root_weights[rows] ** 2)
    means = forms.values @ weights
    lines = forms.values - means[:, None]
    pulls = lines @ (weights * y)
    slopes = pulls / (np.square(lines) @ weights)
    ranked = np.argsort(-slopes * pulls, kind="stable")[: np.isfinite(slopes).sum()]
    best = ranked[np.sort(np.unique(pool.hashes(forms.slices[ranked]), return_index=True)[1])]
    best = best[: sample.settings.fitted_forms]
    numbers = map(pool.add_numbers, (slopes[best], weights @ y - (slopes * means)[best]))
    wholes = kit.placings.fill(pool, np.ones(len(best), int), forms.slices[best], *numbers)
    return pool.grafted(wholes, wholes, wholes), pool.totals(kit.token_costs, wholes)


def _grown(kit: Kit, pool: GenePool, columns: Parts, rng: np.random.Generator) -> Parts:
    """Forms of one operator, two and so on, each a shape of a shorter one or a join of two."""
    by_size = [columns]

    def some(size: int, count: int) -> Parts:
        return by_size[size].take(rng.integers(len(by_size[size].values), size=count))

    for size, count in enumerate(kit.sample.settings.drawn_forms):
        shorter = by_size[size]
        bases = rng.integers(len(shorter.values), size=int(BENT * count))
        forms = [kit.shaper.shaped(pool, shorter, bases, rng)]
        for left in range(size + 1):
            share = (count - len(bases)) // (size + 1)
            forms.append(kit.paired(pool, some(left, share), some(size - left, share), rng))
        grown = Parts.together(*forms)
        spans = np.ptp(grown.values, axis=1)
        by_size.append(grown.take((spans > 1e-9 * np.abs(grown.values[:, 0])) & (spans < np.inf)))
    return Parts.together(*by_size)
