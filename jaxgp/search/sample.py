"""The weighted rows that an episode works on."""

import copy
import functools
import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from jaxgp.fitting.linear import Vector, nearest_multiple, safe_log, solve
from jaxgp.formulas.algebra.arithmetic import combination, scale
from jaxgp.formulas.algebra.terms import Term
from jaxgp.formulas.evaluation import values_of
from jaxgp.formulas.nodes import Nodes
from jaxgp.problem.objective import Objective
from jaxgp.problem.table import Rows
from jaxgp.search.settings import Settings
from jaxgp.selection.grammar import Candidate, Grammar


class Sample:
    """`y` and the weights pose a least-squares problem for linear algebra. Fitting uses the objective."""

    def __init__(
        self,
        grammar: Grammar,
        objective: Objective,
        focus: Sequence[int],
        settings: Settings,
        floor: float = 0,
    ) -> None:
        """`focus` has the columns to combine freely. Errors under `floor` are within the noise of `y`."""
        self.grammar, self.objective, self.focus, self.settings = grammar, objective, list(focus), settings
        self.floor = floor
        self.X, self.y, self.root_weights = objective.X, objective.y, objective.root_weights

    @property
    def is_distilled(self) -> bool:
        """Whether `y` has the values of a formula that leaves only noise, so that no fit can be exact."""
        return self.floor > 0

    @functools.cached_property
    def logs(self) -> Float[np.ndarray, "rows columns"]:
        """Each column's `log|x|`, less its mean."""
        return (logs := safe_log(self.X)) - logs.mean(axis=0)

    def values(self, term: Term) -> Vector:
        return values_of(self.grammar.spell_freely(term), self.X)

    def candidates(self, terms: Sequence[Term]) -> list[Candidate]:
        """Those of the terms that are allowed and finite, fitted."""
        return self.grammar.fitted(list(map(self.grammar.spell, self.grammar.allowed(terms))), self.objective)

    def description_length(self, candidate: Candidate, most_rows: float = math.inf) -> float:
        """In nats, from the error and the cost alone."""
        return min(len(self.y), most_rows) / 2 * math.log(candidate.error + 1e-300) + candidate.cost

    def aimed_at(self, y: Vector, root_weights: Vector) -> Sample:
        """The same rows with another target for linear algebra."""
        view, is_defined = copy.copy(self), np.isfinite(y * root_weights)
        view.y, view.root_weights = np.where(is_defined, y, 0), np.where(is_defined, np.abs(root_weights), 0)
        return view

    def with_target(
        self, y: Vector, root_weights: Vector, focus: Sequence[int], X: np.ndarray | None = None
    ) -> Sample:
        """The same rows as another problem, for fitting too."""
        view = self.aimed_at(y, root_weights)
        weights = (view.root_weights / view.root_weights.max()) ** 2
        rows = Rows(self.X if X is None else X, view.y, weights)
        floor = self.floor / (view.root_weights @ view.root_weights)
        return Sample(self.grammar, self.objective.on(rows), focus, self.settings, floor)

    def without_noise(self, leader: Nodes, evidence: float) -> Sample:
        """The rows with the values of a formula that leaves only noise on `evidence` rows.

        Its fit has averaged the noise out, so a few of these rows tell nearly all that the table does.
        """
        values = values_of(leader, self.X)
        objective = self.objective.on(Rows(self.X, values, self.objective.weights))
        floor = self.objective.error(values) / evidence
        return Sample(self.grammar.thrifty(), objective, self.focus, self.settings, floor)

    def near(self, nodes: Nodes) -> Sample:
        """The view in which least squares stands for the loss, for formulas near this one."""
        if self.objective.is_squared:
            return self
        return self.aimed_at(*self.objective.least_squares_near(values_of(nodes, self.X)))

    def combined(self, terms: Sequence[Term]) -> Term:
        """The combination of some terms that is nearest the target."""
        lines = np.array([self.values(term) * self.root_weights for term in terms])
        return combination(solve(lines, self.y * self.root_weights)[0].tolist(), terms)

    def rescaled(self, term: Term) -> Term:
        """The multiple of a term that is nearest the target."""
        return scale(
            nearest_multiple(self.values(term) * self.root_weights, self.y * self.root_weights), term
        )
