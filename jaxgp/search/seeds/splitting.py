"""A formula that fits very well shows how the problem splits, even if its parts are only look-alikes."""

from typing import NamedTuple

import numpy as np

from jaxgp.fitting.linear import Vector, safe_log, solve
from jaxgp.formulas.evaluation import Linearization, linearize
from jaxgp.formulas.nodes import Nodes, columns_of
from jaxgp.search.sample import Sample

LEAST_SAVING = 8
"""The nodes that a part must have beyond the quantity that it is a curve of, to be worth another form."""
LEAST_NODES = 17
"""The same for a part in two columns."""
MOST_PARTS = 2
OFF_ONE_QUANTITY = 1e-3
"""The share of a curve's squared gradient that may point away from that of its quantity."""
POLE = 25
"""How many times further above a power law than nine rows in ten one must lie, to suggest a pole."""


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


def has_poles(X: np.ndarray, y: Vector) -> bool:
    lines = np.vstack([np.ones(len(y)), safe_log(X.T)])
    left = safe_log(y) - solve(lines, safe_log(y))[0] @ lines
    return bool(y.all() and left.max() - np.quantile(left, 0.9) > np.log(POLE))


def _curves(formula: Linearization, X: np.ndarray) -> list[tuple[int, Nodes]]:
    """Subtrees whose gradient is parallel to that of a much shorter one within them, the longest first."""
    nodes, starts, ends = formula.nodes, np.arange(len(formula.nodes)), np.array(formula.ends)
    is_use = np.array(
        [[type(node) is int and node == column for column in columns_of(nodes)] for node in nodes]
    )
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
    narrow = [
        at for at, nodes in enumerate(subtrees) if len(nodes) >= LEAST_NODES and len(columns_of(nodes)) <= 2
    ]
    return [(at, ()) for at in sorted(narrow, key=lambda at: -len(subtrees[at]))]
