"""How much each of many columns would improve each of a few least-squares fits, in three matrix products."""

import functools
import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int

from jaxgp_kernels.backends.choosing import backend_for
from jaxgp_kernels.devices import local_devices
from jaxgp_kernels.offloading import is_worth_sending
from jaxgp_kernels.padding import padded, rounded_up

LEAST_NOVELTY = 3e-6
"""The share of a column that must lie outside a fit's basis to be told from rounding in float32."""
TILE, TILES = 64, 32
"""A CPU holds the columns in tiles, which BLAS multiplies by a few lines without repacking them, several
times faster than one wide matrix. The products of this many tiles stay in its cache."""
FITS = 48
"""And so do the scores of this many fits."""
REMEMBERED = 2
"""How many multipliers the fits of one search may have, for the columns' lengths under them to be kept."""
SECONDS_A_PRODUCT = 2e-11
"""What a CPU takes to multiply and add."""
LEAST_ROWS, LEAST_COLUMNS, LEAST_FITS, LEAST_LINES, LEAST_COUNT = 128, 8192, 32, 16, 16
"""The smallest shapes on an accelerator."""

Runs = tuple[tuple[int, int], ...]
"""Neighbouring fits with bases of one size: how many there are, and that size."""


class Matcher:
    """Float32 columns, each with a cost. An accelerator is sent them once, for the first large search."""

    def __init__(
        self, columns: Float[np.ndarray, "rows columns"], costs: Float[np.ndarray, " columns"]
    ) -> None:
        whole, rest = divmod(len(costs), TILE)
        self._tiles = np.zeros((whole + 1, len(columns), TILE), np.float32)
        self._tiles[:whole] = columns.T[: whole * TILE].reshape(whole, TILE, len(columns)).swapaxes(1, 2)
        self._tiles[whole, :, :rest] = columns[:, whole * TILE :]
        self._columns, self._costs = columns, costs
        self._known_lengths: dict[tuple[bytes, int], np.ndarray] = {}

    def products(
        self, lines: Float[np.ndarray, "lines rows"], reach: int
    ) -> Float[np.ndarray, "lines reach"]:
        """Of a few lines with the first `reach` columns."""
        return _untiled(lines.astype(np.float32) @ self._tiles[: 1 + reach // TILE])[:, :reach]

    def best(
        self,
        multipliers: Float[np.ndarray, "fits rows"],
        residuals: Float[np.ndarray, "fits rows"],
        bases: Float[np.ndarray, "fits lines rows"],
        count: int,
        cost_weight: float,
        reach: int,
    ) -> tuple[Int[np.ndarray, " matches"], Int[np.ndarray, " matches"], Float[np.ndarray, " matches"]]:
        """Up to `count` of the first `reach` columns for each fit: the fit, the column and the share left.

        A fit takes on `multiplier * column`. Each basis is orthonormal but for lines of zeros, and each
        residual is a unit vector outside it. A column that costs one more must leave a share of the loss
        that is smaller by the factor `exp(cost_weight)`.
        """
        aims, lines = multipliers * residuals, np.multiply(multipliers[:, None], bases, dtype=np.float32)
        seconds = SECONDS_A_PRODUCT * reach * (lines.size + 2 * aims.size)
        is_sent = backend_for(local_devices()[0]) != "cpu" and is_worth_sending(seconds)
        search = self._on_the_device if is_sent else self._on_the_host
        weights = np.square(multipliers, dtype=np.float32)
        entries, left, scores = search(
            weights, aims.astype("f"), lines, count, np.float32(cost_weight), reach
        )
        found = np.nonzero(scores[: len(aims), :count] < np.inf)
        return found[0], entries[found], left[found]

    def _on_the_host(
        self, weights: Any, aims: Any, lines: Any, count: int, cost_weight: Any, reach: int
    ) -> Any:
        blocks = [slice(first, first + FITS) for first in range(0, len(aims), FITS)]
        found = [
            self._on_a_block(weights[at], aims[at], lines[at], count, cost_weight, reach) for at in blocks
        ]
        return map(np.concatenate, zip(*found, strict=True))

    def _on_a_block(
        self, weights: Any, aims: Any, lines: Any, count: int, cost_weight: Any, reach: int
    ) -> Any:
        is_real = lines.any(axis=2)
        order = np.argsort(sizes := is_real.sum(axis=1), kind="stable")
        runs = tuple((len(list(run)), size) for size, run in itertools.groupby(sizes[order].tolist()))
        stack = np.concatenate([aims[order], lines[order][is_real[order]]])
        lengths = self._lengths(weights[order], 1 + reach // TILE)
        chunks = [slice(first, min(first + TILES, len(lengths))) for first in range(0, len(lengths), TILES)]
        shares = [explained_shares(self._tiles[chunk], lengths[chunk], stack, runs) for chunk in chunks]
        left, scores = _scored(_untiled(np.concatenate(shares))[:, :reach], self._costs[:reach], cost_weight)
        every, entries, least = np.arange(len(scores)), [], []
        for _ in range(count):
            entries.append(scores.argmin(axis=1))
            least.append(scores[every, entries[-1]])
            scores[every, entries[-1]] = np.inf
        return [np.transpose(part)[np.argsort(order)] for part in (entries, left[every, entries], least)]

    def _lengths(
        self, weights: Float[np.ndarray, "fits rows"], tiles: int
    ) -> Float[np.ndarray, "tiles fits tile"]:
        """The weighted squares of the columns. A pursuit asks again and again with the same few weights."""
        keys = [(line.tobytes(), tiles) for line in weights]
        if len(set(keys)) > REMEMBERED:
            return weights @ self._squares[:tiles]
        if not self._known_lengths.keys() >= set(keys):
            lines, used = dict(zip(keys, weights, strict=True)), self._tiles[:tiles]
            stack, chunks = np.array(list(lines.values())), np.split(used, range(TILES, tiles, TILES))
            lengths = np.concatenate([stack @ np.square(chunk) for chunk in chunks])
            self._known_lengths = dict(zip(lines, lengths.swapaxes(0, 1), strict=True))
        return np.stack([self._known_lengths[key] for key in keys], axis=1)

    @functools.cached_property
    def _squares(self) -> np.ndarray:
        return np.square(self._tiles)

    def _on_the_device(
        self, weights: Any, aims: Any, lines: Any, count: int, cost_weight: Any, reach: int
    ) -> Any:
        weights, aims = (padded(array, LEAST_FITS, LEAST_ROWS) for array in (weights, aims))
        bases = padded(lines, LEAST_FITS, LEAST_LINES, LEAST_ROWS)
        sizes = rounded_up(count, LEAST_COUNT), rounded_up(reach, LEAST_COLUMNS)
        return jax.device_get(_search(*sizes, self._sent, weights, aims, bases, cost_weight, reach))

    @functools.cached_property
    def _sent(self) -> tuple[Array, Array, Array]:
        arrays = padded(self._columns, LEAST_ROWS, LEAST_COLUMNS), padded(self._costs, LEAST_COLUMNS)
        columns, costs = jax.device_put(arrays, local_devices()[0])
        return columns, columns * columns, costs


def explained_shares(columns: Any, lengths: Any, lines: Any, runs: Runs) -> Any:
    """The share of its squared residual that each fit loses with each column, in NumPy or in JAX.

    `lengths` has the squared length of each column times each fit's multiplier. `lines` has every fit's
    residual, and then the bases one after another, each times its multiplier.
    """
    xp, fits = columns.__array_namespace__(), lengths.shape[-2]
    products, first, insides = lines @ columns, fits, []
    for count, size in runs:
        inside = products[..., first : first + count * size, :]
        inside = inside.reshape(*products.shape[:-2], count, size, columns.shape[-1])
        insides.append(xp.einsum("...kc,...kc->...c", inside, inside))
        first += count * size
    novelties = lengths - xp.concatenate(insides, axis=-2)
    shares = xp.square(products[..., :fits, :])
    shares /= xp.maximum(novelties, LEAST_NOVELTY * lengths + 1e-30)
    return shares


def _untiled(tiles: Float[np.ndarray, "tiles lines tile"]) -> Float[np.ndarray, "lines columns"]:
    return tiles.swapaxes(0, 1).reshape(tiles.shape[1], -1)


def _scored(shares: Any, costs: Any, cost_weight: Any) -> tuple[Any, Any]:
    xp = shares.__array_namespace__()
    left = xp.maximum(1 - shares, 1e-5)
    return left, xp.where(left > 0.9999, xp.inf, left * xp.exp(cost_weight * costs))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _search(
    count: int,
    width: int,
    dictionary: Any,
    weights: Array,
    aims: Array,
    bases: Array,
    cost_weight: Array,
    reach: Array,
) -> tuple[Array, Array, Array]:
    columns, squares, costs = (array[..., :width] for array in dictionary)
    with jax.default_matmul_precision("highest"):  # a GPU's default keeps 10 bits
        lines = jnp.concatenate([aims, bases.reshape(-1, len(columns))])
        shares = explained_shares(columns, weights @ squares, lines, ((len(bases), bases.shape[1]),))
    left, scores = _scored(jnp.where(jnp.arange(width) < reach, shares, 0), costs, cost_weight)
    merits, entries = lax.top_k(-scores, count)
    return entries, jnp.take_along_axis(left, entries, axis=1), -merits
