"""An episode: seeds and evolution on one sample. It is a pure function of what is known so far and a seed."""

import math
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxgp.formulas.nodes import Nodes, columns_of
from jaxgp.problem.noise import looks_random, neighbour_correlation
from jaxgp.search.archive import ParetoArchive
from jaxgp.search.sampling import fair_sample, sample_for_a_law
from jaxgp.search.settings import Settings
from jaxgp.search.stages import Found, Stages
from jaxgp.search.standing import Review, Standing, Step, steps_of_doubt
from jaxgp.selection.criterion import Criterion
from jaxgp.selection.grammar import Candidate
from jaxgp.selection.pruning import pruned

NEARLY_EXACT = 1e10
"""How many times the rounding error a formula may leave, to be polished and tested for an exact fit."""
NOISE_ROWS = 1000


class Episode(NamedTuple):
    criterion: Criterion
    settings: Settings
    standing: Standing
    guesses: Sequence[Nodes]
    number: int
    seed: int
    deadline: float = math.inf
    """On the clock of `time.time`, which machines share."""

    def steps(self) -> Iterator[Step]:
        return _Run(self).steps()


class _Run:
    def __init__(self, episode: Episode) -> None:
        self._episode, self._criterion, self._settings = episode, episode.criterion, episode.settings
        self._rng, self._standing = np.random.default_rng([episode.seed, episode.number]), episode.standing
        self._solution, self._steps_left, self._is_plain = episode.standing.solution, math.inf, False
        self._tested: set[Candidate] = set()

    def steps(self) -> Iterator[Step]:
        for found in self._plan():
            archive, solution = self._stages.archive, self._new_solution()
            finalists = [
                member.nodes
                for member in [*archive.nearest_the_front(24), *self._stages.aside, archive.front[-1]]
            ]
            step = Step(
                finalists,
                self._criterion.error(finalists[-1]),
                [each.error for each in found or archive.members],
            )
            self._steps_left = steps_of_doubt(solution) if solution else self._steps_left - 1
            yield step._replace(solution=solution, is_plain=self._is_plain)
            if self._steps_left <= 0 or time.time() >= self._episode.deadline:
                break
        yield step._replace(
            review=reviewed(
                self._criterion,
                [*self._stages.aside, *archive.nearest_the_front(self._settings.reviewed)],
                self._settings,
            )
        )

    def _plan(self) -> Iterator[Found]:
        (criterion, settings, standing, guesses, number, *_), rng = self._episode, self._rng
        best, is_poor = standing.best, standing.least_error > settings.measured_share * criterion.total_error
        # A poor fit may also be a law that is not yet found, so now and then the search assumes that.
        if number and is_poor and number % (6 if best.is_noisy else 2) != 2 * best.is_noisy:
            sample = fair_sample(criterion, best.leader, settings.measured_rows, settings, rng)
            self._stages = Stages(sample, criterion, rng, is_measured=True)
            return self._fit_measurements()
        rows = (
            settings.noisy_rows[number // 2 % 2]
            if best.is_noisy and criterion.denoised is None
            else settings.exact_rows
        )
        self._stages = Stages(sample_for_a_law(criterion, best.leader, rows, settings, rng), criterion, rng)
        return (
            self._open(guesses)
            if not number
            else self._carry_on()
            if number % settings.afresh == settings.afresh - 1
            else self._start_afresh()
        )

    def _open(self, guesses: Sequence[Nodes]) -> Iterator[Found]:
        """From the cheapest method to the dearest, looking out for a law that needs no more."""
        stages, (plainest, plain) = self._stages, self._settings.plain_costs
        yield stages.start(guesses)
        if self._sees_a_plain_law(plain):  # a line or a power law: see whether any edit can better it
            yield from self._evolve(1)
            self._is_plain = self._sees_a_plain_law(plainest)
            yield []
        yield from stages.seed_laws()
        yield from stages.seed_curves() if len(stages.sample.focus) <= 2 else ()
        yield from self._evolve(2)
        self._is_plain |= self._sees_a_plain_law(plain)
        yield from self._evolve(6)
        yield from stages.peel()
        yield from self._evolve(4)

    def _start_afresh(self) -> Iterator[Found]:
        """Look for a short law along another road, unswayed by what was found before."""
        stages, number = self._stages, self._episode.number
        yield stages.start(())
        if number % 8 == 2:
            yield from stages.seed_laws()
        if number % 8 == 4 or (self._standing.best.is_noisy and len(stages.sample.focus) <= 2):
            yield from stages.seed_curves()
        yield from self._evolve(self._settings.generations, self._rng.uniform(*self._settings.caps))

    def _carry_on(self) -> Iterator[Found]:
        """Improve the best formulas so far, on other rows."""
        stages, generations = self._stages, self._settings.generations
        yield stages.start([member.nodes for member in self._standing.best.members])
        yield from self._evolve(generations // 2)
        yield from stages.peel()
        yield from stages.extend_curves() if self._standing.best.is_noisy else ()
        yield from self._evolve(generations // 2, self._settings.long_law)

    def _fit_measurements(self) -> Iterator[Found]:
        """Many small effects add up, and formulas are ranked by the error to expect on new rows."""
        stages = self._stages
        yield stages.start([member.nodes for member in self._standing.best.members])
        yield from stages.seed_long_sums() if self._episode.number % 4 == 1 else stages.extend_curves()
        yield from self._evolve(self._settings.generations, math.inf)
        yield from stages.recombine()

    def _evolve(self, generations: int, most_cost: float = 0) -> Iterator[Found]:
        """Fewer generations on more rows, so that episodes take about equally long."""
        share = min(1, (self._settings.exact_rows / len(self._stages.sample.y)) ** 0.25)
        for _ in range(math.ceil(share * generations) * self._settings.evolving):
            cap = most_cost or self._settings.short_law
            yield self._stages.evolve(min(cap, self._solution.cost) if self._solution else cap)

    def _new_solution(self) -> Candidate | None:
        """The cheapest formula on the front that proves to be exact, pruned, if it beats the last such."""
        stages, criterion, before = self._stages, self._criterion, self._solution
        for member in [*stages.archive.front, *stages.aside[-1:]]:
            is_news = member not in self._tested and not (
                self._solution and self._solution.cost <= member.cost
            )
            if is_news and member.error < NEARLY_EXACT * stages.archive.floor:
                self._tested.add(member)
                for polished in stages.polished(member):
                    if criterion.is_exact(polished.nodes):
                        solution = pruned(criterion, stages.sample.objective, polished)[-1]
                        self._solution = min(solution, self._solution or solution, key=lambda each: each.cost)
                        stages.archive.add([solution])
        return None if self._solution is before else self._solution

    def _sees_a_plain_law(self, most_cost: float) -> bool:
        """Whether the table is small, and its best formula is short and leaves little, all of it like noise."""
        criterion, stages = self._criterion, self._stages
        if len(criterion.y) not in self._settings.plain_rows:
            return False
        best = min(
            [*stages.archive.front, *stages.aside],
            key=lambda rival: criterion.description_length(rival.nodes),
        )
        is_good = criterion.error(best.nodes) < self._settings.measured_share * criterion.total_error
        views = [
            columns_of(best.nodes) or stages.sample.focus,
            stages.sample.focus,
            *[[at] for at in stages.sample.focus],
        ]
        errors = criterion.y - criterion.values(best.nodes)
        return (
            best.cost <= most_cost
            and is_good
            and all(looks_random(criterion.X[:, view], errors) for view in views)
        )


def reviewed(criterion: Criterion, candidates: Sequence[Candidate], settings: Settings) -> Review:
    """The formulas, refitted on the criterion's rows and compared there."""
    refitted = criterion.grammar.fitted([each.nodes for each in candidates], criterion.objective, 10, 1e-4)
    members = [each._replace(error=each.error * criterion.risk(each.nodes)) for each in refitted]
    archive = ParetoArchive(criterion.rounding_error, settings, members)
    rivals = [each.nodes for each in archive.nearest_the_front(12)] + [(criterion.objective.constant,)]
    leader = min(rivals, key=criterion.description_length)
    some = slice(None, None, 1 + len(criterion.y) // (NOISE_ROWS + 1))
    errors, columns = (
        (criterion.y - criterion.values(leader))[some],
        columns_of(leader) or list(range(criterion.X.shape[1])),
    )
    is_noisy = (
        neighbour_correlation(criterion.X[some][:, columns[:6]], errors) < 0.3 if len(errors) > 8 else True
    )
    return Review(tuple(archive.members), leader, criterion.description_length(leader), is_noisy)
