"""From trajectories to equations: the search on a sample of the rows, and then the finish."""

import math
import time
import warnings
from collections.abc import Callable, Sequence

import numpy as np

from jaxgp.dynamics.dictionary import Dictionary
from jaxgp.dynamics.finish import Result, finish, spelled
from jaxgp.dynamics.search import Search
from jaxgp.dynamics.series import Series, Trajectory, sampled
from jaxgp.dynamics.settings import SETTINGS
from jaxgp.dynamics.spikes import Repair, Spike
from jaxgp.formulas.nodes import Nodes
from jaxgp_kernels.operators import Operator
from jaxgp_kernels.session import computing

SEARCH_SHARE, SECONDS_A_CELL = 0.93, 4e-5
"""The search gets this share of the time, less the finish's seconds for each value, but at least half."""


def discover(
    trajectories: Sequence[Trajectory],
    *,
    order: int,
    interpolation: str,
    operators: Sequence[Operator],
    max_terms: int,
    seed: int,
    seconds: float = math.inf,
    watch: Callable[[list[Nodes]], None],
) -> tuple[Result, list[Spike]]:
    """The equations, and the gross outliers that were repaired to find them.

    `watch` gets the best equations before each round. Ctrl-C ends the search and keeps those.
    """
    started, rows = time.monotonic(), sum(len(each.t) for each in trajectories)
    cells = min(rows, SETTINGS.fitted_rows) * trajectories[0].X.shape[1]
    searching = max(SEARCH_SHARE * seconds - SECONDS_A_CELL * cells, seconds / 2)

    def search_on(trajectories: Sequence[Trajectory]) -> Search:
        series = Series(sampled(trajectories, SETTINGS.search_rows), order, interpolation)
        return Search(series, Dictionary(series, operators), max_terms, seed)

    with computing("cpu", 1), np.errstate(all="ignore"):
        search, spikes = search_on(trajectories), list[Spike]()
        try:
            # A spike may be a true peak that falls between rows, so the equations get a chance to explain it.
            suspects = Repair((series := search.archive.shooting.series).trajectories)
            for best in search.rounds(started + searching):
                watch(spelled(best.system))
                if time.monotonic() > started + searching / 2 and suspects.are_missed_by(best.path):
                    break
            if suspects.are_missed_by(search.archive.fits[0].path) or not suspects.spikes:
                repair = suspects if series.rows == rows else Repair(trajectories)
                trajectories, spikes = repair.trajectories, repair.spikes
            if spikes and suspects.spikes:
                search = search_on(trajectories)
                for best in search.rounds(started + searching):
                    watch(spelled(best.system))
        except KeyboardInterrupt:
            warnings.warn("The search was interrupted", stacklevel=3)
        shooting, many = search.archive.shooting, sampled(trajectories, SETTINGS.fitted_rows)
        is_longer = sum(len(each.t) for each in many) > shooting.series.rows
        series = Series(many, order, interpolation) if is_longer else shooting.series
        return finish(shooting, search.archive.fits[0], series, started + seconds), spikes
