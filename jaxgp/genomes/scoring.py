"""The values and the errors of a population. Both are pure, and usable inside a caller's `jit`."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float

from jaxgp.genomes.population import Population
from jaxgp_kernels import backends
from jaxgp_kernels.losses import Loss, squared_error
from jaxgp_kernels.process import require_unforked
from jaxgp_kernels.sharding import Arrays, mesh_of, place, place_rows


def evaluate(population: Population, X: ArrayLike) -> Float[Array, "formulas rows"]:
    """Every formula's value on every row; NaN or infinity where it is undefined."""
    X = _checked_features(population, X)
    X = place(X) if mesh_of(X) is None else X
    constants = _as_array(population.constants, X.dtype)
    return backends.values(population.tokens, constants, X, encoding=population.encoding)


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
    table = as_table(population, X, y, weights)
    constants = _as_array(population.constants, table[0].dtype)
    return backends.mean_losses(population.tokens, constants, table, loss, encoding=population.encoding)


def as_table(population: Population, X: ArrayLike, y: ArrayLike, weights: ArrayLike | None) -> Arrays:
    """The table on the devices in use, in the wider precision of `X` and the population."""
    X = _checked_features(population, X)
    y = _checked_column("y", y, X)
    return place_rows(X, y, None if weights is None else _checked_column("weights", weights, X))


def _checked_features(population: Population, X: ArrayLike) -> Any:
    require_unforked()
    table = _as_array(X)
    if table.ndim != 2 or table.shape[1] != population.n_features:
        raise ValueError(f"X must have the shape (rows, {population.n_features}), not {table.shape}")
    if not len(table):
        raise ValueError("X has no rows")
    wider = jnp.promote_types(table.dtype, population.constants.dtype)
    return _as_array(table, jax.dtypes.canonicalize_dtype(wider))


def _checked_column(name: str, values: ArrayLike, X: Any) -> Any:
    column = _as_array(values, X.dtype)
    if column.shape not in ((len(X),), (len(X), 1)):
        raise ValueError(f"X has {len(X)} rows, but {name} has the shape {column.shape}")
    return column if column.ndim == 1 else column[:, 0]


def _as_array(values: ArrayLike, dtype: Any = None) -> Any:
    """A NumPy array stays on the host for now, since no single device may have room for it."""
    if isinstance(values, Array) and (dtype is None or values.dtype == dtype):
        return values  # `asarray` takes as long as scoring a small population
    return np.asarray(values, dtype) if isinstance(values, np.ndarray) else jnp.asarray(values, dtype)
