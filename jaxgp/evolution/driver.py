"""The one loop that runs every strategy."""

import contextlib
import itertools
import math
import time
from collections.abc import Callable
from typing import Any

import jax
from jax import Array

from jaxgp.evolution.strategy import Report, Strategy, Task

Callback = Callable[[int, Any, Report], bool | None]
"""Called with `(generation, state, report)` after each step; returning true stops the search."""


def evolve(
    strategy: Strategy,
    task: Task,
    key: Array,
    generations: int | None = None,
    callback: Callback | None = None,
) -> Any:
    """The strategy's last state, which Ctrl-C also returns.

    A budget, of `generations` or the task's deadline, is used in full unless the task is solved.
    Without one, the strategy decides when to stop.
    """
    has_budget = generations is not None or task.deadline < math.inf
    limit = generations if has_budget else strategy.generations
    state = strategy.init(jax.random.fold_in(key, 0), task)
    with contextlib.suppress(KeyboardInterrupt):
        for generation in itertools.islice(itertools.count(1), limit):
            state, report = strategy.step(jax.random.fold_in(key, generation), state)
            if callback is not None and callback(generation, state, report):
                break
            if (
                report.is_solved
                or (report.is_stalled and not has_budget)
                or time.monotonic() >= task.deadline
            ):
                break
    return state
