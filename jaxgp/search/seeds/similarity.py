"""Dimensional analysis without units: a close fit shows that a law depends on fewer quantities than columns.

For `y = outside * f(groups)`, all products of powers, the elasticities (the slopes of `log y` along each
`log x`) vary only within the span of the groups' exponents.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxgp.fitting.linear import Lines, Vector
from jaxgp.formulas.algebra.arithmetic import add, multiply, power, scale
from jaxgp.formulas.algebra.rewriting import columns_in
from jaxgp.formulas.algebra.terms import Term
from jaxgp.formulas.evaluation import linearize
from jaxgp.formulas.nodes import Exact, Nodes
from jaxgp.search.sample import Sample

STEADY_ROWS = 0.8
"""The share of rows whose slopes are used. Near a zero or a pole they are huge."""
OFF_THE_SPAN, OFF_ROUND, OFF_EQUAL = 0.1, 0.12, 0.05
"""How far elasticities may stray from a span, as a share; exponents from round numbers; and two slopes from
each other, as a share."""
LEAST_VOLUME = 0.02
"""Of a span's unit cube, seen along the columns that are to stand for its groups."""
MOST_QUANTITIES = 10


class Similarity(NamedTuple):
    outside: Term
    groups: list[Term]

    @property
    def merges_columns(self) -> bool:
        return any(len(columns_in(group)) > 1 for group in self.groups)


def similarities(sample: Sample, nodes: Nodes, rng: np.random.Generator) -> list[Similarity]:
    """Those with the fewest groups first, and among them the plainest."""
    formula = linearize(nodes, sample.X)
    quantities = _merged(sample, formula.slopes_along_logs())
    if not 0 < len(quantities) <= MOST_QUANTITIES:
        return []
    slopes = np.nan_to_num(np.array(list(quantities.values())) / formula.prediction).T
    slopes = slopes[np.argsort(np.abs(slopes).max(axis=1))[: 1 + int(STEADY_ROWS * len(slopes))]].clip(
        -1e3, 1e3
    )
    mean = slopes.mean(axis=0)
    _, spreads, lines = np.linalg.svd(slopes - mean, full_matrices=False)

    def product(exponents: Vector) -> Term:
        return multiply(*map(power, quantities, map(Exact, exponents), strict=True))

    found = []
    for rank in range(1, len(spreads) + 1):
        if spreads[rank:].sum() < OFF_THE_SPAN * spreads[rank - 1]:
            choices = sorted(
                _exponents(lines[:rank], mean), key=lambda rows: np.abs(rows).sum() + rng.random()
            )
            signs = rng.choice([-1, 1], (rank, 1)) if rank == 1 else 1
            found += [Similarity(product(rows[0]), list(map(product, signs * rows[1:]))) for rows in choices]
    return found


def _merged(sample: Sample, slopes: dict[int, Vector]) -> dict[Term, Vector]:
    """Slopes along logarithms, with a sum or difference for any two columns that only count through it."""
    columns, merged = sample.grammar.columns, {}
    for a, b in itertools.combinations(list(slopes), 2):
        for sign in (1, -1):
            if (
                a in slopes
                and b in slopes
                and _are_equal(slopes[a] / sample.X[:, a], sign * slopes[b] / sample.X[:, b])
            ):
                merged[add(columns[a], scale(Exact(sign), columns[b]))] = slopes.pop(a) + slopes.pop(b)
    return merged | {columns[at]: slope for at, slope in slopes.items()}


def _exponents(span: Lines, mean: Vector) -> Iterator[Lines]:
    """Round exponents for what stands outside and for each group, where each has a quantity to itself."""
    for own in map(list, itertools.combinations(range(len(mean)), len(span))):
        if abs(np.linalg.det(span[:, own])) > LEAST_VOLUME:
            groups = np.linalg.solve(span[:, own], span)
            rows = np.vstack([mean - mean[own] @ _rounded(groups), groups])
            if np.abs(rows - (rows := _rounded(rows))).max() < OFF_ROUND:
                rows[1:] /= np.abs(rows[1:]).min(axis=1, keepdims=True, initial=1, where=rows[1:] != 0)
                yield rows


def _rounded(exponents: Lines) -> Lines:
    return (2 * exponents).round() / 2


def _are_equal(u: Vector, v: Vector) -> bool:
    return bool(np.mean(np.abs(u - v) < OFF_EQUAL * np.abs(u + v)) > STEADY_ROWS)
