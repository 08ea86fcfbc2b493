"""Evolution only ranks formulas, so a long table is searched in float32 where that keeps what it says."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgp.evolution.state import State
from jaxgp.genomes.scoring import evaluate
from jaxgp.problem.task import Task

LEAST_ROWS = 10_000
"""With fewer, scoring is too small a part of a generation to be worth any digits."""
LARGEST = 1e9
"""The size of a column, or its inverse, up to which the square of a product of two is finite."""
LEAST_SPREAD = 1e-3
"""A column's range as a share of its size, from which four digits of the range are left."""
ROUNDINGS = 8
"""How far an exact formula may be off, in units of the precision."""


def needs_float64(task: Task) -> bool:
    """Whether the search stays in 64 bits. All hosts agree on it."""
    if not jax.enable_x64.value:
        return False
    if not isinstance(task.X, np.ndarray) or task.table.count < LEAST_ROWS:
        return True
    least, greatest = task.table.extremes[:2]
    size, spread = np.maximum(-least, greatest), greatest - least
    is_moderate = (size == 0) | (size > 1 / LARGEST) & (size < LARGEST)
    is_resolved = (spread == 0) | (spread > LEAST_SPREAD * size)
    return not (is_moderate & is_resolved).all() or not 1 / LARGEST < task.table.unit_weight < LARGEST


def is_exact(state: State) -> Array:
    """The best formula has no loss, or on a long table in float32, none but that of rounding."""
    (X, y, weights), best = state.table, state.champions.take(jnp.array([-1]))
    if X.dtype == jnp.float64 or len(X) < LEAST_ROWS:
        return best.losses[0] == 0
    counts = None if weights is None else weights > 0
    error = jnp.abs(evaluate(best.population, X)[0] - y)
    is_rounding = error <= ROUNDINGS * jnp.finfo(X.dtype).eps * (jnp.abs(y) + jnp.abs(y).mean(where=counts))
    return (best.losses[0] == 0) | is_rounding.all(where=counts)
