"""Keeps compiled kernels between processes, so that only a first run ever waits for the compiler."""

import contextlib
import functools
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

import jax
import platformdirs
from jax.experimental.compilation_cache import compilation_cache

from jaxgp_kernels.process import shared_by_threads

_ENTRY = re.compile(r".+-[0-9a-f]{64}-cache")


@shared_by_threads
@contextlib.contextmanager
def disk_cache() -> Iterator[None]:
    """Use the user's cache folder in the block, unless the caller gave JAX one or it is read-only."""
    folder = Path(os.environ.get("JAXGP_CACHE_DIR") or platformdirs.user_cache_dir("jaxgp"))
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if jax.config.values["jax_compilation_cache_dir"] or not os.access(folder, os.W_OK):
        yield
        return
    _drop_damaged_entries(folder)
    least_seconds = jax.config.values["jax_persistent_cache_min_compile_time_secs"]
    _configure(str(folder), 0.0)
    try:
        yield
    finally:
        _configure(None, least_seconds)


@functools.cache
def _drop_damaged_entries(folder: Path) -> None:
    """A kill or a full disk cuts an entry off, and JAX never writes over one. Each is checked once."""
    with contextlib.suppress(ImportError, OSError):
        from jax._src.compilation_cache import decompress_executable

        stamp, started = folder / "checked", time.time() - 2  # some file systems keep coarse times
        checked = stamp.stat().st_mtime if stamp.exists() else 0
        for entry in folder.iterdir():
            if (
                _ENTRY.fullmatch(entry.name)
                and max((facts := entry.stat()).st_mtime, facts.st_ctime) >= checked
            ):
                try:
                    decompress_executable(entry.read_bytes())
                except Exception:  # each of the libraries that JAX may compress with has its own
                    entry.unlink(missing_ok=True)
        stamp.touch()
        os.utime(stamp, (started, started))


def _configure(folder: str | None, least_seconds: float) -> None:
    jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", least_seconds)
    compilation_cache.reset_cache()
