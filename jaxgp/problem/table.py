"""A table that is only ever read a chunk at a time, so it may be memory-mapped, or spread over hosts."""

import contextvars
import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxgp_kernels.cpu.threads import cores
from jaxgp_kernels.devices import from_every_host, from_first_host, local_devices, using_devices
from jaxgp_kernels.tiles import LINES, TILE

FEWEST_TO_HOLD_OUT, HELD_OUT_SHARE, MOST_HELD_OUT = 500, 0.1, 4096


class Rows(NamedTuple):
    """Some rows in float64."""

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    """The largest in the table is 1."""
    first: int = 0
    """The number of the first row, where they are consecutive."""

    def take(self, chosen: Any) -> Rows:
        return Rows(np.asfortranarray(self.X[chosen]), self.y[chosen], self.weights[chosen])


class Extremes(NamedTuple):
    """Of each column, and last of the target."""

    least: np.ndarray
    greatest: np.ndarray
    has_zero: np.ndarray
    rows: np.ndarray
    """The numbers of the rows that hold them."""


def _on_every_host[T](method: Callable[..., T]) -> Callable[..., T]:
    """Within `Table.led`, the first host has the others make the same call."""

    @functools.wraps(method)
    def call(table: Table, *arguments: Any, **options: Any) -> T:
        if table._among_hosts is None:
            return method(table, *arguments, **options)
        table._among_hosts.run(from_first_host, (method.__name__, arguments, options))
        return table._among_hosts.run(method, table, *arguments, **options)

    return call


