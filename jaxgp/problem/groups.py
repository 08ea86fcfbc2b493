"""Rows that fall into groups, and the objective under which each group has numbers of its own."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxgp.genomes.population import Population
from jaxgp.problem.objective import Objective
from jaxgp.problem.table import Rows
from jaxgp_kernels.encoding import CONSTANT, FIXED
from jaxgp_kernels.losses import Loss

FINALISTS, THINNING = 64, 3
"""While there are more formulas than the first, only one in so many goes on to the next group."""
FEWEST_STEPS = 12
"""From another group's numbers, a fit needs at least these."""


@dataclass(frozen=True, eq=False)
class Groups:
    rows: Rows
    codes: Int[np.ndarray, " rows"]
    """Each row's group. They rise from 0 with no gap."""

    def __len__(self) -> int:
        return int(self.codes[-1]) + 1

    @functools.cached_property
    def sizes(self) -> Int[np.ndarray, " groups"]:
        return np.bincount(self.codes)

    @functools.cached_property
    def squares(self) -> Float[np.ndarray, " groups"]:
        """Each group's weighted mean square of the target, which is never 0."""
        squares = self.sums(self.rows.weights * self.rows.y**2) / self.sums(self.rows.weights)
        return np.where(squares > 0, squares, squares.max() or 1)

    @functools.cached_property
    def variance_within(self) -> float:
        _, y, weights, _ = self.rows
        means = self.sums(weights * y) / self.sums(weights)
        return float(np.average((y - means[self.codes]) ** 2, weights=weights))

    def sums(self, values: Float[np.ndarray, " rows"]) -> Float[np.ndarray, " groups"]:
        return np.bincount(self.codes, values)

    def rows_of(self, group: int) -> Rows:
        return self.rows.take(slice(*np.searchsorted(self.codes, [group, group + 1])))

    def take(self, chosen: Int[np.ndarray, " some"]) -> Groups:
        """Some groups, in rising order."""
        if len(chosen) == len(self):
            return self
        is_kept = np.isin(self.codes, chosen)
        return Groups(self.rows.take(is_kept), np.searchsorted(chosen, self.codes[is_kept]))

    def thinned(self, most: int) -> Groups:
        """With up to `most` rows of each group, evenly spread."""
        ranks = np.arange(len(self.codes)) - np.searchsorted(self.codes, self.codes)
        is_kept = ranks * most % self.sizes[self.codes] < most
        return Groups(self.rows.take(is_kept), self.codes[is_kept])

    def weighted(self, weights: Float[np.ndarray, " rows"]) -> Groups:
        return Groups(self.rows._replace(weights=weights), self.codes)

    def tree(self, root: int) -> list[tuple[int, int]]:
        """Steps from the root to every group, each from the most like one so far (Prim's algorithm)."""
        X, y = self.rows.X, self.rows.y / np.sqrt(self.squares)[self.codes]
        z = ((X - X.mean(axis=0)) / np.where(X.std(axis=0), X.std(axis=0), 1)).T
        moments = [self.sums(y * line) / self.sizes for line in (1, *z, *z**2)]
        marks = np.column_stack([np.log(self.squares) / 8, *moments])
        distances, reached, steps = np.linalg.norm(marks[:, None] - marks, axis=2), [root], []
        while others := [group for group in range(len(self)) if group not in reached]:
            source, target = divmod(int(distances[np.ix_(reached, others)].argmin()), len(others))
            steps.append((reached[source], others[target]))
            reached.append(others[target])
        return steps


class Companion(NamedTuple):
    objective: Objective
    source: int
    """The group whose numbers its fit starts from: 0 is the first, and companions count from 1."""


class GroupedObjective(Objective):
    """One group's rows. A fit gives that group's numbers, but the form's error in the companions too.

    The error is the geometric mean over the groups of the share to expect on new rows, so that a group
    counts the same at any scale or level of noise.
    """

    def __init__(self, rows: Rows, loss: Loss, companions: Sequence[Companion]) -> None:
        super().__init__(rows, loss)
        self._companions, self._width = companions, rows.X.shape[1]

    def fit(self, population: Population, steps: int, tolerance: float) -> tuple[Population, np.ndarray]:
        fitted, errors = super().fit(population, steps, tolerance)
        if self.X.shape[1] != self._width:  # further columns, which the other groups lack
            return fitted, errors
        numbers = np.sum(np.asarray(population.tokens) == CONSTANT, axis=1)
        sizes = numbers + np.sum(np.asarray(population.tokens) != FIXED, axis=1)
        logs, constants = _log_shares(self, errors, numbers), [np.asarray(fitted.constants)]
        for objective, source in self._companions:
            if not len(kept := _promising(sizes, logs / len(constants))):
                break
            starts = population.with_genes(population.tokens[kept], constants[source][kept])
            found, errors = objective.fit(starts, max(steps, FEWEST_STEPS), tolerance)
            before, logs = logs, np.full(len(logs), np.inf)
            logs[kept] = before[kept] + _log_shares(objective, errors, numbers[kept])
            constants.append(constants[source].copy())
            constants[-1][kept] = found.constants
        return fitted, _square(self) * np.exp(logs / len(constants))


def _square(objective: Objective) -> float:
    return float(objective.weights @ objective.y**2) or 1.0


def _log_shares(objective: Objective, errors: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """By Akaike's final prediction error."""
    rows = len(objective.y)
    optimism = np.where(numbers < rows - 1, (rows + numbers) / np.maximum(rows - numbers, 1), np.inf)
    return np.log(np.maximum(errors / _square(objective), 1e-32) * optimism)


def _promising(sizes: np.ndarray, logs: np.ndarray) -> Int[np.ndarray, " kept"]:
    """The formulas that lie nearest the front of size against error."""
    order = np.lexsort([logs, sizes])
    order = order[logs[order] < np.inf]
    margins = logs[order] - np.minimum.accumulate(logs[order])
    return order[np.argsort(margins, kind="stable")[: max(FINALISTS, len(order) // THINNING)]]
