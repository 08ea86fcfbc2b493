"""Fits the named parameters of a given formula, each of which may stand in several places."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxgp.fitting.batches import Batch
from jaxgp.fitting.descent import Descent, descend
from jaxgp.fitting.rows import Chunk, Rows
from jaxgp.fitting.uncertainty import SampledFit, Uncertainty
from jaxgp.formulas.formula import Formula, numbered_columns
from jaxgp.formulas.nodes import Exact, Nodes
from jaxgp_kernels.losses import Loss

MOST_STEPS, TOLERANCE, SAMPLED_ROWS = 10_000, 1e-15, 16_384
CAUTIONS = (1e-3, 1.0, 1e3)
"""First dampings. A bold descent can leap onto a plateau, and a timid one can crawl into a valley."""


@dataclass(frozen=True)
class Template:
    """A formula whose columns count the table's `width` columns, and after them the parameters."""

    nodes: Nodes
    width: int

    @functools.cached_property
    def places(self) -> list[int]:
        """The parameter that stands in each place, in the order of reading."""
        return [node - self.width for node in self.nodes if type(node) is int and node >= self.width]

    def filled(self, parameters: np.ndarray) -> Nodes:
        """With numbers for the parameters; those that were written out stay exact."""
        return tuple(
            Exact(node)
            if isinstance(node, float)
            else float(parameters[node - self.width])
            if type(node) is int and node >= self.width
            else node
            for node in self.nodes
        )

    def sums(self, parameters: np.ndarray, rows: Rows | Chunk, loss: Loss | None = None) -> tuple:
        """Losses and normal equations for each line of `parameters`."""
        batch = Batch.of([self.filled(parameters[0])], self.nodes).take(np.zeros(len(parameters), int))
        ties = np.zeros((batch.capacity + 1, parameters.shape[1] + 1))
        ties[range(len(self.places)), self.places] = ties[-1, -1] = 1
        batch = batch.with_numbers(
            np.pad(parameters[:, self.places], [(0, 0), (0, batch.capacity - len(self.places))])
        )
        losses, grams = batch.sums(rows, loss) if isinstance(rows, Chunk) else batch.sums_over(rows, loss)
        return losses, ties.T @ grams @ ties

    def fit(
        self,
        starts: np.ndarray,
        rows: Rows | Chunk,
        bounds: tuple,
        loss: Loss | None,
        steps: int,
        tolerance: float,
        damping: Any = 1e-3,
    ) -> Descent:
        def measure(_: np.ndarray, parameters: np.ndarray) -> tuple:
            return self.sums(parameters, rows, loss)

        return descend(measure, starts, steps, tolerance, damping=damping, bounds=bounds)


def fit_parameters(
    template: Template, start: np.ndarray, rows: Rows, bounds: tuple, loss: Loss | None
) -> tuple[np.ndarray, bool]:
    """The best values near the start, and whether they have converged. Most steps need only a sample."""
    sample = rows.take(np.sort(rows.draw(SAMPLED_ROWS)))
    trials = template.fit(
        np.tile(start, (len(CAUTIONS), 1)), sample, bounds, loss, MOST_STEPS, 1e-12, CAUTIONS
    )
    # Of equally good fits, such as those that differ in the sign of a width, the nearest is the one meant.
    best = trials.numbers[~(trials.losses > (least := trials.losses.min()) + 1e-9 * abs(least))]
    distances = np.sum(np.abs(best - start) / (np.abs(best) + np.abs(start) + 1e-300), axis=1)
    starts = np.array([best[distances.argmin()], start])
    if not np.isfinite(losses := template.sums(starts, rows, loss)[0]).any():
        raise ValueError("The formula or its loss is not finite on every row at the start; try another start")
    # Little damping from the outset, or the directions that the rows hardly determine would not move.
    steps = max(MOST_STEPS * SAMPLED_ROWS // max(rows.count, SAMPLED_ROWS), 200)
    fit = template.fit(starts[[losses.argmin()]], rows, bounds, loss, steps, TOLERANCE, damping=1e-12)
    return fit.numbers[0], bool(fit.has_converged[0])


@np.errstate(all="ignore")
def uncertainty_of(template: Template, values: np.ndarray, rows: Rows, loss: Loss | None) -> Uncertainty:
    """Under squared error the user's weights are taken for right, as is usual for a known formula."""
    uncertainty = Uncertainty.of_least_squares(template.sums(values[None], rows)[1][0], rows)
    if loss is None:
        return uncertainty
    sample = rows.take(np.sort(rows.draw(SAMPLED_ROWS)))
    predictions = Formula(template.filled(values), numbered_columns(rows.width))(sample.X)
    fit = SampledFit(
        rows, sample, predictions, lambda part: template.sums(values[None], part)[1][0, :-1, :-1]
    )
    return uncertainty.under_uneven_noise(fit).under(loss, fit)
