"""A few entries of a dictionary that together explain a target: matching pursuit with a beam, and swaps."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from jaxgp.fitting.linear import solve
from jaxgp.search.dictionaries.dictionary import Dictionary, Queries
from jaxgp.search.dictionaries.pairs import closing_pairs

COST_WEIGHT = 0.1
EXHAUSTED = 1e-12
"""The share of a target that float32 entries cannot explain."""

Picks = tuple[tuple[int, int], ...]
"""Pairs of a multiplier and an entry."""


class Path(NamedTuple):
    picks: Picks
    base: np.ndarray
    """The coefficients of the lines that were given from the start."""
    coefficients: np.ndarray
    """Those of the picks, in the entries' own units."""
    error: float


def pursue(
    dictionary: Dictionary,
    target: np.ndarray,
    base: np.ndarray,
    multipliers: Sequence[np.ndarray],
    *,
    depth: int,
    width: int,
    cost_weight: float = COST_WEIGHT,
    reach: int = 0,
    rescore: Callable[[Picks, np.ndarray, np.ndarray], float] | None = None,
) -> list[Path]:
    """The best few paths of each length up to `depth`, where `target ≈ base + Σ c * multiplier * entry`.

    `rescore(picks, coefficients, residual)` can give a truer error than the residual's square.
    """
    paths: dict[Picks, Path] = {}
    asked: set[Picks] = set()

    def lines(picks: Picks) -> np.ndarray:
        return np.array([*base, *[multipliers[m] * dictionary.values[:, entry] for m, entry in picks]])

    def score(picks: Picks, error: float) -> float:
        return math.log(error + 1e-300) + cost_weight * sum(dictionary.costs[entry] for _, entry in picks)

    def visit(picks: Picks) -> None:
        if picks not in paths:
            mix, error = solve(known := lines(picks), target)
            if rescore is not None:
                error = rescore(picks, mix[len(base) :], target - mix @ known)
            coefficients = mix[len(base) :] / dictionary.sizes[[entry for _, entry in picks]]
            paths[picks] = Path(picks, mix[: len(base)], coefficients, error if error < np.inf else np.inf)

    def best(length: int, count: int) -> list[Picks]:
        rivals = [picks for picks in paths if len(picks) == length]
        return sorted(rivals, key=lambda picks: score(picks, paths[picks].error))[:count]

    def extend(stems: Iterable[Picks]) -> None:
        pairs = [
            (stem, m) for stem in dict.fromkeys(stems) if stem not in asked for m in range(len(multipliers))
        ]
        asked.update(stem for stem, _ in pairs)
        if not pairs:
            return
        known = [lines(stem) for stem, _ in pairs]
        queries = Queries.beside(known, target, [multipliers[m] for _, m in pairs])
        found = zip(
            *map(np.ndarray.tolist, dictionary.matches(queries, width, cost_weight, reach)), strict=True
        )
        grown = {tuple(sorted([*pairs[at][0], (pairs[at][1], entry)])): error for at, entry, error in found}
        for picks in sorted(grown, key=lambda picks: score(picks, grown[picks]))[
            : None if rescore else 2 * width
        ]:
            visit(picks)

    visit(())
    for length in range(1, min(depth, len(target) - len(base) - 2) + 1):
        if min(path.error for path in paths.values()) < EXHAUSTED * paths[()].error:
            break
        extend(best(length - 1, width))
        for stem in best(length - 2, 2) if 2 <= length <= 4 else ():
            for pair in closing_pairs(dictionary, target, lines(stem), multipliers, 4, reach):
                visit(tuple(sorted(stem + pair)))
        shorter = [picks[:at] + picks[at + 1 :] for picks in best(length, 2) for at in range(length)]
        for picks in shorter:
            visit(picks)
        extend(shorter)
    return [
        paths[picks]
        for length in range(depth + 1)
        for picks in best(length, 3)
        if paths[picks].error < np.inf
    ]
