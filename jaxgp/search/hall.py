"""The best formulas of all episodes, compared on the same rows."""

import math
from typing import Any

import numpy as np

from jaxgp.fitting.noise import looks_random
from jaxgp.formulas.records import from_record, to_record
from jaxgp.formulas.rewriting import columns_of
from jaxgp.formulas.terms import Term
from jaxgp.search.archive import Archive
from jaxgp.search.edits.pruning import pruned
from jaxgp.search.episode import Episode, Found
from jaxgp.search.judge import Judge
from jaxgp.search.language import Candidate

MEASURED = 0.02
"""The unexplained share of the variance above which a table is taken for noisy measurements."""
PROGRESS = 2.0
"""Nats by which a new leader must be better to count as progress."""
_COUNTS = "least_loss", "fruitful_reviews", "idle_reviews", "_leader_length", "_steps_of_doubt"


class Hall:
    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._forget()

    def _forget(self) -> None:
        self._archive = Archive(self._judge.floor)
        self.leader: Candidate | None = None
        """The formula that would be chosen now."""
        self.least_loss = self._judge.spread
        self.fruitful_reviews = self.idle_reviews = 0
        self._leader_length = math.inf
        self._solution: Candidate | None = None
        self._steps_of_doubt = math.inf

    @property
    def is_solved(self) -> bool:
        return self._steps_of_doubt <= 0

    @property
    def cost_to_beat(self) -> float:
        return self._solution.cost if self._solution else math.inf

    @property
    def looks_measured(self) -> bool:
        return self.leader is not None and self.least_loss > MEASURED * self._judge.spread

    def best(self) -> list[Candidate]:
        return [*self._archive.nearest_the_front(40), *filter(None, [self.leader, self._solution])]

    def terms(self) -> list[Term]:
        return [member.term for member in self._archive.members()]

    def record(self) -> dict[str, Any]:
        """All that the hall knows, as plain data."""

        def plain(member: Candidate | None) -> list | None:
            return member and [to_record(member.nodes), member.cost, member.loss]

        members = [self.leader, self._solution, *self._archive.members()]
        return {"members": list(map(plain, members)), **{name: getattr(self, name) for name in _COUNTS}}

    def recall(self, record: dict[str, Any]) -> None:
        language = self._judge.language

        def member(plain: list) -> Candidate:
            nodes = from_record(plain[0], len(language.columns), language.own)
            return Candidate(language.read(nodes), nodes, *plain[1:])

        self._forget()
        self.leader, self._solution, *members = [plain and member(plain) for plain in record["members"]]
        self._archive.add(members)
        vars(self).update({name: record[name] for name in _COUNTS})

    def glance(self, episode: Episode, found: Found) -> None:
        """After every step: note the least loss, and test whatever may be exact."""
        judge, front = self._judge, episode.archive.front()
        fresh = {member.term for member in found}
        self._steps_of_doubt -= 1
        self.least_loss = min(self.least_loss, judge.loss(front[-1].nodes))
        for member in front:
            is_new = member.term in fresh and member.cost < self.cost_to_beat
            if is_new and member.loss < 1e10 * episode.archive.floor:
                episode.archive.add(polished := episode.sample.candidates([member.term], 100, 0))
                if polished and judge.is_exact(polished[0].nodes) and self._holds_everywhere(polished[0]):
                    solution = pruned(judge, episode.sample, polished[0])[-1]
                    self._accept(solution)
                    episode.archive.add([solution])

    def _holds_everywhere(self, candidate: Candidate) -> bool:
        """If not, the judge now has other rows, and all that was measured on the old ones is void."""
        if fails := self._judge.learn_from(candidate.nodes):
            self._forget()
        return not fails

    def _accept(self, solution: Candidate) -> None:
        # A long exact fit may be a roundabout form of a short one, so the search goes on for a while.
        self._solution = solution
        self._steps_of_doubt = max(len(solution.nodes) + 4 * len(solution.term.numbers) - 12, 0) ** 2 // 12

    def has_a_plain_law(self, episode: Episode, most_cost: float) -> bool:
        """Whether the episode's best formula is short and leaves little, all of which looks like noise."""
        judge, focus = self._judge, episode.sample.focus
        best = min(episode.archive.front(), key=lambda rival: judge.description_length(rival.nodes))
        if best.cost > most_cost or not judge.loss(best.nodes) < MEASURED * judge.spread:
            return False
        views = [sorted(columns_of(best.term)) or focus, focus, *[[column] for column in focus]]
        errors = judge.y - judge.values(best.nodes)
        return all(looks_random(judge.X[:, view], errors) for view in views)

    def review(self, episode: Episode, thoroughly: bool = False) -> None:
        """Refit an episode's best on the judge's rows, and see whether the choice has improved."""
        judge = self._judge
        if thoroughly and self.leader:
            self._holds_everywhere(self.leader)
        finalists = [member.term for member in episode.archive.nearest_the_front(48 if thoroughly else 16)]
        refitted = [
            judge.doubted(judge.sample, member) for member in judge.sample.candidates(finalists, 10, 1e-4)
        ]
        self._archive.add(refitted)
        self.least_loss = min([self.least_loss, *[member.loss for member in refitted]])
        rivals = [
            *[member for member in self._archive.front() if member in refitted],
            *episode.archive.front(),
        ]
        lengths = [judge.description_length(rival.nodes) for rival in rivals]
        best = int(np.argmin(lengths))
        is_progress = lengths[best] < self._leader_length - PROGRESS
        self.fruitful_reviews += is_progress and self.leader is not None
        self.idle_reviews = 0 if is_progress else self.idle_reviews + 1
        if lengths[best] < self._leader_length:
            self.leader, self._leader_length = rivals[best], lengths[best]
