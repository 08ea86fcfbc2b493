"""The formulas found so far, and which of them to work on next."""

import math
from collections.abc import Iterable

import numpy as np

from jaxgp.search.language import Candidate

PLACES = 6
"""How many formulas of each cost are kept."""


class Archive:
    """The best few formulas of each cost that behave differently. Losses under `floor` count as equal."""

    def __init__(self, floor: float) -> None:
        self.floor = floor
        self._by_cost: dict[int, list[Candidate]] = {}
        self._losses: dict[int, float] = {}
        self._visits: dict[int, int] = {}

    def add(self, candidates: Iterable[Candidate]) -> None:
        for candidate in candidates:
            new = candidate._replace(loss=max(candidate.loss, self.floor))
            if new.loss >= 0.99 * self._losses.get(new.term.shape, math.inf):
                continue
            self._losses[new.term.shape] = new.loss
            self._visits.pop(new.term.shape, None)
            rivals = [old for old in self._by_cost.get(int(new.cost), []) if old.term.shape != new.term.shape]
            if not any(math.isclose(old.loss, new.loss, rel_tol=1e-5) for old in rivals):
                self._by_cost[int(new.cost)] = sorted([*rivals, new], key=lambda rival: rival.loss)[:PLACES]

    def members(self) -> list[Candidate]:
        return [member for cost in sorted(self._by_cost) for member in self._by_cost[cost]]

    def front(self) -> list[Candidate]:
        """Each member that is better than all the cheaper ones."""
        front: list[Candidate] = []
        for member in self.members():
            if not front or member.loss < (1 - 1e-4) * front[-1].loss:
                front.append(member)
        return front

    def margins(self, costs: np.ndarray, losses: np.ndarray) -> np.ndarray:
        """How far losses lie above the front at their costs, as logarithms."""
        front = self.front()
        at = np.searchsorted([int(member.cost) for member in front], costs, side="right") - 1
        return np.log(
            np.maximum(losses, self.floor) / np.array([member.loss for member in front])[np.maximum(at, 0)]
        )

    def nearest_the_front(self, count: int) -> list[Candidate]:
        if not (members := self.members()):
            return []
        margins = self.margins(*np.array([[member.cost, member.loss] for member in members]).T)
        return [members[at] for at in np.argsort(margins, kind="stable")[: max(count, len(self.front()))]]

    def choose(self, rng: np.random.Generator, most_cost: float) -> Candidate:
        """A parent: the best under a random cap on cost, where each earlier visit counts against it.

        Any curve can be approached by piling up terms, so the caps keep much of the effort on short formulas.
        """
        front, members = self.front(), self.members()
        costs, losses = np.array([[member.cost, math.log(member.loss)] for member in members]).T
        top = min(most_cost, max(front[-1].cost, 8) + 4)
        cap = rng.uniform(top / 4, top)
        halfway, at_cap = self.margins(np.array([cap / 2, cap]), np.ones(2))
        slope = max(at_cap - halfway, 0.02) / (cap / 2)
        visits = np.array([self._visits.get(member.term.shape, 0) for member in members])
        scores = losses + slope * (0.3 * costs + 4 * visits) + 1000 * np.maximum(costs - cap, 0)
        parent = members[int(np.argmin(scores))]
        self._visits[parent.term.shape] = self._visits.get(parent.term.shape, 0) + 1
        return parent
