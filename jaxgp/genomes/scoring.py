"""The values and the errors of a population. Both are pure, and usable inside a caller's `jit`."""

import functools

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float

from jaxgp.genomes.population import Population
from jaxgp_kernels.cpu import interpreter
from jaxgp_kernels.cpu.threads import across_cores
from jaxgp_kernels.losses import Loss


def squared_error(prediction: Array, target: Array) -> Array:
    return jnp.square(prediction - target)


def evaluate(population: Population, X: ArrayLike) -> Float[Array, "formulas rows"]:
    """Every formula's value on every row; NaN or infinity where it is undefined."""
    X = as_table(population, X)
    kernel = functools.partial(interpreter.values, X=X, encoding=population.encoding)
    constants = population.constants.astype(X.dtype)
    return across_cores(kernel, population.tokens, constants, work=population.tokens.size * len(X))


def fitness(
    population: Population,
    X: ArrayLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    loss: Loss = squared_error,
) -> Float[Array, " formulas"]:
    """Every formula's weighted mean loss: infinity if it is not finite on a row that has weight.

    `loss(prediction, target)` gives the loss of each row.
    """
    X = as_table(population, X)
    y, weights = as_column("y", y, X), None if weights is None else as_column("weights", weights, X)
    kernel = functools.partial(
        interpreter.mean_losses, X=X, y=y, weights=weights, encoding=population.encoding, loss=loss
    )
    constants = population.constants.astype(X.dtype)
    return across_cores(kernel, population.tokens, constants, work=population.tokens.size * len(X))


def as_table(population: Population, X: ArrayLike) -> Array:
    """`X` in the wider precision of it and the population."""
    X = jnp.asarray(X)
    if X.ndim != 2 or X.shape[1] != population.n_features:
        raise ValueError(f"X must have the shape (rows, {population.n_features}), not {X.shape}")
    if not len(X):
        raise ValueError("X has no rows")
    return X.astype(jnp.result_type(X, population.constants))


def as_column(name: str, values: ArrayLike, X: Array) -> Array:
    column = jnp.asarray(values, X.dtype)
    if column.shape not in ((len(X),), (len(X), 1)):
        raise ValueError(f"X has {len(X)} rows, but {name} has the shape {column.shape}")
    return column if column.ndim == 1 else column[:, 0]
