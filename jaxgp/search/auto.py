"""The default strategy: episodes on fresh samples of the rows, which report their best to one hall."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxgp import evolution
from jaxgp.evolution import Report, Strategy, Task
from jaxgp.formulas.nodes import Node
from jaxgp.search.episode import Episode, Steps
from jaxgp.search.hall import Hall
from jaxgp.search.judge import Judge
from jaxgp.search.sampling import fair_sample, sample_for_a_law
from jaxgp_kernels.operators import OPERATORS

DEFAULT_OPERATORS = "+ - * / pow neg abs square sqrt exp log sin cos tanh arcsin arccos arctan"
MOST_STEPS = 600
FEW_ROWS, MANY_ROWS = 128, 2048
SHORT_LAW, LONG_LAW = 32, 60
"""Caps on the cost of a parent."""
PATIENCE, MOST_WORK, STEP_WORK = 4, 220_000, 400
"""With no budget, the search ends after this many fruitless reviews in a row, or this much work.

A step's work is its sample's rows, plus `STEP_WORK` for what does not depend on them.
"""


def auto(seeding: bool = True, evolving: bool = True) -> Strategy:
    """Linear algebra, then evolution guided by it. Either can be left out, to see what it gives."""
    blind = _without_coefficients()

    def init(key: Array, task: Task) -> Any:
        return (
            Search(key, task, seeding, evolving)
            if OPERATORS["*"] in task.operators
            else blind.init(key, task)
        )

    def step(key: Array, state: Any) -> tuple[Any, Report]:
        return (state, state.step()) if isinstance(state, Search) else blind.step(key, state)

    def best(state: Any) -> list[Sequence[Node]]:
        return state.best() if isinstance(state, Search) else blind.best(state)

    return Strategy(init, step, best, MOST_STEPS, DEFAULT_OPERATORS, max_size=64)


def _without_coefficients() -> Strategy:
    """Linear algebra is no use where formulas cannot multiply, so this is plain tree evolution."""
    mutate = evolution.chain(evolution.subtree_mutation(0.3), evolution.point_mutation(0.03))
    return evolution.generational(
        create=evolution.half_and_half(1, 3),
        select=evolution.tournament(4),
        vary=evolution.chain(evolution.subtree_crossover(0.6), mutate),
        survive=evolution.keep_elite(5),
        score=evolution.with_refined_constants(2),
        population_size=200,
    )


class Search:
    """The state of the default strategy. It runs on the host, and hands its batches to the kernels."""

    @np.errstate(all="ignore")
    def __init__(self, key: Array, task: Task, seeding: bool, evolving: bool) -> None:
        self._rng = np.random.default_rng(np.asarray(jax.random.key_data(key)))
        self._seeding, self._evolving = seeding, evolving
        self.judge = Judge(task)
        self.hall, self.episodes, self._work = Hall(self.judge), 0, 0
        self._episode = self._new_episode()
        self._steps = self._run()

    @np.errstate(all="ignore")
    def step(self) -> Report:
        hall, found = self.hall, next(self._steps)
        hall.glance(self._episode, found)
        self._work += STEP_WORK + len(self._episode.sample.y)
        has_seen_enough_rows = self.episodes >= 2 or len(self.judge.y) <= 2 * FEW_ROWS
        is_stalled = has_seen_enough_rows and hall.idle_reviews >= PATIENCE + hall.fruitful_reviews
        losses = [member.loss for member in found or self._episode.archive.members()]
        spread = float(np.mean(losses)), len(set(losses)) / len(losses)
        return Report(hall.least_loss, *spread, hall.is_solved, is_stalled or self._work >= MOST_WORK)

    @np.errstate(all="ignore")
    def best(self) -> list[Sequence[Node]]:
        return [member.nodes for member in [*self.hall.best(), *self._episode.archive.nearest_the_front(24)]]

    def _run(self) -> Steps:
        for self.episodes in itertools.count():
            self._episode = self._new_episode() if self.episodes else self._episode
            if self._is_for_measurements():
                yield from self._fit_measurements()
            else:
                yield from self._carry_on() if self.episodes % 2 else self._start_afresh()
            self.hall.review(self._episode, thoroughly=True)
            yield []

    def _is_for_measurements(self) -> bool:
        """A poor fit may also be a law that is not yet found, so now and then the search assumes that."""
        return self.hall.looks_measured and self.episodes % 6 != 4

    def _new_episode(self) -> Episode:
        judge, leader, rng = self.judge, self.hall.leader, self._rng
        if self._is_for_measurements():
            return Episode(fair_sample(judge, leader, MANY_ROWS, rng), rng, judge.doubted)
        # Few rows are quickest for exact data. A search that has stopped gaining is held back by noise.
        rows = FEW_ROWS * ((4, 8) if self.hall.idle_reviews >= 2 else (1, 2))[self.episodes % 2]
        return Episode(sample_for_a_law(judge, leader, rows, rng), rng)

    def _start_afresh(self) -> Steps:
        """Look for a short law, unswayed by what was found before, along several roads."""
        episode = self._episode
        yield from episode.start()
        yield from episode.seed_laws() if self._seeding else ()
        yield from self._evolve(20, SHORT_LAW)
        if self._is_for_measurements():
            return
        yield from episode.peel() if self._seeding else ()
        for road in range(4):
            if road:
                episode.restart()
            yield from self._evolve(8, SHORT_LAW)

    def _carry_on(self) -> Steps:
        """Improve the best formulas so far, on more rows."""
        yield from self._episode.start(self.hall.terms())
        yield from self._evolve(15, SHORT_LAW)
        yield from self._episode.peel() if self._seeding else ()
        yield from self._evolve(15, LONG_LAW)

    def _fit_measurements(self) -> Steps:
        yield from self._episode.start(self.hall.terms())
        yield from self._episode.seed_long_sums() if self._seeding and self.episodes % 3 == 1 else ()
        for _ in range(3):
            yield from self._evolve(10, math.inf)
            if self._seeding:
                yield self._episode.recombine()

    def _evolve(self, generations: int, most_cost: float) -> Steps:
        for _ in range(generations if self._evolving else 0):
            yield self._episode.evolve(min(most_cost, self.hall.cost_to_beat))
        self.hall.review(self._episode)
        yield []
