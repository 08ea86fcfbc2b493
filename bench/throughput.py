"""Nodes a second of `fitness` beside Operon, then the time of `refine` and of a whole generation.

    OPERON_PYTHON=other/bin/python taskset -c 0 python bench/throughput.py

The other environment has `pyoperon`, and may be left out. Operon only evaluates, while
`fitness` also sums the errors.
"""

import contextlib
import os
import pickle
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import joblib

from jaxgp import evolution, fitness, refine
from jaxgp.formulas.nodes import fold
from jaxgp.genomes.throughput import LENGTH, MIXES, seconds, table, tame_formulas
from jaxgp_kernels.operators import operators_named

SHAPES = {256: 2000, 8192: 500, 262_144: 100}
"""Formulas for each number of rows."""


def bracketed(operator, *operands):
    return (
        f"{operator}({operands[0]})" if operator.arity == 1 else f"({operands[0]} {operator} {operands[1]})"
    )


@contextlib.contextmanager
def operon_evaluation(population, X):
    texts = [fold(each.nodes, "x{}".format, "{:.6f}".format, bracketed) for each in population.formulas()]
    command = [os.environ["OPERON_PYTHON"], Path(__file__).with_name("operon_evaluation.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as peer:

        def evaluate():
            peer.stdin.write(b".")
            peer.stdin.flush()
            assert peer.stdout.read(1), "Operon has stopped"

        pickle.dump((texts, X, joblib.cpu_count()), peer.stdin)
        yield evaluate


def time_fitness(mix, rows):
    X, y = table(rows)
    population, on_device = tame_formulas(SHAPES[rows], MIXES[mix]), jax.device_put((X, y))
    with contextlib.ExitStack() as stack:
        calls = [lambda: fitness(population, *on_device)]
        if "OPERON_PYTHON" in os.environ:
            calls.append(stack.enter_context(operon_evaluation(population, X)))
        times = seconds(*calls)
    ours, *peer = [int(population.sizes.sum()) * rows / time / 1e9 for time in times]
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
