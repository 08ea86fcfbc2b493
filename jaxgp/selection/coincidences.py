"""Formulas that fit only thanks to the table's units, as `exp(-x**2)` does for a peak that is about 1 wide.

Such a formula saves a fitted number. It is believed only where the rows pin the missing number down to 1.
"""

import math
from collections.abc import Sequence

import numpy as np

from jaxgp.fitting.linear import Lines, Vector, orthonormal, solve
from jaxgp.formulas.evaluation import Linearization
from jaxgp.formulas.nodes import Node, columns_of
from jaxgp.selection import prior
from jaxgp.selection.textbook import WAVES

PHASE = 25
"""The error of a phase, in radians, that counts as a relative error of 1 in a scale."""


def coincidence_cost(formula: Linearization, noise: float) -> float:
    """In nats. The formula's adjoints are weighted so that each row's error has the size `noise`."""
    nodes, _, adjoints, ends = formula
    lines, angles = formula.slopes_along_logs(), angles_in(nodes)
    in_angles = {column for at in angles for column in columns_of(nodes[at : ends[at]])}
    scales = [line for at, line in lines.items() if at in in_angles or not _may_share_a_unit(at, lines)]
    every = np.array([adjoints[0] * formula.prediction, *scales, *PHASE * adjoints[angles]])
    errors = np.array(list(loose_scales(formula, every, noise).values()))
    return prior.COINCIDENCE * float(np.interp(np.log(errors), np.log(prior.PINNED), [0, 1]).sum())


def angles_in(nodes: Sequence[Node]) -> list[int]:
    """Where the arguments of waves stand. Far from 0, a slight change of frequency can mimic any phase."""
    return [at + 1 for at, node in enumerate(nodes) if node in WAVES]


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


def _may_share_a_unit(column: int, lines: dict[int, Vector]) -> bool:
    """Whether other columns' units could make up for a change in this one's, as in `v/c`. That is no luck."""
    others = np.array([line for at, line in lines.items() if at != column])
    return len(others) > 0 and solve(others, lines[column])[1] < 1e-12 * (lines[column] @ lines[column])
