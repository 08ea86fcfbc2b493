"""Formulas in the one shape that the fitting kernel is compiled for, and their sums over a table."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxgp.fitting.losses import lowered
from jaxgp.fitting.rows import Chunk, Rows
from jaxgp.formulas.custom import own_among
from jaxgp.formulas.nodes import Node, Nodes, fitted_numbers
from jaxgp.genomes.population import decode, encode
from jaxgp_kernels import backends
from jaxgp_kernels.encoding import CONSTANT, Encoding
from jaxgp_kernels.losses import Loss
from jaxgp_kernels.operators import OPERATORS
from jaxgp_kernels.padding import rounded_up

LENGTH, CAPACITY = 128, 23
"""Nodes and fitted numbers. With every operator, they make one compile serve nearly every formula."""


class Batch(NamedTuple):
    tokens: np.ndarray
    constants: np.ndarray
    encoding: Encoding
    capacity: int

    @classmethod
    def of(cls, formulas: Sequence[Sequence[Node]], operators: Iterable[Node] = ()) -> "Batch":
        """`operators` include any of the user's own."""
        encoding = Encoding((*OPERATORS.values(), *own_among(operators)))
        length = rounded_up(max(map(len, formulas)), LENGTH)
        most = max([fitted_numbers(nodes) for nodes in formulas if len(nodes) > 2 * CAPACITY], default=0)
        capacity = CAPACITY if most <= CAPACITY else rounded_up(most + 1) - 1
        return cls(*encode(formulas, encoding, length), encoding, capacity)

    def take(self, chosen: Sequence[int] | np.ndarray) -> "Batch":
        return self._replace(tokens=self.tokens[chosen], constants=self.constants[chosen])

    def nodes(self, index: int) -> Nodes:
        return tuple(decode(self.tokens[index], self.constants[index], self.encoding))

    @property
    def numbers(self) -> np.ndarray:
        """Each formula's fitted numbers in the order of reading, padded to the capacity."""
        return np.take_along_axis(self.constants, self._places, axis=1)

    def with_numbers(self, numbers: np.ndarray) -> "Batch":
        constants = self.constants.copy()
        np.put_along_axis(constants, self._places, numbers, axis=1)
        return self._replace(constants=np.where(self.tokens == CONSTANT, constants, self.constants))

    @property
    def _places(self) -> np.ndarray:
        return np.argsort(self.tokens != CONSTANT, axis=1, kind="stable")[:, : self.capacity]

    def sums(self, chunk: Chunk, loss: Loss | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Losses, and the products of the slopes and the residual, as weighted sums over the rows."""
        shape: dict[str, Any] = {"encoding": self.encoding, "capacity": self.capacity}
        loss = loss and lowered(loss, 0)  # the form that the search has compiled
        return backends.normal_equations(self.tokens, self.constants, *chunk[:3], loss, **shape)

    def sums_over(self, rows: Rows, loss: Loss | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The same over a whole table, of which only the columns in use are read."""
        used = np.unique(~self.tokens[self.tokens < 0])
        tokens = np.where(self.tokens < 0, ~np.searchsorted(used, ~self.tokens), self.tokens)
        narrow = self._replace(tokens=tokens.astype(self.tokens.dtype))
        return rows.total(lambda chunk: narrow.sums(chunk, loss), used.tolist())
