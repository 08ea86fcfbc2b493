"""The simple parts that products are made of, each with its cost and the powers that it may take."""

import itertools
from collections.abc import Iterator

import numpy as np

from jaxgp.formulas.algebra import add, call, divide, multiply, power, scale, subtract
from jaxgp.formulas.terms import MINUS, ONE, TWO, Term
from jaxgp.search.sample import Sample
from jaxgp_kernels.operators import OPERATORS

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
MOST_SIDELINED = 100
"""Among more columns than this, the many products of those out of focus would crowd out all others."""


def atoms_of(sample: Sample) -> Iterator[tuple[Term, float, dict]]:
    """Columns; sums and differences of two; and each function of a column or of a simple pair."""
    columns, focus, plain = sample.language.columns, sample.focus, {1: 0.0}
    sizes = np.sqrt(np.mean(sample.X**2, axis=0))
    for index, column in enumerate(columns):
        is_lost = index not in focus and len(columns) > MOST_SIDELINED
        yield column, 0.0 if index in focus else SIDELINED, {1: 3.0} if is_lost else COLUMN_POWERS
    yield from _own_atoms(sample, sizes)
    for index in focus:
        x, size = columns[index], float(sizes[index])
        if size > 0:
            yield add(x, ONE if 0.1 < size < 10 else Term(size / 2)), 2.2, {-1: 0.0, -2: 1.2}
            for sign in (1, -1):
                yield _apply("exp", scale(sign / size, x)), 2.6, plain
            unitless = scale(1 / size, x) if sample.language.unit_of(x) else x
            yield _apply("log", _apply("abs", unitless)), 2.0, ATOM_POWERS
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


def _own_atoms(sample: Sample, sizes: np.ndarray) -> Iterator[tuple[Term, float, dict]]:
    """The user's operators on columns, and on simple pairs of them."""
    columns = [sample.language.columns[index] for index in sample.focus]
    scaled = [scale(1 / float(sizes[at] or 1), x) for at, x in zip(sample.focus, columns, strict=True)]
    pairs = list(itertools.permutations(columns, 2))
    for operator in sample.language.own:
        if operator.arity == 2:
            yield from ((call(operator, *pair), 2.0, ATOM_POWERS) for pair in pairs)
            continue
        joined = [join(*pair) for pair in pairs for join in (multiply, divide, subtract)]
        for operands, cost in (columns, 1.5), (scaled, 2.4), ({u.shape: u for u in joined}.values(), 2.9):
            yield from ((call(operator, u), cost, {1: 0.0, -1: 1.0}) for u in operands)


def _waves(angle: Term, cost: float) -> Iterator[tuple[Term, float, dict]]:
    for name in ("sin", "cos"):
        yield _apply(name, angle), cost, {1: 0.0, 2: 0.9, -1: 1.5}


def _apply(name: str, term: Term) -> Term:
    return call(OPERATORS[name], term)
