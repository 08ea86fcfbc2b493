"""A table as a network sees it: standardized, and split at random into rows to fit and rows to rank."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxgp.problem.table import Rows, Table
from jaxgp_kernels.quadratics import TILE, Part, in_tiles

MARGIN = 0.25
"""How far a unit's output may leave the range of the target, as a share of that range."""
MOST_COLUMNS = 256
KEPT_CELLS = 2**25
"""A larger table is read anew for each layer."""


class Standardized:
    def __init__(self, rows: Table, is_relative: bool, seed: int) -> None:
        self._rows, self._is_relative, self._seed = rows, is_relative, seed
        least, greatest = rows.extremes[:2]
        # The range is taken out first, so that squares stay within float64's.
        self.means, self.scales = greatest, np.where(varies := greatest > least, greatest - least, 1)
        self.means = self.means + self.scales * self._mean(lambda lines: lines)
        self.scales = self.scales * np.where(varies, np.sqrt(self._mean(np.square)), 1)
        low, high = (np.array([least[-1], greatest[-1]]) - self.means[-1]) / self.scales[-1]
        self.bounds = float(low - MARGIN * (high - low)), float(high + MARGIN * (high - low))
        self.kept = self._most_telling()
        blocks = math.ceil(rows.count / (3 * TILE))
        chunks = math.ceil(blocks / max(64 // len(self.kept), 1))
        self._size = 3 * TILE * math.ceil(blocks / chunks)  # near-equal chunks waste little on padding
        self._parts: dict[int, tuple[Part, Part]] = {}

    def total(self, function: Callable[[tuple[Part, Part]], Any]) -> Any:
        """The sum of a function of each chunk's two parts."""

        def of_chunk(chunk: Rows) -> Any:
            parts = self._parts.get(chunk.first) or jax.device_put(self._split(chunk))
            if self._rows.count * (len(self.kept) + 2) <= KEPT_CELLS:
                self._parts[chunk.first] = parts
            return function(parts)

        return self._rows.total(of_chunk, size=self._size)

    @functools.cached_property
    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        """From all over the table."""
        return self._split(self._rows.sample(self._size, self._seed))

    def _lines(self, chunk: Rows) -> np.ndarray:
        lines = np.empty((len(self.means), len(chunk.y)))
        lines[:-1], lines[-1] = chunk.X.T, chunk.y
        lines -= self.means[:, None]
        lines /= self.scales[:, None]
        return lines

    def _mean(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return (
            self._rows.total(lambda chunk: function(self._lines(chunk)) @ chunk.weights)
            / self._rows.total_weight
        )

    def _most_telling(self) -> np.ndarray:
        """All the columns; or, past the limit, those that go most with the target, plainly or squared."""
        if (width := self._rows.width) <= MOST_COLUMNS:
            return np.arange(max(width, 2)) % width  # a lone column pairs with itself
        links = np.abs(self._mean(lambda lines: np.array([lines, lines**2]) * lines[-1])).sum(axis=0)
        return np.sort(np.argsort(-links[:-1], kind="stable")[:MOST_COLUMNS])

    def _split(self, chunk: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Two thirds and one third. All the chunks of a long table get one shape."""
        count, room = len(chunk.y), min(self._rows.count, self._size)
        weights = chunk.weights / np.abs(chunk.y) if self._is_relative else chunk.weights
        order = np.random.default_rng(self._seed + chunk.first).permutation(count)
        lines = np.vstack([self._lines(chunk)[[*self.kept, -1]], weights]).take(order, axis=1)
        cut = count - count // 3
        return in_tiles(lines[:, :cut], room - room // 3), in_tiles(
            lines[:, cut % count :], max(room // 3, 2)
        )