class Table:
    """This host's rows. Those of zero weight do not count, and are numbered out.

    Results cover the rows of all hosts, which must therefore make the same calls in the same order,
    or leave the calls to one of them with `led`.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> None:
        self.X, self.y, self.weights = X, y, weights
        self._kept = None if weights is None or weights.all() else np.flatnonzero(weights)
        self._local = len(y if self._kept is None else self._kept)
        counts, widths = from_every_host((self._local, X.shape[1]))
        if np.ptp(widths):
            raise ValueError(f"The hosts' tables differ: they have {widths.tolist()} columns")
        self.width, self._is_shared = X.shape[1], len(counts) > 1
        self.count = int(counts.sum())
        self._first = int(counts[: jax.process_index()].sum()) if self._is_shared else 0
        self.unit_weight = float(from_every_host(1.0 if weights is None else weights.max()).max())
        """The user's weight that chunks give as 1."""
        self.left_out = np.empty(0, int)
        self._among_hosts: contextvars.Context | None = None

    def led[T](self, job: Callable[[], T]) -> T:
        """The first host's result of a job, whose passes over the table the other hosts only serve.

        Hosts that each decided for themselves would drift apart, as their rounding may differ.
        """
        if not self._is_shared or self._among_hosts is not None:
            return job()
        if jax.process_index():
            while isinstance(order := from_first_host(None), tuple):
                getattr(self, order[0])(*order[1], **order[2])
            if isinstance(order, BaseException):
                raise order
            return order[0]
        self._among_hosts = contextvars.copy_context()
        outcome: Any = None
        try:
            with using_devices(local_devices()):
                outcome = [job()]
        except BaseException as error:
            outcome = error
            raise
        finally:
            self._among_hosts = None
            from_first_host(outcome)
        return outcome[0]

    def map[T](
        self,
        function: Callable[[Rows], T],
        columns: Sequence[int] | None = None,
        size: int | None = None,
        stride: int = 1,
    ) -> Iterator[T]:
        """The function of each of this host's chunks, in order. All cores work, on chunks of `size` rows.

        Only every `stride`th row is read.
        """
        size = size or TILE * max(LINES // ((self.width if columns is None else len(columns)) + 2), 1)
        context, devices = contextvars.copy_context(), local_devices()

        def of_chunk(first: int) -> T:
            places = slice(first, first + size * stride, stride)
            chunk = self._read(places, columns)._replace(first=self._first + first)
            if len(self.left_out):
                is_kept = ~np.isin(chunk.first + stride * np.arange(len(chunk.y)), self.left_out)
                chunk = chunk._replace(y=np.where(is_kept, chunk.y, 0), weights=chunk.weights * is_kept)
            with jax.enable_x64(), using_devices(devices), np.errstate(all="ignore"):
                return function(chunk)

        firsts = range(0, self._local, size * stride)
        if len(firsts) == 1 or len(devices) > 1:  # devices that wait for each other need one order of calls
            yield from map(of_chunk, firsts)
            return
        with ThreadPoolExecutor(cores(), thread_name_prefix="jaxgp-rows") as pool:
            yield from pool.map(lambda first: context.copy().run(of_chunk, first), firsts)

    @_on_every_host
    def total[T](
        self,
        function: Callable[[Rows], T],
        columns: Sequence[int] | None = None,
        size: int | None = None,
        stride: int = 1,
    ) -> T:
        """The sum over all chunks of the arrays that a function gives."""
        parts = self.map(function, columns, size, stride)
        local = functools.reduce(functools.partial(jax.tree.map, np.add), parts)
        if not self._is_shared:
            return local
        return jax.tree.map(lambda parts: parts.sum(axis=0), from_every_host(local))

    @_on_every_host
    def take(self, numbers: np.ndarray) -> Rows:
        """The rows with these numbers, on every host."""
        places = np.asarray(numbers) - self._first
        is_here = (places >= 0) & (places < self._local)
        table = np.zeros((len(places), self.width + 2))
        table[is_here] = np.column_stack(self._read(places[is_here])[:3])
        table = np.asfortranarray(from_every_host(table).sum(axis=0))
        return Rows(table[:, :-2], table[:, -2], table[:, -1])

    def draw(self, count: int, seed: int = 0) -> np.ndarray:
        """The numbers of `count` rows, or of all, in random order."""
        return np.random.default_rng(seed).choice(self.count, min(count, self.count), replace=False)

    def sample(self, count: int, seed: int = 0) -> Rows:
        """That many rows from all over the table, or all, in their order."""
        return self.take(np.setdiff1d(self.draw(count, seed), self.left_out))

    def run(self, count: int) -> Rows:
        """The first rows, as many as that or all."""
        return self.take(np.setdiff1d(np.arange(min(count, self.count)), self.left_out))

    @_on_every_host
    def leave_out(self, numbers: np.ndarray) -> None:
        """From now on these few rows have no weight in sums, and are in no sample."""
        self.left_out = numbers
        for name in ("total_weight", "target_variance"):
            vars(self).pop(name, None)

    @_on_every_host
    def where(self, condition: Callable[[Rows], np.ndarray], most: int, columns: Sequence[int]) -> np.ndarray:
        """The numbers of up to `most` rows that meet a condition, spread over all that do."""

        def few(numbers: np.ndarray) -> np.ndarray:
            return numbers[:: 1 + len(numbers) // most]

        local = few(
            np.concatenate(list(self.map(lambda c: c.first + few(np.flatnonzero(condition(c))), columns)))
        )
        found = from_every_host(np.pad(local, (0, most - len(local)), constant_values=-1))
        return few(found[found >= 0])

    @functools.cached_property
    def held_out(self) -> np.ndarray:
        """The numbers of the rows that a search may leave aside, to be tested on."""
        count = min(int(HELD_OUT_SHARE * self.count), MOST_HELD_OUT) * (self.count >= FEWEST_TO_HOLD_OUT)
        return np.sort(self.draw(count, seed=1))

    def users_numbers(self, numbers: np.ndarray) -> np.ndarray:
        """Where these rows stand in what the user gave, which counts rows of no weight too."""
        return numbers if self._kept is None or self._is_shared else self._kept[numbers]

    @functools.cached_property
    def extremes(self) -> Extremes:
        return self._extremes()

    @_on_every_host
    def _extremes(self) -> Extremes:
        def of_chunk(chunk: Rows) -> np.ndarray:
            lines = np.vstack([chunk.X.T, chunk.y]).copy(order="C")
            low, high, each = lines.argmin(axis=1), lines.argmax(axis=1), np.arange(len(lines))
            ends = lines[each, low], lines[each, high], ~lines.all(axis=1)
            return np.array([*ends, chunk.first + low, chunk.first + high])

        def merged(parts: Any) -> np.ndarray:
            least, greatest, zeros, low, high = np.swapaxes(parts, 0, 1)
            each = np.arange(self.width + 1)
            holders = low[least.argmin(axis=0), each], high[greatest.argmax(axis=0), each]
            return np.array([least.min(axis=0), greatest.max(axis=0), zeros.max(axis=0), *holders])

        least, greatest, zeros, *holders = merged(from_every_host(merged(list(self.map(of_chunk)))))
        return Extremes(least, greatest, zeros > 0, np.array(holders, int))

    @functools.cached_property
    def total_weight(self) -> float:
        return float(self.total(lambda chunk: chunk.weights.sum(), []))

    @functools.cached_property
    def target_variance(self) -> float:
        mean = self.total(lambda chunk: chunk.weights @ chunk.y, []) / self.total_weight
        return float(self.total(lambda chunk: chunk.weights @ (chunk.y - mean) ** 2, []) / self.total_weight)

    def _read(self, places: Any, columns: Sequence[int] | None = None) -> Rows:
        places = places if self._kept is None else self._kept[places]
        X, y = self.X[places] if columns is None else self.X[places][:, list(columns)], self.y[places]
        weights = np.ones(len(y)) if self.weights is None else self.weights[places] / self.unit_weight
        return Rows(np.asarray(X, np.float64), np.asarray(y, np.float64), np.asarray(weights, np.float64))
