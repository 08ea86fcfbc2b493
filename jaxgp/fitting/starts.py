"""Finds a start for a given formula's parameters, by racing many guesses at once on a sample of the rows."""

import numpy as np

from jaxgp.fitting.rows import Chunk, Rows
from jaxgp.fitting.template import Template
from jaxgp_kernels.losses import Loss

SAMPLED_ROWS, GUESSES, ROUNDS, AGREEING_ROUNDS = 512, 512, 12, 3
HEATS = ((8, 4), (20, 4), (300, 1))
"""Steps of fitting, and how many times fewer guesses go on after them."""


@np.errstate(all="ignore")
def best_start(
    template: Template, given: np.ndarray, rows: Rows, bounds: tuple, loss: Loss | None, seed: int
) -> np.ndarray:
    """`given` is NaN where the user gave no start. Later rounds redraw a few parameters of the best fits."""
    rng, sample = np.random.default_rng(seed), rows.sample(SAMPLED_ROWS, seed)
    leaders, least, agreeing = given[None], np.array([np.inf]), 0
    for _ in range(ROUNDS):
        parents = leaders[rng.integers(len(leaders), size=GUESSES)]
        is_drawn = np.isnan(parents) | (rng.random(parents.shape) < rng.uniform(0.1, 1, (GUESSES, 1)))
        guesses = np.where(
            np.isnan(given), np.where(is_drawn, _drawn(parents.shape, sample, bounds, rng), parents), given
        )
        for steps, fewer in HEATS:
            fits = template.fit(guesses, sample, bounds, loss, steps, 1e-10)
            ranked = np.argsort(fits.losses, kind="stable")[: len(guesses) // fewer]
            guesses = fits.numbers[ranked]
        pool, losses = np.vstack([leaders, guesses]), np.concatenate([least, fits.losses[ranked]])
        # Aliases of a frequency, or turns of a phase, fit equally well. The smallest is the one meant.
        is_tied = losses <= losses.min() + 1e-7 * abs(losses.min())
        sizes = np.log1p(np.abs(pool)).sum(axis=1)
        order = np.lexsort([np.where(is_tied, sizes, losses), ~is_tied])[:4]
        is_news = not is_tied[0] or sizes[order[0]] < sizes[0] - 0.5 or losses.min() == np.inf
        leaders, least, agreeing = pool[order], losses[order], 0 if is_news else agreeing + 1
        if agreeing == AGREEING_ROUNDS:
            break
    return np.nan_to_num(leaders[0], nan=1)


def _drawn(shape: tuple[int, ...], sample: Chunk, bounds: tuple, rng: np.random.Generator) -> np.ndarray:
    """A parameter is likely to be like 1, like a value in the table, or like a ratio of such values."""
    X = sample.X[:, np.ptp(sample.X, axis=0) > 0] if np.ptp(sample.X, axis=0).any() else np.ones((1, 1))
    x, y = rng.choice(X.ravel(), shape), rng.choice(sample.y, shape)
    gap = rng.choice(X.std(axis=0), shape) * 10 ** rng.uniform(-1.5, 0.5, shape)
    kinds = np.array([np.ones(shape), x, gap, 1 / x, 1 / gap, y, y / x, y * x, y / x**2, 1 / x**2])
    chances = np.array([5, 3, 2, 2, 1, 4, 1, 0.5, 0.5, 1])
    kind = rng.choice(len(kinds), shape, p=chances / chances.sum())
    spread = 10 ** (rng.normal(size=shape) * rng.choice([0, 0.3, 1], shape))
    values = np.take_along_axis(kinds, kind[None], axis=0)[0] * spread * rng.choice([1, 1, 1, -1], shape)
    low, high = bounds
    is_inside = np.isfinite(values) & (values > low) & (values < high)
    inward = np.where(np.isfinite(low), low + np.abs(values), high - np.abs(values))
    return np.where(
        is_inside, values, np.where(np.isfinite(high - low), low + rng.random(shape) * (high - low), inward)
    )
