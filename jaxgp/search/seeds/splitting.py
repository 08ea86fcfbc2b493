"""A formula that fits very well shows how the problem splits, even if its parts are only look-alikes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxgp.fitting.linear import Vector, safe_log, solve
from jaxgp.formulas.algebra.arithmetic import multiply, power
from jaxgp.formulas.algebra.terms import Term
from jaxgp.formulas.evaluation import linearize
from jaxgp.formulas.nodes import Exact, Nodes, columns_of, subtree_ends
from jaxgp.search.sample import Sample

LEAST_NODES = (9, 17)
"""Of a part in one column, and in two, for it to be worth another form."""
MOST_PARTS = 2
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
    column: int
    """One of the group's that is signed if any is, and so can stand for it."""


def long_parts(sample: Sample, nodes: Nodes) -> Iterator[tuple[slice, Sample]]:
    """The longest parts in one column each, or else in two, the last first; and what each should be."""
    formula = linearize(nodes, sample.X, sample.root_weights)
    residual = sample.root_weights * (sample.y - formula.prediction)
    found = next(filter(None, (_parts_in(nodes, *limits) for limits in enumerate(LEAST_NODES, 1))), [])
    longest = sorted(found, key=lambda part: part.start - part.stop)[:MOST_PARTS]
    for part in (part for part in reversed(found) if part in longest):
        adjoint = formula.adjoints[part.start]
        target = formula.values[part.start] + residual / adjoint
        yield part, sample.with_target(target, adjoint, columns_of(nodes[part]))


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
    column = min((columns[at] for at in inside), key=lambda at: sample.grammar.columns[at].is_positive)
    return [Similarity(each, product(line), column) for each in {o.shape: o for o in outsides}.values()]


def has_poles(X: np.ndarray, y: Vector) -> bool:
    lines = np.vstack([np.ones(len(y)), safe_log(X.T)])
    left = safe_log(y) - solve(lines, safe_log(y))[0] @ lines
    return bool(y.all() and left.max() - np.quantile(left, 0.9) > np.log(POLE))


def _are_round(exponents: np.ndarray) -> bool:
    return bool(np.abs(exponents - (2 * exponents).round() / 2).max() < OFF_ROUND)


def _parts_in(nodes: Nodes, width: int, least_nodes: int) -> list[slice]:
    ends, found, at = subtree_ends(nodes), [], 0
    while at < len(nodes):
        is_narrow = len(columns_of(nodes[at : ends[at]])) <= width
        found += [slice(at, ends[at])] if is_narrow and ends[at] - at >= least_nodes else []
        at = ends[at] if is_narrow else at + 1
    return found
