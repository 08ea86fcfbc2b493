"""Grows a network for as long as a new layer does better on rows that it was not fitted to."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxgp.gmdh.network import Network, Unit
from jaxgp.gmdh.standardized import Standardized
from jaxgp.problem.table import Table
from jaxgp_kernels import annealing, quadratics
from jaxgp_kernels.quadratics import Layers

LEAST_GAIN = 1e-3
"""The share of its error that a layer must save, so that rounding adds no layers."""
ANNEALED_UNITS, ANNEALED_ROWS = 64, 512


@dataclass(frozen=True)
class Settings:
    width: int
    max_layers: int
    keep_inputs: bool
    annealed_loss: str | None
    """None for least squares."""


def grow(rows: Table, columns: Sequence[str], settings: Settings, seed: int) -> Network:
    table = Standardized(rows, is_relative=settings.annealed_loss == "relative", seed=seed)
    units, output = _layers(table, settings, seed)
    return Network(
        columns,
        table.means.tolist(),
        table.scales.tolist(),
        *table.bounds,
        _needed(units, output, len(columns)),
    )


def _layers(table: Standardized, settings: Settings, seed: int) -> tuple[list[Unit], int]:
    """Every unit that survived a layer, and which of them is the best."""
    kept, columns = table.kept, len(table.means) - 1
    signals = np.array([*kept, *[-1] * settings.width])  # what each line of the rows holds
    pairs, survivors = quadratics.pairs(len(signals)), np.zeros((settings.max_layers, settings.width, 8))
    units: list[Unit] = []
    best, least = 0, np.inf
    for layer in range(settings.max_layers):
        layers = Layers(survivors, layer, *table.bounds)
        sums = table.total(functools.partial(quadratics.layer_moments, layers=layers))
        solved = np.array(quadratics.solve_layer(sums))
        coefficients, errors = solved[:, :6], solved[:, 6]
        is_new = (signals[pairs].min(axis=0) >= 0) & (layer == 0 or pairs[1] >= len(kept))
        errors = np.where(is_new & np.isfinite(errors), errors, np.inf)
        if settings.annealed_loss is not None:
            errors = _anneal(
                table.sample,
                layers,
                pairs,
                coefficients,
                errors,
                1 + (settings.annealed_loss == "squared"),
                seed + layer,
            )
        ranked = np.argsort(errors, kind="stable")[: min(settings.width, np.sum(errors < np.inf))]
        if not len(ranked) or not errors[ranked[0]] < (1 - LEAST_GAIN) * least - 1e-14:
            break
        best, least = len(units), errors[ranked[0]]
        ranked = ranked[: max(2, np.sum(errors[ranked] < errors[errors < np.inf].mean()))]
        survivors[layer, : len(ranked)] = np.hstack([pairs.T[ranked], coefficients[ranked]])
        units += map(Unit, *signals[pairs[:, ranked]].tolist(), coefficients[ranked].tolist())
        signals[len(kept) if settings.keep_inputs else 0 :] = -1
        signals[len(kept) :][: len(ranked)] = columns + np.arange(best, len(units))
    return units, best


def _anneal(
    parts: tuple[np.ndarray, np.ndarray],
    layers: Layers,
    pairs: np.ndarray,
    coefficients: np.ndarray,
    errors: np.ndarray,
    power: int,
    seed: int,
) -> np.ndarray:
    """Refit the most promising units in place, on a sample of rows, and give their new errors."""
    chosen = np.argsort(errors, kind="stable")[:ANNEALED_UNITS]

    def sample(part: np.ndarray, most: int | None) -> tuple[Any, Any, Any]:
        inputs, (y, weights) = np.split(part[0, :, :most], [-2])
        return (
            quadratics.monomials(*np.asarray(quadratics.signals(inputs, layers))[pairs[:, chosen]]),
            y,
            weights / weights.sum(),
        )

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
