"""The Pareto front that users see, and the figures of its members."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxgp.fitting.covariance import Covariance
from jaxgp.fitting.normal_equations import population_sums
from jaxgp.fitting.uncertainty import Uncertainty
from jaxgp.formulas.nodes import Nodes, fitted_numbers
from jaxgp.problem.model import Model
from jaxgp.problem.table import Table
from jaxgp.selection.criterion import Criterion
from jaxgp.selection.evidence import MOST_ROWS

LEAST_GAIN = 0.7
"""Nats for each further node, for a formula to follow the choice on the front."""


class Member(NamedTuple):
    """A formula on the front."""

    nodes: Nodes
    loss: float
    r2: float
    description_length: float
    uncertainty: Uncertainty
    held_out: float | None = None
    """The loss on rows that the search did not see, with the numbers fitted without them."""


def measured(formulas: Sequence[Nodes], table: Table, criterion: Criterion) -> list[Member]:
    """The front of these formulas, by their losses on every row."""
    population, objective = criterion.grammar.pack(formulas), criterion.objective
    squares, grams = population_sums(population, table)
    losses = (
        squares if objective.is_squared else population_sums(population, table, objective.loss)[0]
    ) / table.total_weight
    sample, run = table.sample(MOST_ROWS), table.run(MOST_ROWS)

    def member(at: int) -> Member:
        nodes, lines = formulas[at], [*range(fitted_numbers(formulas[at])), -1]
        covariance = Covariance(Model.untied(nodes), grams[at][np.ix_(lines, lines)], table, sample)
        if not criterion.is_exact(nodes):
            covariance.allow_for_uneven_noise()
            covariance.allow_for_the_loss(objective.loss)
            covariance.allow_for_correlated_errors(run)
        unexplained = squares[at] / table.total_weight / table.target_variance if table.target_variance else 0
        length = criterion.description_length(nodes)
        return Member(nodes, float(losses[at]), float(1 - unexplained), length, covariance.uncertainty)

    return list(map(member, unbeaten(criterion, formulas, losses.tolist())))


def unbeaten(criterion: Criterion, formulas: Sequence[Nodes], losses: Sequence[float]) -> list[int]:
    """Which formulas fit better than every simpler one, less any that would hide the best described."""
    sizes = list(map(criterion.grammar.rules.complexity, formulas))
    flat = min(
        (losses[at] for at, nodes in enumerate(formulas) if isinstance(nodes[0], float)), default=1e300
    )
    lengths = {
        at: criterion.description_length(formulas[at]) for at, loss in enumerate(losses) if loss <= flat
    }
    chosen = min(lengths, key=lengths.__getitem__)
    front: list[int] = []
    for at in sorted(lengths, key=lambda at: (sizes[at], lengths[at])):
        if at != chosen and sizes[at] <= sizes[chosen] and losses[at] <= losses[chosen]:
            continue
        if sizes[at] > sizes[chosen] and _is_overfitted(criterion, formulas[at], formulas[chosen]):
            continue
        if not front or (sizes[at] > sizes[front[-1]] and losses[at] < losses[front[-1]]):
            front.append(at)
        if at == chosen and criterion.is_exact(formulas[chosen]):
            break
    return front


def _is_overfitted(criterion: Criterion, nodes: Nodes, chosen: Nodes) -> bool:
    """Whether a formula larger than the choice promises too little on new rows to be worth showing."""
    before, after = (criterion.error(each) * criterion.risk(each) for each in (chosen, nodes))
    gain = len(criterion.y) / 2 * math.log(before / (after + criterion.rounding_error) + 1e-300)
    return 3 * fitted_numbers(nodes) > len(criterion.y) or gain < LEAST_GAIN * (len(nodes) - len(chosen))
