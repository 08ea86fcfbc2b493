"""Exponents as fitted numbers, which turns a choice among countless products into a smooth descent."""

from collections.abc import Iterator, Sequence

import numpy as np

from jaxgp.fitting.linear import geometric_mean, safe_log
from jaxgp.formulas.algebra.arithmetic import call, combination, multiply, power, scale
from jaxgp.formulas.algebra.rewriting import rebuilt, subterms
from jaxgp.formulas.algebra.terms import ABS, EXP, LOG, Call, Column, Term, as_term
from jaxgp.formulas.nodes import Exact, substituted
from jaxgp.genomes.packing import CAPACITY, LENGTH, unpacked
from jaxgp.problem.table import Rows
from jaxgp.search.sample import Sample
from jaxgp_kernels.operators import OPERATORS

ROUNDINGS = (0.5, 0.12, 0.02)
"""How far an exponent may be moved to a round one: all the way, a little, or hardly."""
HEATS = ((25, 1e-3, 2), (100, 1e-4, 1))
"""Steps and tolerance of fitting, and how many times the formulas asked for go on."""


class FreeExponents:
    """Fits `Π |x|**a` as `exp(Σ a log|x|)`, with centred logarithms as further columns."""

    def __init__(self, sample: Sample) -> None:
        self.columns = [column for column in sample.focus if not sample.grammar.has_zero[column]]
        objective, width = sample.objective, sample.X.shape[1]
        wider = objective.on(
            Rows(np.column_stack([sample.X, sample.logs[:, self.columns]]), objective.y, objective.weights)
        )
        self.sample = Sample(sample.grammar, wider, sample.focus, sample.settings).aimed_at(
            sample.y, sample.root_weights
        )
        self._logs = [as_term(Column(width + at, False)) for at in range(len(self.columns))]
        centres = safe_log(sample.X[:, self.columns]).mean(axis=0).tolist()
        logs = [
            (OPERATORS["-"], LOG, ABS, column, centre)
            for column, centre in zip(self.columns, centres, strict=True)
        ]
        self._meanings = [*[(column,) for column in range(width)], *logs]

    def power_law(self, exponents: Sequence[float]) -> Term:
        return call(EXP, combination(map(float, exponents), self._logs))

    def loosened(self, formula: Term, rng: np.random.Generator) -> list[Term]:
        """The formula with the exponents of as many of its products open to fitting as there is room for."""
        room = (CAPACITY - len(formula.numbers)) // (len(self.columns) + 1)
        turns = iter(rng.permutation(sum(len(term.summands) == 1 for term in subterms(formula))).tolist())

        def loosen(term: Term) -> Term:
            is_chosen = next(turns, room) < room
            return (
                multiply(scale(1.0, term), self.power_law([1e-3] * len(self.columns))) if is_chosen else term
            )

        return [rebuilt(formula, loosen)] if self.columns and room > 0 else []

    def fitted(self, terms: Sequence[Term], count: int) -> list[Term]:
        """The best `count` after fitting, in the table's own columns, with their exponents rounded."""
        grammar = self.sample.grammar
        spelled = [grammar.spell_freely(term) for term in terms if len(term.numbers) <= CAPACITY]
        if not (spelled := [nodes for nodes in spelled if len(nodes) <= LENGTH]):
            return []
        population = grammar.pack(spelled)
        for steps, tolerance, times in HEATS:
            population, errors = self.sample.objective.fit(population, steps, tolerance)
            best = np.argsort(errors, kind="stable")[: times * count]
            if not len(population := population[best[errors[best] < np.inf]]):
                return []
        best_terms = [
            grammar.read(substituted(unpacked(population, at), *self._meanings))
            for at in range(len(population))
        ]
        return [rounded for term in best_terms for rounded in roundings(self.sample, term)]


def roundings(sample: Sample, term: Term) -> Iterator[Term]:
    rounded = [_with_round_exponents(sample, term, reach) for reach in ROUNDINGS]
    yield from {variant.shape: variant for variant in rounded}.values()


def _with_round_exponents(sample: Sample, term: Term, reach: float) -> Term:
    """Fitted exponents within `reach` of a half or a whole number made that, and the scale kept."""

    def round_off(term: Term) -> Term:
        powers = [Term(term.coefficient)]
        for base, exponent in term.factors:
            new, inner = exponent, as_term(base)
            if type(exponent) is not Exact and abs(exponent) < 100:
                is_signed = isinstance(base, Call) and base.operator is ABS
                halves = not is_signed and abs(exponent % 1 - 0.5) < 0.15
                nearest = round(2 * exponent) / 2 if halves else round(exponent)
                if abs(nearest - exponent) <= reach or is_signed:
                    powers.append(Term(geometric_mean(sample.values(inner), exponent - nearest)))
                    new, inner = Exact(nearest), base.terms[0] if is_signed else inner
            powers.append(power(inner, new))
        return multiply(*powers) if len(powers) > 1 + len(term.factors) else term

    return rebuilt(term, round_off)
