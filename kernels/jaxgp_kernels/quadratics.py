"""A GMDH layer: the full quadratic in every pair of signals, solved at once from moments of the rows.

A unit's six coefficients go with `1, a, b, a², b², ab`. What reads rows takes NumPy's or JAX's arrays.
"""

import functools
from typing import Any

import numpy as np
from jaxtyping import Float

RIDGE = 1e-11
"""Keeps the solve finite where inputs are constant or collinear."""
ONES, TARGET, FIRST_SIGNAL = range(3)
_POWERS = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (2, 0, 0), (0, 2, 0), (1, 1, 0), (0, 0, 1)]
"""Of `a`, `b` and `y`, in a unit's terms and in the target."""

Lines = Float[Any, "3 lines rows"]
"""Ones, the target, and then the signals. Two thirds of the rows fit the units, and the last ranks them."""
Moments = Float[Any, "3 products lines"]


def moments(lines: Lines, weights: Float[Any, "3 1 rows"], new: int) -> Moments:
    """Weighted sums over rows, for all pairs whose `b` is among the last `new` signals.

    With `a` for any line, the blocks hold `ab, ab², ab³, aby, a²b, a²b², a³b` and `a⁴`.
    """
    xp = lines.__array_namespace__()
    b = xp.concatenate([lines[:, :FIRST_SIGNAL], lines[:, -new:]], axis=1)
    first, power = weights * b, lines * lines
    second = first * b
    higher = [first @ power.mT, second @ power.mT]
    power *= lines  # in NumPy, a fresh array costs more than the arithmetic
    higher.append(first @ power.mT)
    power *= lines
    higher.append(weights @ power.mT)
    lower = [first @ lines.mT, second @ lines.mT]
    second *= b
    first *= lines[:, TARGET, None]
    return xp.concatenate([*lower, second @ lines.mT, first @ lines.mT, *higher], axis=1)


@functools.lru_cache(16)
def pairs(lines: int, new: int) -> np.ndarray:
    """The lines `a` and `b` of each unit."""
    every = FIRST_SIGNAL + np.array(np.triu_indices(lines - FIRST_SIGNAL, 1))
    return every[:, every[1] >= lines - new]


def solve_layer(sums: Moments, new: int) -> tuple[Float[Any, "6 units"], Float[Any, " units"]]:
    """Each unit's least-squares coefficients on the fitting rows, and its mean squared error on the rest."""
    places = _places(sums.shape[2], new)
    system, ranking = (sums[0] + sums[1]).take(places[:6]), sums[2].take(places)
    system.reshape(42, -1)[::8] += RIDGE * system[0, 0, :1]
    for k in range(6):  # Gauss-Jordan, with the units along the vector axis
        pivot = system[k, k + 1 :] / system[k, k]
        system[:, k + 1 :] -= system[:, k, None] * pivot
        system[k, k + 1 :] = pivot
    coefficients = system[:, 6]
    slopes = np.einsum("iju,ju->iu", ranking[:6, :6], coefficients) - 2 * ranking[6, :6]
    return coefficients, np.maximum(ranking[6, 6] + (slopes * coefficients).sum(axis=0), 0) / ranking[0, 0]


def squared_error(sums: Moments, line: int) -> float:
    """The mean on the ranking rows of one signal by itself, from moments in which all signals are new."""
    products = sums[2]
    total = products[TARGET, TARGET] - 2 * products[TARGET, line] + products[line, line]
    return max(total, 0) / products[ONES, ONES]


@functools.lru_cache(16)
def _places(lines: int, new: int) -> np.ndarray:
    """Where the product of any two of a unit's terms, or of its target, stands among the moments."""
    a, b = pairs(lines, new)
    left = b - (lines - new) + FIRST_SIGNAL

    def place(p: int, q: int, r: int) -> Any:
        """That of `a**p * b**q * y**r`."""
        if r == 2:
            block, row, line = 0, TARGET, TARGET
        elif q == 4 or p == 4:
            block, row, line = 7, 0, b if q else a
        elif q == 0:
            block, row, line = (0, 0, 4, 6)[p], TARGET if r else ONES, a if p else ONES
        elif r:
            block, row, line = 3 if p else q - 1, left, a if p else TARGET
        else:
            block, row, line = (0, 0, 4, 6)[p] + q - 1, left, a if p else ONES
        return np.broadcast_to((block * (FIRST_SIGNAL + new) + row) * lines + line, a.shape)

    return np.array([[place(*np.add(row, column)) for column in _POWERS] for row in _POWERS])


def monomials(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.stack([np.ones_like(a), a, b, a * a, b * b, a * b], axis=-2)


def advance(
    lines: Lines, inputs: Any, coefficients: Float[Any, "6 units"], low: float, high: float, kept: int
) -> Lines:
    """The first `kept` lines, and then the outputs of units on the pairs of lines `inputs`.

    A NumPy array is overwritten if it has the right shape.
    """
    xp, c = lines.__array_namespace__(), coefficients[..., None]
    a, b = lines.take(inputs[0], axis=1), lines.take(inputs[1], axis=1)
    outputs = c[3] * a + c[1]
    outputs += c[5] * b
    outputs *= a
    outputs += c[0]
    b *= c[4] * b + c[2]
    outputs += b
    if xp is np and lines.shape[1] == kept + len(inputs[0]):
        outputs.clip(low, high, out=lines[:, kept:])
        return lines
    return xp.concatenate([lines[:, :kept], outputs.clip(low, high)], axis=1)
