"""The end of every strategy: simplify, prune, fit on every row, write out, and choose."""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxgp.formulas.nodes import Node, Nodes, distinct
from jaxgp.problem import noise
from jaxgp.problem.table import Rows
from jaxgp.problem.task import Task
from jaxgp.selection.criterion import Criterion
from jaxgp.selection.evidence import Evidence
from jaxgp.selection.front import Member, Merits, measured, pareto, unbeaten
from jaxgp.selection.pruning import pruned
from jaxgp.selection.ranking import leaders, ranked, roughly_ranked
from jaxgp.selection.refitting import on_every_row, polished, simplified
from jaxgp.selection.rounding import without_coincidences
from jaxgp.selection.writing import written

REFITTED, PRUNED = 12, 2
"""How many of the best formulas are fitted under the likeliest noise, and how many of those are pruned."""
RIVALS = 4
"""How many formulas are looked at closely, where only a good one is wanted."""
DENOISINGS = 3
"""Each may show a better formula, near which the next removes more noise."""
SEARCH_FOR_FINISH = 4
"""About how many times longer than the finish of a long table its search takes."""
PASSES, ROBUST_STEPS = 8, 300
"""The most steps of fitting on a long table, and under a loss that may converge only linearly."""


class Result(NamedTuple):
    front: list[Member]
    """By rising complexity and falling loss."""
    outliers: np.ndarray
    """The rows that the choice was made without, as the user counts them."""


@np.errstate(all="ignore")
def finish(
    formulas: Sequence[Sequence[Node]],
    task: Task,
    holds_out: bool = False,
    deadline: float = math.inf,
    evidence: Evidence | None = None,
) -> Result:
    """The strategy's favourite is the last formula, and `evidence` is what it has learned of the table.

    Near the `deadline`, only the choice is fitted to every row of a long table, and the front may be cut.
    """
    seconds = (deadline - time.monotonic()) * SEARCH_FOR_FINISH
    evidence = evidence.with_held_out_rows(seconds) if evidence else Evidence(task, seconds=seconds)
    finalists = simplified(
        evidence.grammar, [[evidence.criterion.objective.constant], *formulas, *task.guesses]
    )
    for nodes in leaders(evidence.criterion, finalists, RIVALS)[:PRUNED] if evidence.is_long else ():
        evidence.take_in_failures(nodes)
    evidence.set_outliers_aside(finalists)
    rough = _on_the_best_evidence(evidence, finalists, tuple(formulas[-1]) if formulas else (), deadline)
    criterion, finalists = _refined(evidence.criterion, rough, deadline)
    # Pruning may have taken a part that only some row outside the sample needs.
    if evidence.take_in_failures(ranked(criterion, finalists)[0]):
        criterion, finalists = _refined(evidence.criterion, rough, deadline)
    # Squared error has no defence against gross errors. Another loss is the user's own word on them.
    table = task.table
    table.leave_out(evidence.outliers if criterion.objective.is_squared else evidence.outliers[:0])
    if evidence.is_long or len(evidence.outliers) > len(table.left_out):
        finalists = on_every_row(
            criterion, finalists, table, PASSES if evidence.is_long else ROBUST_STEPS, deadline
        )
    front = measured(distinct(written(criterion, nodes) for nodes in finalists), table, criterion)
    if holds_out and (losses := evidence.held_out_losses([member.nodes for member in front])):
        front = [member._replace(held_out=loss) for member, loss in zip(front, losses, strict=True)]
    return Result(front, task.table.users_numbers(evidence.outliers))


def _on_the_best_evidence(
    evidence: Evidence, formulas: list[Nodes], favourite: Nodes, deadline: float
) -> list[Nodes]:
    """The formulas roughly fitted, after denoising near the favourite and near each better one that shows."""
    if not (evidence.can_denoise and favourite and _leaves_noise(evidence.criterion, favourite)):
        return _roughly_fitted(evidence.criterion, formulas)
    evidence.look_closely_at(favourite)
    for turn in range(DENOISINGS):
        proposals = evidence.denoise(favourite) if evidence.gains_from(favourite) else []
        formulas = _roughly_fitted(evidence.criterion, [*formulas, *proposals])
        if turn + 1 == DENOISINGS or time.monotonic() > deadline:
            break
        if not evidence.gains_from(favourite := leaders(evidence.criterion, formulas, RIVALS)[0]):
            break
    return formulas


def _leaves_noise(criterion: Criterion, nodes: Nodes) -> bool:
    is_inexact = criterion.error(nodes) < math.inf and not criterion.is_exact(nodes)
    return is_inexact and criterion.leaves_noise(nodes)


def _roughly_fitted(criterion: Criterion, formulas: list[Nodes]) -> list[Nodes]:
    return polished(criterion, [(criterion.objective.constant,), *formulas], 10, 1e-4)


def _refined(criterion: Criterion, formulas: list[Nodes], deadline: float) -> tuple[Criterion, list[Nodes]]:
    """The criterion for the noise that the best leaves, and the front on its rows after pruning."""
    formulas = _shortlist(criterion, formulas)
    criterion = criterion.allowing_for_correlation(ranked(criterion, formulas)[0])
    formulas += _pruned_leaders(criterion, formulas, deadline)
    formulas = [without_coincidences(criterion, nodes) for nodes in distinct(formulas)]
    formulas = polished(criterion, formulas, 60 if criterion.objective.is_squared else ROBUST_STEPS, 1e-10)
    front = unbeaten(criterion, formulas, list(map(criterion.error, formulas)))
    return criterion, [formulas[at] for at in front]


def _shortlist(criterion: Criterion, formulas: list[Nodes]) -> list[Nodes]:
    """Each formula that fits better than all simpler ones, and the best few of the others."""
    by_size = sorted(formulas, key=(size := criterion.grammar.rules.complexity))
    errors = list(map(criterion.error, by_size))
    front = pareto(list(map(Merits, map(size, by_size), errors, errors, strict=True)))
    best = roughly_ranked(criterion, formulas)[:REFITTED]
    return distinct([formulas[0], *[by_size[at] for at in front], *best])


def _pruned_leaders(criterion: Criterion, finalists: list[Nodes], deadline: float) -> list[Nodes]:
    """The best formulas and their prunings, fitted with weights for the noise that the very best leaves."""
    best, *_ = finalists = ranked(criterion, finalists)
    objective, prediction, is_exact = criterion.objective, criterion.values(best), criterion.is_exact(best)
    likeliest = (
        noise.relative_noise(prediction)
        if is_exact and objective.is_squared
        else objective.likeliest_noise(prediction)
    )
    objective = objective.on(
        Rows(criterion.X, criterion.y, criterion.weights * likeliest.weights(prediction))
    )
    refitted = criterion.grammar.fitted(finalists[: 1 if is_exact else REFITTED], objective, 15, 1e-5)
    forms = sorted(
        {each.form: each for each in refitted}.values(),
        key=lambda each: criterion.description_length(each.nodes),
    )
    chosen = forms[: PRUNED if time.monotonic() < deadline else 1]
    return [step.nodes for leader in chosen for step in pruned(criterion, objective, leader, deadline)]
