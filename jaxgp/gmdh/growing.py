"""Grows a network for as long as a new layer does better on rows that it was not fitted to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxgp.gmdh.network import LINEAR, Network, Trend, Unit
from jaxgp.gmdh.shards import Layer
from jaxgp.gmdh.standardized import Standardized
from jaxgp.problem.table import Table
from jaxgp_kernels import annealing, quadratics
from jaxgp_kernels.quadratics import FIRST_SIGNAL, TARGET

LEAST_GAIN = 1e-3
"""The share of its error that a layer must save, so that rounding adds no layers."""
FIRST_LUCK, LATER_LUCK = 8, 2
"""What the best unit of a layer gains by chance, in the logarithm of its error times the ranking rows."""
RANGE_MARGIN, RESIDUAL_MARGIN = 0.1, 0.25
"""How far an exact network is trusted beyond the table, as shares of the ranges. A noisy one gets less."""
ANNEALED_UNITS, ANNEALED_ROWS = 64, 512


@dataclass(frozen=True)
class Settings:
    width: int
    max_layers: int
    keep_inputs: bool
    annealed_loss: str | None
    """None for least squares."""


class _Output(NamedTuple):
    """The best signal of a layer, or the linear model."""

    signal: int
    error: float
    """On the ranking rows, in the target's units squared."""
    luck: float
    """By what factor that error may be too low, for having been chosen as the least."""


