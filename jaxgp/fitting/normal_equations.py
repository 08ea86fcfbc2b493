"""Losses and normal equations as sums over some rows or a whole table, and the fits that they give."""

import math
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxgp.fitting.levenberg_marquardt import SLIGHT_DAMPING, Fits, Sums, levenberg_marquardt
from jaxgp.genomes.packing import capacity_of, numbers_of, packed, with_numbers
from jaxgp.genomes.population import Population
from jaxgp.problem.model import Model
from jaxgp.problem.table import Rows, Table
from jaxgp_kernels import backends
from jaxgp_kernels.damping import Stop
from jaxgp_kernels.losses import SQUARED, Loss

Data = Table | Rows | backends.HostRows


def population_sums(population: Population, data: Data, loss: Loss = SQUARED, capacity: int = 0) -> Sums:
    """Of a table, only the columns in use are read."""
    tokens: Any = population.tokens
    shape = {"encoding": population.encoding, "capacity": capacity or capacity_of(population)}

    def of_rows(rows: Rows | backends.HostRows) -> Sums:
        return backends.normal_equations(
            tokens, np.asarray(population.constants), _laid_out(rows), loss, **shape
        )

    if not isinstance(data, Table):
        return of_rows(data)
    used = np.unique(~tokens[tokens < 0])
    tokens = np.where(tokens < 0, ~np.searchsorted(used, ~tokens), tokens).astype(tokens.dtype)
    return data.total(of_rows, used.tolist())


def fit_population(
    population: Population, table: Table, loss: Loss, stop: Stop, deadline: float = math.inf
) -> tuple[Population, Fits]:
    """For formulas that are fitted to a sample already, so that each needs only a step or two."""

    def sums(chosen: np.ndarray, numbers: np.ndarray) -> Sums:
        return population_sums(with_numbers(population[chosen], numbers), table, loss, numbers.shape[1])

    fits = levenberg_marquardt(sums, numbers_of(population), stop, damping=SLIGHT_DAMPING, deadline=deadline)
    return with_numbers(population, fits.parameters), fits


def model_sums(
    model: Model, parameters: Float[np.ndarray, "trials parameters"], data: Data, loss: Loss = SQUARED
) -> Sums:
    trials = packed([model.nodes], data.X.shape[1], model.nodes)[np.zeros(len(parameters), int)]
    losses, grams = population_sums(with_numbers(trials, parameters[:, list(model.places)]), data, loss)
    ties = np.zeros((parameters.shape[1] + 1, grams.shape[1]))
    ties[:-1, : len(model.places)], ties[-1, -1] = model.ties, 1  # the residual is the last line
    return losses, ties @ grams @ ties.T


def fit_model(
    model: Model, starts: np.ndarray, data: Table | Rows, loss: Loss, stop: Stop, **options: Any
) -> Fits:
    """A fit from each start. The `options` are those of `levenberg_marquardt`."""
    rows = data if isinstance(data, Table) else _laid_out(data)
    return levenberg_marquardt(
        lambda _, trials: model_sums(model, trials, rows, loss), starts, stop, **options
    )


def _laid_out(rows: Rows | backends.HostRows) -> backends.HostRows:
    return backends.HostRows(*rows[:3]) if isinstance(rows, Rows) else rows
