"""A bank of small formulas, evaluated once, and the search for those that best mend a fit."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from jaxgp.formulas.terms import Term
from jaxgp.search.linear import orthonormal
from jaxgp_kernels.matching import Matcher


class Question(NamedTuple):
    """Which `g` best explains `target` as `c * multiplier * g`, along with any mix of the `known` lines?"""

    target: np.ndarray
    multiplier: np.ndarray
    known: np.ndarray


class Answer(NamedTuple):
    entry: int
    loss: float
    """The squared residual that would be left, roughly."""


class Bank:
    """Entries in order of rising cost. Their values are scaled, and only the chosen are built as terms."""

    def __init__(
        self,
        values: np.ndarray,
        costs: np.ndarray,
        build: Callable[[int], Term],
        units: np.ndarray | float = 1.0,
    ) -> None:
        """`values` has a float32 column for each entry, in multiples of its `units`, and is overwritten."""
        sizes = np.maximum(values.max(axis=0), -values.min(axis=0))
        is_usable = np.isfinite(sizes) & (sizes > 1e-30)
        values[:, ~is_usable] = 0
        values /= np.where(is_usable, sizes, 1)
        self.values, self.costs = values, costs.astype(np.float32)
        self._matcher = Matcher(values, self.costs)
        self.sizes = sizes.astype(np.float64) * units
        """The largest size of each entry, which is 1 in `values`."""
        self._build, self._terms = build, dict[int, Term]()

    def __len__(self) -> int:
        return len(self.costs)

    def term(self, entry: int) -> Term:
        if entry not in self._terms:
            self._terms[entry] = self._build(entry)
        return self._terms[entry]

    def ask(
        self, questions: Sequence[Question], count: int, thrift: float, reach: int | None = None
    ) -> list[list[Answer]]:
        """The `count` best answers to each question, among the first `reach` entries.

        An entry that costs one more must leave a residual smaller by the factor `exp(thrift)`.
        """
        answers: list[list[Answer]] = [[] for _ in questions]
        posed = {at: _posed(question) for at, question in enumerate(questions)}
        sound = {at: fit for at, fit in posed.items() if fit is not None}
        if not sound or not len(self):
            return answers
        multipliers, residuals, bases, losses = zip(*sound.values(), strict=True)
        reach = min(reach or len(self), len(self))
        found = self._matcher.best(
            np.array(multipliers), np.array(residuals), list(bases), count, thrift, reach
        )
        for at, loss, matches in zip(sound, losses, found, strict=True):
            answers[at] = [Answer(entry, loss * left) for entry, left in matches]
        return answers


def _posed(question: Question) -> tuple[np.ndarray, np.ndarray, np.ndarray, float] | None:
    target, multiplier, known = question
    size = np.abs(multiplier).max()
    if not (size > 0 and np.isfinite(size + target.sum() + known.sum())):
        return None
    basis = orthonormal(known)
    residual = target - (basis @ target) @ basis
    loss = float(residual @ residual)
    return (multiplier / size, residual / np.sqrt(loss), basis, loss) if 0 < loss < np.inf else None
