"""Nodes a second of `fitness` beside Operon, then the time of `refine` and of a whole generation.

    taskset -c 0 python bench/throughput.py

Operon is timed where `pyoperon` is installed. It only evaluates, while `fitness` also sums the errors.
"""

import importlib.util

import jax
import jax.numpy as jnp
import joblib
import numpy as np

from jaxgp import evolution, fitness, refine
from jaxgp.formulas.formula import numbered_columns
from jaxgp.formulas.nodes import fold
from jaxgp.genomes.throughput import FEATURES, LENGTH, MIXES, seconds, table, tame_formulas
from jaxgp_kernels.operators import operators_named

SHAPES = {256: 2000, 8192: 500, 262_144: 100}
"""Formulas for each number of rows."""


def operon_evaluation(population, X):
    import pyoperon

    def bracketed(operator, *operands):
        return (
            f"{operator}({operands[0]})"
            if operator.arity == 1
            else f"({operands[0]} {operator} {operands[1]})"
        )

    columns = np.asfortranarray(X)
    dataset = pyoperon.Dataset(columns)
    variables = dict(
        zip(
            numbered_columns(FEATURES),
            [v.Hash for v in sorted(dataset.Variables, key=lambda v: v.Index)],
            strict=True,
        )
    )
    texts = [
        fold(formula.nodes, "x{}".format, "{:.6f}".format, bracketed) for formula in population.formulas()
    ]
    trees = [pyoperon.InfixParser.Parse(text, variables) for text in texts]
    values, cores = np.empty(len(trees) * len(X), np.float32), joblib.cpu_count()
    return lambda: pyoperon.EvaluateTrees(trees, dataset, pyoperon.Range(0, len(columns)), values, cores)


def time_fitness(mix, rows):
    X, y = table(rows)
    population, on_device = tame_formulas(SHAPES[rows], MIXES[mix]), jax.device_put((X, y))
    calls = [lambda: fitness(population, *on_device)]
    calls += [operon_evaluation(population, X)] if importlib.util.find_spec("pyoperon") else []
    ours, *peer = [int(population.sizes.sum()) * rows / time / 1e9 for time in seconds(*calls)]
    beside = f", Operon {peer[0]:4.1f}: {ours / peer[0]:.1f}x" if peer else ""
    print(f"fitness, {mix}, {rows} rows: {ours:.1f} billion nodes a second{beside}")


def time_refine(mix, rows):
    X, y = jax.device_put(table(rows))
    population = tame_formulas(SHAPES[rows], MIXES[mix])
    [time] = seconds(lambda: refine(population, X, y, steps=10))
    print(f"refine, {mix}, {rows} rows, up to 10 steps: {1e6 * time / len(population):.1f} µs a formula")


def time_generation(name, score):
    strategy = evolution.generational(
        create=evolution.half_and_half(),
        select=evolution.tournament(),
        vary=evolution.chain(evolution.subtree_crossover(0.9), evolution.subtree_mutation(0.2)),
        survive=evolution.keep_elite(),
        score=score,
    )
    key, task = (
        jax.random.key(0),
        evolution.Task(*table(256), operators_named(MIXES["transcendental"]), LENGTH),
    )
    state = evolution.evolve(strategy, task, key, generations=20)
    children = strategy.step(key, state)[0].current.population
    whole, scoring = seconds(lambda: strategy.step(key, state), lambda: score(children, *state.table))
    print(f"generation of 1000, 256 rows, {name}: {1e3 * whole:.2f} ms, {scoring / whole:.0%} of it scoring")


if __name__ == "__main__":
    print(f"JAX {jax.__version__}, {joblib.cpu_count()} cores, {jnp.zeros(1).dtype}")
    for mix in MIXES:
        for rows in SHAPES:
            time_fitness(mix, rows)
    for mix in MIXES:
        for rows in (256, 8192):
            time_refine(mix, rows)
    time_generation("5 steps of refine", evolution.with_refined_constants(5))
    time_generation("no refine", evolution.mean_loss())
