"""The published methods beside other libraries of them, on equal populations, generations and rows.

pip install gplearn geppy gmdh GmdhPy
taskset -c 0 python bench/peers.py [gp] [gep] [gmdh]
"""

import contextlib
import io
import operator
import random
import sys
import timeit
import warnings

import jax
import numpy as np
from sklearn.metrics import r2_score

from jaxgp import GMDHRegressor, papers
from jaxgp import evolution as ev

POPULATION, HEAD, FEATURES = 1000, 15, 8
GENERATIONS = {1000: 20, 100_000: 5}
"""For each number of rows."""


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 3, (rows, FEATURES))
    return X, X[:, 0] * X[:, 1] / X[:, 2] + X[:, 3] * np.sin(X[:, 4]) + rng.normal(0, 0.1, rows)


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


def gmdh_fits(X, y):
    """Quadratic units, 8 survivors a layer, and a third of the rows for ranking."""
    import gmdh
    from gmdhpy.gmdh import Regressor

    def by_gmdh():
        model = gmdh.Mia()
        model.fit(
            X, y, k_best=8, test_size=0.33, polynomial_type=gmdh.PolynomialType.QUADRATIC, n_jobs=1, limit=0
        )
        return model

    def by_gmdhpy():
        model = Regressor(
            ref_functions="quadratic",
            manual_best_neurons_selection=True,
            min_best_neurons_count=8,
            max_best_neurons_count=8,
            max_layer_count=8,
            n_jobs=1,
            verbose=0,
        )
        with contextlib.redirect_stdout(io.StringIO()):
            model.fit(X, y)
        return model

    return {"jaxgp": lambda: GMDHRegressor(random_state=0).fit(X, y), "gmdh": by_gmdh, "GmdhPy": by_gmdhpy}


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
            fits, (fresh, truth) = gmdh_fits(X, y), table(1000, seed=1)
            race(f"GMDH, {rows} rows", fits["jaxgp"], {name: fits[name] for name in ("gmdh", "GmdhPy")})
            print(
                "  R²:", {name: round(r2_score(truth, fit().predict(fresh)), 4) for name, fit in fits.items()}
            )
