"""Numbers as a person would write them: `3/2` or `2*pi` where the data say so, and else few digits."""

import math

import numpy as np

from jaxgp.formulas.algebra import add, from_nodes, product
from jaxgp.formulas.nodes import Exact, Nodes, rounded
from jaxgp.formulas.printing import to_text
from jaxgp.formulas.rewriting import (
    expanded,
    rebuilt,
    thawed,
    with_free_coefficient,
    without_nested_fractions,
)
from jaxgp.formulas.terms import Sum, Term
from jaxgp.search.judge import Judge
from jaxgp.search.linear import orthonormal
from jaxgp.search.sample import Sample
from jaxgp.search.sites import freedoms_of, sites_of

CERTAIN = 1e-9
_NUMERATORS = {1: 99, 2: 3, 3: 9, 4: 3, 6: 5, 8: 1}
"""The largest for each denominator: 3/2 reads well, but 7/2 is better as 3.5."""
PINNED = 0.005
"""The relative standard error up to which a round coefficient is believed."""
ROUNDING_LOSS = 1e-8
"""The share of its loss that a formula may give up for numbers with fewer digits."""


def with_plain_numbers(judge: Judge, nodes: Nodes) -> Nodes:
    """Only an exact fit gets ratios: a measured coefficient near 3/2 may well be something else."""
    is_exact, prediction, loss = judge.is_exact(nodes), judge.values(nodes), judge.loss(nodes)

    def is_as_good(other: Nodes) -> bool:
        change = judge.sample.weights @ (judge.values(other) - prediction) ** 2
        if is_exact:
            return judge.is_exact(other) and change <= 4 * loss + judge.floor / 100
        return change <= ROUNDING_LOSS * loss and judge.loss(other) <= (1 + 1e-3) * loss

    def with_few_digits(nodes: Nodes) -> Nodes:
        return next(filter(is_as_good, (rounded(nodes, digits) for digits in range(2, 16))), nodes)

    if not is_exact:
        return with_few_digits(nodes)
    # Which number carries a sum's scale is a free choice, and the right one often makes them all short.
    term, language = from_nodes(nodes, judge.language.columns), judge.language
    forms = [
        rebuilt(form, _with_ratios) for form in (term, thawed(term), thawed(without_nested_fractions(term)))
    ]
    spelled = [language.candidate(form).nodes for form in forms if language.allows(form)]
    options = [with_few_digits(other) for other in spelled if is_as_good(other)] or [with_few_digits(nodes)]
    return min(
        options, key=lambda option: len(to_text(option, "x" * len(language.columns))) + 2 * len(option)
    )


def without_coincidences(sample: Sample, term: Term) -> Term:
    """The term with a fitted coefficient on each summand whose round one the data do not pin down.

    On a few noisy rows, `x**2` often fits about as well as `c*x**2`, but only thanks to the units.
    """
    sites = sites_of(sample, term)
    freedoms = orthonormal(np.array(freedoms_of(sites)).reshape(-1, len(sample.y)))
    noise_level = math.sqrt(sample.weights @ (sample.y - sites[0].values) ** 2 / len(sample.y))

    def checked(summand: Term) -> Term:
        line = sample.root_weights * sample.values(summand)
        pull = np.linalg.norm(line - (freedoms @ line) @ freedoms)
        return summand if PINNED * pull > noise_level else with_free_coefficient(summand)

    summands = expanded(term).summands if isinstance(term.lone_base, Sum) else (term,)
    changed = tuple(map(checked, summands))
    return term if changed == summands else add(*changed)


def _with_ratios(term: Term) -> Term:
    return product(
        _as_ratio(term.coefficient), [(base, _as_ratio(exponent)) for base, exponent in term.factors]
    )


def _as_ratio(value: float) -> float:
    """A small ratio, perhaps times or over π, if the number surely is one."""
    if type(value) is Exact or not 1e-3 < abs(value) < 1e3:
        return value
    for power_of_pi in (0, 1, -1):
        multiple = value / math.pi**power_of_pi
        for below, most in _NUMERATORS.items():
            above = round(multiple * below)
            if (
                abs(above) <= (most if power_of_pi == 0 else 9)
                and abs(above / below / multiple - 1) < CERTAIN
            ):
                return Exact(above / below * math.pi**power_of_pi)
    return value
