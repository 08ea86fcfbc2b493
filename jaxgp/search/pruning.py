"""Smaller neighbours of a formula: without one of its parts, or with a fitted number made a round one."""

import functools
import math
from collections.abc import Iterator

import numpy as np

from jaxgp.formulas.nodes import Exact
from jaxgp.formulas.rewriting import expanded, factored, rebuilt
from jaxgp.formulas.terms import ZERO, Call, Term, product, scale
from jaxgp.search.exponents import typical, with_round_exponents
from jaxgp.search.judge import Judge
from jaxgp.search.sample import Candidate, Sample
from jaxgp.search.sites import Site, sites_of

NEAR_ONE = 0.1
CERTAIN = 1e-6
"""A coefficient other than ±1 is made round only from this near, since a measured one may be anything."""


def pruned(judge: Judge, sample: Sample, candidate: Candidate) -> list[Candidate]:
    """The steps of dropping parts and rounding numbers, for as long as the description gets shorter."""
    steps, shortest, floor = [candidate], judge.length(candidate), Judge.floor_of(sample)
    while True:
        smaller = [t for t in prunings(sample, sites_of(sample, steps[-1].term)) if sample.language.allows(t)]
        rivals = [sample.language.candidate(t, 0) for t in {t.shape: t for t in smaller}.values()]
        rivals = [rival for rival in rivals if rival.cost < steps[-1].cost]
        if not rivals:
            return steps
        losses = np.maximum(sample.fit([rival.nodes for rival in rivals], 4, 1e-3).losses, floor)
        order = np.argsort(min(len(sample.y), 500) / 4 * np.log(losses) + [rival.cost for rival in rivals], kind="stable")
        rivals = sample.candidates([rivals[at].term for at in order[:4]], 20, 1e-5)
        lengths = [judge.length(rival) for rival in rivals]
        if not lengths or min(lengths) >= shortest - 1e-3:
            return steps
        steps.append(rivals[int(np.argmin(lengths))])
        shortest = min(lengths)


def prunings(sample: Sample, sites: list[Site]) -> Iterator[Term]:
    whole = sites[0].term
    yield with_round_exponents(sample, whole, 0.05)
    yield rebuilt(whole, functools.partial(_snapped, reach=0.01))
    yield factored(expanded(whole))
    for site in sites:
        term = site.term
        if site.is_summand:
            yield site.put(ZERO)
        if not site.is_product:
            if isinstance(base := term.lone_base, Call):
                yield site.put(_scaled_like(site, base.terms[0], sample.values(base.terms[0])))
            continue
        if (snapped := _snapped(term, NEAR_ONE)) is not term:
            yield site.put(snapped)
        for at, (base, exponent) in enumerate(term.factors):
            before, after = term.factors[:at], term.factors[at + 1 :]
            rest = Term(1.0, before + after)
            yield site.put(_scaled_like(site, rest, sample.values(rest)))
            for new in _round_exponents(exponent):
                coefficient = term.coefficient * typical(sample.values(base), exponent - new)
                coefficient = term.coefficient if type(term.coefficient) is Exact else coefficient
                yield site.put(product(coefficient, [*before, (base, new), *after]))


def _scaled_like(site: Site, term: Term, values: np.ndarray) -> Term:
    line = site.slope * values
    return scale(float(line @ (site.slope * site.values) / (line @ line)), term)


def _round_exponents(exponent: float) -> set[float]:
    if type(exponent) is Exact or not abs(exponent) < 100:
        return set()
    nearest = [(round(parts * exponent) / parts, reach) for parts, reach in ((1, 0.3), (2, 0.1), (3, 0.004), (4, 0.002))]
    return {Exact(value) for value, reach in nearest if value and abs(value - exponent) < reach}


def _snapped(term: Term, reach: float) -> Term:
    """The term with its coefficient made ±1 if that is within `reach`, or a simple ratio if it surely is."""
    value = term.coefficient
    if type(value) is Exact or not 1e-3 < abs(value) < 1e3:
        return term
    if abs(abs(value) - 1) < reach:
        return Term(Exact(math.copysign(1, value)), term.factors)
    for power_of_pi in (0, 1, -1):
        multiple = value / math.pi**power_of_pi
        for below in (1, 2, 3, 4, 5, 6, 8, 10):
            above = round(multiple * below)
            if abs(above) <= 32 and abs(above / below / multiple - 1) < CERTAIN:
                return Term(Exact(above / below * math.pi**power_of_pi), term.factors)
    return term
