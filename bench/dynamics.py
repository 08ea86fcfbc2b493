"""Differential equations from one noisy trajectory, and forecasts that feed themselves.

    python bench/dynamics.py systems bench/laws/systems.csv --noise 0.02 --drop 0.3
    python bench/dynamics.py rivers DATA/papers

A table of systems has a `name`, the `equations` in x0, x1, ... and two `initial` states, each split by "|".
The printed equations are judged with SymPy and SciPy alone.
"""

import argparse
import csv
import itertools
import json
import time
import warnings
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import sympy
from scipy.integrate import solve_ivp
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score

from jaxgp import DynamicsRegressor, SymbolicRegressor, hydrology
from judging import is_the_law, predictions

TIMES = np.linspace(0, 10, 150)
MOST_CALLS, TEST_DAYS = 50_000, 1826


def solution(equations, start):
    """None if the solver fails or labours."""
    function, calls = sympy.lambdify(sympy.symbols(f"x:{len(start)}"), equations), itertools.count()

    def slopes(_, state):
        if next(calls) > MOST_CALLS:
            raise OverflowError
        return function(*state)

    try:
        states = np.transpose(
            solve_ivp(slopes, TIMES[[0, -1]], start, "LSODA", TIMES, rtol=1e-8, atol=1e-10).y
        )
    except ArithmeticError, ValueError:
        return None
    return states if len(states) == len(TIMES) and np.abs(states).max() < 1e100 else None


def follows(equations, truth):
    states = solution(equations, truth[0])
    return states is not None and bool(r2_score(truth, states, multioutput="variance_weighted") > 0.9)


def trial(system, options):
    rng = np.random.default_rng([options.seed, zlib.crc32(system["name"].encode())])
    laws = list(map(sympy.sympify, system["equations"].split("|")))
    seen, unseen = (solution(laws, np.array(start.split(), float)) for start in system["initial"].split("|"))
    kept = np.sort(rng.permutation(len(TIMES))[: round((1 - options.drop) * len(TIMES))])
    measured, started = seen * rng.normal(1, options.noise, seen.shape), time.perf_counter()
    model = DynamicsRegressor(max_time=options.seconds, random_state=options.seed).fit(
        measured[kept], TIMES[kept]
    )
    seconds, found = time.perf_counter() - started, [sympy.sympify(str(each)) for each in model.sympy()]
    near = (both := np.vstack([seen, unseen])) * rng.uniform(0.9, 1.1, both.shape)
    pairs = zip(found, laws, strict=True)
    return {
        "name": system["name"],
        "seconds": round(seconds, 1),
        "reconstructed": follows(found, seen),
        "generalized": follows(found, unseen),
        "true": all(is_the_law(ours, law, near, predictions(law, near), 0.5) for ours, law in pairs),
        "equations": " | ".join(map(str, found)),
    }


def systems(options):
    results = []
    for system in list(csv.DictReader(options.path.read_text().splitlines()))[options.first :: options.every]:
        results.append(trial(system, options))
        print(json.dumps(results[-1]), flush=True)
    print(pd.DataFrame(results).mean(numeric_only=True).round(2).to_json())


def rivers(options):
    """Nash-Sutcliffe efficiency on the last five years."""
    for path in sorted(options.path.glob("rainfall_runoff_*.csv"))[options.first :: options.every]:
        record = pd.read_csv(path)
        past, future = record[:-TEST_DAYS], record[-TEST_DAYS:]
        K = hydrology.calibrate_decay(past.rain_mm, past.runoff_mm)
        searches = [SymbolicRegressor(strategy="runoff-gp", random_state=seed) for seed in range(5)]
        for estimator in LinearRegression(), *searches:
            model = hydrology.RunoffModel(estimator, K).fit(past.rain_mm, past.runoff_mm)
            efficiency = hydrology.nash_sutcliffe(future.runoff_mm, model.forecast(future.rain_mm))
            print(path.stem, f"{efficiency:.2f}", getattr(model.estimator_, "formula_", "linear"), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["systems", "rivers"])
    parser.add_argument("path", type=Path, help="a table of systems, or the folder of the rivers")
    parser.add_argument("--noise", type=float, default=0, help="as a share of each value")
    parser.add_argument("--drop", type=float, default=0, help="the share of the times left out")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--every", type=int, default=1)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    {"systems": systems, "rivers": rivers}[arguments.what](arguments)
