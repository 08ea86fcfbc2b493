"""What every search is: a start, a step, and the formulas that it has to show."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxgp.fitting.rows import Rows
from jaxgp.formulas.nodes import Node, Nodes
from jaxgp.formulas.rules import Rules
from jaxgp_kernels.losses import Loss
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
    loss: Loss | None = None
    """A pytree, or None for squared error. With the next two, it binds the default search and the finish."""
    rules: Rules = field(default_factory=Rules)
    guesses: Sequence[Nodes] = ()

    @functools.cached_property
    def rows(self) -> Rows:
        return Rows(self.X, self.y, self.weights)


class Report(NamedTuple):
    """How the search stands after a step."""

    best_loss: ArrayLike
    """In the strategy's own measure, where less is better."""
    mean_loss: ArrayLike = math.nan
    """Of the formulas at hand that are finite."""
    diversity: ArrayLike = math.nan
    """The share of the formulas at hand whose losses are distinct."""
    is_solved: ArrayLike = False
    """No formula could be better, so the search ends."""
    is_stalled: ArrayLike = False
    """More steps are unlikely to help, so the search ends unless it was given a budget to use."""


class Strategy(NamedTuple):
    init: Callable[[Array, Task], Any]
    """`(key, task) -> state`"""
    step: Callable[[Array, Any], tuple[Any, Report]]
    """`(key, state) -> (state, report)`"""
    best: Callable[[Any], list[Sequence[Node]]]
    """`state -> formulas`: the best so far, of various sizes, with the favourite last."""
    generations: int
    """How many steps to take when no budget is given."""
    operators: str = "+ - * /"
    max_size: int = 31
    """With `operators`, what a task gets unless the user says otherwise."""
    freeze: Callable[[Any], dict[str, Any] | None] | None = None
    """`state -> arrays` for a checkpoint, or None between the points at which there can be one."""
    thaw: Callable[[Any, dict[str, Any]], Any] | None = None
    """`(first state, arrays) -> state`. Without these two, the state must be a pytree of arrays."""
