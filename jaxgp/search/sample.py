"""Some weighted rows of the table, on which formulas are fitted and compared."""

import copy
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxgp.fitting.batches import Batch
from jaxgp.fitting.rows import Chunk
from jaxgp.formulas.algebra import add, call, from_nodes, scale
from jaxgp.formulas.nodes import Node
from jaxgp.formulas.rewriting import factored
from jaxgp.formulas.terms import ABS, LOG, Base, Term, values_of
from jaxgp.search.language import Candidate, Language
from jaxgp.search.linear import nearest_multiple, safe_log
from jaxgp.search.objectives import OtherLoss, SquaredError
from jaxgp_kernels.backends import BATCH
from jaxgp_kernels.cpu.least_squares import least_squares
from jaxgp_kernels.cpu.threads import in_batches
from jaxgp_kernels.tiles import Tiles


class Fits(NamedTuple):
    batch: Batch
    losses: np.ndarray
    """As variances."""


class Sample:
    """Given a `focus`, the columns to combine, formulas may also use each column's centred `log|x|`."""

    def __init__(
        self, language: Language, objective: SquaredError, rows: Chunk, focus: Sequence[int] = ()
    ) -> None:
        X, y, weights, _ = rows
        self.language, self.objective, self.focus = language, objective, list(focus)
        self.X, self.y, self.weights = X, y, weights / weights.sum()
        self.root_weights = np.sqrt(self.weights)
        self._meanings = list(language.columns)
        if focus:
            logs = safe_log(X)
            centres = logs.mean(axis=0)
            self.logs = logs - centres
            self.X = X = np.column_stack([X, self.logs])
            pairs = zip(language.columns, centres.tolist(), strict=True)
            self._meanings += [add(call(LOG, call(ABS, column)), Term(-centre)) for column, centre in pairs]
        # So few rows are quickest on the CPU, also beside an accelerator.
        fixed = Tiles.padded(X, y, weights), objective.for_kernel(y, weights)
        self._tiles, self._loss = jax.device_put(fixed, jax.local_devices(backend="cpu")[0])

    def fit(self, formulas: Sequence[Sequence[Node]], steps: int, tolerance: float) -> Fits:
        return self.refit(Batch.of(formulas, self.language.own), steps, tolerance)

    def refit(self, batch: Batch, steps: int, tolerance: float) -> Fits:
        def kernel(tokens: Any, constants: Any) -> tuple:
            shape: dict[str, Any] = {"encoding": batch.encoding, "capacity": batch.capacity}
            return least_squares(tokens, constants, self._tiles, steps, tolerance, self._loss, **shape)

        constants, losses = in_batches(kernel, batch.tokens, batch.constants, BATCH)
        return Fits(batch._replace(constants=constants), self.objective.as_variance(losses))

    def read(self, fits: Fits, index: int) -> Term:
        """One of the fitted formulas, simplified."""
        return factored(from_nodes(fits.batch.nodes(index), self._meanings))

    def candidates(self, terms: Sequence[Term], steps: int = 30, tolerance: float = 1e-6) -> list[Candidate]:
        """Those of the terms that are allowed and finite, fitted."""
        if not (terms := self.language.admitted(terms)):
            return []
        fits = self.fit([self.language.spell(term) or () for term in terms], steps, tolerance)
        return self.candidates_from(fits, range(len(terms)))

    def candidates_from(self, fits: Fits, indices: Iterable[int]) -> list[Candidate]:
        read = [
            (self.read(fits, index), float(fits.losses[index]))
            for index in indices
            if fits.losses[index] < math.inf
        ]
        sound = [(term, loss) for term, loss in read if math.isfinite(sum(term.numbers))]
        return [
            self.language.candidate(form, loss)
            for term, loss in sound
            for form in self.language.admitted([term], 1e-9)
        ]

    def values(self, part: Term | Base, known: dict | None = None) -> np.ndarray:
        return values_of(part, self.X, {} if known is None else known)

    def aimed_at(self, y: np.ndarray, root_weights: np.ndarray) -> "Sample":
        """A view of the same rows with another target, for linear algebra. Fitting keeps the old one."""
        view, is_defined = copy.copy(self), np.isfinite(y * root_weights)
        view.y, view.root_weights = np.where(is_defined, y, 0), np.where(is_defined, np.abs(root_weights), 0)
        view.weights = view.root_weights**2 / np.sum(view.root_weights**2)
        return view

    def around(self, term: Term) -> "Sample":
        """The view in which least squares stands for the loss, for formulas near this one."""
        if not isinstance(self.objective, OtherLoss):
            return self
        y, roots = self.objective.near(self.values(term), self.y)
        view = self.aimed_at(y, self.root_weights * roots)
        return view if np.isfinite(view.weights.sum()) else self

    def rescaled(self, term: Term) -> Term:
        """The multiple of a term that is nearest the target."""
        return scale(
            nearest_multiple(self.values(term) * self.root_weights, self.y * self.root_weights), term
        )
