"""Numbers as a person would write them: `3/2` or `2*pi` where the data say so, and else few digits."""

import functools
import math
from collections.abc import Callable

import numpy as np

from jaxgp.formulas.algebra.arithmetic import product
from jaxgp.formulas.algebra.spelling import as_multiple_of_pi
from jaxgp.formulas.algebra.terms import Term
from jaxgp.formulas.nodes import Exact, Node, Nodes, rounded
from jaxgp.selection.coincidences import PHASE, angles_in, coincidence_cost, loose_scales
from jaxgp.selection.criterion import Criterion
from jaxgp_kernels.operators import OPERATORS

CERTAIN = 1e-9
GENTLE = 3
"""A larger number is divided by this for as long as that keeps the fit."""
_NUMERATORS = {1: 99, 2: 3, 3: 99, 4: 3, 6: 5, 7: 6, 8: 1, 9: 8}
"""The largest for each denominator: 3/2 reads well, but 7/2 is better as 3.5."""
FREED = 0.005
"""The relative standard error from which a scale of 1 is not believed."""
ROUNDING_LOSS = 1e-8
"""The share of its error that a formula may give up for numbers with fewer digits."""


def is_as_good(criterion: Criterion, other: Nodes, nodes: Nodes) -> bool:
    """Whether another way of writing a formula keeps its values."""
    change = criterion.weights @ (criterion.values(other) - criterion.values(nodes)) ** 2
    error = criterion.error(nodes)
    if criterion.is_exact(nodes):
        return criterion.is_exact(other) and change <= 4 * error + criterion.rounding_error / 100
    return change <= ROUNDING_LOSS * error and criterion.error(other) <= (1 + 1e-3) * error


def fewest_digits[T](
    shortened: Callable[[int], T], keeps_the_fit: Callable[[T], object], least: int = 2
) -> T:
    """The first of `shortened(digits)` that keeps the fit, or else the one with every digit."""
    for digits in range(least, 16):
        if keeps_the_fit(short := shortened(digits)):
            return short
    return shortened(17)


def with_few_digits(criterion: Criterion, form: Nodes, nodes: Nodes) -> Nodes:
    """A form of the formula `nodes`, with no more digits than keep the fit, and its steps made gentle."""

    def keeps_the_fit(other: Nodes) -> bool:
        return is_as_good(criterion, other, nodes)

    form = _with_gentle_steps(
        form, lambda other: keeps_the_fit(other) and criterion.grammar.rules.allow(other)
    )
    return fewest_digits(functools.partial(rounded, form), keeps_the_fit)


def _with_gentle_steps(nodes: Nodes, keeps_the_fit: Callable[[Nodes], bool]) -> Nodes:
    """Where no row lies on a step, fitting makes it ever steeper, as in `exp(3e12*x)`."""
    for at, number in enumerate(nodes):
        while type(number) is float and GENTLE < abs(number) < math.inf:
            if not keeps_the_fit(gentler := (*nodes[:at], number := number / GENTLE, *nodes[at + 1 :])):
                break
            nodes = gentler
    return nodes


def without_coincidences(criterion: Criterion, nodes: Nodes) -> Nodes:
    """The formula with a fitted scale wherever the rows do not pin down the 1 that its units have put there.

    On a few noisy rows, `x**2` often fits about as well as `c*x**2`, but only thanks to the units.
    """
    if criterion.is_exact(nodes) or not np.isfinite(criterion.values(nodes)).all():
        return nodes
    formula, error = criterion.noise_weighted(nodes)
    if not coincidence_cost(formula, error) > 0:
        return nodes
    shifted = {at + 1 for at in criterion.grammar.shifts_in(nodes)}
    places = [0, *[at - (at in shifted) for at, node in enumerate(nodes) if at and type(node) is int]]
    angles = angles_in(nodes)
    lines = np.vstack([(formula.adjoints * formula.values)[places], PHASE * formula.adjoints[angles]])
    edits: list[tuple[int, list[Node]]] = [(at, [OPERATORS["*"], 1.0]) for at in places]
    edits += [(at, [OPERATORS["+"], 1e-6]) for at in angles]
    loose = [edits[at] for at, size in loose_scales(formula, lines, error).items() if size > FREED]
    freed = list(nodes)
    for at, start in sorted(loose, key=lambda edit: -edit[0]):
        freed[at:at] = start
    return found.nodes if loose and (found := criterion.grammar.candidate(freed)) else nodes


def with_ratios(term: Term) -> Term:
    """Only for an exact fit: a measured coefficient near 3/2 may well be something else."""
    return product(
        as_ratio(term.coefficient), [(base, as_ratio(exponent)) for base, exponent in term.factors]
    )


def as_ratio(value: float, precision: float = CERTAIN, largest: float = math.inf) -> float:
    """A small ratio, perhaps times a power of π, if the number is one and reads better so.

    `largest` bounds the product of its numerator and its denominator.
    """
    if type(value) is Exact or not (found := as_multiple_of_pi(value, precision, largest)):
        return value
    ratio, power = found
    reads_better = power or abs(ratio.numerator) <= _NUMERATORS.get(ratio.denominator, 0)
    return Exact(ratio * math.pi**power) if reads_better else value
