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
from jaxgp.formulas.nodes import Nodes
from jaxgp_kernels.operators import Operator
from jaxgp_kernels.session import computing

SEARCH_SHARE, SECONDS_A_CELL = 0.93, 4e-5
"""The search has so much of the time, less what the finish needs for each measurement, but at least half."""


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
) -> Result:
    """`watch` gets the best equations before each round. Ctrl-C ends the search and keeps those."""
    started = time.monotonic()
    few, many = (sampled(trajectories, most) for most in (SETTINGS.search_rows, SETTINGS.fitted_rows))
    with computing("cpu", 1), np.errstate(all="ignore"):
        series = more = Series(few, order, interpolation)
        if sum(len(each.t) for each in many) > series.rows:
            more = Series(many, order, interpolation)
        searching = max(SEARCH_SHARE * seconds - SECONDS_A_CELL * more.X.size, seconds / 2)
        search = Search(series, Dictionary(series, operators), max_terms, seed)
        try:
            for best in search.rounds(started + searching):
                watch(spelled(best.system))
        except KeyboardInterrupt:
            warnings.warn("The search was interrupted", stacklevel=3)
        return finish(search.archive.shooting, search.archive.fits[0], more, started + seconds)
