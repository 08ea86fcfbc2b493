"""What every row of a long, noisy table says about the target at a few of them.

A good formula's residuals are projected, in one pass, on a few hundred smooth functions. The formula plus
that projection is a target with hardly any noise, and with the table's evidence for or against the formula.
"""

import functools
import heapq
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxgp.fitting.linear import Vector, orthonormal
from jaxgp.formulas.evaluation import linearize, values_of
from jaxgp.formulas.nodes import Nodes, columns_of
from jaxgp.problem.noise import likeliest_noise
from jaxgp.problem.table import Rows, Table
from jaxgp.selection.profiles import Profiles

MOST_POLYNOMIALS, ROWS_A_POLYNOMIAL, HIGHEST_DEGREE = 220, 100, 48
UNUSED_COLUMN = 2.2
"""What a degree counts for in a column that the formula does not use."""
GRAM_ROWS, CHUNK = 24_576, 4096
TAILS = 5e-4
"""The share of rows at either end of a column over which the polynomials are level."""
RIDGE = 1e-5


class Denoised(NamedTuple):
    """Of the rows that were asked about."""

    values: Vector
    misfit: float
    """The mean square of what the formula misses, as a share of the noise's variance."""
    worth: float
    """How many rows' worth of evidence it has."""
    profiles: Profiles

    @property
    def chi_square(self) -> float:
        """Of the misfit."""
        return self.misfit * self.worth


class SmoothFunctions:
    """Products of Chebyshev polynomials in the columns, the same times a formula, and some Jacobians."""

    def __init__(self, sample: Rows, nodes: Nodes, extras: Sequence[Nodes], count: int) -> None:
        self.nodes, self._extras = nodes, extras
        low, middle, high = np.quantile(sample.X, [TAILS, 0.5, 1 - TAILS], axis=0)
        # Polynomials suit rows that are spread evenly, so a column is taken as its logarithm if that is.
        places = (middle - low) / (high - low), np.log(middle / low) / np.log(high / low)
        self._is_wide = (low > 0) & (np.abs(places[1] - 0.5) < np.abs(places[0] - 0.5))
        self._ends = [np.where(self._is_wide, np.log(np.abs(end)), end) for end in (low, high)]
        varied, used = np.flatnonzero(high > low).tolist(), columns_of(nodes)
        self._recipes = _recipes(
            {at: 1 if at in used else UNUSED_COLUMN for at in varied}, count + len(varied)
        )
        prediction = values_of(nodes, sample.X)
        self._noise = likeliest_noise(sample.y, prediction, sample.weights)
        slopes = np.vstack([linearize(each, sample.X).jacobian for each in (nodes, *extras)])
        self._slopes = np.abs(slopes).max(axis=1, keepdims=True) + 1e-300
        self._unit, self._middle = prediction.std() or 1, prediction.mean()
        errors = np.abs(sample.y - prediction) * np.sqrt(self._noise.weights(prediction))
        self._largest_error = 2 * np.quantile(errors, 0.998)
        """Larger residuals are cut back to this, so that a gross error moves nothing."""

    def weighted_residuals(self, rows: Rows, prediction: Vector) -> tuple[Vector, Vector]:
        """Each row's weight under the likeliest noise, and its residual."""
        is_finite = np.isfinite(prediction)
        evenness = self._noise.weights(np.where(is_finite, prediction, 0))
        most = self._largest_error / np.sqrt(evenness)
        return rows.weights * evenness * is_finite, np.where(is_finite, rows.y - prediction, 0).clip(
            -most, most
        )

    def lines(self, X: np.ndarray) -> Float[np.ndarray, "functions rows"]:
        polynomials, prediction, jacobians = self._parts(X)
        return np.vstack([polynomials, polynomials * self._standard(prediction), jacobians], dtype=np.float32)

    def moments(self, rows: Rows) -> tuple[np.ndarray, Vector, Vector]:
        """Each function's product with the residuals of even and of odd rows; and weights and residuals."""
        polynomials, prediction, jacobians = self._parts(rows.X)
        weights, residuals = self.weighted_residuals(rows, prediction)
        pulls = weights * residuals / self._largest_error * (np.arange(len(weights)) % 2 == [[0], [1]])
        plain, scaled = np.split(
            np.vstack([pulls, pulls * self._standard(prediction)], dtype="f") @ polynomials.T, 2
        )
        return np.hstack([plain, scaled, pulls @ jacobians.T]) * self._largest_error, weights, residuals

    def _standard(self, prediction: Vector) -> Vector:
        return np.nan_to_num((prediction - self._middle) / self._unit).clip(-1e4, 1e4).astype(np.float32)

    def _parts(self, X: np.ndarray) -> tuple[np.ndarray, Vector, np.ndarray]:
        lines, (low, high) = np.empty((len(self._recipes) + 1, len(X)), np.float32), self._ends
        lines[0] = 1
        for line, (column, rest, twice_lower) in zip(lines[1:], self._recipes, strict=True):
            if column is not None:
                x = np.log(np.maximum(X[:, column], 1e-300)) if self._is_wide[column] else X[:, column]
                line[:] = (2 * (x - low[column]) / (high[column] - low[column]) - 1).clip(-1, 1)
                continue
            np.multiply(lines[rest[0]], lines[rest[1]], out=line)
            if twice_lower is not None:
                line += line - lines[twice_lower]
        formulas = [linearize(nodes, X) for nodes in (self.nodes, *self._extras)]
        jacobians = np.vstack([formula.jacobian for formula in formulas])
        return lines, formulas[0].prediction, (jacobians / self._slopes).clip(-1e6, 1e6)


