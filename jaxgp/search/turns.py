"""The default search on a problem that is no plain table: in turns, each on a view of it that is one.

A view is one group's rows, or what one of a template's functions should be. After each turn, all that the
search found there is fitted to the whole problem, and compared on that.
"""

import json
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from jax import Array

from jaxgp.evolution import Report, Strategy, Task
from jaxgp.formulas.custom import own_among
from jaxgp.formulas.nodes import Node, Nodes
from jaxgp.formulas.records import from_record, to_record

FIRST_STEPS = 40
"""The most steps of a turn in the first cycle, and how many more each later cycle gets."""
MOST_CYCLES, PROGRESS = 6, 2.0
"""With no budget; and the nats by which a new form must be better for a turn to be fruitful."""


class Solution(NamedTuple):
    parts: tuple[Nodes, ...]
    """The formulas that were searched for."""
    numbers: np.ndarray
    """Those that the parts do not hold."""
    loss: float
    length: float
    """The description length."""

    @property
    def form(self) -> tuple:
        return tuple("c" if type(node) is float else repr(node) for part in self.parts for node in part)


class Views(Protocol):
    """Lists of solutions have the best first."""

    count: int
    """Turns in a cycle."""

    def first(self, seed: int) -> list[Solution]: ...
    def view(self, turn: int, known: list[Solution]) -> Task: ...
    def judged(self, turn: int, view: Task, found: list[Nodes], known: list[Solution]) -> list[Solution]: ...
    def whole(self, solution: Solution) -> Nodes: ...
    def is_exact(self, solution: Solution) -> bool: ...
    def leaves_noise(self, solution: Solution) -> bool: ...


def in_turns(inner: Strategy, views: Views, generations: int | None) -> Strategy:
    def init(key: Array, task: Task) -> Turns:
        return Turns(inner, views, task, key, generations)

    def step(key: Array, state: Turns) -> tuple[Turns, Report]:
        return state, state.step()

    hooks = {"freeze": Turns.freeze, "thaw": Turns.thaw, "close": Turns.close}
    return inner._replace(init=init, step=step, best=Turns.best, holds_out=False, **hooks)  # type: ignore[arg-type]


class Turns:
    @np.errstate(all="ignore")
    def __init__(
        self, inner: Strategy, views: Views, task: Task, key: Array, generations: int | None
    ) -> None:
        self._inner, self._views, self._task, self._key = inner, views, task, key
        self._first_steps = max(min(FIRST_STEPS, (generations or 10**9) // views.count), 1)
        self.solutions = views.first(int(jax.random.key_data(key)[-1]))
        self._turn = self._steps = self._idle = self._settled = 0
        """Steps are those of this turn. The others count the latest turns: fruitless ones, and ones that ended
        by themselves."""
        self._state: Any = None

    @np.errstate(all="ignore")
    def step(self) -> Report:
        views, key = self._views, jax.random.fold_in(self._key, self._turn)
        if self._state is None:
            self._view = replace(views.view(self._turn, self.solutions), deadline=self._deadline())
            self._state = self._inner.init(key, self._view)
        self._state, report = self._inner.step(key, self._state)
        self._steps += 1
        most_steps = self._first_steps + self._turn // views.count * FIRST_STEPS
        is_over = bool(report.is_solved or report.is_stalled)
        if not (is_over or self._steps >= most_steps or time.monotonic() >= self._view.deadline):
            return Report(self.solutions[0].loss, math.nan, report.diversity)
        self.close()
        best, self._settled = self.solutions[0], self._settled + 1 if is_over else 0
        is_calm = max(self._idle, self._settled) >= views.count and views.leaves_noise(best)
        is_stalled = is_calm or self._idle > views.count + 1 or self._turn >= MOST_CYCLES * views.count
        return Report(best.loss, math.nan, report.diversity, views.is_exact(best), is_stalled)

    @np.errstate(all="ignore")
    def close(self) -> None:
        """End the turn."""
        if (state := self._state) is None:
            return
        self._state, before = None, self.solutions[0]
        if self._inner.close:
            self._inner.close(state)
        found = list(map(tuple, self._inner.best(state)))
        best, *_ = self.solutions = self._views.judged(self._turn, self._view, found, self.solutions)
        is_fruitful = best.form != before.form and best.length < before.length - PROGRESS
        self._turn, self._steps, self._idle = self._turn + 1, 0, 0 if is_fruitful else self._idle + 1

    def best(self) -> list[Sequence[Node]]:
        return [self._views.whole(solution) for solution in reversed(self.solutions)]

    def freeze(self) -> dict[str, Any]:
        """The turn at hand is not stored, as it can be run again up to here."""
        solutions = [[list(map(to_record, s.parts)), s.numbers.tolist(), *s[2:]] for s in self.solutions]
        return {"turns": json.dumps([solutions, self._steps, self._turn, self._idle, self._settled])}

    def thaw(self, frozen: dict[str, Any]) -> "Turns":
        solutions, steps, self._turn, self._idle, self._settled = json.loads(str(frozen["turns"]))
        own = own_among(self._task.operators)
        self.solutions = [
            Solution(tuple(from_record(part, 2**31, own) for part in parts), np.array(numbers), *figures)
            for parts, numbers, *figures in solutions
        ]
        for _ in range(steps):
            self.step()
        return self

    def _deadline(self) -> float:
        """Every view gets its share of the time once."""
        now, left = time.monotonic(), max(self._views.count - self._turn, 1)
        return now + (self._task.deadline - now) / left


def pareto(solutions: Sequence[Solution], sizes: Sequence[float]) -> list[int]:
    """Which solutions fit better than every simpler one, less any that would hide the first."""
    front: list[int] = []
    for at in sorted(range(len(solutions)), key=lambda at: (sizes[at], solutions[at].length)):
        hides_the_first = (
            at
            and sizes[at] <= sizes[0]
            and (sizes[at] == sizes[0] or solutions[at].loss <= solutions[0].loss)
        )
        is_better = not front or (
            sizes[at] > sizes[front[-1]] and solutions[at].loss < solutions[front[-1]].loss
        )
        if is_better and not hides_the_first:
            front.append(at)
    return front


def survivors(solutions: Sequence[Solution], count: int) -> list[Solution]:
    """The best of each form, for the `count` best forms and those on the front."""
    ranked = sorted((each for each in solutions if each.length < math.inf), key=lambda each: each.length)
    ranked = sorted({each.form: each for each in reversed(ranked)}.values(), key=lambda each: each.length)
    front = pareto(ranked, [sum(map(len, each.parts)) for each in ranked])
    return [each for at, each in enumerate(ranked) if at < count or at in front]
