"""Formulas that fit only thanks to the table's units, as `exp(-x**2)` does for a peak that is about 1 wide.

Such a formula saves a fitted number. It is believed only where the rows pin the missing number down to 1.
"""

import math

import numpy as np

from jaxgp.fitting.linear import Lines, Vector, orthonormal
from jaxgp.formulas.evaluation import Linearization
from jaxgp.selection import prior


def coincidence_cost(formula: Linearization, noise: float) -> float:
    """In nats. The formula's adjoints are weighted so that each row's error has the size `noise`."""
    lines: dict[int, Vector] = {-1: formula.adjoints[0] * formula.prediction}
    for at, node in enumerate(formula.nodes):
        if type(node) is int:
            lines[node] = lines.get(node, 0) + formula.adjoints[at] * formula.values[at]
    errors = np.array(list(loose_scales(formula, np.array(list(lines.values())), noise).values()))
    return prior.COINCIDENCE * float(np.interp(np.log(errors), np.log(prior.PINNED), [0, 1]).sum())


def loose_scales(formula: Linearization, lines: Lines, noise: float) -> dict[int, float]:
    """The relative standard errors of those scales that are neither fitted nor pinned down.

    Each of the `lines` is the formula's slope along the logarithm of one scale. Scales count in turn, so
    that one which the earlier ones could stand in for is left out.
    """
    if not np.isfinite(lines.sum() + formula.jacobian.sum()):
        return {}
    basis, errors = orthonormal(formula.jacobian), {}
    for at, line in enumerate(lines):
        new = line - (basis @ line) @ basis
        pull = math.sqrt(new @ new)
        if 1e-6 * math.sqrt(line @ line) < pull < noise / prior.PINNED[0]:
            basis, errors[at] = np.vstack([basis, new / pull]), noise / pull
    return errors
