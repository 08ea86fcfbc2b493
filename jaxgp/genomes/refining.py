"""Fits the constants of a whole population at once."""

from typing import Any

from jax.typing import ArrayLike

from jaxgp.genomes.population import Population
from jaxgp.genomes.scoring import as_table
from jaxgp_kernels.backends import by_descent, by_least_squares
from jaxgp_kernels.losses import Loss, squared_error


def refine(
    population: Population,
    X: ArrayLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    loss: Loss | None = None,
    optimizer: Any = None,
    steps: int | None = None,
) -> Population:
    """The population with its constants fitted; no formula comes back worse than it went in.

    Squared error is minimised by at most `steps` (30) of Levenberg-Marquardt. Given a differentiable
    `loss(prediction, target)` or an optax `optimizer`, it takes `steps` (300) of that, or of Adam.
    Pure, and usable inside a caller's `jit`.
    """
    table = as_table(population, X, y, weights)
    problem = population.tokens, population.constants.astype(table[0].dtype), table
    if loss is None and optimizer is None:
        constants = by_least_squares(*problem, 30 if steps is None else steps, encoding=population.encoding)
    else:
        method = loss or squared_error, optimizer, 300 if steps is None else steps
        constants = by_descent(*problem, *method, encoding=population.encoding)
    return population.with_genes(population.tokens, constants)
