"""Fits the parameters of a given formula from a start, and says how sure they are."""

import numpy as np

from jaxgp.fitting.descent import descend
from jaxgp.fitting.losses import on_rows
from jaxgp.fitting.rows import Chunk, Rows
from jaxgp.fitting.slopes import is_ill_conditioned, values_and_slopes, whitening
from jaxgp.fitting.template import Template
from jaxgp.fitting.uncertainty import SampledFit, Uncertainty
from jaxgp_kernels.losses import Loss

MOST_STEPS, TOLERANCE, SAMPLED_ROWS = 10_000, 1e-15, 16_384
CAUTIONS = (1e-3, 1.0, 1e3)
"""First dampings. A bold descent can leap onto a plateau, and a timid one can crawl into a valley."""


@np.errstate(all="ignore")
def fit_parameters(
    template: Template, start: np.ndarray, rows: Rows, bounds: tuple, loss: Loss | None
) -> tuple[np.ndarray, bool]:
    """The best values near the start, and whether they have converged. Most steps need only a sample."""
    sample = rows.sample(SAMPLED_ROWS)
    trials = template.fit(
        np.tile(start, (len(CAUTIONS), 1)), sample, bounds, loss, MOST_STEPS, 1e-12, CAUTIONS
    )
    # Of equally good fits, such as those that differ in the sign of a width, the nearest is the one meant.
    best = trials.numbers[~(trials.losses > (least := trials.losses.min()) + 1e-9 * abs(least))]
    distances = np.sum(np.abs(best - start) / (np.abs(best) + np.abs(start) + 1e-300), axis=1)
    starts = np.array([best[distances.argmin()], start])
    losses, grams = template.sums(starts, rows, loss)
    if not np.isfinite(losses).any():
        raise ValueError("The formula or its loss is not finite on every row at the start; try another start")
    start, is_long = starts[losses.argmin()], rows.count > SAMPLED_ROWS
    steps = 20 if is_ill_conditioned(grams[losses.argmin(), :-1, :-1]) else 500 if is_long else MOST_STEPS
    tolerance = TOLERANCE if loss is None else 1e-9  # a loss with a kink converges only linearly
    # Little damping from the outset, or the directions that the rows hardly determine would not move.
    fit = template.fit(start[None], rows, bounds, loss, steps, tolerance, damping=1e-12)
    if is_ill_conditioned(fit.grams[0, :-1, :-1]):
        return _whitened_fit(template, fit.numbers[0], rows, sample, bounds, loss)
    return fit.numbers[0], bool(fit.has_converged[0])


def _whitened_fit(
    template: Template, start: np.ndarray, rows: Rows, sample: Chunk, bounds: tuple, loss: Loss | None
) -> tuple[np.ndarray, bool]:
    """In mixes of the parameters whose slopes are orthonormal, as those of a polynomial in years are not."""
    lines = SampledFit(template.filled(start), rows, sample, template.ties).slopes * np.sqrt(sample.weights)
    is_free = (start > bounds[0]) & (start < bounds[1])
    mixes = whitening(lines * is_free[:, None])[0] * is_free

    def measure(_: np.ndarray, moves: np.ndarray) -> tuple:
        parameters = start + moves[0] @ mixes

        def of_chunk(chunk: Chunk) -> tuple:
            values, slopes = values_and_slopes(template.filled(parameters), chunk.X)
            losses, roots, residuals = on_rows(loss, values, chunk.y)
            lines = np.vstack([mixes @ template.ties @ slopes * roots, residuals])
            return chunk.weights @ losses, lines * chunk.weights @ lines.T

        total, gram = rows.total(of_chunk)
        is_inside = ((parameters >= bounds[0]) & (parameters <= bounds[1])).all()
        return np.array([total if is_inside else np.inf]), gram[None]

    fit = descend(measure, np.zeros((1, len(mixes))), 100, TOLERANCE, damping=1e-9)
    return start + fit.numbers[0] @ mixes, bool(fit.has_converged[0])


@np.errstate(all="ignore")
def uncertainty_of(template: Template, values: np.ndarray, rows: Rows, loss: Loss | None) -> Uncertainty:
    """Under squared error the user's weights are taken for right, as is usual for a known formula."""
    fit = SampledFit(template.filled(values), rows, rows.sample(SAMPLED_ROWS), template.ties)
    uncertainty = Uncertainty.of_least_squares(template.sums(values[None], rows)[1][0], fit)
    return uncertainty if loss is None else uncertainty.under_uneven_noise(fit).under(loss, fit)
