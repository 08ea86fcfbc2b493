"""How many distinct formulas the default search fits a second, and what share of its time the kernels take.

    taskset -c 0 python bench/search_speed.py laws.csv [--noise 0.1]

Formulas that differ only in their fitted numbers count once a search. Times are those of whole fits.
"""

import argparse
import collections
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from jaxgp import SymbolicRegressor
from jaxgp.evolution.splicing import gene_hashes
from jaxgp_kernels import backends
from jaxgp_kernels.matching import Matcher
from recovery import ROWS, score_on_law

seconds, batches, counts = collections.Counter(), [], []


def time_calls(owner, name, kind):
    function = getattr(owner, name)

    def timed(*arguments, **options):
        started = time.perf_counter()
        result = function(*arguments, **options)
        seconds[kind] += time.perf_counter() - started
        batches.extend([arguments[:2]] if name == "least_squares" else [])
        return result

    setattr(owner, name, timed)


def fit(X, y):
    started, model = time.perf_counter(), SymbolicRegressor(max_time=10, random_state=0)
    model.fit(X, y)
    seconds["all"] += (took := time.perf_counter() - started)
    keys = [gene_hashes(*genes, np.arange(genes[0].shape[1])).sum(axis=1) for genes in batches]
    counts.append(len(np.unique(np.concatenate(keys))))
    batches.clear()
    return model.sympy(), took


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--noise", type=float, default=0, help="a share of the target's root mean square")
    parser.add_argument("--every", type=int, default=1, help="take every Nth law")
    parser.set_defaults(rows=ROWS, rescale=False, units=None)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    warnings.simplefilter("ignore")
    SymbolicRegressor(max_time=2).fit(rng.random((ROWS, 2)), np.arange(ROWS) % 7.0)  # to compile
    time_calls(backends, "least_squares", "fitting")
    time_calls(backends, "normal_equations", "fitting")
    for method in ("__init__", "best", "products"):
        time_calls(Matcher, method, "matching")
    for law in pd.read_csv(options.suite, dtype=str).to_dict("records")[:: options.every]:
        print(law["name"], score_on_law(law, fit, rng, options), f"{counts[-1]:,} formulas", flush=True)
    total = seconds.pop("all")
    print(f"{sum(counts) / total:,.0f} distinct formulas a second")
    print(", ".join(f"{kind}: {part / total:.0%}" for kind, part in seconds.items()))
