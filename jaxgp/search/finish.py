"""Stage three, for every strategy: simplify, prune, polish on every row, and choose."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxgp.evolution.strategy import Task
from jaxgp.formulas.algebra import from_nodes
from jaxgp.formulas.formula import Formula, numbered_columns
from jaxgp.formulas.nodes import Node, fitted_numbers
from jaxgp.formulas.rewriting import factored
from jaxgp.formulas.spelling import Nodes
from jaxgp.formulas.terms import Term
from jaxgp.search import noise
from jaxgp.search.edits.pruning import pruned
from jaxgp.search.judge import Judge
from jaxgp.search.rounding import with_plain_numbers
from jaxgp.search.sample import Candidate, Sample

PRUNED = 2
"""How many of the best formulas are pruned."""
LEAST_GAIN = 0.7
"""Nats for each further node, for a formula to follow the choice on the front."""


class Member(NamedTuple):
    """A formula on the front."""

    nodes: Nodes
    loss: float
    description_length: float


def finish(formulas: Sequence[Sequence[Node]], task: Task) -> list[Member]:
    """The front, by rising size and falling mean squared error."""
    with np.errstate(all="ignore"):
        judge = Judge(task)
        finalists = list(
            dict.fromkeys(_simplified(judge, tuple(nodes)) for nodes in [[judge.mean], *formulas])
        )
        if len(task.y) > len(judge.y):
            for nodes in sorted(finalists, key=judge.description_length)[:PRUNED]:
                judge.learn_from(nodes)
        finalists += [step.nodes for step in _pruned_leaders(judge, finalists)]
        finalists = list(dict.fromkeys(_without_coincidences(judge, nodes) for nodes in finalists))
        front = _unbeaten(
            judge, {nodes: judge.loss(nodes) for nodes in _polished(judge, judge.sample, finalists, 60)}
        )
        finalists = [member.nodes for member in front]
        weights = np.ones(len(task.y)) if task.weights is None else task.weights
        if len(task.y) > len(judge.y):
            finalists = _polished(judge, Sample(judge.language, task.X, task.y, weights), finalists, 4)
        columns, losses = numbered_columns(task.X.shape[1]), {}
        for nodes in (with_plain_numbers(judge, nodes) for nodes in finalists):
            losses[nodes] = float(
                np.average((Formula(nodes, columns)(task.X) - task.y) ** 2, weights=weights)
            )
        return _unbeaten(judge, losses)


def _simplified(judge: Judge, nodes: Nodes) -> Nodes:
    """The simple form, unless that needs other operators or more room."""
    term = factored(from_nodes(nodes, judge.language.columns))
    is_sound = judge.language.allows(term) and math.isfinite(sum(term.numbers))
    return judge.language.candidate(term).nodes if is_sound else nodes


def _without_coincidences(judge: Judge, nodes: Nodes) -> Nodes:
    term = from_nodes(nodes, judge.language.columns)
    if judge.is_exact(nodes) or not judge.loss(nodes) < math.inf or not math.isfinite(sum(term.numbers)):
        return nodes
    checked = judge.without_coincidences(term)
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
    softness = noise.SOFTEST if is_exact else noise.likeliest_noise(judge.y, prediction, judge.weights)[0]
    sample = judge.sample
    if softness is not None:
        sample = Sample(
            language, judge.X, judge.y, judge.weights * noise.relative_weights(prediction, softness)
        )
    leaders = {
        leader.term.shape: leader for leader in sample.candidates(terms[:1] if is_exact else terms, 15, 1e-5)
    }
    ranked = sorted(leaders.values(), key=lambda leader: judge.description_length(leader.nodes))
    return [step for leader in ranked[:PRUNED] for step in pruned(judge, sample, leader)]


def _polished(judge: Judge, sample: Sample, finalists: list[Nodes], steps: int) -> list[Nodes]:
    """With least-squares numbers. An exact formula keeps its own, which also suit its smallest values."""
    fits = sample.fit(finalists, steps, 1e-10)
    stays = [
        judge.is_exact(nodes) and fits.losses[at] < 1e4 * judge.floor for at, nodes in enumerate(finalists)
    ]
    return [nodes if stays[at] else _simplified(judge, fits.nodes(at)) for at, nodes in enumerate(finalists)]


def _unbeaten(judge: Judge, losses: dict[Nodes, float]) -> list[Member]:
    """The formulas that fit better than every smaller one, less any that would hide the best described."""
    flat = min((loss for nodes, loss in losses.items() if isinstance(nodes[0], float)), default=1e300)
    members = [
        Member(nodes, loss, judge.description_length(nodes)) for nodes, loss in losses.items() if loss <= flat
    ]
    chosen = min(members, key=lambda member: member.description_length)
    front: list[Member] = []
    for member in sorted(members, key=lambda member: (len(member.nodes), member.description_length)):
        size = len(member.nodes)
        if member is not chosen and size <= len(chosen.nodes) and member.loss <= chosen.loss:
            continue
        if size > len(chosen.nodes) and _is_overfitted(judge, member, chosen):
            continue
        if not front or (size > len(front[-1].nodes) and member.loss < front[-1].loss):
            front.append(member)
        if member is chosen and judge.is_exact(chosen.nodes):
            break
    return front


def _is_overfitted(judge: Judge, member: Member, chosen: Member) -> bool:
    """Whether a formula larger than the choice promises too little on new rows to be worth showing."""
    ratio = chosen.loss * judge.doubt(chosen.nodes) / (member.loss * judge.doubt(member.nodes) + judge.floor)
    gain = len(judge.y) / 2 * math.log(ratio + 1e-300)
    has_too_many_numbers = 3 * fitted_numbers(member.nodes) > len(judge.y)
    return has_too_many_numbers or gain < LEAST_GAIN * (len(member.nodes) - len(chosen.nodes))
