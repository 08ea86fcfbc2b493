"""The formulas worth showing, and their figures on the whole table."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxgp.evolution.strategy import Task
from jaxgp.fitting.batches import Batch
from jaxgp.fitting.uncertainty import SampledFit, Uncertainty
from jaxgp.formulas.nodes import Nodes, fitted_numbers
from jaxgp.search.judge import Judge

LEAST_GAIN = 0.7
"""Nats for each further node, for a formula to follow the choice on the front."""


class Member(NamedTuple):
    """A formula on the front."""

    nodes: Nodes
    loss: float
    squared_error: float
    held_out: float | None
    """The loss on rows that the search did not see, with the numbers fitted without them."""
    description_length: float
    uncertainty: Uncertainty


def measured(formulas: Sequence[Nodes], task: Task, judge: Judge, searched: Judge | None) -> list[Member]:
    """The front of these formulas, by their losses on every row."""
    rows, batch = task.rows, Batch.of(formulas, task.operators)
    squares, grams = batch.sums_over(rows)
    losses = (squares if task.loss is None else batch.sums_over(rows, task.loss)[0]) / rows.total_weight
    held_out = searched and searched.held_out_losses(formulas)

    def member(at: int) -> Member:
        nodes, lines = formulas[at], [*range(fitted_numbers(formulas[at])), -1]
        fit = SampledFit(nodes, rows, judge.fair_rows)
        uncertainty = Uncertainty.of_least_squares(grams[at][np.ix_(lines, lines)], fit)
        if not judge.is_exact(nodes):
            uncertainty = uncertainty.under_uneven_noise(fit).under(task.loss, fit)
        figures = (
            float(losses[at]),
            float(squares[at]) / rows.total_weight,
            held_out[at] if held_out else None,
        )
        return Member(nodes, *figures, judge.description_length(nodes), uncertainty)

    front = unbeaten(judge, dict(zip(formulas, losses.tolist(), strict=True)))
    return [member(formulas.index(nodes)) for nodes in front]


def unbeaten(judge: Judge, losses: dict[Nodes, float]) -> list[Nodes]:
    """The formulas that fit better than every simpler one, less any that would hide the best described."""
    size = judge.language.rules.complexity
    flat = min((loss for nodes, loss in losses.items() if isinstance(nodes[0], float)), default=1e300)
    lengths = {nodes: judge.description_length(nodes) for nodes, loss in losses.items() if loss <= flat}
    chosen = min(lengths, key=lengths.__getitem__)
    front: list[Nodes] = []
    for nodes in sorted(lengths, key=lambda nodes: (size(nodes), lengths[nodes])):
        if nodes is not chosen and size(nodes) <= size(chosen) and losses[nodes] <= losses[chosen]:
            continue
        if size(nodes) > size(chosen) and _is_overfitted(judge, nodes, chosen):
            continue
        if not front or (size(nodes) > size(front[-1]) and losses[nodes] < losses[front[-1]]):
            front.append(nodes)
        if nodes is chosen and judge.is_exact(chosen):
            break
    return front


def _is_overfitted(judge: Judge, nodes: Nodes, chosen: Nodes) -> bool:
    """Whether a formula larger than the choice promises too little on new rows to be worth showing."""
    ratio = judge.loss(chosen) * judge.doubt(chosen) / (judge.loss(nodes) * judge.doubt(nodes) + judge.floor)
    gain = len(judge.y) / 2 * math.log(ratio + 1e-300)
    return 3 * fitted_numbers(nodes) > len(judge.y) or gain < LEAST_GAIN * (len(nodes) - len(chosen))
