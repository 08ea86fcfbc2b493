"""Gross errors: a few scattered rows that lie far off a formula which fits all the others."""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Int

from jaxgp.fitting.linear import Vector, whitening
from jaxgp.formulas.evaluation import linearize, values_of
from jaxgp.formulas.nodes import Nodes, columns_of
from jaxgp.problem import noise
from jaxgp.problem.objective import Objective
from jaxgp.problem.table import Rows
from jaxgp.selection import prior
from jaxgp.selection.criterion import Criterion
from jaxgp.selection.ranking import leaders

FEWEST_ROWS, MOST_OUTLIERS = 12, 32
SHARES = {True: 0.02, False: 0.125}
"""How many of the rows they may be, under squared error and under a loss that expects some."""
GAP, SUSPICIOUS_GAP, DISTANCE = 3.0, 2.0, 12.0
"""How many times further off they must be than the worst of the others, or to be looked into; and than
the median row."""
EDGE_DISTANCE = 50.0
"""The same for a row at either end of a column, or of high leverage, where a missed term would show first."""
PRICE = 6.0
"""Nats for each row. A formula that explains them for less has found a rare effect."""
REACH = 0.25
"""How far beyond the other rows they may lie in any column, as a share of its range."""
APPROXIMATION = 1e-3
"""The share of the target's spread under which the errors of a long, inexact formula count as usual ones."""
TRIED_SETS, RIVALS = 3, 12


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
    suspicions = [tuple(_far_rows(_distances(rows, nodes), most, SUSPICIOUS_GAP)) for nodes in formulas]
    for suspicion in sorted(set(suspicions) - {()}, key=lambda s: (-suspicions.count(s), s))[:TRIED_SETS]:
        suspects = np.array(suspicion)
        # Rows of mere misfit may be among the suspects, and must not clear the others.
        while len(suspects) and _are_scattered(rows.X, suspects):
            confirmed = _confirmed(rows, suspects, formulas, criterion_without(suspects), most)
            if len(confirmed) == len(suspects):
                return suspects
            suspects = confirmed
    return np.empty(0, int)


def _confirmed(
    rows: Rows, suspects: np.ndarray, formulas: Sequence[Nodes], criterion: Criterion, most: int
) -> Int[np.ndarray, " outliers"]:
    """Those suspects that lie far off the best formula for the other rows, which the criterion has."""
    if not (refitted := criterion.grammar.fitted(formulas, criterion.objective, 15, 1e-5)):
        return suspects[:0]
    best = leaders(criterion, [each.nodes for each in refitted], RIVALS)[0]
    distances = _distances(rows, best, _own_error(criterion, best))
    if not len(far := _far_rows(distances, most, GAP)) or not np.isin(far, suspects).all():
        return suspects[:0]
    limit = criterion.description_length(best) + PRICE * len(suspects)
    bar = GAP * np.delete(_distances(rows, best), suspects).max()
    if any(
        _distances(rows, nodes)[suspects].max() < bar and criterion.description_length(nodes) < limit
        for nodes in formulas
    ):
        return suspects[:0]
    is_gross = distances[suspects] >= _edge_distances(rows, best, suspects, criterion)
    return np.intersect1d(far, suspects[is_gross])


def _own_error(criterion: Criterion, nodes: Nodes) -> float:
    """What a formula may miss on any row for being an approximation, however little it misses on most."""
    is_long = criterion.grammar.cost(criterion.grammar.read(nodes), nodes) > prior.EMPIRICAL[0]
    return APPROXIMATION * float(criterion.y.std()) * (is_long and not criterion.is_exact(nodes))


def _edge_distances(rows: Rows, nodes: Nodes, suspects: np.ndarray, criterion: Criterion) -> Vector:
    """How far off each suspect must be for lying where the formula extrapolates, or 0 if it does not."""
    used = rows.X[:, columns_of(nodes)]
    is_at_an_end = ((used == used.min(axis=0)) | (used == used.max(axis=0))).any(axis=1)[suspects]
    evenness = criterion.likeliest_noise(nodes).weights(values_of(nodes, rows.X))
    jacobian = linearize(nodes, rows.X, np.sqrt(rows.weights * evenness)).jacobian
    mixes = whitening(np.delete(jacobian, suspects, axis=1))[0]
    # The variance of the prediction from the other rows, as a multiple of that of the noise.
    leverages = np.sum((mixes @ jacobian[:, suspects]) ** 2, axis=0)
    return EDGE_DISTANCE * np.sqrt(np.maximum(leverages, 1)) * (is_at_an_end | (leverages > 1))


def _distances(rows: Rows, nodes: Nodes, least_error: float = 0.0) -> Vector:
    """Errors in multiples of the median one, for even or for relative noise, whichever makes them less."""
    prediction, least = values_of(nodes, rows.X), np.maximum(noise.tolerances(rows.y), least_error)
    errors = np.maximum(np.abs(rows.y - prediction), least) * np.sqrt(rows.weights)
    both = np.array([errors, errors * np.sqrt(noise.relative_noise(prediction, 0.5).weights(prediction))])
    return np.min(both / np.median(both, axis=1, keepdims=True), axis=0)


def _far_rows(distances: Vector, most: int, gap: float) -> Int[np.ndarray, " outliers"]:
    """The largest set of up to `most` rows that a gap parts from the rest."""
    if not np.isfinite(distances).all():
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
