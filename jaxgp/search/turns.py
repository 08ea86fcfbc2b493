"""The default search on a problem that is no plain table: in turns, each on a view of it that is one.

A view is one group's rows, or what one of a template's functions should be. After each turn, all that the
search found there is fitted to the whole problem, and compared on that.
"""

import json
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

import jax
import numpy as np
from jax import Array

from jaxgp.evolution import Report, Strategy, Task
from jaxgp.formulas.custom import own_among
from jaxgp.formulas.nodes import Node, Nodes
from jaxgp.formulas.records import from_record, to_record
from jaxgp.search.settings import Settings
from jaxgp.selection.solutions import Solution

FIRST_STEPS, MORE_STEPS = 40, 20
"""The most steps of a turn in the first cycle, and how many more each of the next two gets."""
MOST_CYCLES = 5
"""With no budget."""


class Views(Protocol):
    """Lists of solutions have the best first."""

    count: int
    """Turns in a cycle."""

    def first(self, seed: int) -> list[Solution]: ...
    def view(self, turn: int, known: list[Solution]) -> Task: ...
    def judged(self, turn: int, view: Task, found: list[Nodes], known: list[Solution]) -> list[Solution]: ...
    def whole(self, solution: Solution) -> Nodes: ...
    def is_exact(self, solution: Solution) -> bool: ...
    def patience(self, solution: Solution) -> int:
        """How many fruitless cycles end the search. With 0, so does a cycle whose turns all stalled."""


def in_turns(inner: Strategy, views: Views, generations: int | None) -> Strategy:
    def init(key: Array, task: Task) -> Turns:
        return Turns(inner, views, task, key, generations)

    def step(key: Array, state: Turns) -> tuple[Turns, Report]:
        return state, state.step()

    hooks = {"freeze": Turns.freeze, "thaw": Turns.thaw, "close": Turns.close}
    return inner._replace(init=init, step=step, best=Turns.best, holds_out=False, **hooks)


class Turns:
    @np.errstate(all="ignore")
    def __init__(
        self, inner: Strategy, views: Views, task: Task, key: Array, generations: int | None
    ) -> None:
        self._inner, self._views, self._task, self._key = inner, views, task, key
        self._first_steps = max(min(FIRST_STEPS, (generations or 10**9) // views.count), 1)
        self.solutions = views.first(int(jax.random.key_data(key)[-1]))
        self._turn = self._steps = self._idle = self._settled = 0
        """Steps are this turn's. The last two count the latest fruitless turns, and stalled ones."""
        self._state: Any = None

    @np.errstate(all="ignore")
    def step(self) -> Report:
        views, key = self._views, jax.random.fold_in(self._key, self._turn)
        if self._state is None:
            self._view = replace(views.view(self._turn, self.solutions), deadline=self._deadline())
            self._state = self._inner.init(key, self._view)
        self._state, report = self._inner.step(key, self._state)
        self._steps += 1
        most_steps = self._first_steps + min(self._turn // views.count, 2) * MORE_STEPS
        is_over = bool(report.is_solved or report.is_stalled)
        if not (is_over or self._steps >= most_steps or time.monotonic() >= self._view.deadline):
            return Report(self.solutions[0].loss, math.nan, report.diversity)
        self.close()
        best, self._settled = self.solutions[0], self._settled + 1 if is_over else 0
        patience = views.patience(best)
        waited = self._idle / patience if patience else max(self._idle, self._settled)
        is_stalled = waited >= views.count or self._turn >= MOST_CYCLES * views.count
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
        gains = [each.length - best.length for each in self.solutions if each.form == before.form]
        is_fruitful = all(gain > Settings.progress for gain in gains)
        self._turn, self._steps, self._idle = self._turn + 1, 0, 0 if is_fruitful else self._idle + 1

    def best(self) -> list[Sequence[Node]]:
        return [self._views.whole(solution) for solution in reversed(self.solutions)]

    def freeze(self) -> dict[str, Any]:
        """The turn at hand is not stored, as it can be run again up to here."""
        solutions = [[list(map(to_record, s.parts)), s.numbers.tolist(), *s[2:]] for s in self.solutions]
        return {"turns": json.dumps([solutions, self._steps, self._turn, self._idle, self._settled])}

    def thaw(self, frozen: dict[str, Any]) -> Turns:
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
