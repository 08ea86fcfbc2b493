"""Fits many different models at once, each of whose parameters may stand in several places."""

from collections.abc import Sequence

import numpy as np

from jaxgp.fitting.levenberg_marquardt import Sums, levenberg_marquardt
from jaxgp.fitting.normal_equations import population_sums
from jaxgp.genomes.packing import capacity_of, packed, with_numbers
from jaxgp.problem.model import Model
from jaxgp.problem.table import Rows, Table
from jaxgp_kernels.damping import Stop
from jaxgp_kernels.losses import Loss


def fit_models(
    models: Sequence[Model], starts: Sequence[np.ndarray], data: Table | Rows, loss: Loss, stop: Stop
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each model's parameters and its summed loss, by Levenberg-Marquardt."""
    formulas = [model.nodes for model in models]
    population = packed(formulas, data.X.shape[1], [node for nodes in formulas for node in nodes])
    capacity, most = capacity_of(population), max(1, *map(len, starts))
    ties, padded = np.zeros((len(models), most + 1, capacity + 1)), np.zeros((len(models), most))
    for at, (model, start) in enumerate(zip(models, starts, strict=True)):
        ties[at, [*model.places, -1], [*range(len(model.places)), -1]] = 1  # the residual is the last line
        padded[at, : len(start)] = start

    def sums(chosen: np.ndarray, parameters: np.ndarray) -> Sums:
        numbers = np.einsum("mp,mpn->mn", parameters, ties[chosen, :-1, :-1])
        trials = population[chosen]
        losses, grams = population_sums(with_numbers(trials, numbers), data, loss, capacity)
        return losses, ties[chosen] @ grams @ ties[chosen].mT

    fits = levenberg_marquardt(sums, padded, stop)
    return [values[: len(start)] for values, start in zip(fits.parameters, starts, strict=True)], fits.losses
