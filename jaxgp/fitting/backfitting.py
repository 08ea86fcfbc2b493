"""What each unknown function of a template should be on each row, by a semiparametric fit.

Every function gets a polynomial correction, and these are fitted together with the named numbers. So one
function's target does not suffer from the others' being still unknown.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxgp.fitting.levenberg_marquardt import Sums, levenberg_marquardt
from jaxgp.fitting.linear import Lines, Vector
from jaxgp.formulas.evaluation import linearize, values_of
from jaxgp.formulas.nodes import Nodes
from jaxgp.problem.noise import looks_random
from jaxgp.problem.objective import Objective
from jaxgp.problem.table import Rows
from jaxgp.problem.template import Template
from jaxgp_kernels.damping import Stop

HIGHEST_DEGREE, MOST_TERMS, ROWS_A_TERM = 10, 84, 6
WIDE = 10
"""A positive argument whose values differ by this factor is taken on a logarithmic axis."""
NEWTON_STEPS = 6
NEGLIGIBLE = 1e-8
"""A row with this share of the median weight says nothing about a function."""


class Backfit(NamedTuple):
    template: Template
    objective: Objective
    bodies: Sequence[Nodes]
    numbers: np.ndarray

    def arguments(self, call: int) -> Float[np.ndarray, "rows arguments"]:
        X = self._with_numbers(self.numbers)
        return np.array([values_of(nodes, X) for nodes in self.template.calls[call].arguments]).T

    def values(self) -> Float[np.ndarray, "calls rows"]:
        calls = enumerate(self.template.calls)
        return np.array([values_of(self.bodies[call.function], self.arguments(at)) for at, call in calls])

    def corrected(self) -> tuple[np.ndarray, Float[np.ndarray, "calls rows"]]:
        """The named numbers and the calls' values: fitted, and again for the noise that this leaves."""
        bases = self._bases(list(map(self.arguments, range(len(self.template.calls)))))
        numbers, values = self._corrected(self.values(), bases, self.objective.root_weights)
        return self._replace(numbers=numbers)._corrected(values, bases, None)

    def view(self, function: int, is_corrected: bool = True) -> Rows:
        """The arguments of a function's first call, its target there, and weights for that."""
        numbers, values = self.corrected() if is_corrected else (self.numbers, self.values())
        prediction, slopes = self._outer(numbers, values)
        (y, roots), call = self._working(prediction), self.template.first_call(function)
        X, line, fitted = self.arguments(call), len(numbers) + call, values[call].copy()
        weights = np.nan_to_num((roots * slopes[line]) ** 2, posinf=0)
        # Under noise, one step along the tangent is unbiased. An exact law needs an exact target.
        is_noisy = is_corrected and looks_random(X[:, :6], np.nan_to_num((y - prediction) * slopes[line]))
        for _ in range(1 if is_noisy else NEWTON_STEPS):
            trials = values.copy()
            trials[call] += (y - prediction) / slopes[line]
            is_taken = is_noisy | (np.abs(self._outer(numbers, trials)[0] - y) <= np.abs(prediction - y))
            values[call, is_taken] = trials[call, is_taken]
            prediction, slopes = self._outer(numbers, values)
        is_sound = np.isfinite(values[call] + X.sum(axis=1)) & (weights > NEGLIGIBLE * np.median(weights))
        if is_sound.sum() < 2:
            return Rows(np.nan_to_num(X), np.nan_to_num(fitted), np.ones(len(y)))
        return Rows(X, values[call], weights).take(is_sound)

    def _working(self, prediction: Vector) -> tuple[Vector, Vector]:
        y, roots = self.objective.least_squares_near(prediction)
        return y, roots * np.sqrt(self.objective.likeliest_noise(prediction).weights(prediction))

    def _with_numbers(self, numbers: np.ndarray, *values: Vector) -> np.ndarray:
        X = self.objective.X
        return np.vstack([X.T, np.outer(numbers, np.ones(len(X))), *values]).T

    def _outer(self, numbers: np.ndarray, values: Lines) -> tuple[Vector, Lines]:
        """The prediction, and its slopes along each named number and each call's value."""
        template = self.template
        formula = linearize(template.outer, self._with_numbers(numbers, *values))
        slopes = np.zeros((len(numbers) + len(values), values.shape[1]))
        for node, adjoint in zip(template.outer, formula.adjoints, strict=True):
            if type(node) is int and node >= template.width:
                slopes[node - template.width] += adjoint
        return formula.prediction, slopes

    def _bases(self, arguments: list[np.ndarray]) -> Float[np.ndarray, "calls terms rows"]:
        """The terms of all functions' corrections, at each call. Those of other functions are 0 there."""
        functions, rows = np.array([call.function for call in self.template.calls]), len(self.objective.y)
        blocks = []
        for calls in (np.flatnonzero(functions == function) for function in range(len(self.bodies))):
            room = min(rows // ROWS_A_TERM // len(self.bodies), MOST_TERMS)
            lines = _polynomials(np.vstack([arguments[call] for call in calls]), room)
            blocks.append(np.zeros((len(functions), len(lines), rows)))
            blocks[-1][calls] = lines.reshape(len(lines), len(calls), rows).swapaxes(0, 1)
        return np.concatenate(blocks, axis=1)

    def _corrected(self, values: Lines, bases: np.ndarray, roots: Vector | None) -> tuple[np.ndarray, Lines]:
        count = len(self.numbers)
        y, likeliest = self._working(self._outer(self.numbers, values)[0])
        roots = likeliest if roots is None or not self.objective.is_squared else roots

        def sums(_: np.ndarray, trials: np.ndarray) -> Sums:
            prediction, slopes = self._outer(trials[0, :count], values + trials[0, count:] @ bases)
            lines = (
                np.vstack([slopes[:count], np.einsum("cr,ctr->tr", slopes[count:], bases), y - prediction])
                * roots
            )
            gram = lines @ lines.T
            return np.array([gram[-1, -1] if np.isfinite(gram.sum()) else np.inf]), gram[None]

        start = np.append(self.numbers, np.zeros(bases.shape[1]))[None]
        fitted = levenberg_marquardt(sums, start, Stop(40, 1e-4), damping=1e-2).parameters[0]
        return fitted[:count], values + fitted[count:] @ bases


def _polynomials(X: np.ndarray, room: int) -> Lines:
    """Products of Chebyshev's, up to the highest total degree that there is room for."""
    X, width = np.nan_to_num(X), X.shape[1]
    axes = np.where((X.min(axis=0) > 0) & (X.max(axis=0) > WIDE * X.min(axis=0)), np.log(X), X)
    angles = np.arccos(np.clip(2 * (axes - axes.min(axis=0)) / (np.ptp(axes, axis=0) + 1e-300) - 1, -1, 1)).T
    degree = max(
        degree for degree in range(HIGHEST_DEGREE + 1) if math.comb(width + degree, degree) <= max(room, 1)
    )
    recipes = itertools.combinations_with_replacement(range(width + 1), degree)
    orders = [np.bincount(np.array(recipe, int), minlength=width + 1)[1:] for recipe in recipes]
    return np.array([np.cos(order[:, None] * angles).prod(axis=0) for order in orders])
