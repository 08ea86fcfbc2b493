"""Spreads a population over the cores. A formula's result never depends on how it was spread."""

import functools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import jax
import joblib
import numpy as np

from jaxgp_kernels.cpu.loops import is_tracing
from jaxgp_kernels.devices import host_device
from jaxgp_kernels.padding import extended

LEAST_WORK = 5_000_000
"""Tokens times rows that repay the start of a thread."""

_requested: ContextVar[int] = ContextVar("n_jobs", default=-1)
_available = functools.cache(joblib.cpu_count)


@contextmanager
def using_cores(n_jobs: int) -> Iterator[None]:
    """Use `n_jobs` cores within the block: -1 is all of them, -2 all but one."""
    token = _requested.set(n_jobs)
    try:
        yield
    finally:
        _requested.reset(token)


def requested_cores() -> int:
    """The `n_jobs` of `using_cores`."""
    return _requested.get()


def cores() -> int:
    n_jobs = _requested.get()
    return max(1, min(n_jobs, _available()) if n_jobs > 0 else _available() + 1 + n_jobs)


def across_cores(kernel: Callable[[Any, Any], Any], tokens: Any, constants: Any, work: int) -> Any:
    """`kernel(tokens, constants)`, on all cores where the `work` is large and no caller is tracing."""
    shares = min(cores(), len(tokens), work // LEAST_WORK)
    if shares < 2 or is_tracing():
        return kernel(tokens, constants)
    return jax.device_put(in_batches(kernel, tokens, constants, -(-len(tokens) // shares)))


def in_batches(kernel: Callable[[Any, Any], Any], tokens: Any, constants: Any, size: int) -> Any:
    """The kernel's results as NumPy arrays, from calls on exactly `size` formulas, so with one compile.

    They run on the CPU, also where JAX's default device is an accelerator.
    """
    count, x64, device = len(tokens), jax.enable_x64.value, host_device()
    firsts = range(0, count, size)
    tokens = extended(np.asarray(tokens), size * len(firsts))
    # Fitting gives up on a formula that is NaN, so such padding costs no pass over the rows.
    constants = extended(np.asarray(constants), len(tokens), value=np.nan)

    def run(firsts: range) -> Any:
        with jax.enable_x64(x64), jax.default_device(device):  # JAX keeps these for each thread
            return jax.device_get(
                [kernel(tokens[at : at + size], constants[at : at + size]) for at in firsts]
            )

    threads = min(cores(), len(firsts))
    others = [_pool(cores(), os.getpid()).submit(run, firsts[at::threads]) for at in range(1, threads)]
    shares = [run(firsts[::threads]), *[other.result() for other in others]]
    batches = [shares[at % threads][at // threads] for at in range(len(firsts))]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *batches)


@functools.cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """One pool for each process, because a forked child inherits the object but not its threads."""
    return ThreadPoolExecutor(threads, thread_name_prefix="jaxgp")
