"""Measured curves: sums of peaks, steps, kinks, decays and cycles on a baseline.

Orthogonal matching pursuit proposes each next feature with all the numbers so far projected out, and then all
are fitted together.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from jaxgp.fitting.linear import solve
from jaxgp.fitting.periodogram import strongest_frequencies, strongest_plane_wave
from jaxgp.formulas.algebra.arithmetic import add, call, combination, multiply, power, scale
from jaxgp.formulas.algebra.rewriting import expanded
from jaxgp.formulas.algebra.terms import EXP, ONE, Column, Term
from jaxgp.formulas.evaluation import linearize
from jaxgp.formulas.nodes import Exact, Nodes
from jaxgp.search.dictionaries.dictionary import Dictionary, Queries
from jaxgp.search.dictionaries.features import axes_of, feature_dictionaries
from jaxgp.search.dictionaries.pursuit import pursue
from jaxgp.search.sample import Sample
from jaxgp.selection import prior
from jaxgp.selection.grammar import Candidate
from jaxgp_kernels.operators import OPERATORS

HIGHEST_DEGREE, FREQUENCIES, STEPS = 3, 2, 40
MOST_PLANE_AXES, MOST_PURSUED = 3, 3
POLISH = 300, 1e-6
FAMILIES = 5
"""How many kinds of sum go on past two terms."""
BEAM_EVIDENCE = 200
"""The most rows that a beam counts, so that it does not fill up with long formulas."""


def baselines(sample: Sample) -> list[Term]:
    """A constant, and polynomials in each column."""
    terms = [Term(sample.objective.constant)]
    for axis in [sample.grammar.shifted[index] for index in sample.focus]:
        for degree in range(1, HIGHEST_DEGREE + 1):
            powers = [ONE, *[power(axis, Exact(exponent + 1)) for exponent in range(degree)]]
            terms.append(sample.combined(powers))
    return terms


def curves(
    sample: Sample, every_row: Sample, starts: Sequence[Candidate], depth: int
) -> Iterator[list[Candidate]]:
    """The formulas with each further feature, by a beam search. Periodograms use `every_row`."""
    dictionaries, beam = feature_dictionaries(sample, axes_of(sample)), list(starts)
    for _ in range(depth):
        terms = [term for parent in beam for term in _with_a_feature(sample, dictionaries, parent.nodes)]
        terms += [term for parent in beam for term in _with_a_wave(every_row, parent.nodes)]
        yield (found := _fitted(sample, terms))
        beam = best_unlike(sample, found, sample.settings.feature_beam)


def like_terms(sample: Sample, depth: int) -> Iterator[list[Candidate]]:
    """Sums of ever more features of one kind, on a level or a slope.

    A free choice of features starts with the one that looks most like the whole sum, which is of another
    kind. Terms that overlap are poor one at a time, so each count also gets a fresh pursuit.
    """
    view, families = sample.near((sample.objective.constant,)), list[tuple[Dictionary, list[Term]]]()
    axes = axes_of(view)
    for chosen in [[axis] for axis in axes] if len(sample.focus) == 1 else [axes]:
        slopes = [axis for axis in chosen if isinstance(axis.lone_base, Column)]
        for dictionary in feature_dictionaries(view, chosen, kinks=prior.KINKS[:1]):
            families += [(dictionary, [ONE, *more]) for more in ([[], slopes] if slopes else [[]])]
    leaders: list[Candidate | None] = [None] * len(families)
    for count in range(1, depth + 1):
        found = []
        for (dictionary, baseline), leader in zip(families, leaders, strict=True):
            terms = _pursued(view, dictionary, baseline, count) if count <= MOST_PURSUED else []
            terms += _with_a_feature(sample, [dictionary], leader.nodes, may_multiply=False) if leader else ()
            found.append(_fitted(sample, terms))
        best = {at: min(family, key=lambda each: each.error) for at, family in enumerate(found) if family}
        # Like terms make a long, flat valley, so the best of each kind get many more steps.
        best = {
            at: next(iter(sample.grammar.fitted([each.nodes], sample.objective, *POLISH)), each)
            for at, each in best.items()
        }
        summands = [expanded(sample.grammar.read(each.nodes)).summands for each in best.values()]
        from_zero = _fitted(
            sample, [add(*[part for part in parts if part.factors]) for parts in summands], *POLISH
        )
        yield [*itertools.chain(*found), *best.values(), *from_zero]
        kept = sorted(best, key=lambda at: sample.description_length(best[at], BEAM_EVIDENCE))
        kept = kept if count == 1 else kept[:FAMILIES]
        families, leaders = [families[at] for at in kept], [best[at] for at in kept]


def _pursued(sample: Sample, dictionary: Dictionary, baseline: list[Term], count: int) -> list[Term]:
    root, terms = sample.root_weights, []
    lines = np.array([root * sample.values(term) for term in baseline])
    for path in pursue(dictionary, root * sample.y, lines, [root], depth=count, width=2):
        if len(path.picks) == count:
            parts = [*baseline, *[dictionary.entry(entry) for _, entry in path.picks]]
            terms.append(combination([*path.base.tolist(), *path.coefficients.tolist()], parts))
    return terms[: min(count, 2)]


def best_unlike(sample: Sample, found: Sequence[Candidate], count: int) -> list[Candidate]:
    """The best for their cost, of which no two fit alike."""
    ranked = sorted(found, key=lambda each: sample.description_length(each, BEAM_EVIDENCE))
    unlike = {round(math.log(each.error + 1e-300), 3): each for each in reversed(ranked)}
    return [each for each in ranked if each in unlike.values()][:count]


def _fitted(
    sample: Sample, terms: Sequence[Term], steps: int = STEPS, tolerance: float = 1e-4
) -> list[Candidate]:
    grammar = sample.grammar
    return grammar.fitted(
        list(map(grammar.spell, grammar.allowed(terms))), sample.objective, steps, tolerance
    )


def _with_a_feature(
    sample: Sample, dictionaries: Sequence[Dictionary], nodes: Nodes, may_multiply: bool = True
) -> Iterator[Term]:
    """The formula plus the best feature of each kind, and times one."""
    view, term = sample.near(nodes), sample.grammar.read(nodes)
    formula, root = linearize(nodes, view.X, view.root_weights), view.root_weights
    residual, effect = root * (view.y - formula.prediction), root * formula.prediction
    known = np.array([root, effect, *formula.jacobian])
    ways = 2 if may_multiply and term.factors else 1
    queries = Queries.beside([known, known[1:]][:ways], residual, [root, effect][:ways])
    for dictionary in dictionaries:
        asked, entries, _ = dictionary.matches(queries, 1, 0)
        for is_product, feature in zip(asked, map(dictionary.entry, entries.tolist()), strict=True):
            line = (effect if is_product else root) * view.values(feature)
            if is_product:
                a, b = solve(np.array([line, effect]), residual + effect)[0].tolist()
                yield multiply(scale(1.0, term), call(EXP, scale(0.3 * a, feature)))
                yield multiply(term, add(scale(a, feature), Term(b)))
            else:
                a, b, c = solve(np.array([line, root, effect]), residual + effect)[0].tolist()
                yield add(scale(a, feature), Term(b), *[scale(c, part) for part in term.summands])


def _with_a_wave(sample: Sample, nodes: Nodes) -> Iterator[Term]:
    """The formula plus each of the strongest cycles in its residual, steady or damped, and times them."""
    view, term = sample.near(nodes), sample.grammar.read(nodes)
    formula, root = linearize(nodes, view.X, view.root_weights), view.root_weights
    residual = root * (view.y - formula.prediction)
    axes = {axis: view.values(axis) for axis in axes_of(view)}
    cycles = [
        {axis: f} for axis, x in axes.items() for f in strongest_frequencies(x, root * residual, FREQUENCIES)
    ]
    plain = [axis for axis in axes if isinstance(axis.lone_base, Column)]
    for pair in itertools.combinations(plain, 2) if len(plain) <= MOST_PLANE_AXES else ():
        if found := strongest_plane_wave(np.column_stack([axes[axis] for axis in pair]), root * residual):
            cycles.append(dict(zip(pair, found, strict=True)))
    for frequencies in cycles:
        angles = sum(frequency * axes[axis] for axis, frequency in frequencies.items())
        sine, cosine, level = solve(np.array([root * np.sin(angles), root * np.cos(angles), root]), residual)[
            0
        ].tolist()
        angle = add(*[scale(f, axis) for axis, f in frequencies.items()], Term(math.atan2(cosine, sine)))
        wave = scale(math.hypot(sine, cosine), call(OPERATORS["sin"], angle))
        yield add(term, wave, Term(level))
        for axis in frequencies:
            yield add(
                term, multiply(wave, call(EXP, scale(-0.1 / float(np.ptp(axes[axis])), axis))), Term(level)
            )
        if term.factors:
            yield multiply(term, add(ONE, scale(0.3 / float(np.abs(formula.prediction).mean()), wave)))
