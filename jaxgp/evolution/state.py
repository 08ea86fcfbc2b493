"""What a generational search carries from one generation to the next."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxgp.genomes.population import Population


class Scored(NamedTuple):
    population: Any
    """What is inherited: a `Population`, or any pytree with a row for each individual."""
    losses: Float[Array, " formulas"]
    expressed: Population | None = None
    """The formulas that were scored, where they are not the genomes themselves."""

    def take(self, index: Array) -> Scored:
        return jax.tree.map(lambda rows: rows[index], self)

    def as_formulas(self) -> Scored:
        return self if self.expressed is None else Scored(self.expressed, self.losses)

    def join(self, other: Scored) -> Scored:
        return jax.tree.map(lambda *arrays: jnp.concatenate(arrays), self, other)

    def best(self, count: int) -> Scored:
        return self.take(jnp.argsort(self.losses)[:count])

    def best_by_size(self) -> Scored:
        """For each size from 1 to the length, the best formula that is no larger."""
        fits = self.population.sizes <= jnp.arange(1, self.population.length + 1)[:, None]
        return self.take(jnp.argmin(jnp.where(fits, self.losses, jnp.inf), axis=1))


class State(NamedTuple):
    current: Scored
    champions: Scored
    """The best ever seen at each size."""
    table: Any
    """`X`, `y` and the weights, on the devices in use. Rows that only fill a device up have no weight."""
    previous_best: Array
    """The least loss in the generation before the current one."""
