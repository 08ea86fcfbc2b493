"""Which formula the data support: the one that describes them, and itself, most briefly."""

import math

import numpy as np

from jaxgp.evolution.strategy import Task
from jaxgp.formulas.algebra import add, from_nodes
from jaxgp.formulas.formula import Formula, numbered_columns
from jaxgp.formulas.nodes import fitted_numbers
from jaxgp.formulas.rewriting import expanded, with_free_coefficient
from jaxgp.formulas.spelling import Nodes
from jaxgp.formulas.terms import Sum, Term
from jaxgp.search import noise
from jaxgp.search.cost import cost_of
from jaxgp.search.linear import orthonormal
from jaxgp.search.risk import Probes, optimism
from jaxgp.search.sample import Candidate, Language, Sample
from jaxgp.search.sites import freedoms_of, sites_of

MOST_ROWS = 4096
MOST_EVIDENCE = 2000
"""More rows than this buy no longer formula: past it, a node must cut the error by a fixed share."""
PINNED = 0.005
"""The relative standard error up to which a round coefficient is believed."""


class Judge:
    """Holds the table; or, of a long one, a fair sample and the rows that such a sample would miss."""

    def __init__(self, task: Task) -> None:
        self._task, self.language = task, Language(task)
        self._columns = numbered_columns(task.X.shape[1])
        rng = np.random.default_rng(0)
        self._fair_rows = self._rows = np.sort(
            rng.choice(len(task.y), min(len(task.y), MOST_ROWS), replace=False)
        )
        self._probes = Probes(task.X[self._rows], task.y[self._rows], rng)
        self._take(np.concatenate([task.X.argmin(axis=0), task.X.argmax(axis=0)]))

    def _take(self, rows: np.ndarray) -> None:
        task, self._rows = self._task, np.union1d(self._rows, rows)
        self.X, self.y = np.asfortranarray(task.X[self._rows]), task.y[self._rows]
        # A row of the fair sample stands for many, and a chosen one only for itself.
        self.weights = np.where(np.isin(self._rows, self._fair_rows), 1, len(self._fair_rows) / len(task.y))
        self.weights *= 1 if task.weights is None else task.weights[self._rows]
        self.sample = Sample(self.language, self.X, self.y, self.weights)
        self.floor = noise.loss_floor(self.y, self.weights)
        self.mean = float(np.average(self.y, weights=self.weights))
        self.spread = max(self.loss((self.mean,)), self.floor)

    def learn_from(self, nodes: Nodes) -> bool:
        """Take on any rows of the table where a formula fails far worse than here, and say if there were."""
        if len(self.y) == len(self._task.y):
            return False
        errors = np.nan_to_num(np.abs(Formula(nodes, self._columns)(self._task.X) - self._task.y), nan=np.inf)
        failures = np.flatnonzero(
            errors > 5 * errors[self._rows].max() + 1e4 * noise.tolerances(self.y).max()
        )
        if len(failures):
            self._take(failures[:: 1 + len(failures) // 32])
        return len(failures) > 0

    def values(self, nodes: Nodes) -> np.ndarray:
        return Formula(nodes, self._columns)(self.X)

    def loss(self, nodes: Nodes) -> float:
        return float(self.sample.weights @ (self.values(nodes) - self.y) ** 2)

    def is_exact(self, nodes: Nodes) -> bool:
        """Whether a formula leaves only rounding, on enough rows for that to be no accident."""
        numbers, formula = fitted_numbers(nodes), Formula(nodes, self._columns)
        if len(self.y) < 2 * numbers + 2 and len(nodes) > 1:
            return False
        return noise.is_exact(
            self.y, formula(self.X), numbers, lambda: formula(self.X * (1 + noise.ROUNDING))
        )

    def doubted(self, sample: Sample, candidate: Candidate) -> Candidate:
        """A candidate that was fitted on the sample, with the loss to expect on new rows."""
        doubt = optimism(sample, candidate.term) * self._probes.wildness(candidate.term, candidate.loss)
        return candidate._replace(loss=candidate.loss * doubt)

    def doubt(self, nodes: Nodes) -> float:
        """How many times larger a fitted formula's loss should be expected to be on new rows."""
        term = from_nodes(nodes, self.language.columns)
        return self._probes.wildness(term, self.loss(nodes)) * optimism(self.sample, term)

    def description_length(self, nodes: Nodes) -> float:
        """In nats, up to a constant. Each fitted number uses up one row of the evidence."""
        prediction, term = self.values(nodes), from_nodes(nodes, self.language.columns)
        if not np.isfinite(prediction).all():
            return math.inf
        if self.is_exact(nodes):
            variance = 1e-20 * self.floor
        else:
            variance = max(noise.likeliest_noise(self.y, prediction, self.weights)[1], 1e-10 * self.floor)
            variance *= self.doubt(nodes)
        spare_rows = max(min(len(self.y), MOST_EVIDENCE) - fitted_numbers(nodes) - 1, 0)
        # Among many columns more formulas fit by chance, so naming one costs more.
        naming = sum(type(node) is int for node in nodes) * max(math.log(len(self._columns) / 4), 0)
        share = variance / self.spread
        # Where many rows leave little unexplained, a law is at stake, and a chance term would spoil it.
        strictness = 1 + 0.25 * max(math.log(len(self.y) / 100), 0) * np.interp(share, [0.01, 0.05], [1, 0])
        return spare_rows / 2 * math.log(share) + float(strictness) * cost_of(term, nodes) + naming

    def without_coincidences(self, term: Term) -> Term:
        """The term with a fitted coefficient on each summand whose round one the data do not pin down.

        On a few noisy rows, `x**2` often fits about as well as `c*x**2`, but only thanks to the units.
        """
        sites = sites_of(self.sample, term)
        freedoms = orthonormal(np.array(freedoms_of(sites)).reshape(-1, len(self.y)))
        noise_level = math.sqrt(self.sample.weights @ (self.y - sites[0].values) ** 2 / len(self.y))

        def checked(summand: Term) -> Term:
            line = self.sample.root_weights * self.sample.values(summand)
            pull = np.linalg.norm(line - (freedoms @ line) @ freedoms)
            return summand if PINNED * pull > noise_level else with_free_coefficient(summand)

        summands = expanded(term).summands if isinstance(term.lone_base, Sum) else (term,)
        changed = tuple(map(checked, summands))
        return term if changed == summands else add(*changed)
