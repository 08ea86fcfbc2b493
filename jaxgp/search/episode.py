"""An episode: seeds and evolution on one sample. It is a pure function of what is known so far and a seed."""

import itertools
import math
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxgp.formulas.nodes import Nodes, columns_of
from jaxgp.problem.noise import looks_random
from jaxgp.search.evolving import Found
from jaxgp.search.reviewing import is_held_up_by_noise, reviewed
from jaxgp.search.sampling import fair_sample, sample_for_a_law
from jaxgp.search.seeds.splitting import has_poles
from jaxgp.search.settings import Settings
from jaxgp.search.standing import Standing, Step, steps_of_doubt
from jaxgp.search.subproblems import Subproblems
from jaxgp.selection.criterion import Criterion
from jaxgp.selection.grammar import Candidate
from jaxgp.selection.prior import CURVE_COLUMNS, EMPIRICAL
from jaxgp.selection.pruning import pruned

NEARLY_EXACT = 1e10
"""How many times the rounding error a formula may leave, to be polished and tested for an exact fit."""


class Episode(NamedTuple):
    criterion: Criterion
    settings: Settings
    standing: Standing
    guesses: Sequence[Nodes]
    number: int
    seed: int
    deadline: float = math.inf
    """On the clock of `time.time`, which machines share."""
    noise_kept: float | None = None
    """For a table that can be denoised, the share of its noise that the criterion's rows still have."""

    def steps(self) -> Iterator[Step]:
        return _Run(self).steps()


