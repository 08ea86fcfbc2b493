"""A formula with named parameters, each of which may stand in several places."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxgp.fitting.batches import Batch
from jaxgp.fitting.descent import Descent, descend
from jaxgp.fitting.rows import Chunk, Rows
from jaxgp.formulas.nodes import Exact, Node, Nodes
from jaxgp_kernels.losses import Loss


@dataclass(frozen=True)
class Template:
    """A formula whose columns count the table's `width` columns, and after them the parameters."""

    nodes: Nodes
    width: int

    @functools.cached_property
    def places(self) -> list[int]:
        """The parameter that stands in each place, in the order of reading."""
        return [node - self.width for node in self.nodes if type(node) is int and node >= self.width]

    @functools.cached_property
    def ties(self) -> np.ndarray:
        """For each parameter, 1 at the places where it stands."""
        return np.eye(max(self.places) + 1)[:, self.places]

    def filled(self, parameters: np.ndarray) -> Nodes:
        """With numbers for the parameters; those that were written out stay exact."""
        nodes = (Exact(node) if isinstance(node, float) else node for node in self.nodes)
        values: dict[Node, float] = dict(enumerate(parameters.tolist(), self.width))
        return tuple(values.get(node, node) if type(node) is int else node for node in nodes)

    def sums(self, parameters: np.ndarray, rows: Rows | Chunk, loss: Loss | None = None) -> tuple:
        """Losses and normal equations for each line of `parameters`."""
        batch = Batch.of([self.filled(parameters[0])], self.nodes).take(np.zeros(len(parameters), int))
        ties = np.zeros((batch.capacity + 1, parameters.shape[1] + 1))
        ties[: len(self.places), :-1], ties[-1, -1] = self.ties.T, 1  # the residual is the last line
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
