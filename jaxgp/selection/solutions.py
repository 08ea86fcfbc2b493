"""Solutions of a problem with groups or a template, and the front of them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxgp.formulas.nodes import Nodes
from jaxgp.selection.front import LEAST_GAIN

LEADERS = 5
"""How many of the best are kept besides the front."""
LAW_SHARE = 0.02
"""The most of the variance that a solution may leave, for what is left to be taken for a law's noise."""


class Solution(NamedTuple):
    parts: tuple[Nodes, ...]
    """The formulas that were searched for."""
    numbers: np.ndarray
    """The values of each group, or a template's named numbers."""
    loss: float
    length: float
    """The description length."""

    @property
    def form(self) -> tuple:
        return tuple("c" if type(node) is float else repr(node) for part in self.parts for node in part)

    @property
    def size(self) -> int:
        return sum(map(len, self.parts))


def pareto(solutions: Sequence[Solution], sizes: Sequence[float]) -> list[int]:
    """By size, the solutions that fit better than every simpler one, less any that would hide the first."""
    front: list[int] = []
    for at in sorted(range(len(solutions)), key=lambda at: (sizes[at], solutions[at].length)):
        size, loss = sizes[at], solutions[at].loss
        hides = at and (size == sizes[0] or (size < sizes[0] and loss <= solutions[0].loss))
        if not hides and (not front or (size > sizes[front[-1]] and loss < solutions[front[-1]].loss)):
            front.append(at)
    return front


def survivors(solutions: Sequence[Solution]) -> list[Solution]:
    """The best of each form, for the leaders and the front, with the best first."""
    ranked = sorted((each for each in solutions if each.length < math.inf), key=lambda each: -each.length)
    ranked = sorted({each.form: each for each in ranked}.values(), key=lambda each: each.length)
    front = pareto(ranked, [each.size for each in ranked])
    return [each for at, each in enumerate(ranked) if at < LEADERS or at in front]


def is_overfitted(solution: Solution, choice: Solution, rows: int) -> bool:
    """Whether a solution larger than the choice gains too little to be worth showing."""
    if solution.size <= choice.size or min(solution.loss, choice.loss) <= 0:
        return False
    further = LEAST_GAIN * (solution.size - choice.size) + max(solution.numbers.size - choice.numbers.size, 0)
    return rows / 2 * math.log(choice.loss / solution.loss) < further or 3 * solution.numbers.size > rows
