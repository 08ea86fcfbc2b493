"""The Pareto archive: the formulas found so far, and which of them to work on next."""

import collections
import math
from collections.abc import Iterable

import numpy as np
from jaxtyping import Float

from jaxgp.search.settings import Settings
from jaxgp.selection.grammar import Candidate

Figures = Float[np.ndarray, " formulas"]
BETTER, FAR_BETTER = 0.99, 0.5
"""The share of its last error at which a known form is taken in again, and at which it counts as new."""
ALIKE = 1e-4
"""Errors that differ by less than this share are taken for those of one function."""
HEADROOM, LEAST_DROP = 4, 0.02
"""How far a parent's cost may exceed the front's; and the least fall of the front, as a logarithm."""


class ParetoArchive:
    """The best few formulas of each cost that behave differently. Errors under `floor` count as equal."""

    def __init__(self, floor: float, settings: Settings, members: Iterable[Candidate] = ()) -> None:
        self.floor, self._settings = floor, settings
        self._by_cost: dict[int, list[Candidate]] = {}
        self._errors: dict[int, float] = {}
        self._visits = collections.Counter[int]()
        self.add(members)

    def add(self, candidates: Iterable[Candidate]) -> None:
        for candidate in candidates:
            new = candidate._replace(error=max(candidate.error, self.floor))
            if not new.error < BETTER * self._errors.get(new.form, math.inf):
                continue
            if new.error < FAR_BETTER * self._errors.get(new.form, math.inf):
                self._visits.pop(new.form, None)
            self._errors[new.form] = new.error
            rivals = [old for old in self._by_cost.get(int(new.cost), []) if old.form != new.form]
            if not any(math.isclose(old.error, new.error, rel_tol=ALIKE) for old in rivals):
                ranked = sorted([*rivals, new], key=lambda rival: rival.error)
                self._by_cost[int(new.cost)] = ranked[: self._settings.places]
        self.members = [member for cost in sorted(self._by_cost) for member in self._by_cost[cost]]
        self.front: list[Candidate] = []
        """Each member that is better than all the cheaper ones."""
        for member in self.members:
            if not self.front or member.error < (1 - ALIKE) * self.front[-1].error:
                self.front.append(member)

    def margins(self, costs: Figures, errors: Figures) -> Figures:
        """How far errors lie above the front at their costs, as logarithms."""
        at = np.searchsorted([int(member.cost) for member in self.front], costs, side="right") - 1
        best = np.array([member.error for member in self.front])[np.maximum(at, 0)]
        return np.log(np.maximum(errors, self.floor) / best)

    def most_promising(self, costs: Figures, errors: Figures, count: int) -> np.ndarray:
        """Which formulas advance the front most, and then which lie nearest it. Of equals, the cheapest."""
        order, levels = self._unlike(costs, errors)
        order = order[np.argsort(costs[order].astype(int), kind="stable")]
        cells = costs[order].astype(int)
        behind = levels[order] - np.minimum.accumulate(levels[order])
        margins = np.maximum(self.margins(cells, errors[order]), np.where(behind > 0, behind, -np.inf))
        ranks = np.arange(len(order)) - np.searchsorted(cells, cells)
        return order[np.argsort(margins + self._settings.crowding * ranks, kind="stable")[:count]]

    def nearest_the_front(self, count: int) -> list[Candidate]:
        """The whole front, and the best of the others up to `count` in all."""
        if not self.members:
            return []
        order = np.argsort(self.margins(*self._figures()), kind="stable")
        return [self.members[at] for at in order[: max(count, len(self.front))]]

    def best_for_their_cost(self, count: int) -> list[Candidate]:
        weight = self._settings.form_cost_weight
        return sorted(self.front, key=lambda each: math.log(each.error) + weight * each.cost)[:count]

    def parents(self, count: int, most_cost: float, rng: np.random.Generator) -> list[Candidate]:
        """Each the best under a random cap on cost, where every earlier turn counts against it.

        The caps keep much of the effort on short formulas, and the turns move it on to unlike ones.
        """
        (costs, errors), chosen = self._figures(), []
        top = min(most_cost, max(self.front[-1].cost + HEADROOM, 3 * HEADROOM))
        visits = np.array([self._visits[member.form] for member in self.members])
        for cap in rng.uniform(top / 4, top, count):
            halfway, at_cap = self.margins(np.array([cap / 2, cap]), np.ones(2))
            slope = max(at_cap - halfway, LEAST_DROP) / (cap / 2)
            handicaps = slope * (self._settings.slope_share * costs + self._settings.visit_penalty * visits)
            at = int(np.argmin(np.log(errors) + handicaps + 1000 * np.maximum(costs - cap, 0)))
            visits[at] += 1
            chosen.append(self.members[at])
        self._visits.update(parent.form for parent in chosen)
        return chosen

    def _unlike(self, costs: Figures, errors: Figures) -> tuple[np.ndarray, Figures]:
        """The cheapest formula for each finite error, the least first; and the logarithms of all errors."""
        levels = np.round(np.log(np.maximum(errors, self.floor)), 3)
        order = np.lexsort([costs, levels])
        return order[np.r_[True, np.diff(levels[order]) > 0] & (errors[order] < np.inf)], levels

    def _figures(self) -> Float[np.ndarray, "2 formulas"]:
        return np.array([[member.cost, member.error] for member in self.members]).T


class Plateau(ParetoArchive):
    """For a target that many formulas fit as well as can be told: it works on those, the cheapest first."""

    def most_promising(self, costs: Figures, errors: Figures, count: int) -> np.ndarray:
        order, _ = self._unlike(costs, errors)
        return order[np.argsort(self._lengths(costs[order], errors[order]), kind="stable")[:count]]

    def nearest_the_front(self, count: int) -> list[Candidate]:
        return [*self.best_for_their_cost(count // 2), *self.front]

    def best_for_their_cost(self, count: int) -> list[Candidate]:
        return [self.members[at] for at in np.argsort(self._lengths(*self._figures()), kind="stable")[:count]]

    def parents(self, count: int, most_cost: float, rng: np.random.Generator) -> list[Candidate]:
        visits = np.array([self._visits[member.form] for member in self.members])
        lengths = self._lengths(*self._figures()) + self._settings.plateau_visit_penalty * visits
        chosen = [self.members[at] for at in np.argsort(lengths, kind="stable")[:count]]
        self._visits.update(parent.form for parent in chosen)
        return chosen

    def _lengths(self, costs: Figures, errors: Figures) -> Figures:
        return costs + self._settings.plateau_steepness * np.log(
            self._settings.plateau_height + errors / self.floor
        )
