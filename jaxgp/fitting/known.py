"""Fits the parameters of a given formula from a start."""

import numpy as np

from jaxgp.fitting.levenberg_marquardt import Sums, levenberg_marquardt
from jaxgp.fitting.linear import is_ill_conditioned, whitening
from jaxgp.fitting.normal_equations import fit_model, model_sums
from jaxgp.formulas.evaluation import linearize
from jaxgp.problem.losses import on_rows
from jaxgp.problem.model import Model
from jaxgp.problem.table import Rows, Table
from jaxgp_kernels.damping import Stop
from jaxgp_kernels.losses import Loss, is_squared

SAMPLED_ROWS = 16_384
MOST_STEPS, MOST_PASSES, TOLERANCE = 10_000, 500, 1e-15
DAMPINGS = (1e-3, 1.0, 1e3)
"""To start with. A bold descent can leap onto a plateau, and a timid one can crawl into a valley."""


@np.errstate(all="ignore")
def fit_parameters(
    model: Model, start: np.ndarray, table: Table, sample: Rows, bounds: tuple, loss: Loss
) -> tuple[np.ndarray, bool]:
    """The best values near the start, and whether they have converged. Most steps need only the sample."""
    starts = np.tile(start, (len(DAMPINGS), 1))
    trials = fit_model(model, starts, sample, loss, Stop(MOST_STEPS, 1e-12), bounds=bounds, damping=DAMPINGS)
    # Of equally good fits, such as those that differ in the sign of a width, the nearest is the one meant.
    best = trials.parameters[~(trials.losses > (least := trials.losses.min()) + 1e-9 * abs(least))]
    distances = np.sum(np.abs(best - start) / (np.abs(best) + np.abs(start) + 1e-300), axis=1)
    starts = np.array([best[distances.argmin()], start])
    losses, grams = model_sums(model, starts, table, loss)
    if not np.isfinite(losses).any():
        raise ValueError("The formula or its loss is not finite on every row at the start; try another start")
    steps = MOST_PASSES if table.count > len(sample.y) else MOST_STEPS
    stop = Stop(
        20 if is_ill_conditioned(grams[losses.argmin(), :-1, :-1]) else steps,
        TOLERANCE if is_squared(loss) else 1e-9,  # a loss with a kink converges only linearly
    )
    # Little damping from the outset, or the directions that the rows hardly determine would not move.
    fit = fit_model(model, starts[[losses.argmin()]], table, loss, stop, bounds=bounds, damping=1e-12)
    if is_ill_conditioned(fit.grams[0, :-1, :-1]):
        return _whitened_fit(model, fit.parameters[0], table, sample, bounds, loss)
    return fit.parameters[0], bool(fit.has_converged[0])


def _whitened_fit(
    model: Model, start: np.ndarray, table: Table, sample: Rows, bounds: tuple, loss: Loss
) -> tuple[np.ndarray, bool]:
    """In mixes of the parameters whose Jacobian is orthonormal, as that of a polynomial in years is not."""
    jacobian = model.ties @ linearize(model.filled(start).nodes, sample.X, np.sqrt(sample.weights)).jacobian
    is_free = (start > bounds[0]) & (start < bounds[1])
    mixes = whitening(jacobian * is_free[:, None])[0] * is_free

    def sums(_: np.ndarray, moves: np.ndarray) -> Sums:
        parameters = start + moves[0] @ mixes

        def of_chunk(chunk: Rows) -> tuple:
            formula = linearize(model.filled(parameters).nodes, chunk.X)
            losses, roots, residuals = on_rows(loss, formula.prediction, chunk.y)
            lines = np.vstack([mixes @ model.ties @ formula.jacobian * roots, residuals])
            return chunk.weights @ losses, lines * chunk.weights @ lines.T

        total, gram = table.total(of_chunk, size=SAMPLED_ROWS)
        is_inside = ((parameters >= bounds[0]) & (parameters <= bounds[1])).all()
        return np.array([total if is_inside else np.inf]), gram[None]

    fit = levenberg_marquardt(sums, np.zeros((1, len(mixes))), Stop(100, TOLERANCE), damping=1e-9)
    return start + fit.parameters[0] @ mixes, bool(fit.has_converged[0])
