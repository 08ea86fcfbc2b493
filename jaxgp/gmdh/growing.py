"""Grows a network for as long as a new layer does better on rows that it was not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass

import jax
import numpy as np

from jaxgp.gmdh.network import Network, Unit, quadratic
from jaxgp_kernels import annealing, quadratics

RANKING_SHARE = 1 / 3
LEAST_GAIN = 1e-3
"""The share of its error that a layer must save, so that rounding adds no layers."""
MARGIN = 0.25
"""How far a unit's output may leave the range of the target, as a share of that range."""
MOST_COLUMNS = 256
TILE, ANNEALED_UNITS, ANNEALED_ROWS = 4096, 64, 512

_moments = jax.jit(quadratics.moments)


@dataclass(frozen=True)
class Settings:
    width: int
    max_layers: int
    keep_inputs: bool
    annealed_loss: str | None
    """None for least squares."""


def grow(
    X: np.ndarray, y: np.ndarray, weights: np.ndarray, columns: Sequence[str], settings: Settings, seed: int
) -> Network:
    order = np.random.default_rng(seed).permutation(len(y))
    cut = len(y) - int(RANKING_SHARE * len(y))
    parts = slice(cut), slice(cut if cut < len(y) else 0, len(y))
    table, weights = np.vstack([np.take(X, order, axis=0).T, y[order]]), weights[order]
    means = table @ weights / weights.sum()
    table -= means[:, None]
    sizes = np.abs(table).max(axis=1) + 1e-300  # taken out first, so that squares stay in range
    table /= sizes[:, None]
    spreads = np.where(np.ptp(table, axis=1) > 0, np.sqrt(table**2 @ weights / weights.sum()), 1 / sizes)
    table /= spreads[:, None]
    inputs, target = table[:-1], table[-1]
    low, high = target.min() - MARGIN * np.ptp(target), target.max() + MARGIN * np.ptp(target)
    if settings.annealed_loss == "relative":
        weights = weights / np.abs(y[order])

    kept = _most_telling(inputs, target)
    # Every layer has the same number of lines, so one compile serves them all. Unused lines are zero.
    lines = np.zeros((max(2, len(kept)) + settings.width, len(y)))
    lines[: len(kept)] = inputs[kept]
    signals = np.array([*kept, *[-1] * (len(lines) - len(kept))])
    signals[1] = max(signals[1], kept[0]) if len(kept) == 1 else signals[1]  # a lone column pairs with itself
    lines[1] = inputs[signals[1]]
    first_unit, pairs = len(lines) - settings.width, quadratics.pairs(len(lines))
    units: list[Unit] = []
    best, least = 0, np.inf
    for layer in range(settings.max_layers):
        is_new = (signals[pairs] >= 0).all(axis=0) & (layer == 0 or pairs[1] >= first_unit)
        if not is_new.any():
            break
        coefficients, errors = _solve(lines, target, weights, parts, is_new, settings, seed + layer)
        ranked = np.argsort(errors, kind="stable")[: settings.width]
        if not errors[ranked[0]] < (1 - LEAST_GAIN) * least - 1e-14:
            break
        best, least = len(units), errors[ranked[0]]
        ranked = ranked[: max(2, np.sum(errors[ranked] < errors[errors < np.inf].mean()))]
        ranked = ranked[errors[ranked] < np.inf]
        outputs = [quadratic(coefficients[at], *lines[pairs[:, at]]).clip(low, high) for at in ranked]
        numbers = len(columns) + len(units) + np.arange(len(ranked))
        units += [Unit(*signals[pairs[:, at]].tolist(), coefficients[at].tolist()) for at in ranked]
        signals[first_unit if settings.keep_inputs else 0 :] = -1
        signals[first_unit : first_unit + len(ranked)], lines[first_unit : first_unit + len(ranked)] = (
            numbers,
            outputs,
        )
    scales = (sizes * spreads).tolist()
    return Network(
        columns, means.tolist(), scales, float(low), float(high), _needed(units, best, len(columns))
    )


def _most_telling(inputs: np.ndarray, target: np.ndarray) -> np.ndarray:
    """All the columns; or, past the limit, those that go most with the target, plainly or squared."""
    if len(inputs) <= MOST_COLUMNS:
        return np.arange(len(inputs))
    return np.sort(
        np.argsort(-np.abs(inputs @ target) - np.abs(inputs**2 @ target), kind="stable")[:MOST_COLUMNS]
    )


def _solve(
    lines: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray,
    parts: tuple[slice, slice],
    is_new: np.ndarray,
    settings: Settings,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Every unit's coefficients from the first part of the rows, and its error on the second."""
    sums = [_summed_moments(lines[:, part], target[part], weights[part]) for part in parts]
    coefficients, errors = map(np.array, quadratics.solve_layer(*sums))
    errors = np.where(is_new & np.isfinite(errors), errors, np.inf)
    if settings.annealed_loss is None:
        return coefficients, errors
    chosen, power = (
        np.argsort(errors, kind="stable")[:ANNEALED_UNITS],
        1 + (settings.annealed_loss == "squared"),
    )
    a, b = quadratics.pairs(len(lines))[:, chosen]

    def rows(part: slice, most: int) -> tuple:
        terms = quadratics.monomials(lines[a, part][:, :most], lines[b, part][:, :most])
        return terms, target[part][:most], weights[part][:most] / weights[part][:most].sum()

    coefficients[chosen] = annealing.anneal(
        jax.random.key(seed), coefficients[chosen], *rows(parts[0], ANNEALED_ROWS), power=power
    )
    losses = np.full(len(errors), np.inf)
    losses[chosen] = annealing.mean_losses(coefficients[chosen, None], *rows(parts[1], TILE), power=power)[
        :, 0
    ]
    return coefficients, np.where(errors < np.inf, losses, np.inf)


def _summed_moments(lines: np.ndarray, target: np.ndarray, weights: np.ndarray) -> quadratics.Moments:
    tile = TILE if len(target) > TILE // 4 else TILE // 4
    tiles = []
    for first in range(0, len(target), tile):
        pieces = [array[..., first : first + tile] for array in (lines, target, weights)]
        short = tile - len(pieces[1])
        pieces = [np.concatenate([piece, np.zeros((*piece.shape[:-1], short))], axis=-1) for piece in pieces]
        tiles.append(jax.device_get(_moments(*pieces)))
    return quadratics.Moments(*[sum(field) for field in zip(*tiles, strict=True)])


def _needed(units: list[Unit], output: int, columns: int) -> list[Unit]:
    """The output and the units that it depends on, renumbered."""
    needed = {columns + output}
    for at in range(output, -1, -1):
        if columns + at in needed:
            needed |= {signal for signal in units[at][:2] if signal >= columns}
    numbers = {signal: columns + at for at, signal in enumerate(sorted(needed))}
    kept = [units[signal - columns] for signal in sorted(needed)]
    return [Unit(numbers.get(a, a), numbers.get(b, b), coefficients) for a, b, coefficients in kept]
