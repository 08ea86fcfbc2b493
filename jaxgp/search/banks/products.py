"""The bank of products: every product of powers of simple atoms, cheapest first."""

import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from jaxgp.formulas.algebra import add, call, divide, multiply, power, scale, subtract
from jaxgp.formulas.nodes import Exact
from jaxgp.formulas.terms import MINUS, ONE, TWO, Term
from jaxgp.search.banks.bank import Bank
from jaxgp.search.linear import typical
from jaxgp.search.sample import Sample
from jaxgp_kernels.operators import OPERATORS

MOST_FACTORS = 5
COLUMN_POWERS = {
    1: 1.0,
    -1: 1.05,
    2: 1.5,
    -2: 1.55,
    3: 2.3,
    -3: 2.5,
    0.5: 2.2,
    -0.5: 2.4,
    4: 2.8,
    -4: 3.2,
    5: 3.4,
}
ATOM_POWERS = {1: 0.0, 2: 0.7, -1: 0.7, -2: 1.6}
"""What each exponent costs: of a column, and on top of any other atom."""
SIDELINED = 1.6
"""The extra cost of a column that is not in focus."""


def product_bank(sample: Sample, learned: Sequence[Term], size: int) -> Bank:
    """The `size` cheapest products. The `learned` terms are atoms too."""
    pieces, atoms, costs, units, lines = [ONE], [0], [0.0], [1.0], [np.ones(len(sample.y))]
    for index, (atom, cost, powers) in enumerate(
        [*_atoms(sample), *[(atom, 1.8, ATOM_POWERS) for atom in learned]], start=1
    ):
        values = sample.values(atom)
        levels = len(np.unique(values[:64]))
        for exponent, extra in itertools.islice(powers.items(), 1 if levels <= 2 else None):
            line = values**exponent
            if np.isfinite(line).all() and _is_safe(sample, atom, exponent):
                piece = power(atom, Exact(exponent))
                if sample.language.allows(piece) and line.any():
                    pieces.append(piece)
                    atoms.append(index)
                    costs.append(cost + extra)
                    units.append(typical(line))
                    lines.append(line / units[-1])
    recipes, totals = _cheapest_products(tuple(atoms), tuple(costs), size)
    table = np.array(lines, np.float32)
    values = table[recipes[:, 0]]
    for factor in recipes.T[1:]:
        values *= table[factor]

    def build(entry: int) -> Term:
        return multiply(*[pieces[piece] for piece in recipes[entry]])

    return Bank(values.T, totals, build, np.array(units)[recipes].prod(axis=1))


def _is_safe(sample: Sample, atom: Term, exponent: float) -> bool:
    """Whether a column's power is also defined on the rows outside the sample."""
    language = sample.language
    if atom not in language.columns:
        return True
    has_pole = exponent < 0 and language.has_zero[language.columns.index(atom)]
    return not has_pole and (atom.is_positive or float(exponent).is_integer())


def _atoms(sample: Sample) -> Iterator[tuple[Term, float, dict]]:
    """Columns; sums and differences of two; and each function of a column or of a simple pair."""
    columns, focus, plain = sample.language.columns, sample.focus, {1: 0.0}
    sizes = np.sqrt(np.mean(sample.X**2, axis=0))
    for index, column in enumerate(columns):
        yield column, 0.0 if index in focus else SIDELINED, COLUMN_POWERS
    for index in focus:
        x, size = columns[index], float(sizes[index])
        if size > 0:
            yield add(x, ONE if 0.1 < size < 10 else Term(size / 2)), 2.2, {-1: 0.0, -2: 1.2}
            for sign in (1, -1):
                yield _apply("exp", scale(sign / size, x)), 2.6, plain
            yield _apply("log", _apply("abs", x)), 2.0, ATOM_POWERS
            yield _apply("abs", x) if not x.is_positive else _apply("tanh", scale(1.5 / size, x)), 3.0, plain
        if x.is_positive and 0.1 < sample.X[:, index].max() < 1:  # a share, whose complement is one too
            yield subtract(ONE, x), 1.7, ATOM_POWERS
            yield _apply("log", subtract(ONE, x)), 2.8, plain
        if 0.01 < size < 10:
            yield _apply("log", add(ONE, x)), 2.8, plain
        if 0.3 < size < 100:
            yield from _waves(x, 1.7)
            yield from _waves(scale(TWO, x), 3.2)
            yield _apply("exp", x), 2.4, {1: 0.0, -1: 0.0}
        if 0.3 < size < 10:
            yield from _waves(power(x, TWO), 3.2)
    for i, j in itertools.combinations(focus, 2):
        a, b = columns[i], columns[j]
        if 0.05 < sizes[i] / (sizes[j] + 1e-300) < 20:
            yield subtract(a, b), 2.3, {1: 0.0, 2: 0.2, -1: 0.7, -2: 1.6}
            yield add(a, b), 2.4, {-1: 0.0, 1: 0.2, 2: 1.0, -2: 1.6}
            yield _apply("log", divide(a, b)), 3.0, {1: 0.0, -1: 0.7}
            if 0.3 < sizes[i] < 100:
                yield from _waves(subtract(a, b), 2.9)
                yield from _waves(add(a, b), 3.6)
        for above, below in ((i, j), (j, i)):
            if 0.01 < sizes[above] / (sizes[below] + 1e-300) < 100:
                yield _apply("log", add(ONE, divide(columns[above], columns[below]))), 3.6, plain
        if 0.3 < sizes[i] * sizes[j] < 100:
            yield from _waves(multiply(a, b), 3.1)
            yield _apply("exp", scale(MINUS, multiply(a, b))), 3.1, plain


def _waves(angle: Term, cost: float) -> Iterator[tuple[Term, float, dict]]:
    for name in ("sin", "cos"):
        yield _apply(name, angle), cost, {1: 0.0, 2: 0.9, -1: 1.5}


def _apply(name: str, term: Term) -> Term:
    return call(OPERATORS[name], term)


@functools.lru_cache(16)
def _cheapest_products(
    atoms: tuple[int, ...], costs: tuple[float, ...], size: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each product, its pieces (padded with piece 0, the number one) and its cost."""
    atom, cost = np.array(atoms), np.array(costs)
    by_cost = np.argsort(cost, kind="stable")
    recipes, totals = np.zeros((1, MOST_FACTORS), int), np.zeros(1)
    for count in range(MOST_FACTORS):
        stems = np.flatnonzero((recipes > 0).sum(axis=1) == count)
        bar = totals[-1] if len(totals) == size else np.inf
        while True:  # lower the bar until the products to sort through are few
            affordable = np.searchsorted(cost[by_cost], bar - totals[stems], side="right")
            if affordable.sum() <= 8 * size * (count + 1):
                break
            bar = min(bar, totals[-1] + cost.max()) - 0.25
        stem = np.repeat(stems, affordable)
        piece = by_cost[np.arange(len(stem)) - np.repeat(np.cumsum(affordable) - affordable, affordable)]
        in_order = atom[piece] > atom[recipes[stem, max(count - 1, 0)]]
        grown = recipes[stem[in_order]]
        grown[:, count] = piece[in_order]
        recipes = np.concatenate([recipes, grown])
        totals = np.concatenate([totals, (totals[stem] + cost[piece])[in_order]])
        kept = np.argsort(totals, kind="stable")[:size]
        recipes, totals = recipes[kept], totals[kept]
    return recipes, totals
