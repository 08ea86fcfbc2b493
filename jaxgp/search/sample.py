"""Some weighted rows of the table, on which formulas are fitted and compared."""

import copy
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import jax
import numpy as np

from jaxgp.evolution.strategy import Task
from jaxgp.formulas.algebra import add, call, from_nodes, scale
from jaxgp.formulas.nodes import Node
from jaxgp.formulas.rewriting import factored
from jaxgp.formulas.spelling import Nodes, Speller
from jaxgp.formulas.terms import ABS, LOG, Base, Column, Term, as_term, values_of
from jaxgp.genomes.population import decode, encode
from jaxgp.search.cost import cost_of
from jaxgp.search.linear import nearest_multiple, safe_log
from jaxgp_kernels.backends import BATCH
from jaxgp_kernels.cpu.least_squares import least_squares
from jaxgp_kernels.cpu.threads import in_batches
from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.operators import OPERATORS
from jaxgp_kernels.tiles import Tiles

# One shape of everything, with every operator, makes one compile serve nearly every table.
LENGTH, CAPACITY = 128, 23
ENCODING = Encoding()
ANY_SPELLING = Speller(OPERATORS.values())


class Language:
    """What a task's formulas may be made of."""

    def __init__(self, task: Task) -> None:
        self.spell = Speller(task.operators)
        self.max_size = task.max_size
        self.columns = [as_term(Column(i, bool(least >= 0))) for i, least in enumerate(task.X.min(axis=0))]
        self.has_zero = (task.X == 0).any(axis=0)

    def cost(self, term: Term) -> float:
        return self.candidate(term).cost

    def candidate(self, term: Term, loss: float = math.inf) -> "Candidate":
        nodes = self.spell(term) or ()
        return Candidate(term, nodes, cost_of(term, nodes), loss)

    def allows(self, term: Term) -> bool:
        return 0 < len(self.spell(term) or ()) <= self.max_size


class Candidate(NamedTuple):
    term: Term
    nodes: Nodes
    cost: float
    loss: float


class Sample:
    """Given a `focus`, the columns to combine, formulas may also use each column's centred `log|x|`."""

    def __init__(
        self, language: Language, X: np.ndarray, y: np.ndarray, weights: np.ndarray, focus: Sequence[int] = ()
    ) -> None:
        self.language, self.X, self.y, self.weights = language, X, y, weights / weights.sum()
        self.root_weights = np.sqrt(self.weights)
        self._meanings = list(language.columns)
        self.focus = list(focus)
        if focus:
            logs = safe_log(X)
            centres = logs.mean(axis=0)
            self.logs = logs - centres
            self.X = X = np.column_stack([X, self.logs])
            pairs = zip(language.columns, centres.tolist(), strict=True)
            self._meanings += [add(call(LOG, call(ABS, column)), Term(-centre)) for column, centre in pairs]
        self._tiles = jax.device_put(Tiles.padded(X, y, weights))

    def fit(self, formulas: Sequence[Sequence[Node]], steps: int, tolerance: float) -> "Fits":
        length = max(LENGTH, 1 << (max(map(len, formulas)) - 1).bit_length())
        return self._fit(*encode(formulas, ENCODING, length), steps, tolerance)

    def refit(self, fits: "Fits", chosen: np.ndarray, steps: int, tolerance: float) -> "Fits":
        return self._fit(fits.tokens[chosen], fits.constants[chosen], steps, tolerance)

    def _fit(self, tokens: np.ndarray, constants: np.ndarray, steps: int, tolerance: float) -> "Fits":
        def kernel(tokens: np.ndarray, constants: np.ndarray) -> tuple:
            capacity = CAPACITY if tokens.shape[1] == LENGTH else tokens.shape[1] // 2
            return least_squares(
                tokens, constants, self._tiles, steps, tolerance, encoding=ENCODING, capacity=capacity
            )

        return Fits(tokens, *in_batches(kernel, tokens, constants, BATCH))

    def read(self, fits: "Fits", index: int) -> Term:
        """One of the fitted formulas, simplified."""
        return factored(from_nodes(fits.nodes(index), self._meanings))

    def candidates(self, terms: Sequence[Term], steps: int = 30, tolerance: float = 1e-6) -> list[Candidate]:
        """Those of the terms that are allowed and finite, fitted."""
        terms = [term for term in terms if self.language.allows(term)]
        if not terms:
            return []
        fits = self.fit([self.language.spell(term) or () for term in terms], steps, tolerance)
        return self.candidates_from(fits, range(len(terms)))

    def candidates_from(self, fits: "Fits", indices: Iterable[int]) -> list[Candidate]:
        read = [
            (self.read(fits, index), float(fits.losses[index]))
            for index in indices
            if fits.losses[index] < math.inf
        ]
        sound = [(t, loss) for t, loss in read if self.language.allows(t) and math.isfinite(sum(t.numbers))]
        return [self.language.candidate(term, loss) for term, loss in sound]

    def values(self, part: Term | Base, known: dict | None = None) -> np.ndarray:
        return values_of(part, self.X, {} if known is None else known)

    def aimed_at(self, y: np.ndarray, root_weights: np.ndarray) -> "Sample":
        """A view of the same rows with another target, for stage one. Fitting still aims at the old one."""
        view, is_defined = copy.copy(self), np.isfinite(y * root_weights)
        view.y, view.root_weights = np.where(is_defined, y, 0), np.where(is_defined, np.abs(root_weights), 0)
        view.weights = view.root_weights**2 / np.sum(view.root_weights**2)
        return view

    def rescaled(self, term: Term) -> Term:
        """The multiple of a term that is nearest the target."""
        return scale(
            nearest_multiple(self.values(term) * self.root_weights, self.y * self.root_weights), term
        )


class Fits(NamedTuple):
    tokens: np.ndarray
    constants: np.ndarray
    losses: np.ndarray

    def nodes(self, index: int) -> Nodes:
        return tuple(decode(self.tokens[index], self.constants[index], ENCODING))
