"""Numbers as a person would write them: `3/2` or `2*pi` where the data say so, and else few digits."""

import math

import numpy as np

from jaxgp.fitting.linear import orthonormal
from jaxgp.formulas.algebra.arithmetic import add, product
from jaxgp.formulas.algebra.rewriting import expanded, with_free_coefficient
from jaxgp.formulas.algebra.terms import Sum, Term
from jaxgp.formulas.evaluation import linearize, values_of
from jaxgp.formulas.nodes import Exact, Nodes, rounded
from jaxgp.selection.criterion import Criterion

CERTAIN = 1e-9
_NUMERATORS = {1: 99, 2: 3, 3: 9, 4: 3, 6: 5, 8: 1}
"""The largest for each denominator: 3/2 reads well, but 7/2 is better as 3.5."""
PINNED = 0.005
"""The relative standard error up to which a round coefficient is believed."""
ROUNDING_LOSS = 1e-8
"""The share of its error that a formula may give up for numbers with fewer digits."""


def is_as_good(criterion: Criterion, other: Nodes, nodes: Nodes) -> bool:
    """Whether another way of writing a formula keeps its values."""
    change, error = (
        criterion.weights @ (criterion.values(other) - criterion.values(nodes)) ** 2,
        criterion.error(nodes),
    )
    if criterion.is_exact(nodes):
        return criterion.is_exact(other) and change <= 4 * error + criterion.rounding_error / 100
    return change <= ROUNDING_LOSS * error and criterion.error(other) <= (1 + 1e-3) * error


def with_few_digits(criterion: Criterion, form: Nodes, nodes: Nodes) -> Nodes:
    """A form of the formula `nodes`, with no more digits than keep the fit."""
    return next(
        (short for digits in range(2, 16) if is_as_good(criterion, short := rounded(form, digits), nodes)),
        form,
    )


def without_coincidences(criterion: Criterion, nodes: Nodes) -> Nodes:
    """The formula with a fitted coefficient on each summand whose round one the data do not pin down.

    On a few noisy rows, `x**2` often fits about as well as `c*x**2`, but only thanks to the units.
    """
    grammar, formula = criterion.grammar, linearize(nodes, criterion.X)
    if criterion.is_exact(nodes) or not np.isfinite(formula.values).all():
        return nodes
    y, roots = criterion.objective.least_squares_near(formula.prediction)
    basis, term = orthonormal(formula.jacobian * roots), grammar.read(nodes)
    noise_level = np.linalg.norm(roots * (y - formula.prediction)) / math.sqrt(len(y))

    def checked(summand: Term) -> Term:
        line = roots * values_of(grammar.spell_freely(summand), criterion.X)
        pull = np.linalg.norm(line - (basis @ line) @ basis)
        return summand if PINNED * pull > noise_level else with_free_coefficient(summand)

    summands = expanded(term).summands if isinstance(term.lone_base, Sum) else (term,)
    changed = tuple(map(checked, summands))
    return grammar.spell(freed) if changed != summands and grammar.allows(freed := add(*changed)) else nodes


def with_ratios(term: Term) -> Term:
    """Only for an exact fit: a measured coefficient near 3/2 may well be something else."""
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
            if abs(above) <= (9 if power_of_pi else most) and abs(above / below / multiple - 1) < CERTAIN:
                return Exact(above / below * math.pi**power_of_pi)
    return value