class _Run:
    def __init__(self, episode: Episode) -> None:
        self._episode, self._criterion, self._settings = episode, episode.criterion, episode.settings
        self._rng, self._best = np.random.default_rng([episode.seed, episode.number]), episode.standing.best
        self._solution, self._steps_left, self._is_plain = episode.standing.solution, math.inf, False
        self._tested: set[Candidate] = set()
        self._unsplit = 0
        """Generations since the last look for easier problems."""

    def steps(self) -> Iterator[Step]:
        for found in self._plan():
            archive, aside, solution = self._stages.archive, self._stages.aside, self._new_solution()
            finalists = [*archive.nearest_the_front(self._settings.reviewed), *aside]
            favourite, errors = archive.front[-1].nodes, [each.error for each in found or archive.members]
            step = Step(
                [*[each.nodes for each in finalists], favourite], self._criterion.error(favourite), errors
            )
            self._steps_left = steps_of_doubt(solution) if solution else self._steps_left - 1
            yield step._replace(solution=solution, is_plain=self._is_plain)
            if self._steps_left <= 0 or time.time() >= self._episode.deadline:
                break
        yield step._replace(
            review=reviewed(self._criterion, [each.nodes for each in finalists], self._settings)
        )

    def _plan(self) -> Iterator[Found]:
        (criterion, settings, _, guesses, number, *_), best, rng = self._episode, self._best, self._rng
        if self._is_for_measurements():
            sample = fair_sample(criterion, best.leader, settings.measured_rows, settings, rng)
            self._stages = Subproblems(sample, criterion, rng, is_measured=True)
            return self._fit_measurements()
        is_denoised = criterion.denoised is not None
        is_distilled = number % 4 == 2 and self._can_distil()
        is_raw = best.is_noisy and not is_distilled
        rows = settings.noisy_rows[number // 4 % 2] if is_raw else settings.exact_rows
        rows = settings.denoised_rows if is_denoised else rows
        sample = sample_for_a_law(criterion, best.leader, rows, settings, rng)
        sample = sample.without_noise(best.leader, criterion.evidence) if is_distilled else sample
        self._stages = Subproblems(sample, criterion, rng)
        if not number or (number == 1 and is_denoised):
            return self._open(guesses)
        if is_distilled:
            return self._distil()
        return self._carry_on() if number % 2 else self._start_afresh()

    def _is_for_measurements(self) -> bool:
        """A poor fit may also be a law that is not yet found, so now and then the search assumes that."""
        episode, settings = self._episode, self._settings
        is_poor = episode.standing.least_error > settings.measured_share * self._criterion.total_error
        if not (episode.number and is_poor and episode.noise_kept in (None, 1)):
            return False
        return episode.number % settings.law_turn != 2 if self._best.is_noisy else episode.number % 4 == 3

    def _can_distil(self) -> bool:
        """Whether the leader's values are a better target than a sample of the rows."""
        criterion, settings = self._criterion, self._settings
        is_raw = criterion.objective.is_squared and criterion.denoised is None
        is_good = self._episode.standing.least_error <= settings.measured_share * criterion.total_error
        return self._best.is_noisy and is_raw and is_good and len(criterion.y) > settings.distilled_rows

    def _open(self, guesses: Sequence[Nodes]) -> Iterator[Found]:
        """From the cheapest method to the dearest, looking out for a law that needs no more."""
        stages, (plainest, plain) = self._stages, self._settings.plain_costs
        yield stages.start([self._best.leader] if self._best.leader else [], guesses)
        if self._is_time_to_denoise():
            return
        if self._sees_a_plain_law(plain):  # a line or a power law: see whether any edit can better it
            yield from self._evolve(1)
            self._is_plain = self._sees_a_plain_law(plainest)
            yield []
        yield from stages.seed_laws()
        yield from stages.invert() if self._may_have_poles() else ()
        if self._is_time_to_denoise() or self._sees_measurements():
            return
        yield from self._evolve(2)
        yield from stages.seed_laws_with_outer_factors()
        yield from self._split() if len(stages.sample.focus) == 1 else ()
        yield from stages.seed_curves() if self._is_a_curve() else ()
        yield from self._evolve(2)
        self._is_plain |= self._sees_a_plain_law(plain)
        yield from self._split() if len(stages.sample.focus) > 1 and not self._is_plain else ()
        yield from self._evolve_while_it_pays()

    def _start_afresh(self) -> Iterator[Found]:
        """Look for a short law along another road, unswayed by what was found before."""
        stages, is_curve, is_noisy = self._stages, self._is_a_curve(), self._best.is_noisy
        turn = self._episode.number // 2 % 4
        yield stages.start(())
        yield from stages.seed_laws() if turn in ((1, 2) if is_noisy and not is_curve else (3,)) else ()
        yield from stages.invert() if turn % 2 and self._may_have_poles() else ()
        yield from stages.seed_curves() if is_curve and turn % (2 if is_noisy else 4) == 0 else ()
        yield from self._evolve(self._settings.generations)
        if turn == 1 and not (is_noisy or is_curve):  # with what has been learned
            yield from stages.seed_laws()
            yield from stages.seed_laws_with_outer_factors()

    def _carry_on(self) -> Iterator[Found]:
        """Improve the best formulas so far, on other rows."""
        stages, generations = self._stages, self._settings.generations
        number, is_curve = self._episode.number, self._is_a_curve()
        yield stages.start([member.nodes for member in self._best.members])
        if self._best.is_noisy and number % 8 == 1 and not is_curve:
            yield from itertools.islice(stages.seed_laws(), self._settings.noisy_seeds)
        yield from stages.extend_curves() if self._best.is_noisy else stages.split()
        yield from stages.seed_angles() if number == 1 and not self._solution else ()
        yield from self._evolve(generations // 2)
        yield from stages.peel() if number % 8 == 3 and not is_curve else ()
        yield from self._evolve(generations // 2, self._settings.long_law)

    def _distil(self) -> Iterator[Found]:
        """A leader that leaves only noise may be a look-alike: seek the shortest formula with its values."""
        yield self._stages.start([self._best.leader, *[member.nodes for member in self._best.members]])
        yield from self._evolve(self._settings.generations // 4)
        yield from self._stages.split(self._best.leader)
        yield from self._stages.reduce(self._best.leader)
        yield from self._evolve(self._settings.generations)

    def _fit_measurements(self) -> Iterator[Found]:
        """Many small effects add up, and formulas are ranked by the error to expect on new rows."""
        stages = self._stages
        yield stages.start([member.nodes for member in self._best.members])
        is_seeded = self._episode.number % 4 == 1 or not self._best.is_noisy
        yield from stages.seed_long_sums() if is_seeded else stages.extend_curves()
        yield from self._evolve(self._settings.generations, math.inf)
        yield from stages.recombine()

    def _evolve(self, generations: int, most_cost: float = 0) -> Iterator[Found]:
        for _ in range(math.ceil(self._stages.pace * generations)):
            cap = most_cost or self._stages.law_cost
            yield self._stages.evolve(min(cap, self._solution.cost) if self._solution else cap)
            self._unsplit += 1
            yield from self._split() if self._unsplit >= self._settings.split_generations else ()

    def _split(self) -> Iterator[Found]:
        """An approximant shows how the problem splits, and the easier problems pay better than more edits."""
        criterion, settings, stages, solution = self._criterion, self._settings, self._stages, self._solution
        self._unsplit = 0
        if self._best.is_noisy or (solution and solution.cost <= settings.short_law):
            return
        leader = self._leader()
        is_noisy = is_held_up_by_noise(criterion, leader.nodes, settings)
        is_close = criterion.error(leader.nodes) < settings.split_share * criterion.total_error
        yield from (
            stages.split(leader.nodes) if (is_close or len(stages.sample.focus) == 1) and not is_noisy else ()
        )
        yield from stages.reduce(leader.nodes) if leader.cost > EMPIRICAL[0] or not is_noisy else ()

    def _evolve_while_it_pays(self) -> Iterator[Found]:
        """On measurements, the error on all rows soon stops falling, and other episodes do better."""
        criterion, settings, least = self._criterion, self._settings, math.inf
        for _ in range(settings.generations // settings.trial_generations):
            error = criterion.error(leader := self._leader().nodes)
            is_near = error < settings.near_share * criterion.total_error and not criterion.leaves_noise(
                leader
            )
            if not (is_near or error < settings.trial_gain * least):
                return
            least = error
            yield from self._evolve(settings.trial_generations)

    def _new_solution(self) -> Candidate | None:
        """The cheapest formula on the front that proves to be exact, pruned, if it beats the last such."""
        stages, criterion, before = self._stages, self._criterion, self._solution
        if stages.sample.is_distilled:
            return None
        for member in [*stages.archive.front, *stages.aside[-1:]]:
            is_dearer = self._solution and self._solution.cost <= member.cost
            if member in self._tested or is_dearer or member.error >= NEARLY_EXACT * stages.archive.floor:
                continue
            self._tested.add(member)
            for polished in stages.polished(member):
                if criterion.is_exact(polished.nodes):
                    solution = pruned(criterion, stages.sample.objective, polished)[-1]
                    self._solution = min(solution, self._solution or solution, key=lambda each: each.cost)
                    stages.archive.add([solution])
        return None if self._solution is before else self._solution

    def _is_a_curve(self) -> bool:
        return len(self._stages.sample.focus) <= CURVE_COLUMNS

    def _may_have_poles(self) -> bool:
        """In a curve, what looks like one is more often a peak."""
        criterion = self._criterion
        is_open = not (self._solution or self._is_a_curve()) and criterion.denoised is None
        return is_open and has_poles(criterion.X, criterion.y)

    def _is_time_to_denoise(self) -> bool:
        """Whether the rest of the table would help more than a search on this sample."""
        is_first = self._episode.noise_kept is not None and not self._episode.number and not self._solution
        return is_first and self._criterion.leaves_noise(self._leader().nodes)

    def _sees_measurements(self) -> bool:
        """Whether so much is noise that the few rows of this episode can tell little more."""
        criterion, best = self._criterion, self._stages.archive.front[-1].nodes
        least = self._settings.measured_share * criterion.total_error
        if self._is_a_curve() or criterion.denoised is not None or criterion.error(best) < least:
            return False
        return criterion.error(leader := self._leader().nodes) > least and criterion.leaves_noise(leader)

    def _leader(self) -> Candidate:
        rivals = [*self._stages.archive.front, *self._stages.aside]
        return min(rivals, key=lambda rival: self._criterion.description_length(rival.nodes))

    def _sees_a_plain_law(self, most_cost: float) -> bool:
        """Whether the table is small, and its best formula is short and leaves little, all like noise."""
        criterion, focus = self._criterion, self._stages.sample.focus
        if len(criterion.y) not in self._settings.plain_rows or self._episode.deadline < math.inf:
            return False
        best = self._leader()
        is_good = criterion.error(best.nodes) < self._settings.measured_share * criterion.total_error
        views = [columns_of(best.nodes) or focus, focus, *[[at] for at in focus]]
        errors = criterion.y - criterion.values(best.nodes)
        return (
            best.cost <= most_cost and is_good and all(looks_random(criterion.X[:, v], errors) for v in views)
        )
