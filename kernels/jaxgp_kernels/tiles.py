"""A table cut into tiles of rows, whose size is data rather than shape: one compile serves many tables."""

from typing import Any, NamedTuple

from jax import Array
from jaxtyping import Float

from jaxgp_kernels.cpu.loops import get
from jaxgp_kernels.padding import rounded_up

TILE = 128
LINES = 4096
"""What a padded table has at least."""


class Tiles(NamedTuple):
    """For each tile in turn, one line for each feature, then the target, then the root of the weight."""

    lines: Float[Array, "lines tile"]
    width: Array
    size: Array
    """The number of tiles."""

    @classmethod
    def cut(cls, X: Any, y: Any, weights: Any, lines: int = 0) -> "Tiles":
        """Tiles of NumPy or JAX arrays, padded to `lines`. Weights are scaled to sum to one."""
        xp = X.__array_namespace__()
        table = xp.column_stack([X, y, xp.sqrt(weights / weights.sum())])
        table = xp.pad(table, [(0, -len(table) % TILE), (0, 0)])
        count, width = len(table) // TILE, table.shape[1]
        cut = table.reshape(count, TILE, width).transpose(0, 2, 1).reshape(-1, TILE)
        return cls(xp.pad(cut, [(0, max(lines - len(cut), 0)), (0, 0)]), xp.int32(width), xp.int32(count))

    @classmethod
    def padded(cls, X: Any, y: Any, weights: Any) -> "Tiles":
        """Tiles in one of few shapes, and in the same one for every small table."""
        lines = (X.shape[1] + 2) * -(-len(X) // TILE)
        return cls.cut(X, y, weights, rounded_up(lines, LINES))

    def column(self, tile: Array, feature: Array) -> Array:
        return get(self.lines, tile * self.width + feature)

    def target(self, tile: Array) -> Array:
        return self.column(tile, self.width - 2)

    def root_weight(self, tile: Array) -> Array:
        return self.column(tile, self.width - 1)
