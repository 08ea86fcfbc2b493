"""Grows a network for as long as a new layer does better on rows that it was not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxgp.gmdh.network import Network, Unit
from jaxgp_kernels import annealing, quadratics
from jaxgp_kernels.quadratics import Rows

RANKING_SHARE = 1 / 3
LEAST_GAIN = 1e-3
"""The share of its error that a layer must save, so that rounding adds no layers."""
MARGIN = 0.25
"""How far a unit's output may leave the range of the target, as a share of that range."""
MOST_COLUMNS = 256
ANNEALED_UNITS, ANNEALED_ROWS = 64, 512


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
    table, weights = np.vstack([np.take(X, order, axis=0).T, y[order]]), weights[order]
    means, scales = _standardize(table, weights)
    inputs, target = table[:-1], table[-1]
    margin = MARGIN * np.ptp(target)
    bounds = float(target.min() - margin), float(target.max() + margin)
    if settings.annealed_loss == "relative":
        weights = weights / np.abs(y[order])
    kept = _most_telling(inputs, target)
    kept = kept if len(kept) > 1 else np.repeat(kept, 2)  # a lone column pairs with itself
    cut = len(y) - int(RANKING_SHARE * len(y))
    fitting, ranking = (
        Rows.cut(inputs[kept, part], target[part], weights[part], settings.width)
        for part in (slice(cut), slice(cut % len(y), None))
    )
    units, output = _layers((fitting, ranking), kept, len(columns), bounds, settings, seed)
    return Network(columns, means.tolist(), scales.tolist(), *bounds, _needed(units, output, len(columns)))


def _standardize(table: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In place; gives the means and the scales."""
    shares, highest, lowest = weights / weights.sum(), table.max(axis=1), table.min(axis=1)
    means = np.where(highest > lowest, table @ shares, highest)
    ranges = np.where(highest > lowest, highest - lowest, 1)  # taken out first, so that squares stay in range
    table -= means[:, None]
    table /= ranges[:, None]
    spreads = np.where(highest > lowest, np.sqrt(table**2 @ shares), 1)
    table /= spreads[:, None]
    return means, ranges * spreads


def _layers(
    parts: tuple[Rows, Rows],
    kept: np.ndarray,
    columns: int,
    bounds: tuple[float, float],
    settings: Settings,
    seed: int,
) -> tuple[list[Unit], int]:
    """Every unit that survived a layer, and which of them is the best."""
    signals = np.array([*kept, *[-1] * settings.width])  # what each line of the rows holds
    pairs, survivors = quadratics.pairs(len(signals)), np.zeros((settings.width, 8))
    units: list[Unit] = []
    best, least = 0, np.inf
    for layer in range(settings.max_layers):
        parts, solved = quadratics.next_layer(parts, survivors, *bounds)
        coefficients, errors = np.array(solved)[:, :6], np.asarray(solved)[:, 6]
        is_new = (signals[pairs].min(axis=0) >= 0) & (layer == 0 or pairs[1] >= len(kept))
        errors = np.where(is_new & np.isfinite(errors), errors, np.inf)
        if settings.annealed_loss is not None:
            errors = _anneal(
                parts, pairs, coefficients, errors, 1 + (settings.annealed_loss == "squared"), seed + layer
            )
        ranked = np.argsort(errors, kind="stable")[: min(settings.width, np.sum(errors < np.inf))]
        if not len(ranked) or not errors[ranked[0]] < (1 - LEAST_GAIN) * least - 1e-14:
            break
        best, least = len(units), errors[ranked[0]]
        ranked = ranked[: max(2, np.sum(errors[ranked] < errors[errors < np.inf].mean()))]
        survivors = np.zeros_like(survivors)
        survivors[: len(ranked)] = np.hstack([pairs.T[ranked], coefficients[ranked]])
        units += map(Unit, *signals[pairs[:, ranked]].tolist(), coefficients[ranked].tolist())
        signals[len(kept) if settings.keep_inputs else 0 :] = -1
        signals[len(kept) :][: len(ranked)] = columns + np.arange(best, len(units))
    return units, best


def _most_telling(inputs: np.ndarray, target: np.ndarray) -> np.ndarray:
    """All the columns; or, past the limit, those that go most with the target, plainly or squared."""
    if len(inputs) <= MOST_COLUMNS:
        return np.arange(len(inputs))
    return np.sort(
        np.argsort(-np.abs(inputs @ target) - np.abs(inputs**2 @ target), kind="stable")[:MOST_COLUMNS]
    )


def _anneal(
    parts: tuple[Rows, Rows],
    pairs: np.ndarray,
    coefficients: np.ndarray,
    errors: np.ndarray,
    power: int,
    seed: int,
) -> np.ndarray:
    """Refit the most promising units in place, on a sample of rows, and give their new errors."""
    chosen = np.argsort(errors, kind="stable")[:ANNEALED_UNITS]

    def sample(rows: Rows, most: int | None) -> tuple[Any, Any, Any]:
        inputs, y, weights = (np.asarray(array[0])[..., :most] for array in rows)
        return quadratics.monomials(*inputs[pairs[:, chosen]]), y, weights / weights.sum()

    fitting, ranking, losses = (
        sample(parts[0], ANNEALED_ROWS),
        sample(parts[1], None),
        np.full(len(errors), np.inf),
    )
    coefficients[chosen] = annealing.anneal(jax.random.key(seed), coefficients[chosen], *fitting, power=power)
    losses[chosen] = annealing.mean_losses(jnp.asarray(coefficients[chosen, None]), *ranking, power)[:, 0]
    return np.where(errors < np.inf, losses, np.inf)


def _needed(units: list[Unit], output: int, columns: int) -> list[Unit]:
    """The output and the units that it depends on, renumbered."""
    needed = {columns + output}
    for at in range(output, -1, -1):
        if columns + at in needed:
            needed |= {signal for signal in units[at][:2] if signal >= columns}
    numbers = {signal: columns + at for at, signal in enumerate(sorted(needed))}
    kept = [units[signal - columns] for signal in sorted(needed)]
    return [Unit(numbers.get(a, a), numbers.get(b, b), coefficients) for a, b, coefficients in kept]
