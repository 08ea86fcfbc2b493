"""The settings under which every fit computes. The caller's own come back afterwards."""

import contextlib
import functools
import numbers
import threading
from collections.abc import Iterator
from typing import Any

import jax
from threadpoolctl import ThreadpoolController

from jaxgp_kernels.cpu.threads import using_cores
from jaxgp_kernels.disk_cache import disk_cache
from jaxgp_kernels.offloading import offloading
from jaxgp_kernels.process import require_unforked, shared_by_threads

_blas = functools.cache(lambda: ThreadpoolController().select(user_api="blas"))


@contextlib.contextmanager
def computing(device: Any, n_jobs: int | None = -1) -> Iterator[None]:
    if n_jobs is not None and not (isinstance(n_jobs, numbers.Integral) and n_jobs):
        raise ValueError(f"n_jobs must be a number of cores, or -1 for all, not {n_jobs!r}")
    require_unforked()
    # One BLAS thread keeps every sum in the same order on any number of cores. Some libraries have that
    # setting for the whole process, and others for each thread.
    with jax.enable_x64(), disk_cache(), offloading(device), using_cores(n_jobs or 1):  # noqa: SIM117
        with _one_blas_thread_in_process(), _blas().limit(limits=1):
            yield


@shared_by_threads
@contextlib.contextmanager
def _one_blas_thread_in_process() -> Iterator[None]:
    """Held by a thread of its own, since only the thread that set a limit can lift it."""
    pools, is_limited, is_over = _blas(), threading.Event(), threading.Event()
    if all(pool.num_threads == 1 for pool in pools.lib_controllers):
        yield
        return

    def hold() -> None:
        with contextlib.ExitStack() as stack:
            stack.callback(is_limited.set)  # also on a failure
            stack.enter_context(pools.limit(limits=1))
            is_limited.set()
            is_over.wait()

    holder = threading.Thread(target=hold, name="jaxgp-blas", daemon=True)
    holder.start()
    try:
        is_limited.wait()
        yield
    finally:
        is_over.set()
        holder.join()
