"""The default strategy: episodes on fresh samples of the rows, each handing its best to the next."""

import itertools
import math
from collections.abc import Iterator, Sequence

import jax
import numpy as np
from jax import Array

from jaxgp.evolution.strategy import Report, Strategy, Task
from jaxgp.formulas.nodes import Node
from jaxgp.formulas.rewriting import columns_of
from jaxgp.search import noise
from jaxgp.search.archive import Archive
from jaxgp.search.episode import Episode
from jaxgp.search.judge import Judge
from jaxgp.search.pruning import pruned
from jaxgp.search.sample import Candidate, Sample

GENERATIONS_AN_EPISODE = 30
MOST_IN_FOCUS = 10
PATIENCE = 4
"""Episodes in a row without a better choice, after which a search with no budget ends."""
import os
DEBUG = os.environ.get("DEBUG")


def auto() -> Strategy:
    return Strategy(Search, Search.step_with, Search.best, generations=600)


class Search:
    """The state of the default strategy. It runs on the host, and hands its batches to the kernels."""

    def __init__(self, key: Array, task: Task) -> None:
        self.rng = np.random.default_rng(np.asarray(jax.random.key_data(key)))
        self.judge = Judge(task)
        self.hall = Archive(self.judge.floor)
        """The best formulas on all of the judge's rows."""
        self.episode: Episode | None = None
        self.solution: Candidate | None = None
        self._leader: tuple[float, Candidate] | None = None
        self._idle_episodes = 0
        self._steps_left = math.inf
        self._doubted: set[int] = set()
        self._steps = self._run()

    @staticmethod
    def step_with(key: Array, search: "Search") -> tuple["Search", Report]:
        with np.errstate(all="ignore"):
            stage = next(search._steps)
            search._look_for_a_solution()
            if not hasattr(search, "stage") or not search.solution or search.solution is not search.was: search.stage = stage; search.found = search.number
            search.was = search.solution
        search._steps_left -= 1
        front = search.hall.front()
        best = front[-1].loss if front else math.inf
        return search, Report(best, search._steps_left < 0, search._idle_episodes >= PATIENCE)

    def best(self) -> list[Sequence[Node]]:
        members = [*self.hall.front(), *(self.episode.archive.front() if self.episode else [])]
        members += [self.solution] if self.solution else [self._leader[1]] if self._leader else []
        return [member.nodes for member in members]

    def _run(self) -> Iterator[str]:
        for number in itertools.count():
            self.number = number
            is_measured = self._is_measured() and number % 6 != 3
            sample = self._draw_sample(number, is_measured)
            episode = self.episode = Episode(sample, self._focus(), self.rng, self.judge.doubted if is_measured else None)
            is_fresh = number % 3 == 0 and not is_measured
            if not is_fresh:
                episode.admit([member.term for member in self.hall.members()])
            if is_measured:
                yield from episode.seed_long_sums() if number % 3 == 1 else ()
            elif is_fresh or number == 1:
                yield from episode.seed()
            for generation in range(GENERATIONS_AN_EPISODE if episode.archive.members() else 0):
                episode.evolve(self.solution.cost if self.solution else math.inf if is_measured else (30, 45, 36, 70)[number % 4])
                if is_measured and generation % 10 == 9:
                    episode.recombine()
                yield "evolve"
            self._review(episode)
            yield "review"

    def _is_measured(self) -> bool:
        """Whether so much is unexplained that this is noisy data rather than a law still to be found."""
        front = self.hall.front()
        return bool(front) and front[-1].loss > 0.02 * front[0].loss

    def _draw_sample(self, number: int, is_measured: bool) -> Sample:
        judge, softness = self.judge, 0.1 if number == 0 else None
        scale = judge.y
        if self._leader is not None:
            scale = judge.values(self._leader[1].nodes)
            softness = None if is_measured else noise.likeliest_noise(judge.y, scale, judge.weights)[0]
        weights = judge.weights if softness is None else judge.weights * noise.relative_weights(scale, softness)
        size = 2048 if is_measured else (128, 256, 512)[number % 3]
        chances = np.ones(len(weights))
        if softness is None and not is_measured:  # under even noise, the large values say the most
            chances = np.abs(scale - np.median(scale)) + 1e-300
            chances = np.minimum(chances / chances.mean(), 20) + 0.5
        rows = self.rng.choice(len(weights), min(size, len(weights)), replace=False, p=chances / chances.sum())
        return Sample(judge.language, judge.X[rows], judge.y[rows], weights[rows], logarithms=True)

    def _focus(self) -> list[int]:
        """The columns to combine: those in use, then those that go with what is left to explain."""
        X, y = self.judge.X, self.judge.y
        varied = np.flatnonzero(np.ptp(X, axis=0) > 0).tolist() or [0]
        if len(varied) <= MOST_IN_FOCUS:
            return varied
        left = y if self._leader is None else y - self.judge.values(self._leader[1].nodes)
        ranks = np.argsort(np.argsort(np.column_stack([X, left]), axis=0, kind="stable"), axis=0) / len(y) - 0.5
        merit = np.abs(ranks[:, -1] @ ranks[:, :-1])
        merit = merit / (merit.max() + 1e-300) + 0.5 * self.rng.random(len(merit))
        merit[list(columns_of(self._leader[1].term)) if self._leader else []] += 0.7
        return sorted(sorted(varied, key=lambda column: -merit[column])[:MOST_IN_FOCUS])

    def _review(self, episode: Episode) -> None:
        """Refit an episode's best on all the rows, and see whether the choice among them has improved."""
        judge, spell = self.judge, self.judge.language.spell
        members = episode.archive.members()
        margins = episode.archive.margins(*np.array([[member.cost, member.loss] for member in members]).T)
        refitted = judge.sample.candidates([members[at].term for at in np.argsort(margins, kind="stable")[:48]], 10, 1e-4)
        self.hall.add(judge.doubted(judge.sample, c) for c in refitted)
        rivals = [*self.hall.front(), *episode.archive.front()]
        lengths = [judge.length(c) for c in rivals]
        self._idle_episodes += 1
        if lengths and min(lengths) < (self._leader[0] - 1 if self._leader else math.inf):
            self._leader, self._idle_episodes = (min(lengths), rivals[int(np.argmin(lengths))]), 0
        if DEBUG:
            from jaxgp.formulas.printing import to_text
            print("episode", self.number, len(episode.sample.y), "even" if np.ptp(episode.sample.weights) == 0 else "relative", self._leader[0])
            if DEBUG == "2":
                for c in episode.archive.front(): print("   ", c.cost, f"{c.loss / episode.archive.front()[0].loss:.3g}", __import__("re").sub(r"(\d\.\d{3})\d+", r"\1", to_text(spell(c.term), judge._columns)))

    def _look_for_a_solution(self) -> None:
        if self.episode is None:
            return
        archive = self.episode.archive
        for member in archive.front():
            if self.solution and member.cost >= self.solution.cost:
                return
            if member.loss < 1e10 * archive.floor and member.term.shape not in self._doubted:
                self._doubted.add(member.term.shape)
                polished = self.episode.sample.candidates([member.term], 100, 0)
                archive.add(polished)
                if polished and self.judge.is_exact(polished[0]):
                    self.solution = pruned(self.judge, self.episode.sample, polished[0])[-1]
                    archive.add([self.solution])
                    # A long exact fit may be a roundabout form of a short one, or a series that nears it.
                    doubt = len(self.solution.nodes) + 4 * len(self.solution.term.numbers)
                    self._steps_left = int(max(doubt - 12, 0) ** 2 / 12)
