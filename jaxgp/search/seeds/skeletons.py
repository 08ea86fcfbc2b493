"""Two to four power laws with free exponents, joined in the simplest ways."""

import numpy as np

from jaxgp.fitting.batches import CAPACITY
from jaxgp.formulas.algebra import add, divide, multiply, scale
from jaxgp.formulas.terms import ONE, Term
from jaxgp.search.exponents import loose_power_law
from jaxgp.search.linear import solve, typical
from jaxgp.search.sample import Sample
from jaxgp.search.seeds.power_laws import InLogarithms
from jaxgp.search.shapes import curves

STARTS = 128


def skeletons(sample: Sample, rng: np.random.Generator) -> list[Term]:
    """Random starts near the best power law: sums, ratios of sums, and laws times curves."""
    columns = [column for column in sample.focus if not sample.language.has_zero[column]]
    if not columns:
        return []
    logs = InLogarithms(sample)
    overall = logs.exponents()[[logs.columns.index(column) for column in columns]]
    spread = np.maximum(sample.logs[:, columns].std(axis=0), 0.5)
    signed = [column for column in columns if not sample.language.columns[column].is_positive]
    bends = curves(sample.language.own)
    most = min(4, CAPACITY // (len(columns) + 1))

    def law(centre: np.ndarray) -> Term:
        exponents = centre + rng.normal(0, 0.4, len(columns)) / spread
        odd = [column for column in signed if rng.random() < 0.4]
        for column in odd:  # an odd power keeps the column's sign
            exponents[columns.index(column)] -= 1
        signs = [scale(typical(sample.X[:, c], -1), sample.language.columns[c]) for c in odd]
        return multiply(loose_power_law(sample, columns, exponents), *signs)

    def small() -> Term:
        return scale(float(rng.choice([-0.2, 0.5, 1.0])), law(0 * overall))

    def total(laws: int) -> Term:
        parts = [law(overall) for _ in range(laws)] + [ONE] * int(rng.random() < 0.2)
        lines = np.array([sample.values(part) * sample.root_weights for part in parts])
        return add(*map(scale, solve(lines, sample.y * sample.root_weights)[0].tolist(), parts))

    def start() -> Term:
        kind = rng.random()
        if kind < 0.3:
            return total(int(rng.integers(2, max(most, 2) + 1)))
        if kind < 0.45:
            below = add(ONE, *[small() for _ in range(rng.integers(1, max(most, 2)))])
            return sample.rescaled(divide(law(overall), below))
        if kind < 0.55:
            return sample.rescaled(divide(total(2), add(ONE, small())))
        curve = bends[rng.integers(len(bends))]
        return sample.rescaled(multiply(law(overall), curve(small())))

    return [start() for _ in range(STARTS)]
