"""What every search is: a start, a step, and the formulas that it has to show."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jax import Array
from jax.typing import ArrayLike

from jaxgp.formulas.nodes import Node
from jaxgp.problem.task import Task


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
    close: Callable[[Any], None] | None = None
    """Called with the last state, however the search ends, to let go of any workers."""
    holds_out: bool = False
    """Whether it leaves the table's held-out rows alone, so that their error can be reported."""
