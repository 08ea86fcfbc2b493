"""The search: rebuild one equation at a time by linear regression, and judge whole systems by simulation."""

import contextlib
import itertools
import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from jaxgp.dynamics.dictionary import Dictionary
from jaxgp.dynamics.editing import simplified, widened
from jaxgp.dynamics.integral_form import IntegralForm, simulated_curve
from jaxgp.dynamics.likelihood import Likelihood
from jaxgp.dynamics.proposing import Proposal, Regression
from jaxgp.dynamics.series import Curve, Series
from jaxgp.dynamics.shooting import Fit, Shooting
from jaxgp.dynamics.system import Factor, Flow, System
from jaxgp.formulas.nodes import Exact


@dataclass(frozen=True)
class Settings:
    patience: int = 12
    """Rounds without a better system after which the search ends. A round rebuilds each equation once."""
    exact_patience: int = 7
    """The same, once the data are followed exactly."""
    short_patience: int = 6
    """The rounds after which segments are joined, though a better system may yet be found on short ones."""
    most_rounds: int = 60
    proposals: int = 14
    """How many of a regression's best are simulated, besides the best of each size."""
    first_proposals: int = 3
    """How many of each size, at the outset."""
    seeds: int = 8
    """On precise data, so many entries with numbers inside are each completed to `tuned_terms` at most."""
    tuned_terms: int = 4
    tuned: int = 4
    """How many of those are simulated, once their numbers are tuned."""
    shuffle: float = 1.3
    """The noise on the costs by which they are drawn."""
    margin: float = 10.0
    """Nats behind the best within which a system is still of interest."""
    elite: int = 24
    """The systems that are fitted again when the noise or the segments change."""
    best_parent: float = 0.6
    """How often the best system is the one to be rebuilt."""
    temperature: float = 3.0
    """Of the draw among the others."""
    most_growth: float = 100.0
    """A segment over which a change of the start grows by more, as in chaos, is too long to fit."""
    error_growth: float = 1.6
    """Segments are joined only if the squared error grows by less: else the system is not right yet."""


SETTINGS = Settings()


