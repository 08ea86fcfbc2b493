"""The noise in each group of a global fit, and how well the fit pins each group's values down."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxgp.fitting.groups import GlobalFit, Mask, Values
from jaxgp.fitting.uncertainty import Uncertainty
from jaxgp.problem import noise
from jaxgp.problem.groups import Groups
from jaxgp.problem.model import Model

Figures = Float[np.ndarray, " groups"]
BORROWED_ROWS = 4
"""What all groups say of the noise counts for so many of a group's own rows."""
ROUNDING = 1e-20
"""The share of a group's mean square that an exact fit may leave."""


class GroupNoise(NamedTuple):
    """A row's variance is `(even + relative*value**2)/weight`."""

    even: Figures
    relative: Figures
    spare_rows: Figures

    @classmethod
    def pooled(cls, fit: GlobalFit, values: Values, is_own: Mask) -> GroupNoise:
        """One variance for all, as is usual in a global fit. Groups that share nothing have their own."""
        losses, spare_rows = fit.losses(values), fit.groups.sizes - is_own.sum()
        if not is_own.all():
            losses = np.full_like(losses, losses.sum())
            spare_rows = np.full_like(spare_rows, spare_rows.clip(0).sum() - np.sum(~is_own))
        return cls(
            np.maximum(losses / spare_rows.clip(1), 1e-32 * fit.groups.squares), 0 * losses, spare_rows
        )

    @classmethod
    def likeliest(cls, fit: GlobalFit, values: Values, is_own: Mask) -> GroupNoise:
        """A level for each group, and within a group noise that is even or grows with the values."""
        groups, prediction = fit.groups, fit.predictions(values)
        (_, y, weights, _), codes, units = groups.rows, groups.codes, np.sqrt(groups.squares)
        spare_rows = np.maximum(groups.sizes - is_own.sum() - np.sum(~is_own) / len(groups), 0)
        even = _moderated(groups, weights * (y - prediction) ** 2, spare_rows)
        sizes = units[codes]
        found = noise.likeliest_noise(y / sizes, prediction / sizes, weights * sizes**2 / even[codes])
        even = _moderated(
            groups, weights * (y - prediction) ** 2 * found.weights(prediction / sizes), spare_rows
        )
        return cls(
            even, even / ((found.knee or np.inf) * units) ** 2, spare_rows + BORROWED_ROWS * spare_rows.any()
        )

    def weighted(self, fit: GlobalFit, values: Values) -> Groups:
        """The groups with the inverse of each row's variance for its weight."""
        codes = fit.groups.codes
        variances = self.even[codes] + self.relative[codes] * fit.predictions(values) ** 2
        return fit.groups.weighted(fit.groups.rows.weights / variances)


class Estimates(NamedTuple):
    """A fitted global model. Arrays have a line for each group."""

    model: Model
    is_own: Mask
    values: Values
    directions: Float[np.ndarray, "groups parameters parameters"]
    """As in `Uncertainty`. Those of the shared parameters are in their own lines."""
    undetermined: Bool[np.ndarray, "groups parameters"]
    noise: GroupNoise
    usual_weights: Figures

    @classmethod
    def of(
        cls,
        fit: GlobalFit,
        values: Values,
        is_own: Mask,
        found: GroupNoise,
        earlier: Estimates | None = None,
    ) -> Estimates:
        """With `earlier`, the shared values and their errors are those of that fit."""
        own, shared = np.flatnonzero(is_own), np.flatnonzero(~is_own)
        grams = np.nan_to_num(
            fit._replace(groups=found.weighted(fit, values)).sums(values)[1], posinf=0, neginf=0
        )
        directions, undetermined = np.zeros((*values.shape, len(is_own))), np.zeros(values.shape, bool)
        inner, undetermined[:, own] = _whitenings(grams[:, own[:, None], own])
        links, block = inner @ grams[:, own[:, None], shared], grams[:, shared[:, None], shared]
        if earlier is None:
            (outer,), (is_open,) = _whitenings(
                np.sum(block - links.mT @ links, axis=0)[None], block.sum(axis=0)[None]
            )
        else:
            outer, is_open = earlier.directions[0, shared[:, None], shared], earlier.undetermined[0, shared]
        directions[:, own[:, None], own], directions[:, shared[:, None], shared] = inner, outer
        directions[:, shared[:, None], own] = -outer @ links.mT @ inner
        undetermined[:, shared] = is_open
        undetermined[:, own] |= (inner.mT @ links)[..., is_open].any(axis=2)
        usual = fit.groups.sizes / fit.groups.sums(1 / fit.groups.rows.weights)
        return cls(fit.model, is_own, values, directions, undetermined, found, usual)

    @property
    def stderr(self) -> Values:
        is_unknown = self.undetermined | (self.noise.spare_rows <= 0)[:, None]
        return np.where(is_unknown, np.inf, np.linalg.norm(self.directions, axis=1))

    def uncertainty(self, group: int) -> Uncertainty:
        even, relative, spare_rows = (float(line[group]) for line in self.noise)
        figures = even, relative, float(self.usual_weights[group]), int(np.ceil(spare_rows))
        return Uncertainty(self.directions[group], self.undetermined[group], *figures)


def _moderated(groups: Groups, squares: np.ndarray, spare_rows: Figures) -> Figures:
    """Each group's variance, drawn towards one that is equal for all or in proportion to their scales."""
    sums = groups.sums(squares)
    floors = ROUNDING * groups.squares * groups.sums(groups.rows.weights) / groups.sizes
    priors = [
        np.maximum(units * np.sum(sums / units) / max(spare_rows.sum(), 1), floors)
        for units in (np.ones(len(groups)), groups.squares)
    ]
    prior = min(priors, key=lambda variances: spare_rows @ np.log(variances))
    return np.maximum((sums + BORROWED_ROWS * prior) / (spare_rows + BORROWED_ROWS), floors)


def _whitenings(grams: np.ndarray, scales: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """`whitening` from normal equations, for many at once. Rounding is relative to the `scales`, if given."""
    sizes = np.sqrt(np.einsum("gii->gi", grams if scales is None else scales))[:, None]
    sizes = np.where(sizes > 0, sizes, 1)
    strengths, mixes = np.linalg.eigh(grams / sizes / sizes.mT)
    is_real = (strengths > 1e-13)[..., None]
    directions = mixes.mT / np.sqrt(np.where(is_real, strengths[..., None], np.inf)) / sizes
    return directions, np.sum(mixes.mT**2 * ~is_real, axis=1) > 1e-6
