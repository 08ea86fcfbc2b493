"""Two to four power laws with free exponents, joined in the simplest ways."""

import numpy as np

from jaxgp.fitting.linear import geometric_mean
from jaxgp.formulas.algebra.arithmetic import add, divide, from_nodes, multiply, scale
from jaxgp.formulas.algebra.terms import ONE, Term
from jaxgp.genomes.packing import CAPACITY
from jaxgp.search.dictionaries.atoms import pattern
from jaxgp.search.sample import Sample
from jaxgp.search.seeds.exponents import FreeExponents
from jaxgp.search.seeds.power_laws import InLogarithms
from jaxgp.selection import prior

MOST_LAWS, FINALISTS = 4, 10
EXPONENT_SPREAD = 0.4


def skeletons(sample: Sample, rng: np.random.Generator) -> list[Term]:
    """The best fits from random starts near the best power law: sums, their ratios, and laws times curves."""
    logs, free = InLogarithms(sample), FreeExponents(sample)
    if not (columns := free.columns):
        return []
    overall = logs.exponents()[[logs.columns.index(column) for column in columns]]
    spread = np.maximum(sample.logs[:, columns].std(axis=0), 0.5)
    grammar = sample.grammar
    sample = free.sample
    most = max(min(MOST_LAWS, CAPACITY // (len(columns) + 1)), 2)
    signed = [column for column in columns if not grammar.columns[column].is_positive]
    curves = [*prior.CURVES, *[f"{operator}(z)" for operator in grammar.own if operator.arity == 1] * 3]

    def law(centre: np.ndarray) -> Term:
        exponents = centre + rng.normal(0, EXPONENT_SPREAD, len(columns)) / spread
        odd = [column for column in signed if rng.random() < 0.4]
        for column in odd:  # an odd power keeps the column's sign
            exponents[columns.index(column)] -= 1
        signs = [scale(geometric_mean(sample.X[:, column], -1), grammar.columns[column]) for column in odd]
        return multiply(free.power_law(exponents), *signs)

    def small() -> Term:
        return scale(float(rng.choice([-0.2, 0.5, 1.0])), law(0 * overall))

    def total(laws: int) -> Term:
        return sample.combined([law(overall) for _ in range(laws)] + [ONE] * int(rng.random() < 0.2))

    def bent() -> Term:
        return multiply(
            law(overall), from_nodes(pattern(str(rng.choice(curves)), "z", grammar.own), [small()])
        )

    kinds = {
        lambda: total(int(rng.integers(2, most + 1))): 0.3,
        lambda: sample.rescaled(
            divide(law(overall), add(ONE, *[small() for _ in range(rng.integers(1, most))]))
        ): 0.15,
        lambda: sample.rescaled(divide(total(2), add(ONE, small()))): 0.1,
        lambda: sample.rescaled(bent()): 0.45,
    }
    drawn = rng.choice(len(kinds), sample.settings.skeletons, p=list(kinds.values()))
    return free.fitted([list(kinds)[kind]() for kind in drawn], FINALISTS)
