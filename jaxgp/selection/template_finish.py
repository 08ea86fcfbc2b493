"""The end of a search in a template: the front, fitted to every row, with each function written out."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxgp.fitting.covariance import Covariance
from jaxgp.fitting.normal_equations import model_sums
from jaxgp.formulas.nodes import rounded
from jaxgp.selection.evidence import MOST_ROWS, Evidence
from jaxgp.selection.finish import PASSES, ROBUST_STEPS
from jaxgp.selection.front import Member
from jaxgp.selection.rounding import is_as_good
from jaxgp.selection.solutions import Solution, is_overfitted, pareto, survivors
from jaxgp.selection.template_criterion import TemplateCriterion, replaced
from jaxgp.selection.writing import written
from jaxgp_kernels.damping import Stop


class TemplateMember(NamedTuple):
    member: Member
    solution: Solution


@np.errstate(all="ignore")
def finish_template(criterion: TemplateCriterion, solutions: list[Solution]) -> list[TemplateMember]:
    def front(solutions: Sequence[Solution]) -> list[int]:
        return pareto(
            solutions, [criterion.task.rules.complexity(criterion.whole(each)) for each in solutions]
        )

    choice, *_ = solutions = survivors(solutions)
    largest, rows = (
        choice.size if criterion.plain.is_exact(criterion.whole(choice)) else math.inf,
        len(criterion.plain.y),
    )
    solutions = [each for each in solutions if each.size <= largest and not is_overfitted(each, choice, rows)]
    members = [_member(criterion, solutions[at]) for at in sorted(front(solutions))]
    if not (finite := [each for each in members if each]):
        raise ValueError("No functions were found with which the template is finite on every row")
    return [finite[at] for at in front([each.solution for each in finite])]


def _member(criterion: TemplateCriterion, solution: Solution) -> TemplateMember | None:
    table, loss = criterion.task.table, criterion.task.loss
    if not (is_exact := criterion.plain.is_exact(criterion.whole(solution))):
        stop = Stop(PASSES if table.count > MOST_ROWS else ROBUST_STEPS, 1e-10)
        solution = Solution(*criterion.fitted([solution[:2]], table, stop)[0][0], *solution[2:])
    model = criterion.template.model(*(solution := _written(criterion, solution))[:2])
    (squares,), (gram,) = model_sums(model, model.parameters[None], table)
    mean_loss = float(model_sums(model, model.parameters[None], table, loss)[0][0] / table.total_weight)
    if not math.isfinite(mean_loss):
        return None
    covariance = Covariance(model, gram, table, table.sample(MOST_ROWS))
    if not is_exact:
        covariance.allow_for_uneven_noise()
        covariance.allow_for_the_loss(loss)
        covariance.allow_for_correlated_errors(table.run(MOST_ROWS))
    found, places = covariance.uncertainty, list(model.places)
    found = found._replace(directions=found.directions[:, places], undetermined=found.undetermined[places])
    r2 = 1 - squares / table.total_weight / table.target_variance if table.target_variance else 1
    member = Member(model.nodes, mean_loss, float(r2), solution.length, found)
    return TemplateMember(member, solution._replace(loss=mean_loss))


def _written(criterion: TemplateCriterion, solution: Solution) -> Solution:
    """Each function in its most readable form, and all numbers with no more digits than keep the fit."""
    nodes = criterion.whole(solution)

    def keeps_the_fit(other: Solution) -> bool:
        return is_as_good(criterion.plain, criterion.whole(other), nodes)

    for function, body in enumerate(solution.parts):
        tidy = written(Evidence(criterion.view(solution, function)).criterion, body)
        if keeps_the_fit(new := solution._replace(parts=replaced(solution.parts, function, tidy))):
            solution = new
    shorter = (
        Solution(
            tuple(rounded(body, digits) for body in solution.parts),
            np.array(rounded(solution.numbers.tolist(), digits)),
            *solution[2:],
        )
        for digits in range(2, 16)
    )
    return next(filter(keeps_the_fit, shorter), solution)
