"""Which numbers of a form the groups share: those whose differences do not pay for describing them."""

from typing import NamedTuple

import numpy as np

from jaxgp.fitting.group_errors import ROUNDING
from jaxgp.fitting.groups import GlobalFit, Mask, Values
from jaxgp_kernels.damping import Stop

OWN_NUMBER = 1.0
"""Nats for each number of each group, on top of the digits in which it differs from the others."""
FEW_OWN, FURTHER_OWN = 3, 0.5
"""Few laws have more numbers that differ. Each group pays the second times the square of the excess."""
REFUSALS = 2
"""After so many numbers in a row that cannot be shared, the rest differ more still."""
_STOP = Stop(15, 1e-4)


class Sharing(NamedTuple):
    values: Values
    is_own: Mask
    length: float
    """The description length of the rows and the numbers, in nats."""
    differences: np.ndarray
    """For each parameter, Wald's statistic against sharing it."""
    centres: np.ndarray
    """The value that each would have if it were shared, roughly."""


def described(fit: GlobalFit, values: Values, is_own: Mask, inflation: float = 1.0) -> Sharing:
    """By Laplace's approximation, with the spread of each own number over the groups for its prior.

    The weights are inverse variances up to a factor, and `inflation` rows count as one.
    """
    (losses, grams), groups = fit.sums(values), fit.groups
    if not losses.sum() < np.inf:
        return Sharing(values, is_own, np.inf, np.zeros(len(is_own)), values[0])
    weights, own, rows = groups.rows.weights, np.flatnonzero(is_own), len(groups.codes)
    total = groups.sums(weights) @ groups.squares
    loss = max(losses.sum(), ROUNDING * total)
    spreads = _spreads(values[:, own])
    precisions = grams[:, own[:, None], own] * rows / loss / inflation
    scaled = precisions * spreads[:, None] * spreads[..., None]
    digits = np.linalg.slogdet(np.eye(len(own)) + scaled)[1].sum() / 2
    length = (rows * np.log(loss / rows) - np.log(weights).sum()) / 2 / inflation
    length += len(is_own) * np.log(total / loss).clip(0) / 2 + digits
    length += len(groups) * (OWN_NUMBER * len(own) + FURTHER_OWN * max(len(own) - FEW_OWN, 0) ** 2)
    # A little of the prior keeps a number that a group leaves open from having no variance at all.
    sizes = np.sqrt(np.einsum("gii->gi", scaled) + 1e-3)
    inverses = np.linalg.inv(scaled / sizes[:, None] / sizes[..., None] + 1e-12 * np.eye(len(own)))
    sureness = (sizes / spreads) ** 2 / np.einsum("gii->gi", inverses)
    differences, centres = np.zeros(len(is_own)), values[0].copy()
    centres[own] = np.sum(sureness * values[:, own], axis=0) / sureness.sum(axis=0)
    differences[own] = np.sum(sureness * (values - centres)[:, own] ** 2, axis=0)
    return Sharing(values, is_own, float(length) if np.isfinite(length) else np.inf, differences, centres)


def best_sharing(fit: GlobalFit, values: Values, inflation: float = 1.0) -> Sharing:
    """From values that are all the groups' own, share one after another while that is shorter."""
    best = described(fit, values, np.ones(values.shape[1], bool), inflation)
    refused: list[int] = []
    while open_to := [at for at in np.flatnonzero(best.is_own) if at not in refused and best.length < np.inf]:
        at = min(open_to, key=lambda at: best.differences[at])
        is_own, start = best.is_own & (np.arange(len(best.is_own)) != at), best.values.copy()
        start[:, at] = best.centres[at]
        if (
            new := described(fit, fit.together(start, is_own, _STOP), is_own, inflation)
        ).length < best.length:
            best = new
        elif len(refused := [*refused, at]) == REFUSALS:
            break
    return best


def _spreads(values: Values) -> Values:
    """The prior's width for each value: that of the values, or of their logarithms if that is tighter."""
    plain = np.broadcast_to(values.std(axis=0), values.shape)
    relative = np.abs(values) * np.log(values / values[0]).std(axis=0)
    spreads = np.where(np.log(relative).mean(axis=0) < np.log(plain[0]), relative, plain)
    return np.maximum(spreads, 1e-14 * np.abs(values) + 1e-100)
