"""A dictionary of small formulas, and the search for the entries that best improve a least-squares fit."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxgp.fitting.linear import Lines, Stacks, Vector, orthonormal_each, outside, stacked
from jaxgp_kernels.matching import Matcher


class Queries(NamedTuple):
    """Each asks which entry `g` best explains a residual as `c * multiplier * g`, with any mix of a basis."""

    residuals: Lines
    multipliers: Lines
    bases: Stacks
    """Orthonormal, and with no part in the residuals."""

    @classmethod
    def beside(cls, known: Sequence[Lines], target: Vector, multipliers: Sequence[Vector]) -> Queries:
        """For one target, and for each multiplier some lines that explain it in part."""
        stacks = stacked(known)
        is_finite = np.isfinite(stacks.sum(axis=(1, 2)))
        stacks[~is_finite] = 0
        bases = orthonormal_each(stacks)
        return cls(outside(bases, np.outer(is_finite, target)), np.array(multipliers), bases)

    def coefficients(self, asked: Int[np.ndarray, " count"], entries: Lines) -> Float[np.ndarray, " count"]:
        """The best `c` for each entry, in the query that it answers."""
        lines = outside(self.bases[asked], self.multipliers[asked] * entries)
        return np.vecdot(lines, self.residuals[asked]) / np.vecdot(lines, lines)


class Matches(NamedTuple):
    asked: Int[np.ndarray, " count"]
    """The query that each answers."""
    entries: Int[np.ndarray, " count"]
    errors: Float[np.ndarray, " count"]
    """The squared residuals that would be left, roughly."""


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
    ) -> Dictionary:
        """From float64 values of any size."""
        units = np.abs(lines).max(axis=1)
        return cls(
            np.multiply(lines, 1 / units[:, None], dtype=np.float64).astype(np.float32).T, costs, build, units
        )

    def __len__(self) -> int:
        return len(self.costs)

    def matches(self, queries: Queries, count: int, cost_weight: float, reach: int = 0) -> Matches:
        """The `count` best for each query, among the first `reach` entries or all.

        An entry that costs one more must leave an error smaller by the factor `exp(cost_weight)`.
        """
        residuals, multipliers, bases = queries
        errors, sizes = np.vecdot(residuals, residuals), np.abs(multipliers).max(axis=1)
        posed = np.flatnonzero((errors > 0) & (sizes > 0) & np.isfinite(errors + sizes))
        if not (len(posed) and len(self)):
            return Matches(posed[:0], posed[:0], errors[:0])
        fits = multipliers[posed] / sizes[posed, None], residuals[posed] / np.sqrt(errors[posed, None])
        reach = min(reach or len(self), len(self))
        asked, entries, left = self._matcher.best(*fits, bases[posed], count, cost_weight, reach)
        return Matches(posed[asked], entries, errors[posed[asked]] * left)
