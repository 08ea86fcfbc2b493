"""A formula with parameters, each of which may stand in several places."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from jaxgp.formulas.nodes import Exact, Nodes, fitted_numbers


@dataclass(frozen=True)
class Model:
    nodes: Nodes
    places: tuple[int, ...]
    """For each fitted number in the order of reading, the parameter that it stands for."""

    @classmethod
    def untied(cls, nodes: Nodes) -> Model:
        """Each fitted number is a parameter of its own."""
        return cls(nodes, tuple(range(fitted_numbers(nodes))))

    @classmethod
    def named(cls, nodes: Nodes, width: int) -> Model:
        """From parsed text, whose names count `width` columns and then the parameters. Its numbers stay."""
        places = {at: node - width for at, node in enumerate(nodes) if type(node) is int and node >= width}
        marked = (
            1.0 if at in places else Exact(n) if isinstance(n, float) else n for at, n in enumerate(nodes)
        )
        return cls(tuple(marked), tuple(places.values()))

    @functools.cached_property
    def ties(self) -> Float[np.ndarray, "parameters numbers"]:
        """For each parameter, 1 at the places where it stands."""
        return np.eye(max(self.places, default=-1) + 1)[:, list(self.places)]

    @property
    def parameters(self) -> Float[np.ndarray, " parameters"]:
        """The inverse of `filled`."""
        values = np.zeros(len(self.ties))
        values[list(self.places)] = [node for node in self.nodes if type(node) is float]
        return values

    def opened(self, columns: Mapping[int, int]) -> Nodes:
        """The formula with a column in place of each of some parameters."""
        places = iter(self.places)
        return tuple(columns.get(next(places), node) if type(node) is float else node for node in self.nodes)

    def filled(self, parameters: Float[np.ndarray, " parameters"]) -> Model:
        numbers = iter(parameters[list(self.places)].tolist())
        return Model(
            tuple(next(numbers) if type(node) is float else node for node in self.nodes), self.places
        )
