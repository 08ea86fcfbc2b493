"""The default strategy: episodes on fresh samples of the rows, which report their best to one hall."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxgp.evolution import Report, Strategy, Task
from jaxgp.formulas.nodes import Node
from jaxgp.search.episode import Episode, Steps
from jaxgp.search.hall import Hall
from jaxgp.search.judge import Judge
from jaxgp.search.sampling import fair_sample, sample_for_a_law

DEFAULT_OPERATORS = "+ - * / pow neg abs square sqrt exp log sin cos tanh arcsin arccos arctan"
MOST_STEPS = 600
FEW_ROWS, MANY_ROWS = 128, 2048
SHORT_LAW, LONG_LAW = 32, 60
"""Caps on the cost of a parent."""
PLAINEST_LAW, PLAIN_LAW, PLAIN_ROWS = 11, 17, range(20, 1001)
"""The costs of laws that need little search to rule out others, if they leave only noise in a small table."""
PATIENCE, MOST_WORK, STEP_WORK = 4, 220_000, 400
"""With no budget, the search ends after this many fruitless reviews in a row, or this much work.

A step's work is its sample's rows, plus `STEP_WORK` for what does not depend on them.
"""


def auto(seeding: bool = True, evolving: bool = True) -> Strategy:
    """Linear algebra, then evolution guided by it. Either can be left out, to see what it gives."""

    def init(key: Array, task: Task) -> Search:
        return Search(key, task, seeding, evolving)

    def step(key: Array, state: Search) -> tuple[Search, Report]:
        return state, state.step()

    return Strategy(init, step, Search.best, MOST_STEPS, DEFAULT_OPERATORS, 64, Search.freeze, Search.thaw)


class Search:
    """The state of the default strategy. It runs on the host, and hands its batches to the kernels."""

    @np.errstate(all="ignore")
    def __init__(self, key: Array, task: Task, seeding: bool, evolving: bool) -> None:
        self._rng = np.random.default_rng(np.asarray(jax.random.key_data(key)))
        self._seeding, self._evolving = seeding, evolving
        self.judge = Judge(task, holds_out=True)
        self.hall, self.episodes, self._work = Hall(self.judge), 0, 0
        self._is_plain = False
        self._guesses = list(map(self.judge.language.read, task.guesses))
        self._episode, self._is_between_episodes = self._new_episode(), False
        self._steps = self._run()

    @np.errstate(all="ignore")
    def step(self) -> Report:
        hall, found = self.hall, next(self._steps)
        hall.glance(self._episode, found)
        self._work += STEP_WORK + len(self._episode.sample.y)
        has_seen_enough_rows = self.episodes >= 2 or len(self.judge.y) <= 2 * FEW_ROWS
        is_stalled = has_seen_enough_rows and hall.idle_reviews >= PATIENCE + hall.fruitful_reviews
        losses = [member.loss for member in found or self._episode.archive.members()]
        best, mean = map(self.judge.objective.as_loss, (hall.least_loss, float(np.mean(losses))))
        return Report(
            best,
            mean,
            len(set(losses)) / len(losses),
            hall.is_solved,
            is_stalled or self._is_plain or self._work >= MOST_WORK,
        )

    @np.errstate(all="ignore")
    def best(self) -> list[Sequence[Node]]:
        archive = self._episode.archive
        return [
            member.nodes
            for member in [*archive.nearest_the_front(24), *archive.front()[-1:], *self.hall.best()]
        ]

    def freeze(self) -> dict[str, Any] | None:
        if not self._is_between_episodes:
            return None
        record = [self.episodes, self._work, self._rng.bit_generator.state, self.hall.record()]
        return {"search": json.dumps(record), "rows": self.judge.row_numbers}

    @np.errstate(all="ignore")
    def thaw(self, frozen: dict[str, Any]) -> "Search":
        self.judge.take(frozen["rows"])
        self.episodes, self._work, self._rng.bit_generator.state, hall = json.loads(str(frozen["search"]))
        self.hall.recall(hall)
        self._is_between_episodes = True
        return self

    def _run(self) -> Steps:
        while True:
            if self._is_between_episodes:
                self.episodes, self._is_between_episodes = self.episodes + 1, False
                self._episode = self._new_episode()
            if self._is_for_measurements():
                yield from self._fit_measurements()
            else:
                yield from self._carry_on() if self.episodes % 2 else self._start_afresh()
            self.hall.review(self._episode, thoroughly=True)
            self._is_between_episodes = True
            yield []
            self.hall.recall(self.hall.record())  # so that a resumed search goes on from just the same state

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
        yield from episode.start(guesses=self._guesses)
        if self._sees_a_plain_law(PLAIN_LAW):  # a line or a power law: see whether any edit can better it
            yield from self._evolve(2, SHORT_LAW, checks={1: PLAINEST_LAW})
        yield from episode.seed_laws() if self._seeding else ()
        yield from self._evolve(20, SHORT_LAW, checks={0: PLAINEST_LAW, 3: PLAIN_LAW})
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

    def _evolve(self, generations: int, most_cost: float, checks: Mapping[int, float] = {}) -> Steps:
        """`checks` gives, by generation, the most cost of a plain law that stalls the search."""
        for generation in range(generations if self._evolving else 0):
            found = self._episode.evolve(min(most_cost, self.hall.cost_to_beat))
            self._is_plain |= generation in checks and self._sees_a_plain_law(checks[generation])
            yield found
        self.hall.review(self._episode)
        yield []

    def _sees_a_plain_law(self, most_cost: float) -> bool:
        is_early_and_small = not self.episodes and len(self.judge.y) in PLAIN_ROWS
        return is_early_and_small and self.hall.has_a_plain_law(self._episode, most_cost)
