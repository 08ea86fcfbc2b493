"""Two entries of a dictionary that together explain a target, found among all pairs by one sort.

With the target projected out, the two entries of such a pair point the same way. So entries are sorted
by direction, and only neighbours are compared. Greedy choice misses a pair whose members are poor alone.
"""

from collections.abc import Sequence

import numpy as np

from jaxgp.fitting.linear import orthonormal
from jaxgp.search.dictionaries.dictionary import Dictionary

DIMENSIONS, NEIGHBOURS = 5, 4
BLUR = 1e-6
"""The error of a direction in float32."""


def closing_pairs(
    dictionary: Dictionary,
    target: np.ndarray,
    known: np.ndarray,
    multipliers: Sequence[np.ndarray],
    count: int,
    reach: int,
) -> list[tuple[tuple[int, int], ...]]:
    """The `count` likeliest pairs of `(multiplier, entry)`."""
    if not np.isfinite(known.sum() + target.sum()) or len(target) < len(known) + DIMENSIONS + 2:
        return []
    basis = orthonormal(known)
    scatter = np.random.default_rng(0).normal(size=(len(target), DIMENSIONS))
    axes = np.linalg.qr(np.column_stack([basis.T, target, scatter]))[0].T[len(basis) :]
    reach = min(reach or len(dictionary), len(dictionary))
    views = np.hstack([dictionary.products(axes * line / np.abs(line).max(), reach) for line in multipliers])
    lengths = np.sqrt(np.einsum("kc,kc->c", views[1:], views[1:]))
    usable = np.flatnonzero(lengths > 1e-5)
    if len(usable) <= NEIGHBOURS + count:
        return []
    views /= np.copysign(lengths, views[2])
    order = usable[np.argsort(views[1, usable])]
    views = np.take(views, order, axis=1)
    found = []
    for gap in range(1, NEIGHBOURS + 1):
        apart = np.square(views[:, gap:] - views[:, :-gap])
        left = (apart[1:].sum(axis=0) + BLUR**2 * (1 + views[0, gap:] ** 2)) / (apart[0] + np.float32(1e-30))
        found += [(left[at], order[at], order[at + gap]) for at in np.argpartition(left, count)[:count]]
    return [tuple(divmod(int(at), reach) for at in pair) for _, *pair in sorted(found)[:count]]
