"""The one loop that runs every strategy."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgp.evolution.strategy import Report, Strategy
from jaxgp.problem.task import Task
from jaxgp_kernels.devices import from_every_host, spans_hosts

Callback = Callable[[int, Any, Report], bool | None]
"""Called with `(generation, state, report)` after each step; returning true stops the search."""


class Store(Protocol):
    def resume(self, strategy: Strategy, first: Any) -> tuple[Any, int, Report]: ...
    def offer(self, state: Any, report: Report, is_last: bool) -> None: ...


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
    return run(strategy, task, key, generations, callback)[0]


def run(
    strategy: Strategy,
    task: Task,
    key: Array,
    generations: int | None,
    callback: Callback | None,
    checkpoint: Store | None = None,
) -> tuple[Any, bool]:
    """The same, and whether it was Ctrl-C that ended it."""
    has_budget = generations is not None or task.deadline < math.inf
    limit = generations if has_budget else strategy.generations
    state, done, report = strategy.init(jax.random.fold_in(key, 0), task), 0, Report(math.inf)
    if checkpoint:
        state, done, report = checkpoint.resume(strategy, state)

    def is_finished() -> bool:
        return bool(report.is_solved or (report.is_stalled and not has_budget) or done >= (limit or math.inf))

    is_called_off = was_pressed = False
    try:
        with _deferring_ctrl_c() as pressed:
            while not (is_called_off or was_pressed or is_finished()):
                state, report = strategy.step(jax.random.fold_in(key, done := done + 1), state)
                is_called_off = (
                    bool(callback and callback(done, state, report)) or time.monotonic() >= task.deadline
                )
                is_called_off, was_pressed = from_every_host(np.array([is_called_off, bool(pressed)])).any(
                    axis=0
                )
                if checkpoint:
                    checkpoint.offer(state, report, is_called_off or was_pressed or is_finished())
    except KeyboardInterrupt:
        was_pressed = True
    finally:
        if strategy.close:
            strategy.close(state)
    return state, bool(was_pressed)


@contextlib.contextmanager
def _deferring_ctrl_c() -> Iterator[list[int]]:
    """Hosts must leave the loop at the same step, so among several, Ctrl-C is only noted."""
    pressed: list[int] = []
    with contextlib.ExitStack() as stack:
        if spans_hosts() and threading.current_thread() is threading.main_thread():
            usual = signal.signal(signal.SIGINT, lambda number, _: pressed.append(number))
            stack.callback(signal.signal, signal.SIGINT, usual)
        yield pressed


def evolve_many(
    strategy: Strategy, task: Task, keys: Array, generations: int | None = None
) -> tuple[Any, Report]:
    """One independent run for each key, as one compiled call: the last states, and every step's report.

    Each run is the one that `evolve` gives for its key, and stands still once it is solved. The
    strategy must be pure, as a `generational` one is. Reports have the shape `(runs, generations)`.
    """

    def one_run(key: Array) -> tuple[Any, Report]:
        def step(last: tuple[Any, Report], generation: Array) -> tuple[tuple[Any, Report], Report]:
            new = strategy.step(jax.random.fold_in(key, generation), last[0])
            kept = jax.tree.map(lambda old, new: jnp.where(last[1].is_solved, old, new), last, new)
            return kept, kept[1]

        state = strategy.init(jax.random.fold_in(key, 0), task)
        blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(strategy.step, key, state)[1])
        numbers = 1 + jnp.arange(generations or strategy.generations)
        (state, _), reports = jax.lax.scan(step, (state, blank), numbers)
        return state, reports

    return jax.jit(lambda keys: jax.lax.map(one_run, keys))(keys)
