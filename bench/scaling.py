"""Time and peak memory against rows, columns, population and cores, with Operon beside. Linux only.

    OPERON_PYTHON=other/bin/python python bench/scaling.py scaling.png

Each point has a process of its own. Both engines run 10 generations of tree GP with no fitting of constants,
on the same table, operators and limit of size. The default search runs until it stops by itself.
The other environment has `pyoperon`.
"""

import json
import os
import resource
import subprocess
import sys
import time

import numpy as np

USUAL = {"rows": 10_000, "columns": 8, "population": 500, "cores": len(os.sched_getaffinity(0))}
SWEEPS = {
    "rows": [10**power for power in range(3, 8)],
    "columns": [8, 100, 1000],
    "population": [100, 1000, 10_000],
    "cores": list(range(1, USUAL["cores"] + 1)),
}
GENERATIONS, SIZE = 10, 31


def table(rows, columns):
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 3, (rows, columns))
    y = 2.5 * X[:, 0] * X[:, 3] / (X[:, 5] ** 2 + 0.7) + np.sin(X[:, 1])
    return X, y + 0.1 * y.std() * rng.normal(size=rows)


def default_search(X, y, population, cores):
    from jaxgp import SymbolicRegressor

    return str(SymbolicRegressor(random_state=0).fit(X, y).formula_)


def tree_gp(X, y, population, cores, generations=GENERATIONS):
    import jax

    from jaxgp import evolution, papers

    task = evolution.Task(X, y, evolution.operators_named("+ - * /"), SIZE, population_size=population)
    state = evolution.evolve(papers.gp(), task, jax.random.key(0), generations)
    return f"mean size {state.current.population.sizes.mean():.1f}"


def operon(X, y, population, cores):
    from pyoperon.sklearn import SymbolicRegressor

    SymbolicRegressor(
        allowed_symbols="constant,variable,add,sub,mul,div",
        population_size=population,
        pool_size=population,
        generations=GENERATIONS,
        max_length=SIZE,
        max_evaluations=10**12,
        optimizer_iterations=0,
        n_threads=cores,
        random_state=0,
    ).fit(X, y)
    return ""


METHODS = {"default search": default_search, "jaxgp GP": tree_gp, "Operon GP": operon}


def measure(method, rows, columns, population, cores):
    """The time leaves out imports and compiling, which a first, shorter call has done."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    X, y = table(rows, columns)
    if method == "jaxgp GP":  # it compiles for each shape
        tree_gp(X, y, population, cores, generations=1)
    else:
        METHODS[method](X[:100, :8], X[:100, 0], 100, cores)
    started = time.perf_counter()
    result = METHODS[method](X, y, population, cores)
    seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(json.dumps([seconds, peak, result]))


def main(path):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(2, len(SWEEPS), figsize=(12, 5), sharex="col", layout="constrained")
    for (name, values), (above, below) in zip(SWEEPS.items(), axes.T, strict=True):
        for colour, method in enumerate(METHODS):
            if name == "population" and method == "default search":
                continue
            points = []
            for value in values:
                settings = json.dumps({"method": method, **USUAL, name: value})
                python = os.environ["OPERON_PYTHON"] if method == "Operon GP" else sys.executable
                done = subprocess.run([python, __file__, settings], stdout=subprocess.PIPE, check=True)
                points.append(json.loads(done.stdout))
                print(
                    f"{name} {value:,}, {method}: {{:.3g}} s, {{:.2f}} GiB  {{}}".format(*points[-1]),
                    flush=True,
                )
            for ax, line in zip((above, below), zip(*points, strict=True), strict=False):
                ax.plot(values, line, "o-", color=f"C{colour}", label=method)
        above.set(xscale="linear" if name == "cores" else "log", yscale="log")
        below.set(xlabel=name, ylim=(0, None), **{"xticks": values} if name == "cores" else {})
    axes[0, 0].set_ylabel("seconds")
    axes[1, 0].set_ylabel("peak memory, GiB")
    axes[1, 0].legend(frameon=False)
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    if sys.argv[1].startswith("{"):
        measure(**json.loads(sys.argv[1]))
    else:
        main(sys.argv[1])
