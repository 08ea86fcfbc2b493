"""The default strategy: rounds of episodes, which run side by side and are merged in a fixed order."""

import json
import math
import time
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxgp.evolution import Report, Strategy, Task
from jaxgp.formulas.nodes import Node, Nodes
from jaxgp.search.archive import ParetoArchive
from jaxgp.search.episode import Episode, reviewed
from jaxgp.search.settings import Settings
from jaxgp.search.standing import Review, Standing, Step
from jaxgp.search.workers import Workers
from jaxgp.selection.evidence import Evidence
from jaxgp_kernels.cpu.threads import requested_cores

OPERATORS = "+ - * / pow neg abs square sqrt exp log sin cos tanh arcsin arccos arctan max"
MAX_SIZE, MOST_STEPS, FINALISTS = 64, 10_000, 40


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
        self._evidence, self._workers = (
            Evidence(task, True, task.deadline - time.monotonic()),
            Workers(requested_cores()),
        )
        self._standing = self._merged = self._at_round_start = Standing()
        """Now; after the last whole episode; and after the last whole round."""
        self._episodes = self._round_end = self._steps_taken = 0
        self._finalists: list[Nodes] = []
        self._steps = self._run()

    @np.errstate(all="ignore")
    def step(self) -> Report:
        report, self._finalists, self._standing = self._task.table.led(self._step)
        return report

    def best(self) -> list[Sequence[Node]]:
        standing = self._standing
        archive = ParetoArchive(
            self._evidence.criterion.rounding_error, self._settings, standing.best.members
        )
        members = [member.nodes for member in archive.nearest_the_front(FINALISTS)]
        favourites = [standing.best.leader, standing.solution.nodes if standing.solution else ()]
        return [*self._finalists[:-1], *members, *self._finalists[-1:], *filter(None, favourites)]

    @np.errstate(all="ignore")
    def close(self) -> None:
        """When time is up, the episodes that are still running end too, and what they found counts."""
        for _, steps in self._workers.close(wait=time.monotonic() >= self._task.deadline):
            *_, last = steps = list(steps)
            solutions = [step.solution.nodes for step in steps if step.solution]
            self._finalists[:0] = [*solutions, *([last.review.leader] if last.review else [])]

    def freeze(self) -> dict[str, Any]:
        """The episode at hand is not stored: it is a pure function, so it can be run again up to here."""
        standings = self._merged.record(), self._at_round_start.record()
        return {
            "schedule": json.dumps(
                [self._episodes, self._round_end, self._steps_taken, self._rows, *standings]
            )
        }

    @np.errstate(all="ignore")
    def thaw(self, frozen: dict[str, Any]) -> "Schedule":
        self._episodes, self._round_end, steps_taken, rows, *standings = json.loads(str(frozen["schedule"]))
        self._task.table.led(lambda: self._evidence.restore(rows))
        self._merged, self._at_round_start = (
            Standing.from_record(each, self._evidence.grammar) for each in standings
        )
        self._standing = self._merged
        for _ in range(steps_taken):
            self.step()
        return self

    def _step(self) -> tuple[Report, list[Nodes], Standing]:
        step, standing, settings = next(self._steps), self._standing, self._settings
        criterion = self._evidence.criterion
        is_idle = standing.idle >= settings.patience + settings.patience_gained * standing.fruitful
        errors = min(standing.least_error, criterion.total_error), float(np.mean(step.errors))
        most_episodes = min(settings.most_episodes, math.ceil(len(criterion.y) / settings.rows_an_episode))
        is_stalled = step.is_plain or is_idle or self._episodes >= most_episodes
        diversity = len(set(step.errors)) / len(step.errors)
        report = Report(
            *map(criterion.objective.as_loss, errors), diversity, standing.steps_left <= 0, is_stalled
        )  # type: ignore[call-arg]
        return report, step.finalists, standing

    def _run(self) -> Iterator[Step]:
        while True:
            if self._episodes == self._round_end:
                self._at_round_start, self._round_end = self._merged, self._episodes + self._round_width()
            self._rows = self._evidence.record()
            for episode, steps in self._workers.run(self._round()):
                for step in steps:
                    self._merge(step, episode)
                    self._steps_taken += 1
                    if step.review:
                        self._episodes, self._steps_taken, self._merged = (
                            self._episodes + 1,
                            0,
                            self._standing,
                        )
                        self._rows = self._evidence.record()
                    if self._episodes and self._standing.steps_left == math.inf:
                        self._workers.wake(episode)
                    yield step

    def _round_width(self) -> int:
        """Against the clock no result can be repeated anyway, so a round never needs to wait for its last."""
        if self._task.deadline < math.inf:
            return self._settings.widest_round * self._workers.count
        return min(max(self._episodes, 1), self._settings.widest_round)

    def _round(self) -> Iterator[Episode]:
        known = self._known(self._at_round_start)
        for number in range(self._episodes, self._round_end):
            known = self._known(self._merged) if self._task.deadline < math.inf else known
            yield known._replace(number=number, deadline=time.time() + self._task.deadline - time.monotonic())

    def _known(self, standing: Standing) -> Episode:
        evidence = self._evidence
        episode = Episode(evidence.criterion, self._settings, standing, self._task.guesses, 0, self._seed)
        return episode._replace(noise_kept=evidence.noise_kept if evidence.can_denoise else None)

    def _merge(self, step: Step, episode: Episode) -> None:
        evidence, settings, before = self._evidence, self._settings, self._evidence.criterion
        if step.solution and (
            not before.is_exact(step.solution.nodes) or evidence.take_in_failures(step.solution.nodes)
        ):
            step = step._replace(solution=None)
        if step.review and episode.criterion is not evidence.criterion:
            step = step._replace(
                review=reviewed(evidence.criterion, [each.nodes for each in step.review.members], settings)
            )
        if evidence.criterion is not before:
            self._reconsider()
        self._standing = self._standing.after(step, evidence.criterion, settings)
        is_last = self._episodes + 1 == self._round_end or self._task.deadline < math.inf
        if step.review and is_last and time.monotonic() < self._task.deadline:
            self._revise_the_evidence()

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
