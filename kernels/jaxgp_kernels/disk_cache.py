"""Keeps compiled kernels between processes, so that only a first run ever waits for the compiler."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import jax
import platformdirs
from jax.experimental.compilation_cache import compilation_cache


@contextlib.contextmanager
def disk_cache() -> Iterator[None]:
    """Use the user's cache folder in the block, unless the caller gave JAX one or it is read-only."""
    folder = Path(os.environ.get("JAXGP_CACHE_DIR") or platformdirs.user_cache_dir("jaxgp"))
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if jax.config.values["jax_compilation_cache_dir"] or not os.access(folder, os.W_OK):
        yield
        return
    least_seconds = jax.config.values["jax_persistent_cache_min_compile_time_secs"]
    _configure(str(folder), 0.0)
    try:
        yield
    finally:
        _configure(None, least_seconds)


def _configure(folder: str | None, least_seconds: float) -> None:
    jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", least_seconds)
    compilation_cache.reset_cache()
