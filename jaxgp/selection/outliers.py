"""Gross errors: a few scattered rows that lie far off a formula which fits all the others."""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Int

from jaxgp.formulas.evaluation import values_of
from jaxgp.formulas.nodes import Nodes
from jaxgp.problem import noise
from jaxgp.problem.objective import Objective
from jaxgp.problem.table import Rows
from jaxgp.selection.criterion import Criterion

FEWEST_ROWS, MOST_OUTLIERS = 12, 32
SHARES = {True: 0.02, False: 0.125}
"""How many of the rows they may be, under squared error and under a loss that expects some."""
GAP, SUSPICIOUS_GAP, DISTANCE = 3.0, 2.0, 12.0
"""How many times further off they must be than the worst of the others, or to be looked into; and than
the median row."""
PRICE = 6.0
"""Nats for each row. A formula that explains them for less has found a rare effect."""
REACH = 0.25
"""How far beyond the other rows they may lie in any column, as a share of its range."""
TRIED_SETS = 3


def gross_errors(
    rows: Rows,
    objective: Objective,
    formulas: Sequence[Nodes],
    criterion_without: Callable[[np.ndarray], Criterion],
) -> Int[np.ndarray, " outliers"]:
    """Their places among the rows. `criterion_without(places)` compares formulas on the others."""
    if len(rows.y) < FEWEST_ROWS or not objective.is_centred:
        return np.empty(0, int)
    most = min(1 + int(SHARES[objective.is_squared] * len(rows.y)), MOST_OUTLIERS)
    suspicions = [tuple(_far_rows(rows, nodes, most, SUSPICIOUS_GAP)) for nodes in formulas]
    for suspects in map(
        np.array, sorted(set(suspicions) - {()}, key=lambda s: (-suspicions.count(s), s))[:TRIED_SETS]
    ):
        if not _are_scattered(rows.X, suspects):
            continue
        criterion = criterion_without(suspects)
        if not (refitted := criterion.grammar.fitted(formulas, criterion.objective, 15, 1e-5)):
            continue
        best = min(refitted, key=lambda candidate: criterion.description_length(candidate.nodes))
        limit = criterion.description_length(best.nodes) + PRICE * len(suspects)
        bar = GAP * np.delete(_distances(rows, best.nodes), suspects).max()
        if np.array_equal(_far_rows(rows, best.nodes, most, GAP), suspects) and not any(
            _distances(rows, nodes)[suspects].max() < bar and criterion.description_length(nodes) < limit
            for nodes in formulas
        ):
            return suspects
    return np.empty(0, int)


def _distances(rows: Rows, nodes: Nodes) -> np.ndarray:
    """Errors in multiples of the median one, for even or for relative noise, whichever makes them less."""
    prediction = values_of(nodes, rows.X)
    errors = np.maximum(np.abs(rows.y - prediction), noise.tolerances(rows.y)) * np.sqrt(rows.weights)
    both = np.array([errors, errors * np.sqrt(noise.relative_noise(prediction, 0.5).weights(prediction))])
    return np.min(both / np.median(both, axis=1, keepdims=True), axis=0)


def _far_rows(rows: Rows, nodes: Nodes, most: int, gap: float) -> Int[np.ndarray, " outliers"]:
    """The largest set of up to `most` rows that a gap parts from the rest."""
    if not np.isfinite(distances := _distances(rows, nodes)).all():
        return np.empty(0, int)
    worst = np.argsort(-distances, kind="stable")[: most + 1]
    far = distances[worst]
    gaps = np.flatnonzero(far[:-1] > gap * np.maximum(far[1:], DISTANCE / GAP))
    return np.sort(worst[: gaps[-1] + 1]) if len(gaps) else gaps


def _are_scattered(X: np.ndarray, suspects: np.ndarray) -> bool:
    """Whether sound rows surround them. Rows that lie together, or apart, may show something real."""
    others = np.delete(X, suspects, axis=0)
    low, high = others.min(axis=0), others.max(axis=0)
    is_inside = np.abs(X[suspects] - (low + high) / 2) <= (0.5 + REACH) * (high - low)
    units = np.where(high > low, X.std(axis=0), 1)
    nearest = [np.argsort(np.abs((X - X[row]) / units).sum(axis=1), kind="stable")[:2] for row in suspects]
    return bool(is_inside.all() and np.isin(nearest, suspects).all(axis=1).mean() < 0.7)
