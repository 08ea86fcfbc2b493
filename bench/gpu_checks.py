"""The checks that `gpu.py` runs: `python bench/gpu_checks.py CHECK gpu`, or `cpu` for a dry run.

A check yields its steps, each a title and a call. Every step prints a line, also if another has failed.
"""

import contextlib
import functools
import importlib
import itertools
import sys
import time
import traceback
from unittest import mock

import jax
import numpy as np

import jaxgp
from jaxgp import Population, evaluate, fitness, refine
from jaxgp.genomes.scoring import as_table
from jaxgp.genomes.throughput import ACCELERATOR_SHAPES, CALLS, MIXES, seconds, table, tame_formulas
from jaxgp_kernels.backends.choosing import backend_for, using_backend
from jaxgp_kernels.devices import local_devices, using_devices
from jaxgp_kernels.disk_cache import disk_cache
from jaxgp_kernels.operators import OPERATORS

CHECK, DEVICE = sys.argv[1:]
IS_DRY = DEVICE == "cpu"
SWEPT = {
    "portable": {"portable.blocks.BLOCK_BYTES": [2**25, 2**27, 2**29, 2**31]},
    "fused": {
        "gpu.kernel.BLOCKS": [2048, 8192, 32768],
        "gpu.kernel.SLOT_BYTES": [13 * 1024, 26 * 1024, 104 * 1024],
        "portable.columns.ALIGNMENT": [256, 1024],
    },
}


def some(*choices):
    """All of them, or for a dry run the first."""
    return choices[:1] if IS_DRY else choices


def back_ends():
    with using_devices(DEVICE), using_backend("fused"):
        return ["portable", *(["fused"] if backend_for(local_devices()[0]) == "fused" else [])]


@contextlib.contextmanager
def on(backend):
    """A fused kernel that cannot be lowered fails here, rather than give way to the portable path."""
    strictly = mock.patch("jaxgp_kernels.gpu.fallback._lowers", lambda *_: True)
    with using_devices(DEVICE), using_backend(backend), strictly, disk_cache():
        yield


def machine():
    yield "JAX", lambda: jax.print_environment_info(return_string=True)
    yield "back ends", back_ends


def agreement():
    """With the CPU's interpreter, on every operator."""
    forms = {1: "1.5*{}(0.2*x0 + 0.1) - x2", 2: "{}(0.7*x0, 1.2*x1) + 0.3"}
    operators = [op for op in OPERATORS.values() if op.name.isalpha() and (op.name == "exp" or not IS_DRY)]
    texts = [forms[op.arity].format(op.name) for op in operators] + ["x1", "0.5", "x0/(0.5 + x1)"]
    population, (X, y) = Population.parse(texts, 8, operators=["+ - * /", *operators]), table(1300)
    jobs = {
        "fitness": lambda: fitness(population, X, y),
        "refine": lambda: evaluate(refine(population, X, y, steps=1), X),
        "evaluate": lambda: evaluate(population, X),
        "grad": lambda: jax.grad(lambda X: fitness(population, X, y).sum())(X),
    }

    def compare(job, backend):
        with using_devices("cpu"), using_backend("auto"):
            expected = np.asarray(job())
        with on(backend):
            errors = np.abs(np.asarray(job()) - expected) / np.abs(expected).mean(axis=-1, keepdims=True)
        assert np.median(errors) < 1e-4 and errors.max() < 0.1, f"off by up to {errors.max():.1e}"
        return f"off by {np.median(errors):.1e} in the median, and at most {errors.max():.1e}"

    for name, backend in itertools.product(some(*jobs), back_ends()):
        yield f"{name}, {backend}", functools.partial(compare, jobs[name], backend)


def speed(backend, call, mix, formulas, rows):
    formulas, rows = (4, 64) if IS_DRY else (formulas, rows)
    population = tame_formulas(formulas, MIXES[mix])
    with on(backend):
        placed = as_table(population, *table(rows), None)
        [took] = seconds(functools.partial(CALLS[call], population, *placed), repeats=3)
    return f"{int(population.sizes.sum()) * rows / took:.3g} nodes a second"


def throughput():
    """Of `fitness`, and of one step of `refine`."""
    for call, shape, *rest in itertools.product(
        some(*CALLS), some(*ACCELERATOR_SHAPES), some(*MIXES), back_ends()
    ):
        mix, backend = rest
        title = f"{call}, {backend}, {mix}, formulas and rows {shape}"
        yield title, functools.partial(speed, backend, call, mix, *shape)


def sweep():
    """Of block and tile sizes, one at a time."""

    def with_setting(backend, name, value):
        module, _, constant = name.rpartition(".")
        with mock.patch.object(importlib.import_module(f"jaxgp_kernels.{module}"), constant, value):
            if backend not in back_ends():
                return "skipped: it needs Hopper or later"
            jax.clear_caches()
            return speed(backend, "fitness", "transcendental", 1000, 262_144)

    for backend, settings in SWEPT.items():
        for name, values in settings.items():
            for value in some(*values):
                yield f"{backend}, {name} = {value}", functools.partial(with_setting, backend, name, value)


def fits():
    """Whole fits on each device, first with their compiles and then without."""
    law = {"expression": "a*x0*x1/(b + x2)", "start": {"a": 2, "b": 2}}
    models = {
        "GMDH": (jaxgp.GMDHRegressor, {}, [1000, 10**6]),
        "known formula": (jaxgp.FormulaRegressor, law, [14, 10**6]),
        "gp": (jaxgp.SymbolicRegressor, {"strategy": "gp", "generations": 20}, [10**6]),
        "default search": (jaxgp.SymbolicRegressor, {"generations": 20}, [1000, 10**6]),
    }

    def fit(kind, options, rows, device):
        (X, y), times = table(rows), []
        X, y = X[:, :3] if "expression" in options else X, y + np.random.default_rng(1).normal(0, 0.1, rows)
        model = kind(device=device, random_state=0, **options)
        for _ in range(2):
            started = time.monotonic()
            with using_backend("fused"):
                model.fit(X, y)
            times.append(time.monotonic() - started)
        r2 = model.score(X, y)
        assert r2 > 0.5, f"R² is {r2}"
        return f"{times[0]:.2f} s, then {times[1]:.2f} s, R² {r2:.4f}"

    for name in some(*models):
        kind, options, sizes = models[name]
        for rows, device in itertools.product(some(*sizes), dict.fromkeys([DEVICE, "cpu"])):
            yield f"{name}, {rows} rows, {device}", functools.partial(fit, kind, options, rows, device)


def workers():
    """Four processes share the card."""
    from sklearn.model_selection import cross_val_score

    def scores():
        model, rows = jaxgp.GMDHRegressor(device=DEVICE, n_jobs=1), 100 if IS_DRY else 400_000
        return cross_val_score(model, *table(rows), cv=4, n_jobs=1 if IS_DRY else 4, error_score="raise")

    yield "R² in cross-validation", scores


if __name__ == "__main__":
    failures = 0
    with using_devices(DEVICE):  # if there is none, this says why
        pass
    for title, step in globals()[CHECK]():
        try:
            print(f"{title}: {step()}")
        except Exception:
            failures += 1
            print(f"{title}: FAILED\n{traceback.format_exc()[-2000:]}")
    sys.exit(failures > 0)
