"""Which rows, weights and columns an episode works on."""

import numpy as np
lazy from scipy.stats import rankdata

from jaxgp.fitting.linear import Vector
from jaxgp.formulas.nodes import Nodes, columns_of
from jaxgp.problem import noise
from jaxgp.problem.table import Rows
from jaxgp.search.sample import Sample
from jaxgp.search.settings import Settings
from jaxgp.selection.criterion import Criterion

TELLING_ROWS, TELLING_ERROR = 4, 100
"""A few rows that the leader gets this many times more wrong than most may be all that tells of a term."""
LEAST_CHANCE, MOST_CHANCE = 0.5, 20
"""How many times likelier than usual a row may be to be drawn, by the size of its value."""
LUCK, LINKED, IN_USE = 0.5, 0.5, 1.2
"""What a column's merit gains, where the strongest link counts 1: at random, for a link beyond chance, and
for being in the leader."""


def sample_for_a_law(
    criterion: Criterion, leader: Nodes, size: int, settings: Settings, rng: np.random.Generator
) -> Sample:
    """Rows weighted by the noise that the leader leaves. With no leader, errors are taken to be relative."""
    weights, chances = criterion.weights, None
    if criterion.objective.is_squared:
        values = criterion.values(leader) if leader else criterion.y
        found = criterion.objective.likeliest_noise(values) if leader else noise.relative_noise(values)
        weights = weights * found.weights(values)
        if found.knee is None:  # under even noise, the rows with large values say the most
            sizes = np.abs(values - np.median(values)) + 1e-300
            chances = np.minimum(sizes / sizes.mean(), MOST_CHANCE) + LEAST_CHANCE
    y = criterion.y if criterion.denoised is None else criterion.denoised
    return _drawn(criterion, Rows(criterion.X, y, weights), leader, size, chances, settings, rng)


def fair_sample(
    criterion: Criterion, leader: Nodes, size: int, settings: Settings, rng: np.random.Generator
) -> Sample:
    return _drawn(
        criterion, Rows(criterion.X, criterion.y, criterion.weights), leader, size, None, settings, rng
    )


def _drawn(
    criterion: Criterion,
    rows: Rows,
    leader: Nodes,
    size: int,
    chances: Vector | None,
    settings: Settings,
    rng: np.random.Generator,
) -> Sample:
    left = rows.y - criterion.values(leader) if leader else rows.y
    left = criterion.shortfall(leader) if leader and not criterion.objective.is_centred else left
    order = np.argsort(rng.exponential(size=len(left)) / (1 if chances is None else chances))
    errors = np.abs(left) * np.sqrt(rows.weights)
    worst = np.argsort(errors, kind="stable")[-TELLING_ROWS:] if leader else order[:0]
    telling = worst[~(errors[worst] <= TELLING_ERROR * np.quantile(errors, 0.95))]
    chosen = np.concatenate([telling, order[~np.isin(order, telling)]])[:size]
    focus = _focus(rows.X, left, columns_of(leader), settings.focus, rng)
    return Sample(criterion.grammar, criterion.objective.on(rows.take(chosen)), focus, settings)


def _focus(X: np.ndarray, left: Vector, in_use: list[int], count: int, rng: np.random.Generator) -> list[int]:
    """The columns in use, then those that go with what is `left` to explain. A copy of one is no use."""
    first = {column.tobytes(): at for at, column in reversed(list(enumerate(X.T)))}
    varied = sorted(at for at in first.values() if np.ptp(X[:, at])) or [0]
    if len(varied) <= count:
        return varied
    # A column may tell by its rank or its distance from the middle, and on what is left or on its size.
    ranks = rankdata(np.column_stack([X, left]), axis=0) - (len(left) + 1) / 2
    lines = np.array([ranks, np.abs(ranks) - np.abs(ranks).mean(axis=0)])
    lines /= np.linalg.norm(lines, axis=1, keepdims=True) + 1e-300
    links = np.abs(lines[:, :, -1] @ lines[:, :, :-1]).max(axis=(0, 1))
    chance = np.sqrt(2 * np.log(4 * len(links)) / len(left))  # the strongest link among idle columns
    merit = links / (links.max() + 1e-300) + LUCK * rng.random(len(links)) + LINKED * (links > chance)
    merit[in_use] += IN_USE
    return sorted(sorted(varied, key=lambda column: -merit[column])[:count])
