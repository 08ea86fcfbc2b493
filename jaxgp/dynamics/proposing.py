"""New forms for one equation of a system, ranked by linear regression in the integral form."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxgp.dynamics.dictionary import Entries
from jaxgp.dynamics.integral_form import IntegralForm
from jaxgp.dynamics.likelihood import Likelihood
from jaxgp.dynamics.subsets import best_subsets
from jaxgp.dynamics.system import Flow, System
from jaxgp.fitting.linear import Lines, solve

WIDTH = 20
"""Of each part of the beam."""


class Proposal(NamedTuple):
    score: float
    """Comparable among those of one regression."""
    picks: list[int]


class Regression:
    """The data as a sum of entries in the equation of `state`, while the `system`'s others may adjust."""

    def __init__(
        self, form: IntegralForm, entries: Entries, system: System, state: int, likelihood: Likelihood, is_coupled: bool
    ) -> None:
        self.entries, self._form, self._state, self._others = entries, form, state, system.without(state)
        measured = len(likelihood.evidence)
        moved = np.arange(measured) if is_coupled else np.array([state % measured])
        self._cells = slice(None) if is_coupled else slice(moved[0], None, measured)
        self._evidence = likelihood.evidence[moved].sum()
        self._floor = likelihood.floors[moved] @ likelihood.evidence[moved]
        effects = form.effects(np.vstack([form.slopes[:, state], entries.values]), state)[:, self._cells]
        self._target, self._lines = form.residual[self._cells] + effects[0], np.ascontiguousarray(effects[1:])
        self._lines[~np.isfinite(np.sum(self._lines**2, axis=1))] = 0
        self._free = form.effects_of_parameters(self._others) if is_coupled else self._lines[:0]

    def proposals(self, kept: list[int], depth: int) -> Iterator[list[Proposal]]:
        """For each count up to `depth`, the best ways to add so many entries to those that are `kept`."""
        entries, system = self.entries, self._others
        own = system.with_flows(Flow.into(self._state, system.states, entries.products[at], 1.0) for at in kept)
        given = np.vstack([self._free, self._form.effects_of_parameters(own)[:, self._cells]])
        if not np.isfinite(given.sum() + self._target.sum()):
            return
        basis, lines = np.linalg.qr(given[given.any(axis=1)].T)[0].T, _of_length_one(self._lines)
        lines, target = (part - (part @ basis.T) @ basis for part in (lines, self._target))
        limits = {"evidence": self._evidence, "floor": self._floor}
        spent = entries.costs[kept].sum()
        for subsets in best_subsets(lines, target, entries.costs, entries.forms, depth=depth, width=WIDTH, **limits):
            yield [Proposal(score + spent, sorted([*kept, *picks])) for score, picks in subsets]

    def system(self, picks: list[int], rates: list[float] | None = None) -> System:
        """With the rates that keep the simulation nearest to the data."""
        rates = rates or (solve(self._lines[picks], self._target)[0].tolist() if picks else [])
        others, products = self._others, [self.entries.products[at] for at in picks]
        new = [Flow.into(self._state, others.states, *term) for term in zip(products, rates, strict=True)]
        return others.with_flows([*others.flows, *new])


def _of_length_one(lines: Lines) -> Lines:
    return lines / (np.linalg.norm(lines, axis=1, keepdims=True) + 1e-300)