def denoised(
    table: Table, asked: Rows, nodes: Nodes, extras: Sequence[Nodes] = (), stride: int = 1
) -> Denoised:
    """From every `stride`th row. The result also follows whatever the numbers of the `extras` can do."""
    count = table.count // stride
    functions = SmoothFunctions(asked, nodes, extras, min(MOST_POLYNOMIALS, count // ROWS_A_POLYNOMIAL))
    profiles = Profiles(table, columns_of(nodes))
    sums = functools.partial(_sums, functions, profiles)
    moments, weight, squares, profiles.sums = table.total(sums, size=8 * CHUNK, stride=stride)
    # A sample is enough for the Gram matrix: its error scales the correction, which is small already.
    some = table.sample(GRAM_ROWS)
    roots = np.sqrt(functions.weighted_residuals(some, values_of(nodes, some.X))[0])
    lines = functions.lines(some.X)
    lines *= (roots / np.linalg.norm(roots)).astype(np.float32)
    gram = (lines @ lines.T).astype(float)
    gram += RIDGE * np.diag(np.diag(gram) + 1e-30)
    halves = np.linalg.solve(gram, 2 * moments.T / weight).T @ functions.lines(asked.X)
    prediction = values_of(nodes, asked.X)
    roots = np.sqrt(functions.weighted_residuals(asked, prediction)[0])
    basis = orthonormal(linearize(nodes, asked.X, roots).jacobian)
    # The halves have unrelated noise, so their product is what the formula misses, and their gap is noise.
    even, odd = halves * roots / np.sqrt(roots @ roots * squares / weight)
    even, odd = (half - (basis @ half) @ basis for half in (even, odd))
    worth = min(count, 4 * len(gram) / ((even - odd) @ (even - odd) + 1e-300))
    profiles.variance = squares / count
    return Denoised(prediction + halves.mean(axis=0), max(float(even @ odd), 0), worth, profiles)


def _sums(functions: SmoothFunctions, profiles: Profiles, rows: Rows) -> tuple:
    parts = [functions.moments(rows.take(slice(at, at + CHUNK))) for at in range(0, len(rows.y), CHUNK)]
    moments, *each_row = zip(*parts, strict=True)
    weights, residuals = map(np.concatenate, each_row)
    return sum(moments), weights.sum(), weights @ residuals**2, profiles.binned(rows.X, weights, residuals)


def _recipes(prices: dict[int, float], count: int) -> list[tuple]:
    """How to make each of the products of the lowest priced degree from earlier ones, after a line of ones.

    A recipe is a column, or else two lines to multiply, with the line that Chebyshev's recurrence subtracts.
    """
    places: dict[tuple[int, ...], int] = {(): 0}
    recipes: list[tuple] = []
    waiting: list[tuple[float, tuple[int, ...]]] = sorted(
        (price, (column,)) for column, price in prices.items()
    )
    while waiting and len(recipes) < count:
        price, factors = heapq.heappop(waiting)
        places[factors], last = len(places), factors[-1]
        degree = factors.count(last)
        if len(factors) == 1:
            recipes.append((last, None, None))
        else:
            pair = places[factors[:-1]], places[last,]
            recipes.append((None, pair, places[factors[:-2]] if degree > 1 else None))
        for column in (
            column for column in prices if column > last or (column == last and degree < HIGHEST_DEGREE)
        ):
            heapq.heappush(waiting, (price + prices[column], (*factors, column)))
    return recipes
