"""A formula that fits very well shows how the problem splits, even if its parts are only look-alikes."""

from typing import NamedTuple

import numpy as np

from jaxgp.fitting.linear import Vector, safe_log, solve
from jaxgp.formulas.algebra.arithmetic import multiply, power
from jaxgp.formulas.algebra.terms import Term
from jaxgp.formulas.evaluation import Linearization, linearize
from jaxgp.formulas.nodes import Exact, Nodes, columns_of
from jaxgp.search.sample import Sample

LEAST_SAVING = 8
"""The nodes that a part must have beyond the quantity that it is a curve of, to be worth another form."""
LEAST_NODES = 17
"""The same for a part in two columns."""
MOST_PARTS = 2
OFF_ONE_QUANTITY = 1e-3
"""The share of a curve's squared gradient that may point away from that of its quantity."""
STEADY_ROWS = 0.8
"""The share of rows whose elasticities are used. Near a zero or a pole they are huge."""
OFF_ONE_LINE, OFF_ROUND = 0.1, 0.12
"""How far elasticities may stray from one direction, as a share; and exponents from round numbers."""
POLE = 25
"""How many times further above a power law than nine rows in ten one must lie, to suggest a pole."""


class Similarity(NamedTuple):
    """`outside * f(group)` for two products of powers, the form that dimensional analysis gives a law."""

    outside: Term
    group: Term


class Part(NamedTuple):
    place: slice
    inner: Nodes
    """The quantity that it is a curve of; no nodes for a part in two columns."""
    target: Vector
    """What it should be, for the rest of the formula to be right."""
    root_weights: Vector


def long_parts(sample: Sample, nodes: Nodes) -> list[Part]:
    """The longest parts that are a curve of one quantity, or else are in two columns; the last first."""
    formula = linearize(nodes, sample.X, sample.root_weights)
    residual = sample.root_weights * (sample.y - formula.prediction)
    found: dict[int, Nodes] = {}
    for at, inner in _curves(formula, sample.X) or _surfaces(formula):
        if all(formula.ends[at] <= other or formula.ends[other] <= at for other in found):
            found[at] = inner
    return [
        Part(slice(at, formula.ends[at]), inner, formula.values[at] + residual / slope, slope)
        for at, inner in sorted(list(found.items())[:MOST_PARTS], reverse=True)
        for slope in [formula.adjoints[at]]
    ]


def similarities(sample: Sample, nodes: Nodes, rng: np.random.Generator) -> list[Similarity]:
    """Such a law's elasticities, the slopes of `log y` along each `log x`, vary along one line only."""
    formula, columns = linearize(nodes, sample.X), columns_of(nodes)
    if len(columns) < 2:
        return []
    lines = formula.slopes_along_logs()
    slopes = np.nan_to_num(np.array([lines[column] for column in columns]) / formula.prediction).T
    slopes = slopes[np.argsort(np.abs(slopes).max(axis=1))[: int(STEADY_ROWS * len(slopes))]].clip(-1e3, 1e3)
    mean = slopes.mean(axis=0)
    _, spreads, (line, *_) = np.linalg.svd(slopes - mean, full_matrices=False)
    inside = np.flatnonzero(np.abs(line) > OFF_ROUND * np.abs(line).max())
    line *= rng.choice([-1, 1]) / np.abs(line[inside]).min()
    if not (spreads[1:].sum() < OFF_ONE_LINE * spreads[0] and _are_round(line)):
        return []

    def product(exponents: np.ndarray) -> Term:
        bases = [sample.grammar.columns[column] for column in columns]
        return multiply(*map(power, bases, map(Exact, (2 * exponents).round() / 2)))

    # Any power of the group could stand outside. The plainest choices leave one of its columns out.
    outsides = [product(rest) for at in inside if _are_round(rest := mean - line * mean[at] / line[at])]
    return [Similarity(each, product(line)) for each in {o.shape: o for o in outsides}.values()]


def has_poles(X: np.ndarray, y: Vector) -> bool:
    lines = np.vstack([np.ones(len(y)), safe_log(X.T)])
    left = safe_log(y) - solve(lines, safe_log(y))[0] @ lines
    return bool(y.all() and left.max() - np.quantile(left, 0.9) > np.log(POLE))


def _are_round(exponents: np.ndarray) -> bool:
    return bool(np.abs(exponents - (2 * exponents).round() / 2).max() < OFF_ROUND)


def _curves(formula: Linearization, X: np.ndarray) -> list[tuple[int, Nodes]]:
    """Subtrees whose gradient is parallel to that of a much shorter one within them, the longest first."""
    nodes, starts, ends = formula.nodes, np.arange(len(formula.nodes)), np.array(formula.ends)
    is_use = np.array([[type(node) is int and node == column for column in columns_of(nodes)] for node in nodes])
    pulls = (is_use * X[:, columns_of(nodes)].std(axis=0))[..., None] * formula.adjoints[:, None]
    is_within = (starts[:, None] <= starts) & (starts < ends[:, None])
    gradients = np.tensordot(is_within, pulls, axes=1).transpose(2, 0, 1)
    squares = np.vecdot(gradients, gradients)
    along = ((gradients @ gradients.mT) ** 2 / (squares[:, None] + 1e-300)).sum(axis=0)
    is_parallel = along > (1 - OFF_ONE_QUANTITY) * squares.sum(axis=0)[:, None]
    savings = (is_within & is_parallel) * ((ends - starts)[:, None] - (ends - starts))
    inners, order = savings.argmax(axis=1), np.argsort(-savings.max(axis=1), kind="stable")
    longest = [at for at in order.tolist() if savings[at].max() >= LEAST_SAVING]
    return [(at, tuple(nodes[inners[at] : ends[inners[at]]])) for at in longest]


def _surfaces(formula: Linearization) -> list[tuple[int, Nodes]]:
    subtrees = [formula.nodes[at:end] for at, end in enumerate(formula.ends)]
    narrow = [at for at, nodes in enumerate(subtrees) if len(nodes) >= LEAST_NODES and len(columns_of(nodes)) <= 2]
    return [(at, ()) for at in sorted(narrow, key=lambda at: -len(subtrees[at]))]
