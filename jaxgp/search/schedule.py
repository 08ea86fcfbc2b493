"""The default strategy: episodes, which run side by side and are merged in a fixed order."""

import json
import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxgp.evolution import Report, Strategy, Task
from jaxgp.formulas.nodes import Node, Nodes
from jaxgp.search.archive import ParetoArchive
from jaxgp.search.episode import Episode
from jaxgp.search.reviewing import reviewed
from jaxgp.search.settings import Settings
from jaxgp.search.standing import Review, Standing, Step
from jaxgp.search.workers import Workers
from jaxgp.selection.evidence import Evidence
from jaxgp_kernels.cpu.threads import requested_cores

OPERATORS = "+ - * / pow neg abs square sqrt exp log sin cos tanh arcsin arccos arctan max"
MAX_SIZE, MOST_STEPS, FINALISTS = 64, 10_000, 40
GRACE_SECONDS = 0.5
"""How long workers are waited for, once time is up."""


class _Snapshot(NamedTuple):
    """What was known after some episodes."""

    rows: dict[str, Any]
    """The evidence's record."""
    episode: Episode
    """One that starts from there."""


def auto(settings: Settings = Settings()) -> Strategy:  # noqa: B008
    """Linear algebra, then evolution guided by it."""

    def init(key: Array, task: Task) -> Schedule:
        return Schedule(task, int(jax.random.key_data(key)[-1]), settings)

    def step(key: Array, state: Schedule) -> tuple[Schedule, Report]:
        return state, state.step()

    hooks = Schedule.freeze, Schedule.thaw, Schedule.close
    return Strategy(init, step, Schedule.best, MOST_STEPS, OPERATORS, MAX_SIZE, *hooks, holds_out=True)


