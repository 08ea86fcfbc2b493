"""A table cut into tiles of rows, whose size is data rather than shape: one compile serves many tables."""

from typing import Any, NamedTuple

from jax import Array
from jaxtyping import Float

from jaxgp_kernels.cpu.loops import get
from jaxgp_kernels.padding import extended, rounded_up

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
    def cut(cls, X: Any, y: Any, weights: Any, lines: int = 0) -> Tiles:
        """Tiles of NumPy or JAX arrays, padded to `lines`. Weights are scaled to sum to one."""
        xp = X.__array_namespace__()
        parts, count = [X.T, y[None], xp.sqrt(weights / weights.sum())[None]], -(-len(y) // TILE)
        width = X.shape[1] + 2
        cut = extended(xp.concatenate(parts), width, count * TILE).reshape(width, count, TILE).swapaxes(0, 1)
        return cls(extended(cut.reshape(-1, TILE), lines), xp.int32(width), xp.int32(count))

    @classmethod
    def padded(cls, X: Any, y: Any, weights: Any) -> Tiles:
        """Tiles in one of few shapes, and in the same one for every small table."""
        lines = (X.shape[1] + 2) * -(-len(X) // TILE)
        return cls.cut(X, y, weights, rounded_up(lines, LINES))

    def column(self, tile: Array, feature: Array) -> Array:
        return get(self.lines, tile * self.width + feature)

    def target(self, tile: Array) -> Array:
        return self.column(tile, self.width - 2)

    def root_weight(self, tile: Array) -> Array:
        return self.column(tile, self.width - 1)
