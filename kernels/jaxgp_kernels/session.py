"""The settings under which every fit computes. The caller's own come back afterwards."""

import contextlib
import functools
import numbers
from collections.abc import Iterator
from typing import Any

import jax
from threadpoolctl import ThreadpoolController

from jaxgp_kernels.cpu.threads import using_cores
from jaxgp_kernels.devices import using_devices
from jaxgp_kernels.disk_cache import disk_cache

_thread_pools = functools.cache(ThreadpoolController)


@contextlib.contextmanager
def computing(device: Any, n_jobs: int | None = -1) -> Iterator[None]:
    if n_jobs is not None and not (isinstance(n_jobs, numbers.Integral) and n_jobs):
        raise ValueError(f"n_jobs must be a number of cores, or -1 for all, not {n_jobs!r}")
    # One BLAS thread keeps every sum in the same order on any number of cores.
    with jax.enable_x64(), disk_cache(), using_devices(device), using_cores(n_jobs or 1):  # noqa: SIM117
        with _thread_pools().limit(limits=1, user_api="blas"):
            yield