class Schedule:
    """The state of the default strategy. Among several hosts, the first one searches for all."""

    @np.errstate(all="ignore")
    def __init__(self, task: Task, seed: int, settings: Settings) -> None:
        self._task, self._seed, self._settings = task, seed, settings
        self._is_timed = task.deadline < math.inf
        self._evidence = Evidence(task, True, task.deadline - time.monotonic())
        self._standing, self._finalists = Standing(), list[Nodes]()
        self._episodes = self._started = self._steps_taken = 0
        """Episodes that are merged, and that have started; and merged steps of the next."""
        self._snapshots = {0: self._snapshot(self._standing)}
        self._workers = Workers(requested_cores())
        self._steps = self._workers.run(self._next_episode)

    @np.errstate(all="ignore")
    def step(self) -> Report:
        report, self._finalists, self._standing = self._task.table.led(self._step)
        return report

    @property
    def evidence(self) -> Evidence:
        return self._evidence

    def best(self) -> list[Sequence[Node]]:
        standing = self._standing
        archive = ParetoArchive(
            self._evidence.criterion.rounding_error, self._settings, standing.best.members
        )
        members = [member.nodes for member in archive.nearest_the_front(FINALISTS)]
        favourites = [standing.best.leader, standing.solution.nodes if standing.solution else ()]
        return [*self._finalists[:-1], *members, *self._finalists[-1:], *filter(None, favourites)]

    def close(self) -> None:
        """When time is up, the episodes that are still running end too, and what they found counts."""
        is_late = time.monotonic() >= self._task.deadline
        unmerged = self._workers.close(GRACE_SECONDS * is_late)
        for steps in unmerged if is_late else ():
            solutions, last = [step.solution.nodes for step in steps if step.solution], steps[-1]
            self._finalists[:0] = [*solutions, last.review.leader if last.review else last.finalists[-1]]

    def freeze(self) -> dict[str, Any]:
        """The episodes at hand are not stored: they are pure functions, so they can be run again."""
        known = [[at, rows, episode.standing.record()] for at, (rows, episode) in self._snapshots.items()]
        return {"schedule": json.dumps([self._steps_taken, known])}

    @np.errstate(all="ignore")
    def thaw(self, frozen: dict[str, Any]) -> Schedule:
        steps_taken, known = json.loads(str(frozen["schedule"]))

        def restore() -> None:
            self._snapshots.clear()
            for count, rows, standing in known:
                if rows != self._evidence.record():
                    self._evidence.restore(rows)
                self._standing = Standing.from_record(standing, self._evidence.grammar)
                self._snapshots[count] = self._snapshot(self._standing)
                self._episodes = self._started = count

        self._task.table.led(restore)
        for _ in range(steps_taken):
            self.step()
        return self

    def _step(self) -> tuple[Report, list[Nodes], Standing]:
        episode, step = next(self._steps)
        self._merge(step, episode)
        self._steps_taken += 1
        if step.review:
            self._end_episode()
        standing, settings, criterion = self._standing, self._settings, self._evidence.criterion
        is_idle = standing.idle >= standing.patience(len(criterion.y), settings)
        most_episodes = min(settings.most_episodes, math.ceil(len(criterion.y) / settings.rows_an_episode))
        is_stalled = step.is_plain or is_idle or self._episodes >= most_episodes
        is_long = self._episodes or self._steps_taken >= settings.steps_alone
        if is_long and (self._is_timed or not is_stalled) and standing.steps_left == math.inf:
            self._workers.wake(episode)
        errors = min(standing.least_error, criterion.total_error), float(np.mean(step.errors))
        least, mean = map(criterion.objective.as_loss, errors)
        diversity = len(set(step.errors)) / len(step.errors)
        return Report(least, mean, diversity, standing.steps_left <= 0, is_stalled), step.finalists, standing

    def _end_episode(self) -> None:
        self._episodes, self._steps_taken = self._episodes + 1, 0
        is_due = self._is_timed or self._episodes.bit_count() == 1
        if is_due and time.monotonic() < self._task.deadline:
            self._revise_the_evidence()
        self._snapshots[self._episodes] = self._snapshot(self._standing)
        oldest = self._known_to(self._episodes)
        self._snapshots = {count: each for count, each in self._snapshots.items() if count >= oldest}

    def _known_to(self, number: int) -> int:
        """How many episodes that one builds on. Against the clock no result repeats, so it is all."""
        if self._is_timed:
            return max(min(number, 1), self._episodes)
        settings = self._settings
        return max(min(number, 1), int(settings.known_share * number), number + 1 - settings.side_by_side)

    def _next_episode(self) -> Episode | None:
        if (count := self._known_to(number := self._started)) > self._episodes:
            return None
        self._started += 1
        snapshot = self._snapshots[max(count, min(self._snapshots))]  # a timed run's checkpoint has only one
        deadline = time.time() + self._task.deadline - time.monotonic()
        return snapshot.episode._replace(number=number, deadline=deadline)

    def _snapshot(self, standing: Standing) -> _Snapshot:
        evidence = self._evidence
        episode = Episode(evidence.criterion, self._settings, standing, self._task.guesses, 0, self._seed)
        noise_kept = evidence.noise_kept if evidence.can_denoise else None
        return _Snapshot(evidence.record(), episode._replace(noise_kept=noise_kept))

    def _merge(self, step: Step, episode: Episode) -> None:
        evidence, settings, before = self._evidence, self._settings, self._evidence.criterion
        if step.solution and (
            not before.is_exact(step.solution.nodes) or evidence.take_in_failures(step.solution.nodes)
        ):
            step = step._replace(solution=None)
        if step.review and episode.criterion is not evidence.criterion:
            formulas = [each.nodes for each in step.review.members]
            step = step._replace(review=reviewed(evidence.criterion, formulas, settings))
        if evidence.criterion is not before:
            self._reconsider()
        self._standing = self._standing.after(step, evidence.criterion, settings)

    def _revise_the_evidence(self) -> None:
        evidence, best, before = self._evidence, self._standing.best, self._evidence.criterion
        front = ParetoArchive(before.rounding_error, self._settings, best.members).front
        evidence.take_in_failures(best.leader)
        evidence.set_outliers_aside([best.leader, *[member.nodes for member in front]])
        may_be_a_law = evidence.noise_kept < 1 or self._episodes < self._settings.patience
        is_due = (
            best.is_noisy
            and may_be_a_law
            and not self._standing.solution
            and evidence.gains_from(best.leader)
        )
        proposals = evidence.denoise(best.leader) if is_due else []
        if evidence.criterion is not before:
            self._reconsider(proposals)

    def _reconsider(self, proposals: Sequence[Nodes] = ()) -> None:
        """The criterion has other rows now, so all that was measured on the old ones is void."""
        criterion, old = self._evidence.criterion, self._standing
        archive = ParetoArchive(criterion.rounding_error, self._settings, old.best.members)
        formulas = [*proposals, *[member.nodes for member in archive.nearest_the_front(FINALISTS)]]
        best = reviewed(criterion, formulas, self._settings)
        error = criterion.error(best.leader)
        self._standing = Standing(best if formulas else Review(), error, fruitful=old.fruitful)
