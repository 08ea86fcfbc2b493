"""Which rows, weights and columns an episode works on."""

import numpy as np

from jaxgp.fitting import noise
from jaxgp.fitting.rows import Chunk
from jaxgp.formulas.rewriting import columns_of
from jaxgp.search.judge import Judge
from jaxgp.search.language import Candidate
from jaxgp.search.objectives import OtherLoss
from jaxgp.search.sample import Sample

MOST_IN_FOCUS = 10


def sample_for_a_law(judge: Judge, leader: Candidate | None, size: int, rng: np.random.Generator) -> Sample:
    """Rows weighted by the noise that the leader leaves. With none, errors are relative."""
    values = judge.y if leader is None else judge.values(leader.nodes)
    softness = judge.softness(leader.nodes if leader else None)
    if softness is not None:
        return _drawn(
            judge, leader, size, rng, judge.rows.weights * noise.relative_weights(values, softness), None
        )
    if isinstance(judge.objective, OtherLoss):  # large values may be the outliers that it discounts
        return fair_sample(judge, leader, size, rng)
    # Under even noise, the rows with large values say the most.
    sizes = np.abs(values - np.median(values)) + 1e-300
    chances = np.minimum(sizes / sizes.mean(), 20) + 0.5
    return _drawn(judge, leader, size, rng, judge.rows.weights, chances / chances.sum())


def fair_sample(judge: Judge, leader: Candidate | None, size: int, rng: np.random.Generator) -> Sample:
    return _drawn(judge, leader, size, rng, judge.rows.weights, None)


def _drawn(
    judge: Judge,
    leader: Candidate | None,
    size: int,
    rng: np.random.Generator,
    weights: np.ndarray,
    chances: np.ndarray | None,
) -> Sample:
    rows = rng.choice(len(weights), min(size, len(weights)), replace=False, p=chances)
    if leader is not None:  # a few rows that the leader gets badly wrong may be all that tells of a term
        errors = np.abs(judge.y - judge.values(leader.nodes)) * np.sqrt(weights)
        worst = np.argsort(errors, kind="stable")[-4:]
        rows = np.union1d(rows, worst[~(errors[worst] <= 100 * np.quantile(errors, 0.95))])
        rows = rng.permutation(rows)
    drawn = Chunk(judge.X[rows], judge.y[rows], weights[rows])
    return Sample(judge.language, judge.objective, drawn, _focus(judge, leader, rng))


def _focus(judge: Judge, leader: Candidate | None, rng: np.random.Generator) -> list[int]:
    """The columns to combine freely: those in use, then those that go with what is left to explain."""
    varied = np.flatnonzero(np.ptp(judge.X, axis=0) > 0).tolist() or [0]
    if len(varied) <= MOST_IN_FOCUS:
        return varied
    from scipy.stats import rankdata

    left = judge.y if leader is None else judge.y - judge.values(leader.nodes)
    # A column may tell by its rank or its distance from the middle, and on what is left or on its size.
    ranks = rankdata(np.column_stack([judge.X, left]), axis=0) - (len(left) + 1) / 2
    lines = np.array([ranks, np.abs(ranks) - np.abs(ranks).mean(axis=0)])
    lines /= np.linalg.norm(lines, axis=1, keepdims=True) + 1e-300
    links = np.abs(lines[:, :, -1] @ lines[:, :, :-1]).max(axis=(0, 1))
    chance = np.sqrt(2 * np.log(4 * len(links)) / len(left))  # the strongest link among idle columns
    merit = links / (links.max() + 1e-300) + 0.5 * rng.random(len(links)) + 0.5 * (links > chance)
    merit[list(columns_of(leader.term)) if leader else []] += 1.2
    return sorted(sorted(varied, key=lambda column: -merit[column])[:MOST_IN_FOCUS])
