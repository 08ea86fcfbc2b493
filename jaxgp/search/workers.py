"""Runs episodes in this process or, once they have started, in joblib's workers. The steps are the same."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterable, Iterator
from typing import Any

import joblib
import numpy as np
import psutil

from jaxgp.search.episode import Episode
from jaxgp.search.standing import Step
from jaxgp_kernels.session import computing

MOST_GROWTH = 2**32
Outcome = tuple[Episode, Iterable[Step]]


class Workers:
    def __init__(self, n_jobs: int) -> None:
        backend = joblib.parallel.get_active_backend()[0]
        self.count = 1 if getattr(backend, "uses_threads", False) else joblib.effective_n_jobs(n_jobs)
        self._options: dict[str, Any] = {"n_jobs": self.count, "batch_size": 1, "pre_dispatch": self.count}
        self._options |= {"return_as": "generator" if backend.supports_return_generator else "list"}
        if isinstance(backend, joblib.parallel.BACKENDS["loky"]):
            self.count = self._options["n_jobs"] = self._options["pre_dispatch"] = min(
                self.count, joblib.cpu_count()
            )
            self._options |= {"initializer": _serve, "initargs": (os.getpid(),), "max_nbytes": None}
        self._are_waking, self._are_awake, self._is_closed = False, threading.Event(), False
        self._running: Iterator[tuple[int, list[Step]]] = iter(())
        self._sent: dict[int, Episode] = {}

    def wake(self, episode: Episode) -> None:
        """Start the workers in the background, and have each load the kernels that such an episode needs."""

        def warm_up() -> None:
            with contextlib.suppress(Exception):  # without workers, the search goes on here
                list(
                    parallel(
                        joblib.delayed(_steps_of)(episode._replace(deadline=0)) for _ in range(self.count)
                    )
                )
                self._are_awake.set()

        if self.count > 1 and not self._are_waking:
            parallel, self._are_waking = joblib.Parallel(**self._options), True
            threading.Thread(target=warm_up, name="jaxgp-workers", daemon=True).start()

    def run(self, episodes: Iterator[Episode]) -> Iterator[Outcome]:
        """Each episode and its steps, in order. An episode is made only when there is a worker for it."""
        while not self._are_awake.is_set():
            if (episode := next(episodes, None)) is None:
                return
            yield episode, episode.steps()

        def tasks() -> Iterator[Any]:
            while not self._is_closed and (episode := next(episodes, None)):
                self._sent[episode.number] = episode
                yield joblib.delayed(_steps_of)(episode)

        self._running = iter(joblib.Parallel(**self._options)(tasks()))
        yield from self.outcomes()

    def outcomes(self) -> Iterator[Outcome]:
        """Those of the episodes that the workers have been sent."""
        return ((self._sent.pop(number), steps) for number, steps in self._running)

    def close(self, wait: bool) -> list[Outcome]:
        """Send no more episodes. Those that are running are waited for, or left to end unseen."""

        def drain() -> None:
            with contextlib.suppress(Exception):
                list(self._running)

        self._is_closed = True
        if wait:
            return list(self.outcomes())
        threading.Thread(target=drain, name="jaxgp-workers", daemon=True).start() if self._sent else None
        return []


def _steps_of(episode: Episode) -> tuple[int, list[Step]]:
    with computing("cpu", 1), np.errstate(all="ignore"):
        return episode.number, list(episode.steps())


def _serve(parent: int) -> None:
    """Set a new worker up: it leaves accelerators and Ctrl-C to its parent, and ends when that does."""
    import jax
    from joblib.externals.loky import process_executor

    def follow_parent() -> None:
        while os.getppid() == parent and psutil.pid_exists(parent):
            threading.Event().wait(0.5)
        os._exit(1)

    jax.config.update("jax_platforms", "cpu")
    # loky takes a growth of 300 MB for a leak and restarts the worker, but dictionaries are as large.
    process_executor._MAX_MEMORY_LEAK_SIZE = MOST_GROWTH
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()
