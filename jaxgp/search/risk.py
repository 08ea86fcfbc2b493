"""How much worse a formula should be expected to do on new rows than on those it was fitted to."""

import functools

import numpy as np

from jaxgp.formulas.rewriting import subterms
from jaxgp.formulas.terms import Term, values_of
from jaxgp.search.linear import orthonormal
from jaxgp.search.sample import Sample
from jaxgp.search.sites import freedoms_of, sites_of

PROBES = 1024
POLE_PENALTY, STRAY_PENALTY = 1.5, 2.0
STRAYS = 10
"""About how many of as many new rows again will combine values in a way that no known row does."""


def optimism(sample: Sample, term: Term) -> float:
    """How many times larger a fitted formula's loss is when each row is left out of the fit in turn."""
    sites = sites_of(sample, term)
    lines, squares = np.array(freedoms_of(sites)), sample.weights * (sample.y - sites[0].values) ** 2
    if not len(lines) or not np.isfinite(lines.sum()) or not 0 < squares.sum() < np.inf:
        return 1.0
    leverage = np.minimum(np.sum(orthonormal(lines) ** 2, axis=0), 0.95)
    # A row that a constant serves alone is fitted perfectly, so each is also charged a typical error.
    lonely = np.mean((leverage / (1 - leverage)) ** 2)
    return float(squares @ (1 - leverage) ** -2 / squares.sum() + lonely)


class Probes:
    """Rows with no target, on which a formula that merely fits shows its poles and its wild swings.

    Wild is far outside the range of `y`. If `y` is constant, nothing is.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> None:
        first, second = X[rng.integers(len(X), size=(2, PROBES))]
        between = first + rng.uniform(-0.03, 0.3, (PROBES, 1)) * (second - first)
        low, high = X.min(axis=0), X.max(axis=0)
        edges = np.where(rng.random(first.shape) < 0.5, low - 0.1 * (high - low), high + 0.1 * (high - low))
        draw = rng.random(first.shape)
        strays = np.where(draw < 0.3 / X.shape[1], edges, np.where(draw < 0.3, second, first))
        # A column that keeps its sign in the table keeps it here.
        self._X = np.asfortranarray(
            np.clip([*between, *strays], low - 0.2 * np.abs(low), high + 0.2 * np.abs(high))
        )
        self._middle, self._range, self._rows = (y.min() + y.max()) / 2, np.ptp(y), len(y)
        self._variance = y.var()

    def wildness(self, term: Term, loss: float) -> float:
        """A factor on the mean squared error `loss`, from 1 up."""
        if not self._range or not loss > 0:
            return 1.0
        values = functools.partial(values_of, X=self._X, known={})
        beyond = np.nan_to_num(np.abs(values(term) - self._middle) / self._range - 0.5, nan=3).clip(0, 100)
        divisors = [base for inner in subterms(term) for base, power in inner.factors if power < 0]
        has_pole, nears_pole = beyond[:PROBES].max() > 1, False
        for divisor in divisors:
            between, strays = np.split(values(divisor), 2)
            has_pole |= between.min() < 0 < between.max()
            nears_pole |= not divisor.is_positive and np.abs(strays).min() < np.abs(between).min() / 2
        excess = np.mean(np.maximum(beyond[PROBES:] - 0.25, 0) ** 2) * self._range**2
        straying = min(STRAYS / self._rows * (excess / loss + 3 * nears_pole), STRAY_PENALTY - 1)
        # A law that explains nearly everything is believed also where it leaves the range of the target.
        straying *= float(np.interp(loss / self._variance, [0.005, 0.03], [0, 1]))
        return float((POLE_PENALTY if has_pole else 1) * (1 + straying))
