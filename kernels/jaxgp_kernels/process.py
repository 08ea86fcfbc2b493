"""What belongs to the whole process: settings that threads share, JAX's threads, and its share of a GPU.

`import jaxgp` imports this file, so it must not import JAX.
"""

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

lazy import psutil

Setting = Callable[[], AbstractContextManager[None]]
GPU_MEMORY_SETTINGS = (
    "XLA_PYTHON_CLIENT_PREALLOCATE",
    "XLA_PYTHON_CLIENT_ALLOCATOR",
    "XLA_PYTHON_CLIENT_MEM_FRACTION",
    "XLA_CLIENT_MEM_FRACTION",
)


def shared_by_threads(setting: Setting) -> Setting:
    """The setting, made by the first thread that enters its block and undone by the last that leaves."""
    lock, stack, users = threading.Lock(), contextlib.ExitStack(), 0

    @contextlib.contextmanager
    def shared() -> Iterator[None]:
        nonlocal users
        with lock:
            if not users:
                stack.enter_context(setting())
            users += 1
        try:
            yield
        finally:
            with lock:
                users -= 1
                if not users:
                    stack.close()

    return shared


def require_unforked() -> None:
    """Refuse work for which JAX would wait for ever."""
    if _has_lost_threads:
        raise RuntimeError(
            "JAX cannot compute in a process that was forked after it had started. Start workers with"
            " multiprocessing.get_context('spawn'), or with joblib"
        )


def _has_jax_started() -> bool:
    return getattr(sys.modules.get("jax._src.xla_bridge"), "backends_are_initialized", bool)()


def _is_only_thread() -> bool:
    return psutil.Process().num_threads() == 1


def _note_fork() -> None:
    global _has_lost_threads
    _has_lost_threads = _has_jax_started()


_has_lost_threads = _has_jax_started() and _is_only_thread()  # after a fork that came before this import
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)
# JAX would take 75% of a card at once, and leave none for the next worker of a cross-validation.
if not any(name in os.environ for name in GPU_MEMORY_SETTINGS):
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
