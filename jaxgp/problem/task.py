"""What a search is asked for."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from jaxgp.formulas.nodes import Nodes
from jaxgp.formulas.rules import Rules
from jaxgp.problem.objective import Objective
from jaxgp.problem.table import Rows, Table
from jaxgp_kernels.losses import SQUARED, Loss
from jaxgp_kernels.operators import Operator


@dataclass(frozen=True)
class Task:
    """A table to fit, and the limits within which to fit it."""

    X: np.ndarray
    y: np.ndarray
    operators: tuple[Operator, ...]
    max_size: int
    weights: np.ndarray | None = None
    population_size: int | None = None
    """In place of the strategy's own."""
    deadline: float = math.inf
    """When to stop, on the clock of `time.monotonic`."""
    loss: Loss = field(default_factory=lambda: SQUARED)
    """A pytree. With the next two, it binds the default search and the finish."""
    rules: Rules = field(default_factory=Rules)
    guesses: Sequence[Nodes] = ()
    objective: Callable[[Rows, Loss], Objective] = Objective
    """What fits the default search's formulas to some of the rows."""

    @functools.cached_property
    def table(self) -> Table:
        return Table(self.X, self.y, self.weights)
