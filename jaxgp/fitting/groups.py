"""Global fits: least squares with some parameters shared and the others each group's own.

The normal equations are an arrow of small blocks, so time and memory grow in proportion to the groups.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxgp.fitting.levenberg_marquardt import Sums, levenberg_marquardt
from jaxgp.formulas.evaluation import linearize, values_of
from jaxgp.problem.groups import Groups
from jaxgp.problem.model import Model
from jaxgp_kernels.damping import FIRST_DAMPING, FIRST_GROWTH, Damping, Stop

Values = Float[np.ndarray, "groups parameters"]
Mask = Bool[np.ndarray, " parameters"]
CELLS = 2**19
"""Of the arrays for one chunk of rows."""
POOR, DONORS = 4.0, 8
"""A group that leaves this many times the median share is fitted again, from so many others' values."""


class GlobalFit(NamedTuple):
    model: Model
    groups: Groups
    bounds: tuple = (-np.inf, np.inf)

    def predictions(self, values: Values) -> Float[np.ndarray, " rows"]:
        return np.concatenate([values_of(self._opened(), X) for _, X in self._chunks(values)])

    def losses(self, values: Values) -> Float[np.ndarray, " groups"]:
        _, y, weights, _ = self.groups.rows
        return np.nan_to_num(
            self.groups.sums(weights * (y - self.predictions(values)) ** 2), nan=np.inf, posinf=np.inf
        )

    def sums(self, values: Values) -> Sums:
        """Each group's loss and normal equations."""
        (_, y, weights, _), nodes = self.groups.rows, self._opened()
        places = [at for at, node in enumerate(self.model.nodes) if type(node) is float]
        grams = np.zeros((len(values), *[values.shape[1] + 1] * 2))
        for part, X in self._chunks(values):
            formula, codes = linearize(nodes, X), self.groups.codes[part]
            lines = np.vstack([self.model.ties @ formula.adjoints[places], y[part] - formula.prediction])
            firsts = np.flatnonzero(np.diff(codes, prepend=-1))
            grams[codes[firsts]] += np.add.reduceat(
                lines[:, None] * (lines * weights[part]), firsts, axis=2
            ).T
        return np.where(np.isfinite(grams.sum(axis=(1, 2))), grams[:, -1, -1], np.inf), grams

    def apart(self, values: Values, is_own: Mask, stop: Stop) -> Values:
        """Each group's own values fitted, with the shared ones held."""
        lines, fitted = np.append(np.flatnonzero(is_own), -1), values.copy()

        def sums(chosen: np.ndarray, own: np.ndarray) -> Sums:
            trials = values[chosen]
            trials[:, is_own] = own
            losses, grams = self._replace(groups=self.groups.take(chosen)).sums(trials)
            return losses, grams[:, lines[:, None], lines]

        if is_own.any():
            bounds = tuple(np.broadcast_to(side, len(is_own))[is_own] for side in self.bounds)
            fitted[:, is_own] = levenberg_marquardt(sums, values[:, is_own], stop, bounds=bounds).parameters
        return fitted

    def from_donors(self, donors: Values, is_own: Mask, stop: Stop) -> Values:
        """`apart`, from whichever of a few sets of values suits each group. Poor fits then try the others."""
        losses = np.array(
            [self.losses(np.broadcast_to(each, (len(self.groups), len(each)))) for each in donors]
        )
        values = self.apart(donors[losses.argmin(axis=0)], is_own, stop)
        shares = self.shares(values)
        good = np.flatnonzero(is_good := (shares <= POOR * np.median(shares) + 1e-24) & (shares < np.inf))
        if len(poor := np.flatnonzero(~is_good)):
            some = self._replace(groups=self.groups.take(poor))
            for donor in [*donors, *values[good[:: 1 + len(good) // DONORS]]][-2 * DONORS :]:
                trials = some.apart(np.tile(donor, (len(poor), 1)), is_own, stop)
                is_better = (new := some.shares(trials)) < 0.99 * shares[poor]
                values[poor[is_better]], shares[poor[is_better]] = trials[is_better], new[is_better]
        return values

    def shares(self, values: Values) -> Float[np.ndarray, " groups"]:
        """Of each group's mean square, what the values leave."""
        return self.losses(values) / self.groups.sums(self.groups.rows.weights) / self.groups.squares

    def together(self, values: Values, is_own: Mask, stop: Stop) -> Values:
        """All values fitted by Levenberg-Marquardt. The shared ones must be equal from the start."""
        (losses, grams), damping = self.sums(values), Damping(*np.array([[FIRST_DAMPING], [FIRST_GROWTH]]))
        for _ in range(stop.steps if losses.sum() < np.inf else 0):
            pull = np.where(is_own, grams[:, -1, :-1], grams[:, -1, :-1].sum(axis=0))
            is_held = (values <= self.bounds[0]) & (pull < 0) | (values >= self.bounds[1]) & (pull > 0)
            is_free = np.column_stack([~is_held, np.ones(len(values))])
            steps, promise = _arrow_step(
                grams * is_free[:, None] * is_free[..., None], is_own, damping.factor
            )
            if not stop.goes_on(losses.sum(), promise, damping):
                break
            new = self.sums(trials := np.clip(values + steps, *self.bounds))
            damping = damping.after(gain := losses.sum() - new[0].sum(), promise)
            if gain > 0:
                values, (losses, grams) = trials, new
        return values

    def _opened(self) -> Any:
        return self.model.opened({at: self.groups.rows.X.shape[1] + at for at in self.model.places})

    def _chunks(self, values: Values) -> Iterator[tuple[slice, np.ndarray]]:
        """Rows with their groups' values as further columns."""
        size = max(CELLS // max(len(self.model.nodes), (values.shape[1] + 1) ** 2), 16)
        for part in (slice(first, first + size) for first in range(0, len(self.groups.codes), size)):
            yield part, np.vstack([self.groups.rows.X[part].T, values[self.groups.codes[part]].T]).T


def _arrow_step(grams: np.ndarray, is_own: Mask, damping: np.ndarray) -> tuple[Values, float]:
    """The damped step and the gain that it promises, by the Schur complement of the groups' own blocks."""
    own, shared = np.flatnonzero(is_own), np.flatnonzero(~is_own)
    scales, pull = np.einsum("gii->gi", grams)[:, :-1], grams[:, -1, :-1]
    is_idle = np.where(is_own, scales, scales.sum(axis=0)) < 1e-290
    system = grams[:, :-1].copy()
    system[..., :-1] += np.eye(len(is_own)) * (np.maximum(damping, 1e-13) * scales + is_idle)[:, None]
    rest = np.append(shared, -1)
    solved = np.linalg.solve(system[:, own[:, None], own], system[:, own[:, None], rest])
    reduced = (system[:, shared[:, None], rest] - system[:, shared[:, None], own] @ solved).sum(axis=0)
    steps = np.empty_like(pull)
    steps[:, shared] = common = np.linalg.solve(reduced[:, :-1], reduced[:, -1])
    steps[:, own] = solved[..., -1] - solved[..., :-1] @ common
    return steps, float(np.sum(steps * (pull + damping * scales * steps)))
