"""The best of many formulas, without the description length of each."""

import math
from collections.abc import Iterable

from jaxgp.formulas.nodes import Nodes
from jaxgp.selection.criterion import Criterion

ROUGH_STRICTNESS = 1.5
"""What the cost is multiplied by, to stand for the parts of the description length that are left out."""


def ranked(criterion: Criterion, formulas: Iterable[Nodes]) -> list[Nodes]:
    return sorted(formulas, key=criterion.description_length)


def leaders(criterion: Criterion, formulas: Iterable[Nodes], rivals: int) -> list[Nodes]:
    """So many of the `roughly_ranked`, with the best first."""
    return ranked(criterion, roughly_ranked(criterion, formulas)[:rivals])


def roughly_ranked(criterion: Criterion, formulas: Iterable[Nodes]) -> list[Nodes]:
    """By likelihood and cost alone, which take far less time than the description length."""

    def length(nodes: Nodes) -> float:
        if criterion.error(nodes) == math.inf:
            return math.inf
        variance = 0 if criterion.is_exact(nodes) else criterion.likeliest_noise(nodes).variance
        cost = criterion.grammar.cost(criterion.grammar.read(nodes), nodes)
        return (
            criterion.evidence / 2 * math.log(variance + criterion.rounding_error) + ROUGH_STRICTNESS * cost
        )

    return sorted(formulas, key=length)
