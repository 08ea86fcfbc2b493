"""A search's state on disk, as NumPy arrays without pickles, from which a killed run goes on."""

import hashlib
import importlib.metadata
import os
import time
import warnings
import zipfile
import zlib
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxgp.estimators.files import replacing
from jaxgp.evolution import Strategy
from jaxgp.fitting.rows import Rows
from jaxgp_kernels.devices import from_every_host

LEAST_PAUSE, PAUSE_PER_SECOND_WRITING = 0.5, 50


class Checkpoint:
    """`options` describes all that must be the same, besides the rows, for a run to go on from the file."""

    def __init__(self, path: str | os.PathLike, options: str, rows: Rows, seed: int) -> None:
        self._path, self._started, self._due = Path(path), time.monotonic(), 0.0
        table = rows.total(
            lambda chunk: zlib.crc32(np.column_stack(chunk[:3]).tobytes(), chunk.first % 2**32)
        )
        release = importlib.metadata.version("jaxgp")
        self._mark = hashlib.sha256(f"{release} {options} {rows.count} {table}".encode()).hexdigest()
        self._stored = self._read() if self._path.exists() else {}
        if not self._stored and not os.access(self._path.parent, os.W_OK):
            raise ValueError(
                f"Cannot write the checkpoint {path}: its folder does not exist, or it is read-only"
            )
        self.seed, self.seconds = int(self._stored.get("seed", seed)), float(self._stored.get("seconds", 0))
        self.history = list(self._stored.get("history", ()))
        """A line for each step so far, which the caller keeps up."""
        steps = from_every_host(len(self.history))
        self._is_writer = len(steps) == 1 or jax.process_index() == 0
        if np.ptp(steps):
            raise ValueError(f"The checkpoint {path} must be in a folder that all hosts share")

    def resume(self, strategy: Strategy, first: Any) -> tuple[Any, int]:
        """The stored state, in place of the strategy's `first`, and how many steps it has taken."""
        self._strategy, (self._first, form) = strategy, jax.tree.flatten(first)
        stored = {name.removeprefix("state."): array for name, array in self._stored.items()}
        if not stored:
            return first, 0
        if strategy.thaw:
            return strategy.thaw(first, stored), len(self.history)
        return jax.tree.unflatten(
            form, [stored.get(str(at), leaf) for at, leaf in enumerate(self._first)]
        ), len(self.history)

    def offer(self, state: Any) -> None:
        """Write the state, if it is time to."""
        if (now := time.monotonic()) < self._due or not self._is_writer:
            return
        if (arrays := (self._strategy.freeze or self._changed_leaves)(state)) is None:
            return
        own: dict[str, Any] = {
            "mark": self._mark,
            "seed": self.seed,
            "seconds": self.seconds + now - self._started,
        }
        own |= {"history": self.history} | {f"state.{name}": array for name, array in arrays.items()}
        try:
            with replacing(self._path, binary=True) as file:
                np.savez(file, **own)
        except OSError as error:  # the search in memory is worth more than its copy
            warnings.warn(
                f"The search goes on, but its checkpoint is out of date: {error}", RuntimeWarning, 2
            )
        self._due = now + max(LEAST_PAUSE, PAUSE_PER_SECOND_WRITING * (time.monotonic() - now))

    def _changed_leaves(self, state: Any) -> dict[str, Any]:
        """Which leaves the table out."""
        return {
            str(at): leaf for at, leaf in enumerate(jax.tree.leaves(state)) if leaf is not self._first[at]
        }

    def _read(self) -> dict[str, np.ndarray]:
        try:
            with self._path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
                stored = dict(archive)
        except (zipfile.BadZipFile, ValueError, EOFError) as error:
            raise ValueError(f"{self._path} is not a jaxgp checkpoint ({error}); name another file") from None
        if str(stored.get("mark")) != self._mark:
            raise ValueError(
                f"{self._path} is not a checkpoint of this table, these options and this release; "
                "delete it to start afresh, or name another file"
            )
        return stored
