"""The published methods beside other libraries of them, on equal populations, generations and rows.

    GMDH_PYTHON=other/bin/python taskset -c 0 python bench/peers.py [gp] [gep] [gmdh]

It needs `gplearn` and `geppy`. The other environment has `gmdh`, which crashes with NumPy 2, and `GmdhPy`.
"""

import functools
import operator
import os
import random
import subprocess
import sys
import timeit
import warnings
from pathlib import Path

import jax
import numpy as np

from gmdh_peers import FEATURES, table
from jaxgp import GMDHRegressor, papers
from jaxgp import evolution as ev

POPULATION, HEAD = 1000, 15
GENERATIONS = {1000: 20, 100_000: 5}
"""For each number of rows."""


def ours(strategy, X, y):
    task = ev.Task(X, y, ev.operators_named("+ - * /"), 2 * HEAD + 1, population_size=POPULATION)
    return lambda: jax.block_until_ready(ev.evolve(strategy, task, jax.random.key(0), GENERATIONS[len(y)]))


def gplearn(X, y):
    from gplearn.genetic import SymbolicRegressor

    # It counts the first population as a generation. The other settings are those of `papers.gp`.
    settings = {"tournament_size": 7, "init_depth": (2, 4), "p_hoist_mutation": 0, "p_subtree_mutation": 0.05}
    model = SymbolicRegressor(
        population_size=POPULATION, generations=GENERATIONS[len(y)] + 1, random_state=0, **settings
    )
    return lambda: model.fit(X, y)


def geppy(X, y):
    import geppy
    from deap import base, creator, tools

    symbols = geppy.PrimitiveSet("main", input_names=[f"x{column}" for column in range(FEATURES)])
    for function in (operator.add, operator.sub, operator.mul, operator.truediv):
        symbols.add_function(function, 2)
    creator.create("Earnings", base.Fitness, weights=(1,))
    creator.create("Individual", geppy.Chromosome, fitness=creator.Earnings)
    columns, rates, box = np.ascontiguousarray(X.T), papers.Rates(), geppy.Toolbox()

    def earnings(individual):  # on whole NumPy columns, which is its fastest use
        return (
            np.nan_to_num(
                np.maximum(100 - np.abs(geppy.compile_(individual, symbols)(*columns) - y), 0).mean()
            ),
        )

    box.register("evaluate", earnings)
    box.register("select", tools.selRoulette)
    box.register("mut_uniform", geppy.mutate_uniform, pset=symbols, ind_pb=rates.mutation, pb=1)
    box.register("mut_is", geppy.is_transpose, pb=rates.transposition)
    box.register("mut_ris", geppy.ris_transpose, pb=rates.transposition)
    box.register("cx_1p", geppy.crossover_one_point, pb=rates.recombination)
    box.register("cx_2p", geppy.crossover_two_point, pb=rates.recombination)

    def run():
        random.seed(0)
        first = [creator.Individual(lambda: geppy.Gene(symbols, HEAD), 1) for _ in range(POPULATION)]
        geppy.gep_simple(first, box, n_generations=GENERATIONS[len(y)], n_elites=1, verbose=False)

    return run


def seconds(call, repeats):
    return float(np.median(timeit.repeat(call, number=1, repeat=repeats)))


def race(title, ours, peers):
    first, warm = seconds(ours, 1), seconds(ours, 5)
    print(f"{title}: jaxgp {warm:.4g} s, and {first - warm:.1f} s to compile")
    for name, peer in peers.items():
        time = seconds(peer, 1)
        time = seconds(peer, 5) if time < 0.5 else time
        print(f"  {name} {time:.4g} s: {time / warm:.1f} times as long", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    chosen = sys.argv[1:] or ["gp", "gep", "gmdh"]
    for rows in GENERATIONS:
        X, y = table(rows)
        if "gp" in chosen:
            race(f"gp, {rows} rows", ours(papers.gp(), X, y), {"gplearn": gplearn(X, y)})
        if "gep" in chosen:
            race(f"gep, {rows} rows", ours(papers.gep(), X, y), {"geppy": geppy(X, y)})
        if "gmdh" in chosen:
            model = GMDHRegressor(random_state=0)
            race(f"GMDH, {rows} rows", functools.partial(model.fit, X, y), {})
            print(f"  jaxgp has R² {model.score(*table(1000, seed=1)):.4f}", flush=True)
            script = Path(__file__).with_name("gmdh_peers.py")
            subprocess.run([os.environ.get("GMDH_PYTHON", sys.executable), script, str(rows)], check=True)
