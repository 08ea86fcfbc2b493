"""What a search knows between episodes, and what each step of an episode adds to it."""

import math
from typing import Any, NamedTuple

from jaxgp.formulas.nodes import Nodes, fitted_numbers
from jaxgp.formulas.records import from_record, to_record
from jaxgp.search.archive import ParetoArchive
from jaxgp.search.settings import Settings
from jaxgp.selection.criterion import Criterion
from jaxgp.selection.grammar import Candidate, Grammar

OBVIOUS_SIZE = 12
"""Nodes, with a fitted number as five, up to which an exact fit can hardly have a shorter form."""
LEAST_PATIENCE = 2
"""So that episodes of two kinds get a turn."""


class Review(NamedTuple):
    """An episode's best formulas on the criterion's rows, with the errors to expect on new ones."""

    members: tuple[Candidate, ...] = ()
    leader: Nodes = ()
    """The formula that would be chosen."""
    length: float = math.inf
    """The leader's description length."""
    is_noisy: bool = False
    """Whether the leader's residuals look like noise."""


class Step(NamedTuple):
    finalists: list[Nodes]
    """What the episode has to show, should the search end here. Its favourite is last."""
    error: float
    """The favourite's, on the criterion's rows."""
    errors: list[float]
    """Of the formulas that the step found, on the episode's own rows."""
    solution: Candidate | None = None
    """A new exact fit of the criterion's rows."""
    is_plain: bool = False
    """Whether a short law leaves only noise, so that more search is unlikely to help."""
    review: Review | None = None
    """Only the last step has one."""


class Standing(NamedTuple):
    best: Review = Review()
    least_error: float = math.inf
    solution: Candidate | None = None
    steps_left: float = math.inf
    """To look for a shorter form of the solution."""
    fruitful: int = 0
    idle: int = 0
    """Episodes that have improved the leader, and how many in a row have not."""

    def after(self, step: Step, criterion: Criterion, settings: Settings) -> Standing:
        new = self._replace(least_error=min(self.least_error, step.error), steps_left=self.steps_left - 1)
        if step.solution and not (self.solution and self.solution.cost <= step.solution.cost):
            new = new._replace(solution=step.solution, steps_left=steps_of_doubt(step.solution))
        if not (review := step.review):
            return new
        members = ParetoArchive(
            criterion.rounding_error, settings, self.best.members + review.members
        ).members
        is_fruitful = review.length < self.best.length - settings.progress
        return new._replace(
            best=min(self.best, review, key=lambda each: each.length)._replace(members=tuple(members)),
            fruitful=self.fruitful + (is_fruitful and bool(self.best.leader)),
            idle=0 if is_fruitful else self.idle + 1,
        )

    def patience(self, rows: int, settings: Settings) -> float:
        """How many fruitless episodes in a row end a search with no budget."""
        share = min(rows / settings.patient_rows, 1) if self.best.is_noisy else 1
        full = settings.patience + settings.patience_gained * self.fruitful
        return max(share * full, min(full, LEAST_PATIENCE))

    def record(self) -> list[Any]:
        """As plain data."""
        members = [
            member and [to_record(member.nodes), *member[1:]]
            for member in (self.solution, *self.best.members)
        ]
        return [members, to_record(self.best.leader), self.best[2:], self.least_error, *self[3:]]

    @classmethod
    def from_record(cls, record: list[Any], grammar: Grammar) -> Standing:
        def nodes(plain: list[Any]) -> Nodes:
            return from_record(plain, len(grammar.columns), grammar.own) if plain else ()

        members, leader, figures, least_error, *counts = record
        solution, *members = [member and Candidate(nodes(member[0]), *member[1:]) for member in members]
        return cls(Review(tuple(members), nodes(leader), *figures), least_error, solution, *counts)


def steps_of_doubt(solution: Candidate) -> int:
    """A long exact fit may be a roundabout form of a short one, so the search goes on for a while."""
    return min(max(len(solution.nodes) + 4 * fitted_numbers(solution.nodes) - OBVIOUS_SIZE, 0) ** 2 // 24, 60)
