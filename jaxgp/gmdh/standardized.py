"""A table as a network sees it: standardized, with a linear model beside its columns, and in shards."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from jaxgp.gmdh.linear import fit_line
from jaxgp.gmdh.shards import Layer, Shard
from jaxgp.problem.table import Rows, Table
from jaxgp_kernels.cpu.threads import cores
from jaxgp_kernels.devices import from_every_host, local_devices, spans_hosts
from jaxgp_kernels.offloading import is_worth_sending

MARGIN = 0.25
"""How far a unit's output may leave the range of the target, as a share of that range."""
MOST_PAIRED, MOST_LINEAR = 256, 2048
KEPT_CELLS = 2**25
"""A larger table is read anew for each layer."""
HOST_ROWS, DEVICE_CELLS = 3072, 2**20
"""The size of a shard: one that NumPy keeps in the cache, and one that repays a call to a device."""
SECONDS_A_CELL = 1e-8
"""What one core takes in a layer, for one signal on one row."""
ANNEALED_TABLE = 3 * 4096


class Standardized:
    """Its lines are the columns and then the target."""

    def __init__(self, rows: Table, is_relative: bool, seed: int) -> None:
        self._rows, self._is_relative, self._seed = rows, is_relative, seed
        least, greatest = rows.extremes[:2]
        # The range is taken out first, so that squares stay within float64's.
        self.means, self.scales = greatest, np.where(varies := greatest > least, greatest - least, 1)
        weight, sums, squares = rows.total(self._sums)
        variances = np.maximum(squares / weight - (sums / weight) ** 2, 1e-14)
        self.means = self.means + self.scales * sums / weight
        self.scales = self.scales * np.where(varies, np.sqrt(variances), 1)
        self.ranges = (np.array([least, greatest]) - self.means) / self.scales
        low, high = self.ranges[:, -1].tolist()
        self.bounds = low - MARGIN * (high - low), high + MARGIN * (high - low)
        self.paired, self.linear = self._most_telling(MOST_PAIRED), self._most_telling(MOST_LINEAR)
        self.line = fit_line(rows.total(self._products, size=HOST_ROWS), rows.count)
        devices, seconds = local_devices(), SECONDS_A_CELL * rows.count * (len(self.paired) + 8) / cores()
        is_lone_cpu = len(devices) == 1 and devices[0].platform == "cpu"
        self._devices = devices if not is_lone_cpu and is_worth_sending(seconds, in_float64=True) else (None,)
        most = len(devices) * DEVICE_CELLS // (len(self.paired) + 8) if self._devices[0] else HOST_ROWS
        self._size = math.ceil(rows.count / math.ceil(rows.count / most))  # equal chunks need little padding
        self._shards: dict[int, list[Shard]] = {}

    def moments(self, layers: Sequence[Layer], new: int) -> np.ndarray:
        """What the layer after these needs of all rows. Each device takes a share of each chunk."""
        is_kept = self._rows.count * (len(self.paired) + 4 + new) <= KEPT_CELLS

        def of_shards(shards: list[Shard]) -> np.ndarray:
            started = [shard.moments(layers, new) for shard in shards]
            return functools.reduce(np.add, map(np.asarray, started))

        def of_chunk(chunk: Rows) -> np.ndarray:
            shards = self._shards.pop(chunk.first, None) or self._sharded(chunk)
            if is_kept:
                self._shards[chunk.first] = shards
            return of_shards(shards)

        if self._shards and self._size == self._rows.count and not spans_hosts():
            return of_shards(self._shards[0])  # a small table need not be read again
        return self._rows.total(of_chunk, size=self._size)

    @functools.cached_property
    def sample(self) -> Shard:
        """From all over the table."""
        table = self._shuffled(self._rows.sample(ANNEALED_TABLE, self._seed))
        return Shard(table, _room(table.shape[1]))

    def linear_ranges(self) -> np.ndarray:
        """The least and the greatest of the linear model's values, and the same of its residuals."""

        def of_chunk(chunk: Rows) -> np.ndarray:
            lines = self._lines(chunk)
            both = np.array([values := self._linear(lines), lines[-1] - values])
            return np.array([-both.min(axis=1), both.max(axis=1)]).T

        return from_every_host(np.max(list(self._rows.map(of_chunk)), axis=0)).max(axis=0) * [-1, 1]

    def _sharded(self, chunk: Rows) -> list[Shard]:
        table, count = self._shuffled(chunk), len(self._devices)
        if self._devices == (None,):
            return [Shard(table, math.ceil(len(chunk.y) / 3))]
        parts = zip(np.array_split(table, count, axis=1), self._devices, strict=True)
        return [Shard(part, _room(self._size / count), device) for part, device in parts]

    def _lines(self, chunk: Rows) -> np.ndarray:
        lines = np.empty((len(self.means), len(chunk.y)))
        lines[:-1], lines[-1] = chunk.X.T, chunk.y
        lines -= self.means[:, None]
        lines /= self.scales[:, None]
        return lines

    def _linear(self, lines: np.ndarray) -> np.ndarray:
        return self.line.intercept + self.line.slopes @ lines[self.linear]

    def _sums(self, chunk: Rows) -> np.ndarray:
        lines, weights = self._lines(chunk), chunk.weights
        return np.array([np.full(len(lines), weights.sum()), lines @ weights, np.square(lines) @ weights])

    def _products(self, chunk: Rows) -> np.ndarray:
        lines = np.vstack([np.ones(len(chunk.y)), self._lines(chunk)[[*self.linear, -1]]])
        lines *= np.sqrt(chunk.weights) * (self.scales[-1] / chunk.y if self._is_relative else 1)
        return lines @ lines.T

    def _most_telling(self, most: int) -> np.ndarray:
        """All the columns; or, past the limit, those that go most with the target, plainly or squared."""
        if self._rows.width <= most:
            return np.arange(self._rows.width)

        def of_chunk(chunk: Rows) -> np.ndarray:
            lines = self._lines(chunk)
            return np.array([lines, lines**2]) @ (lines[-1] * chunk.weights)

        links = np.abs(self._rows.total(of_chunk)).sum(axis=0)
        return np.sort(np.argsort(-links[:-1], kind="stable")[:most])

    def _shuffled(self, chunk: Rows) -> np.ndarray:
        """Ones, the target, the paired columns, the linear model and the weights, with the rows shuffled."""
        lines, count = self._lines(chunk), len(chunk.y)
        weights = chunk.weights / np.abs(chunk.y) if self._is_relative else chunk.weights
        table = np.vstack([np.ones(count), lines[-1], lines[self.paired], self._linear(lines), weights])
        return table.take(np.random.default_rng(self._seed + chunk.first).permutation(count), axis=1)


def _room(rows: float) -> int:
    """For a third of them, in few distinct sizes, since each size is compiled."""
    return 128 * math.ceil(rows / 3 / 128)
