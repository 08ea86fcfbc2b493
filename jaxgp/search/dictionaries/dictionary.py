"""A dictionary of small formulas, and the search for the entries that best improve a least-squares fit."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxgp.fitting.linear import Lines, Vector, orthonormal
from jaxgp_kernels.matching import Matcher


class Query(NamedTuple):
    """Which entry `g` best explains `target` as `c * multiplier * g`, along with any mix of the `basis`?"""

    target: Vector
    multiplier: Vector
    basis: Lines
    """Orthonormal."""

    @classmethod
    def beside(cls, known: Lines, target: Vector, multiplier: Vector) -> "Query":
        return cls(target, multiplier, orthonormal(known) if np.isfinite(known.sum()) else np.nan * known)


class Match(NamedTuple):
    entry: int
    error: float
    """The squared residual that would be left, roughly."""


class Dictionary:
    """Entries with costs. Their values are scaled, and only those that are asked for are built."""

    def __init__(
        self,
        values: Float[np.ndarray, "rows entries"],
        costs: Float[np.ndarray, " entries"],
        build: Callable[[int], Any] = int,
        units: Float[np.ndarray, " entries"] | float = 1.0,
    ) -> None:
        """`values` are float32 multiples of the `units`, and are overwritten."""
        sizes = np.maximum(values.max(axis=0), -values.min(axis=0))
        is_usable = np.isfinite(sizes) & (sizes > 1e-30)
        values[:, ~is_usable] = 0
        values /= np.where(is_usable, sizes, 1)
        self.values, self.costs, self.entry = values, costs.astype(np.float32), functools.cache(build)
        self.sizes = sizes.astype(np.float64) * units
        """The largest size of each entry, which is 1 in `values`."""
        self._matcher = Matcher(values, self.costs)
        self.products = self._matcher.products

    @classmethod
    def of(
        cls, lines: Lines, costs: Float[np.ndarray, " lines"], build: Callable[[int], Any] = int
    ) -> "Dictionary":
        """From float64 values of any size."""
        units = np.abs(lines).max(axis=1)
        return cls(
            np.multiply(lines, 1 / units[:, None], dtype=np.float64).astype(np.float32).T, costs, build, units
        )

    def __len__(self) -> int:
        return len(self.costs)

    def matches(
        self, queries: Sequence[Query], count: int, cost_weight: float, reach: int = 0
    ) -> list[list[Match]]:
        """The `count` best for each query, among the first `reach` entries or all.

        An entry that costs one more must leave an error smaller by the factor `exp(cost_weight)`.
        """
        matches: list[list[Match]] = [[] for _ in queries]
        posed = {at: fit for at, query in enumerate(queries) if (fit := _normalized(query))}
        if not posed or not len(self):
            return matches
        multipliers, residuals, bases, errors = zip(*posed.values(), strict=True)
        fits = np.array(multipliers), np.array(residuals), list(bases)
        found = self._matcher.best(*fits, count, cost_weight, min(reach or len(self), len(self)))
        for at, error, best in zip(posed, errors, found, strict=True):
            matches[at] = [Match(entry, error * left) for entry, left in best]
        return matches


def _normalized(query: Query) -> tuple[Vector, Vector, Lines, float] | None:
    target, multiplier, basis = query
    size, residual = np.abs(multiplier).max(), target - (basis @ target) @ basis
    error = float(residual @ residual)
    return (
        (multiplier / size, residual / error**0.5, basis, error)
        if 0 < error < np.inf and 0 < size < np.inf
        else None
    )
