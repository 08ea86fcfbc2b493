"""The end of a search by groups: the front, written out and fitted to every row of every group."""

import math
from typing import NamedTuple

import numpy as np

from jaxgp.fitting.group_errors import Estimates, GroupNoise
from jaxgp.fitting.groups import GlobalFit, Mask, Values
from jaxgp.formulas.nodes import Node, fitted_numbers, rounded, subtree_ends
from jaxgp.problem.groups import Groups
from jaxgp.problem.model import Model
from jaxgp.selection.criterion import MOST_EVIDENCE, Criterion
from jaxgp.selection.front import Merits, worth_showing
from jaxgp.selection.group_criterion import GroupCriterion, of_group, own_numbers
from jaxgp.selection.rounding import fewest_digits
from jaxgp.selection.sharing import best_sharing, described
from jaxgp.selection.solutions import Solution
from jaxgp.selection.writing import written
from jaxgp_kernels.damping import Stop
from jaxgp_kernels.operators import OPERATORS

MOST_NUMBERS = 300_000
"""In the covariances of the members besides the choice. Past that, the less likely ones are left out."""
_ROUGH, _FINE = Stop(15, 1e-4), Stop(30, 1e-10)
_OPPOSITES: dict[Node, Node] = {OPERATORS["+"]: OPERATORS["-"], OPERATORS["-"]: OPERATORS["+"]}
_PRODUCTS = OPERATORS["*"], OPERATORS["/"]


class GroupMember(NamedTuple):
    estimates: Estimates
    loss: float
    r2: float
    """The share of the variance within the groups that it explains."""
    description_length: float


@np.errstate(all="ignore")
def finish_groups(criterion: GroupCriterion, solutions: list[Solution], groups: Groups) -> list[GroupMember]:
    """The criterion has some of the groups, and the first solution is the best on those."""
    is_exact = criterion.is_exact(solutions[0])

    def shown(solutions: list[Solution], rows: int) -> list[int]:
        return worth_showing([_merits(criterion, each, rows) for each in solutions], rows, is_exact)

    solutions = [_readable(criterion, solutions[0]), *solutions[1:]]
    members, room = list[GroupMember](), MOST_NUMBERS
    for at in sorted(shown(solutions, len(criterion.groups.codes))):
        need = len(groups) * len(solutions[at].numbers.T) ** 2 * bool(members)
        if need <= room and (member := _member(criterion, solutions[at], groups)):
            members, room = [*members, member], room - need
    if not members:
        raise ValueError("No formula was found that is finite on every group")
    finished = [Solution((each.model.nodes,), each.values, loss, length) for each, loss, _, length in members]
    return [members[at] for at in shown(finished, len(groups.codes))]


def _merits(criterion: GroupCriterion, solution: Solution, rows: int) -> Merits:
    """The risk is by Akaike's criterion."""
    (nodes,), values, loss, length = solution
    numbers = int(np.where(own_numbers(solution), len(values), 1).sum())
    size = criterion.grammar.rules.complexity(nodes)
    return Merits(size, loss, length, loss * math.exp(2 * numbers / rows), numbers)


def _readable(criterion: GroupCriterion, solution: Solution) -> Solution:
    """As a plain search would write the form, unless more numbers then differ by group."""
    nodes = written(Criterion(criterion.grammar, criterion.objectives[0]), of_group(solution, 0))
    for new in criterion.shared(criterion.fitted([nodes], 0)):
        if own_numbers(new).sum() <= own_numbers(solution).sum() and new.loss <= 1.01 * solution.loss:
            return new._replace(length=solution.length)
    return solution


def _member(criterion: GroupCriterion, solution: Solution, groups: Groups) -> GroupMember | None:
    fit = GlobalFit(Model.untied(solution.parts[0]), groups)
    values, is_own = solution.numbers, own_numbers(solution)
    if len(values) < len(groups):
        values = fit.from_donors(values, is_own, _ROUGH._replace(steps=30))
    if not fit.losses(values).sum() < np.inf:
        return None
    weighted = fit._replace(groups=GroupNoise.likeliest(fit, values, is_own).weighted(fit, values))
    values = weighted.together(values, is_own, _ROUGH)
    # The criterion's groups may not show that a number differs, and not every solution has tried to share.
    inflation = criterion.inflation * max(groups.sizes.mean() / MOST_EVIDENCE, 1)
    rival = best_sharing(weighted, weighted.apart(values, np.ones_like(is_own), _ROUGH), inflation)
    if rival.length < described(weighted, values, is_own, inflation).length:
        values, is_own = rival.values, rival.is_own
    noise = GroupNoise.likeliest(fit, values, is_own)
    weighted = fit._replace(groups=noise.weighted(fit, values))
    values = _with_few_digits(weighted, weighted.together(values, is_own, _FINE), is_own)
    fit, values = _with_plain_signs(fit, values, is_own)
    loss, variance = float(fit.losses(values).sum() / groups.rows.weights.sum()), groups.variance_within
    r2 = 1 - loss / variance if variance else 1.0
    return GroupMember(Estimates.of(fit, values, is_own, noise), loss, r2, solution.length)


def _with_few_digits(fit: GlobalFit, values: Values, is_own: Mask) -> Values:
    """The shared values, which stand in the formula, with no more digits than keep every group's fit."""
    most = fit.shares(values) * (1 + 1e-4) + 1e-28

    def shortened(digits: int) -> Values:
        return np.where(is_own, values, np.array(rounded(values[0].tolist(), digits)))

    return fewest_digits(
        shortened,
        lambda trial: (fit.shares(trial) <= most).all(),
    )


def _with_plain_signs(fit: GlobalFit, values: Values, is_own: Mask) -> tuple[GlobalFit, Values]:
    """`x - 2` for `x + -2`, where that number is shared and so stands in the formula."""
    nodes, signs = list(fit.model.nodes), np.ones(len(is_own))
    for at in (at for at, node in enumerate(nodes) if node in _OPPOSITES):
        first = subtree_ends(nodes)[at + 1]
        while nodes[first] in _PRODUCTS:
            first += 1
        place = fitted_numbers(nodes[:first])
        if type(nodes[first]) is float and not is_own[place] and values[0, place] < 0:
            nodes[at], signs[place] = _OPPOSITES[nodes[at]], -1
    return fit._replace(model=Model.untied(tuple(nodes))), values * signs
