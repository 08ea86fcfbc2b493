"""Stage three, for every strategy: simplify, prune, polish on every row, and choose."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxgp.evolution.strategy import Task
from jaxgp.formulas.formula import Formula, numbered_columns
from jaxgp.formulas.nodes import Node
from jaxgp.formulas.rewriting import factored
from jaxgp.formulas.spelling import Nodes
from jaxgp.formulas.terms import Term, from_nodes
from jaxgp.search import noise
from jaxgp.search.judge import Judge
from jaxgp.search.pruning import pruned
from jaxgp.search.sample import Candidate, Sample

PRUNED = 3
"""How many of the best formulas are pruned."""
ROUNDING_LOSS = 1e-8
"""The share of its loss that a formula may give up for constants with fewer digits."""


class Member(NamedTuple):
    """A formula on the front."""

    nodes: Nodes
    loss: float
    description_length: float


def finish(formulas: Sequence[Sequence[Node]], task: Task) -> list[Member]:
    """The front, by rising size and falling mean squared error."""
    with np.errstate(all="ignore"):
        judge = Judge(task)
        language = judge.language
        terms = [Term(float(judge.sample.weights @ judge.y)), *[from_nodes(f, language.columns) for f in formulas]]
        terms = [factored(term) for term in terms]
        # A formula whose simple form needs other operators competes as it was found.
        finalists = [tuple(f) for f, term in zip(formulas, terms[1:], strict=True) if not language.allows(term)]
        found = [language.candidate(term, math.inf) for term in terms if language.allows(term)]
        found.sort(key=judge.length)
        sample = _weighted_for(judge, found[0])
        leaders = [found[0]] if judge.is_exact(found[0]) else sample.candidates([c.term for c in found], 15, 1e-5)
        leaders = sorted({c.term.shape: c for c in leaders}.values(), key=judge.length)
        found += [step for leader in leaders[:PRUNED] for step in pruned(judge, sample, leader)]
        finalists += [candidate.nodes for candidate in found]
        return _front(judge, task, list(dict.fromkeys(finalists)))


def _weighted_for(judge: Judge, candidate: Candidate) -> Sample:
    """The judge's rows, weighted by the noise that a good formula leaves."""
    prediction = judge.values(candidate.nodes)
    softness = 0.1 if judge.is_exact(candidate) else noise.likeliest_noise(judge.y, prediction, judge.weights)[0]
    if softness is None:
        return judge.sample
    return Sample(judge.language, judge.X, judge.y, judge.weights * noise.relative_weights(prediction, softness))


def _front(judge: Judge, task: Task, finalists: list[Nodes]) -> list[Member]:
    weights = np.ones(len(task.y)) if task.weights is None else task.weights
    table = judge.sample if len(judge.y) == len(task.y) else Sample(judge.language, task.X, task.y, weights)
    fits = judge.sample.fit(finalists, 100, 1e-11)
    exact = [noise.is_exact(judge.y, judge.values(nodes)) for nodes in finalists]
    fitted = [nodes if exact[at] else fits.nodes(at) for at, nodes in enumerate(finalists)]
    front = _unbeaten(judge, [(nodes, loss) for nodes, loss in zip(fitted, fits.losses, strict=True)])
    if table is not judge.sample:
        fits = table.fit([member.nodes for member in front], 20, 1e-11)
        fitted = [fits.nodes(at) for at in range(len(front))]
    else:
        fitted = [member.nodes for member in front]
    columns = numbered_columns(task.X.shape[1])

    def loss(nodes: Nodes) -> float:
        return float(np.average((Formula(nodes, columns)(task.X) - task.y) ** 2, weights=weights))

    rounded = [_with_few_digits(judge, nodes) for nodes in fitted]
    return _unbeaten(judge, [(nodes, loss(nodes)) for nodes in rounded])


def _unbeaten(judge: Judge, scored: list[tuple[Nodes, float]]) -> list[Member]:
    """The formulas that beat every smaller one. Of two of a size, the better described is kept."""
    members = [
        Member(nodes, float(loss), judge.description_length(nodes))
        for nodes, loss in scored
        if loss < math.inf
    ]
    chosen = min(members, key=lambda member: member.description_length)
    front: list[Member] = []
    for member in sorted(members, key=lambda member: (len(member.nodes), member.description_length)):
        size, is_hiding_the_choice = len(member.nodes), member is not chosen and member.loss <= chosen.loss
        if is_hiding_the_choice and size <= len(chosen.nodes):
            continue
        if not front or (size > len(front[-1].nodes) and member.loss < front[-1].loss):
            front.append(member)
    return front


def _with_few_digits(judge: Judge, nodes: Nodes) -> Nodes:
    """Fitted numbers with the fewest digits that leave the predictions as good as they were."""
    prediction = judge.values(nodes)
    is_exact = noise.is_exact(judge.y, prediction)
    allowed = ROUNDING_LOSS * np.mean((prediction - judge.y) ** 2)
    for digits in range(2, 16):
        short = tuple(float(f"{node:.{digits}g}") if type(node) is float else node for node in nodes)
        change = judge.values(short) - prediction
        if (np.abs(change) <= noise.tolerances(judge.y) / 100).all() if is_exact else np.mean(change**2) <= allowed:
            return short
    return nodes
