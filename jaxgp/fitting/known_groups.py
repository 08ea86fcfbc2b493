"""Fits a given formula to many groups, from one start or from none."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxgp.fitting.group_errors import Estimates, GroupNoise
from jaxgp.fitting.groups import POOR, GlobalFit, Mask, Values
from jaxgp.fitting.starts import best_start
from jaxgp_kernels.damping import Stop
from jaxgp_kernels.losses import SQUARED

MOST_CELLS = 20_000_000
"""Groups times the square of the parameters."""
SAMPLED_GROUPS, RESTARTS = 64, 3
"""On so many groups the shared values are first sought; and so many poor fits get a multi-start of their own."""
_ROUGH, _FINE = Stop(50, 1e-6), Stop(200, 1e-14)


@np.errstate(all="ignore")
def fit_by_group(
    fit: GlobalFit, start: np.ndarray, is_own: Mask, labels: Sequence[Any], seed: int
) -> Estimates:
    """`start` is NaN where the user gave none."""
    if len(fit.groups) * len(start) ** 2 > MOST_CELLS:
        raise ValueError(f"The count of groups times that of parameters squared may be up to {MOST_CELLS:,}")
    some = fit._replace(
        groups=fit.groups.take(np.sort(np.argsort(-fit.groups.sizes, kind="stable")[:SAMPLED_GROUPS]))
    )

    def started(fit: GlobalFit, group: int, given: np.ndarray) -> Values:
        is_open = np.isnan(given).any()
        return (
            best_start(fit.model, given, fit.groups.rows_of(group), fit.bounds, SQUARED, seed)
            if is_open
            else given
        )[None]

    def spread(fit: GlobalFit, donors: Values, is_own: Mask) -> Values:
        """The groups that no other's values suit get starts of their own, if the user gave none."""
        values = fit.from_donors(donors, is_own, _ROUGH)
        tried: list[int] = []
        for _ in range(RESTARTS * np.isnan(start[is_own]).any()):
            shares = fit.shares(values)
            worst = int(np.where(np.isin(np.arange(len(shares)), tried), -1, shares).argmax())
            if (
                shares[worst] <= POOR * np.quantile(shares, 0.25, method="lower") + 1e-24
                and shares[worst] < np.inf
            ):
                break
            tried.append(worst)
            trials = fit.from_donors(
                started(fit, worst, np.where(is_own, start, values[worst])), is_own, _ROUGH
            )
            values = np.where((fit.shares(trials) < 0.99 * shares)[:, None], trials, values)
        return values

    first = started(some, int(some.groups.sizes.argmax()), start)
    values = spread(some, first, np.ones_like(is_own))
    if not is_own.all():
        starts = [np.where(is_own, values, shared) for shared in (np.median(values, axis=0), first[0])]
        trials = [
            some.together(some.from_donors(each[:: 1 + len(each) // 16], is_own, _ROUGH), is_own, _ROUGH)
            for each in starts
        ]
        values = min(trials, key=lambda each: some.losses(each).sum())
    if len(some.groups) < len(fit.groups):
        values = spread(fit, values[:: SAMPLED_GROUPS // 8], is_own)
    for at in np.flatnonzero(fit.losses(values) == np.inf):
        raise ValueError(
            f"The formula is not finite on every row of the group {labels[at]!r}; try another start"
        )
    values = fit.apart(fit.together(values, is_own, _FINE) if not is_own.all() else values, is_own, _FINE)
    return Estimates.of(fit, values, is_own, GroupNoise.pooled(fit, values, is_own))