class Search:
    def __init__(
        self, series: Series, dictionary: Dictionary, max_terms: int, seed: int, deadline: float = math.inf
    ) -> None:
        self.series, self.dictionary, self.max_terms, self.deadline = series, dictionary, max_terms, deadline
        self._rng, self._tried = np.random.default_rng(seed), set[tuple]()
        velocities = [
            Flow.into(state, series.states, (Factor("x", (state + series.measured,)),), Exact(1))
            for state in range(series.unknown[0])
        ]
        self._known = System(tuple(velocities), series.states, series.width)
        self.shooting = Shooting(series, Likelihood.even(series), series.short_segments())
        self.fits = self.shooting.fitted([self._known], [series.curves[0].path])
        """The best first."""

    def rounds(self) -> Iterator[Fit]:
        """The best system after each."""
        for curve in self.series.curves:
            self._start(curve)
        stalled = 0
        for number in range(SETTINGS.most_rounds):
            self._reframe(is_stalled=stalled >= SETTINGS.short_patience)
            yield (best := self.fits[0])
            patience = SETTINGS.exact_patience if self.shooting.likelihood.is_exact else SETTINGS.patience
            if stalled >= patience:
                return
            for state in self.series.unknown:
                if time.monotonic() >= self.deadline:
                    return
                with contextlib.suppress(np.linalg.LinAlgError):  # a parent may be too wild to linearize
                    self._rebuild(self._parent(), state, number)
            parent = self._parent()
            self._judge(widened(parent.system, self.series, self.dictionary), parent.path)
            stalled = 0 if self.fits[0].score < best.score - 0.5 else stalled + 1

    def _start(self, curve: Curve) -> None:
        """Each equation by itself, on the smooth curve. Its rivals are tried beside the best of the others."""
        form, choices = IntegralForm(self.shooting, curve, self._known), []
        for state in self.series.unknown:
            regression = self._regression(form, self._known, state, is_coupled=False)
            sizes = list(regression.proposals([], self.max_terms))
            ranked = sorted(proposal for size in sizes for proposal in size[: SETTINGS.first_proposals])
            choices.append([regression.system(picks).flows[len(self._known.flows) :] for _, picks in ranked])
        best = [flows[0] for flows in choices]
        mixes = [[*best[:at], new, *best[at + 1 :]] for at, flows in enumerate(choices) for new in flows]
        self._judge(
            (
                self._known.with_flows(itertools.chain(self._known.flows, *mix))
                for mix in [*mixes, *zip(*choices, strict=False)]
            ),
            curve.path,
        )

    def _parent(self) -> Fit:
        if self._rng.random() < SETTINGS.best_parent:
            return self.fits[0]
        ranks = np.arange(min(len(self.fits), SETTINGS.elite))
        return self.fits[np.argmin(np.log1p(ranks) / SETTINGS.temperature - self._rng.gumbel(size=len(ranks)))]

    def _rebuild(self, parent: Fit, state: int, number: int) -> None:
        """Large-neighbourhood search: one equation loses some of its terms or all, and gets the best others."""
        is_coupled, system = number % 3 != 1, parent.system
        curve = self.series.curves[1] if number % 6 == 1 else simulated_curve(self.shooting, parent)
        form = IntegralForm(self.shooting, curve, system if is_coupled else self._known)
        regression = self._regression(form, system, state, is_coupled)
        own = [regression.entries.products.index(product) for product in system.products_in(state)]
        own, most = self._rng.permutation(own).tolist(), min(len(own) + 2, self.max_terms)
        sizes = list(regression.proposals([], most))
        proposals = list(itertools.chain(*sizes))
        for kept in filter(None, [own[:at] + own[at + 1 :] for at in range(len(own))] + [own[2:]]):
            proposals += itertools.chain(*regression.proposals(kept, min(len(own) + 1, most) - len(kept)))

        def untried(proposals: Iterable[Proposal], count: int) -> list[list[int]]:
            new = (picks for _, picks in sorted(proposals) if self._is_new(regression.form(picks)))
            return list(itertools.islice(new, count))

        subsets = untried(proposals, SETTINGS.proposals) + [new for size in sizes for new in untried(size[:3], 1)]
        systems = list(map(regression.system, subsets))
        if self.shooting.likelihood.is_precise:
            systems += regression.tuned(self._around_shapes(regression, min(most, SETTINGS.tuned_terms)))[
                : SETTINGS.tuned
            ]
        self._fit(systems, [parent.path] * len(systems))

    def _around_shapes(self, regression: Regression, most: int) -> list[list[int]]:
        """Subsets built around entries that have numbers inside, with other forms each time."""
        products, _, costs, forms = regression.entries
        draws = costs + np.log(np.bincount(forms)[forms]) - SETTINGS.shuffle * self._rng.gumbel(size=len(costs))
        seeds = [at for at in np.argsort(draws).tolist() if any(factor.numbers for factor in products[at])]
        sizes = [size for at in seeds[: SETTINGS.seeds] for size in regression.proposals([at], most - 1)]
        return [size[0].picks for size in sizes]

    def _regression(self, form: IntegralForm, system: System, state: int, is_coupled: bool) -> Regression:
        entries = self.dictionary.drawn(state, system, form.columns, self._rng)
        return Regression(form, entries, system, state, self.shooting.likelihood, is_coupled)

    def _is_new(self, form: tuple) -> bool:
        """True only once for each form."""
        is_new = form not in self._tried
        self._tried.add(form)
        return is_new

    def _judge(self, systems: Iterable[System], path: np.ndarray) -> None:
        systems = [system for system in systems if self._is_new(system.form)]
        self._fit(systems, [path] * len(systems))

    def _fit(self, systems: list[System], paths: list[np.ndarray]) -> None:
        """And then the simpler forms that their fits suggest."""
        while systems:
            fits = self.shooting.fitted(systems, paths, self.fits[0], self.deadline)
            self.fits = _ranked([*self.fits, *fits])
            bar, systems, paths = self.fits[0].score + SETTINGS.margin, [], []
            for fit in fits:
                steps = list(simplified(fit)) if fit.score < bar + 2 * SETTINGS.margin else []
                for score, system in steps[-1:] + steps[:1]:
                    if score < bar and self._is_new(system.form):
                        systems, paths = [*systems, system], [*paths, fit.path]

    def _reframe(self, is_stalled: bool) -> None:
        """Take the noise from the best system's errors, and make the segments as long as it can follow."""
        shooting, best = self.shooting, self.fits[0]
        if (likelihood := Likelihood.around(self.series, best.path)).differs_from(shooting.likelihood):
            shooting = Shooting(self.series, likelihood, shooting.begins)
            best = next(iter(shooting.fitted([best.system], [best.path])), best)
        if likelihood.is_noise or is_stalled:
            shooting, best = lengthened(shooting, best, SETTINGS.error_growth, self.deadline)
        if shooting is not self.shooting:
            systems = [best.system, *[fit.system for fit in self.fits[1 : SETTINGS.elite]]]
            fits = shooting.fitted(systems, [best.path] * len(systems), deadline=self.deadline)
            if any(fit.system.form == best.system.form for fit in fits):
                self.shooting, self.fits = shooting, _ranked(fits)
                self._tried = {fit.system.form for fit in fits}


def lengthened(shooting: Shooting, fit: Fit, error_growth: float, deadline: float) -> tuple[Shooting, Fit]:
    """With segments joined in pairs for as long as the system follows them, and its fit there."""
    series, likelihood = shooting.series, shooting.likelihood
    while fit.growth < SETTINGS.most_growth and time.monotonic() < deadline:
        count = np.cumsum(shooting.begins)
        is_even = (count - np.maximum.accumulate(count * series.is_first)) % 2 == 0
        if np.array_equal(begins := shooting.begins & is_even, shooting.begins):
            break
        longer = Shooting(series, likelihood, begins)
        fits = longer.fitted([fit.system], [fit.path], deadline=deadline)
        most = fit.misfit + likelihood.evidence.sum() / 2 * math.log(error_growth)
        if not fits or fits[0].misfit > most or fits[0].growth > SETTINGS.most_growth:
            break
        shooting, fit = longer, fits[0]
    return shooting, fit


def _ranked(fits: list[Fit]) -> list[Fit]:
    best = list({fit.system.form: fit for fit in sorted(fits, key=lambda fit: -fit.score)}.values())
    return sorted(best, key=lambda fit: fit.score)[: 4 * SETTINGS.elite]