def grow(rows: Table, columns: Sequence[str], settings: Settings, seed: int) -> Network:
    table = Standardized(rows, is_relative=settings.annealed_loss == "relative", seed=seed)
    units, outputs = _layers(table, settings, seed, rows.count // 3) if rows.count > 2 else ([], [])
    best = min(outputs, key=lambda output: (output.error + 1e-14) * output.luck, default=None)
    units = _needed(units, best.signal, len(columns)) if best else []
    slopes = np.zeros(len(columns))
    slopes[table.linear] = table.line.slopes
    trend = Trend(table.line.intercept, slopes.tolist())
    if best and units:
        trend = _with_correction(trend, table, best.error / outputs[0].error, outputs[1].luck)
    return Network(columns, table.means.tolist(), table.scales.tolist(), *table.bounds, units, trend)


@np.errstate(all="ignore")
def _layers(
    table: Standardized, settings: Settings, seed: int, ranking_rows: int
) -> tuple[list[Unit], list[_Output]]:
    """Every unit that survived a layer, and the candidates for the output, of which the first is linear."""
    columns, power = len(table.means) - 1, 1 if settings.annealed_loss in ("absolute", "relative") else 2
    signals = np.array([0, 0, *table.paired, LINEAR])  # what each line holds
    # The linear model has seen the ranking rows, so it flatters itself and every unit that reads it.
    flattery = np.where(signals == LINEAR, table.line.optimism**2, 1)
    new, kept = len(signals) - FIRST_SIGNAL, len(signals) if settings.keep_inputs else FIRST_SIGNAL
    units, layers, outputs = list[Unit](), list[Layer](), list[_Output]()
    while len(layers) < settings.max_layers and (pairs := quadratics.pairs(len(signals), new)).size:
        sums = table.moments(layers, new)
        coefficients, errors = quadratics.solve_layer(sums, new)
        if settings.annealed_loss:
            errors = _anneal(table, layers, pairs, coefficients, errors, power, seed) ** (2 / power)
        if not layers:
            error = (
                quadratics.squared_error(sums, len(signals) - 1) if power == 2 else _linear_loss(table) ** 2
            )
            outputs.append(_Output(LINEAR, error * flattery[-1], 1))
        inherited = flattery[pairs].max(axis=0)
        errors = errors * inherited
        ranked = _survivors(errors, inherited > 1, settings.width)
        if not errors[ranked[0]] < (1 - LEAST_GAIN) * outputs[-1].error - 1e-14:
            break
        luck = math.exp((FIRST_LUCK + LATER_LUCK * len(layers)) / ranking_rows)
        outputs.append(_Output(first := columns + len(units), errors[ranked[0]], luck))
        layers.append(layer := Layer(pairs[:, ranked], coefficients[:, ranked], *table.bounds, kept))
        units += map(Unit, *signals[layer.inputs].tolist(), layer.coefficients.T.tolist(), strict=True)
        signals = np.concatenate([signals[:kept], np.arange(first, first + (new := len(ranked)))])
        flattery = np.concatenate([flattery[:kept], inherited[ranked]])
    return units, outputs


def _survivors(errors: np.ndarray, reads_linear: np.ndarray, width: int) -> np.ndarray:
    """The best units. At most half read the linear model, whose head start would crowd out the rest."""
    order = errors.argsort(kind="stable")
    reads_linear = reads_linear[order]
    best = order[~reads_linear | (reads_linear.cumsum() <= (width + 1) // 2)][:width]
    return best[: max(np.count_nonzero(errors[best] < np.inf), 1)]


def _with_correction(trend: Trend, table: Standardized, error_ratio: float, luck: float) -> Trend:
    """The less error a network leaves beside the linear model's, the more and the further it is trusted."""
    confidence = (1 - math.sqrt(error_ratio)) ** 4

    def widened(ends: np.ndarray, margin: float) -> Any:
        return (ends + confidence * margin * np.array([-1, 1]) * (ends[..., 1:] - ends[..., :1])).tolist()

    values, residuals = table.linear_ranges()
    return trend._replace(
        share=float(1 - (luck - 1) * error_ratio / (1 - error_ratio)),  # of its gain, that which is not luck
        limits=widened(table.line.optimism * residuals, RESIDUAL_MARGIN),
        ranges=widened(np.vstack([table.ranges.T[:-1], values]), RANGE_MARGIN),
    )


def _anneal(
    table: Standardized,
    layers: Sequence[Layer],
    pairs: np.ndarray,
    coefficients: np.ndarray,
    errors: np.ndarray,
    power: int,
    seed: int,
) -> np.ndarray:
    """Refit the most promising units in place, on a sample of rows, and give their mean losses."""
    chosen = np.resize(np.argsort(errors, kind="stable")[:ANNEALED_UNITS], ANNEALED_UNITS)  # one compile
    thirds = np.concatenate([table.sample.lines(layers), table.sample.weights], axis=1)

    def terms_of(lines: np.ndarray) -> tuple[Any, Any, Any]:
        return quadratics.monomials(*lines[pairs[:, chosen]]), lines[TARGET], lines[-1] / lines[-1].sum()

    fitting, ranking = terms_of(np.hstack([*thirds[:2, :, : ANNEALED_ROWS // 2]])), terms_of(thirds[2])
    key, losses = jax.random.key(seed + len(layers)), np.full(len(errors), np.inf)
    found = annealing.anneal(key, coefficients.T[chosen], *fitting, power=power)
    coefficients.T[chosen] = found
    losses[chosen] = annealing.mean_losses(found[:, None], *ranking, power)[:, 0]
    return losses


def _linear_loss(table: Standardized) -> float:
    """The linear model's mean absolute error on the sample's ranking rows."""
    lines = table.sample.lines([])[2]
    return float(np.average(np.abs(lines[-1] - lines[TARGET]), weights=table.sample.weights[2, 0]))


def _needed(units: list[Unit], output: int, columns: int) -> list[Unit]:
    """The output and the units that it depends on, renumbered."""
    needed = {output}
    for signal in range(output, columns - 1, -1):
        if signal in needed:
            needed.update(units[signal - columns][:2])
    numbers = {signal: at for at, signal in enumerate(sorted(s for s in needed if s >= columns), columns)}
    kept = [units[signal - columns] for signal in numbers]
    return [Unit(numbers.get(a, a), numbers.get(b, b), coefficients) for a, b, coefficients in kept]
