"""Stage three, for every strategy: simplify, prune, polish on every row, and choose."""

import math
from collections.abc import Sequence

import numpy as np

from jaxgp.evolution.strategy import Task
from jaxgp.fitting import noise
from jaxgp.fitting.batches import Batch
from jaxgp.fitting.descent import descend
from jaxgp.formulas.algebra import from_nodes
from jaxgp.formulas.nodes import Node, Nodes
from jaxgp.formulas.terms import Term
from jaxgp.search.edits.pruning import pruned
from jaxgp.search.front import Member, measured, unbeaten
from jaxgp.search.judge import Judge
from jaxgp.search.language import Candidate
from jaxgp.search.rounding import with_plain_numbers, without_coincidences
from jaxgp.search.sample import Sample
from jaxgp_kernels.devices import is_past

PRUNED = 2
"""How many of the best formulas are pruned."""
PASSES = 8
"""The most steps of fitting on a table that is longer than the judge's sample."""


@np.errstate(all="ignore")
def finish(
    formulas: Sequence[Sequence[Node]], task: Task, searched: Judge | None = None, deadline: float = math.inf
) -> list[Member]:
    """The front, by rising complexity and falling loss.

    `searched` is the search's own judge, if it had one. Past the `deadline`, only the choice
    is fitted to every row of a long table.
    """
    judge = Judge(task)
    if searched:
        judge.take(searched.row_numbers)
    given = [[judge.objective.constant], *formulas, *task.guesses]
    finalists = list(dict.fromkeys(_simplified(judge, tuple(nodes)) for nodes in given))
    finalists = list(filter(judge.language.allows_nodes, finalists))
    if is_long := task.rows.count > len(judge.y):
        for nodes in sorted(finalists, key=judge.description_length)[:PRUNED]:
            judge.learn_from(nodes)
    finalists += [step.nodes for step in _pruned_leaders(judge, finalists)]
    finalists = list(dict.fromkeys(_without_coincidences(judge, nodes) for nodes in finalists))
    finalists = _adopting(
        judge, finalists, judge.sample.fit(finalists, 60 if task.loss is None else 300, 1e-10).batch
    )
    finalists = unbeaten(judge, {nodes: judge.loss(nodes) for nodes in finalists})
    if is_long:
        finalists = _on_every_row(judge, finalists, task, deadline)
    finalists = list(dict.fromkeys(with_plain_numbers(judge, nodes) for nodes in finalists))
    return measured(finalists, task, judge, searched)


def _simplified(judge: Judge, nodes: Nodes) -> Nodes:
    """The simple form, unless that needs other operators or more room."""
    term = judge.language.read(nodes)
    is_sound = judge.language.allows(term) and math.isfinite(sum(term.numbers))
    return judge.language.candidate(term).nodes if is_sound else nodes


def _without_coincidences(judge: Judge, nodes: Nodes) -> Nodes:
    term = from_nodes(nodes, judge.language.columns)
    if judge.is_exact(nodes) or not judge.loss(nodes) < math.inf or not math.isfinite(sum(term.numbers)):
        return nodes
    checked = without_coincidences(judge.sample.around(term), term)
    return (
        judge.language.candidate(checked).nodes
        if checked is not term and judge.language.allows(checked)
        else nodes
    )


def _pruned_leaders(judge: Judge, finalists: list[Nodes]) -> list[Candidate]:
    """The best formulas and their prunings, fitted with weights for the noise that the very best leaves."""
    language, finalists = judge.language, sorted(finalists, key=judge.description_length)
    terms: list[Term] = [from_nodes(nodes, language.columns) for nodes in finalists[:12]]
    prediction, is_exact = judge.values(finalists[0]), judge.is_exact(finalists[0])
    softness = judge.softness(None if is_exact else finalists[0])
    sample = judge.sample
    if softness is not None:
        weights = judge.rows.weights * noise.relative_weights(prediction, softness)
        sample = Sample(language, judge.objective, judge.rows._replace(weights=weights))
    leaders = {
        leader.term.shape: leader for leader in sample.candidates(terms[:1] if is_exact else terms, 15, 1e-5)
    }
    ranked = sorted(leaders.values(), key=lambda leader: judge.description_length(leader.nodes))
    return [step for leader in ranked[:PRUNED] for step in pruned(judge, sample, leader)]


def _on_every_row(judge: Judge, formulas: list[Nodes], task: Task, deadline: float) -> list[Nodes]:
    def fitted(formulas: list[Nodes], tolerance: float, deadline: float) -> list[Nodes]:
        def measure(chosen: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return batch.take(chosen).with_numbers(numbers).sums_over(task.rows, task.loss)

        batch = Batch.of(formulas, task.operators)
        fits = descend(measure, batch.numbers, PASSES, tolerance, damping=1e-12, deadline=deadline)
        return _adopting(judge, formulas, batch.with_numbers(fits.numbers))

    choice, *others = sorted(formulas, key=judge.description_length)
    first = [choice] if judge.is_exact(choice) else fitted([choice], 1e-10, deadline)
    return [*first, *(fitted(others, 1e-7, deadline) if others and not is_past(deadline) else others)]


def _adopting(judge: Judge, formulas: list[Nodes], fitted: Batch) -> list[Nodes]:
    """The fitted formulas. An exact one keeps its own numbers, which also suit its smallest values."""
    new = [
        nodes if judge.is_exact(nodes) else _simplified(judge, fitted.nodes(at))
        for at, nodes in enumerate(formulas)
    ]
    return list(filter(judge.language.allows_nodes, new))
