"""How many nodes a second each back end runs on the hardware at hand."""

import functools
import itertools
import statistics
import timeit
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxgp.formulas.nodes import Node
from jaxgp.genomes.population import Population, encode
from jaxgp.genomes.refining import refine
from jaxgp.genomes.scoring import as_table, fitness
from jaxgp_kernels.backends.choosing import backend_for, using_backend
from jaxgp_kernels.devices import Device, using_devices
from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.operators import Operator, operators_named

FEATURES, LENGTH = 8, 32
MIXES = {"arithmetic": "+ - * /", "transcendental": "+ - * / sin cos exp log sqrt"}
CPU_SHAPES = ((2000, 256), (500, 8192))
ACCELERATOR_SHAPES = ((2000, 256), (2000, 8192), (1000, 1_048_576))
"""Formulas and rows."""
CALLS: dict[str, Callable[..., Any]] = {"fitness": fitness, "refine": functools.partial(refine, steps=1)}
"""One step of `refine` sums the normal equations, solves them, and judges the new constants."""


class Throughput(NamedTuple):
    device: str
    backend: str
    call: str
    operators: str
    formulas: int
    rows: int
    nodes_per_second: float
    """Each node counts once for each row, however many passes the call makes."""


def measure(shapes: Iterable[tuple[int, int]] = (), repeats: int = 5) -> Iterator[Throughput]:
    """One row for each back end, mix of operators, shape and call, as soon as it has been timed."""
    shapes = tuple(shapes)
    for devices, request in _setups():
        usual = CPU_SHAPES if devices[0].platform == "cpu" else ACCELERATOR_SHAPES
        label = devices[0].device_kind if len(devices) == 1 else f"{len(devices)} x {devices[0].device_kind}"
        for mix, (count, rows) in itertools.product(MIXES, shapes or usual):
            population = tame_formulas(count, MIXES[mix])
            nodes = int(population.sizes.sum()) * rows
            for name, call in CALLS.items():
                with using_devices(devices), using_backend(request), jax.enable_x64(False):
                    placed = as_table(population, *table(rows), None)
                    [time] = seconds(functools.partial(call, population, *placed), repeats=repeats)
                    backend = backend_for(devices[0])
                yield Throughput(label, backend, name, mix, count, rows, nodes / time)


def seconds(*calls: Callable[[], Any], repeats: int = 9) -> list[float]:
    """Each call's median time, taken in turns so that drift hits all alike. A first round compiles."""

    def once(call: Callable[[], Any]) -> float:
        return timeit.timeit(lambda: jax.block_until_ready(call()), number=1)

    rounds = [[once(call) for call in calls] for _ in range(1 + repeats)]
    return [statistics.median(times) for times in zip(*rounds[1:], strict=True)]


def table(rows: int) -> tuple[np.ndarray, np.ndarray]:
    X = np.random.default_rng(0).uniform(1, 3, (rows, FEATURES)).astype(np.float32)
    return X, X[:, 0] * X[:, 1] / (1 + X[:, 2])


@functools.cache
def tame_formulas(count: int, operators: str) -> Population:
    """Random formulas of 15 to 31 nodes that stay finite and moderate on a sample of `table`."""
    rng, encoding, (X, _) = np.random.default_rng(0), Encoding(operators_named(operators)), table(256)

    def grow(size: int) -> tuple[list[Node], Any]:
        """At most `size` nodes, and their values."""
        fitting: list[Operator] = [op for op in encoding.operators if op.arity < size]
        if not fitting:
            leaf = float(rng.uniform(0.5, 2)) if rng.random() < 0.3 else int(rng.integers(FEATURES))
            return [leaf], leaf if isinstance(leaf, float) else X[:, leaf]
        operator = fitting[rng.integers(len(fitting))]
        if operator.arity == 1:
            operands = [grow(size - 1)]
        else:
            left = grow(int(rng.integers(1, size - 1)))
            operands = [left, grow(size - 1 - len(left[0]))]
        parts, values = zip(*operands, strict=True)
        return [operator, *itertools.chain(*parts)], operator.numpy(*values)

    trees = (grow(int(rng.integers(15, LENGTH))) for _ in itertools.count())
    with np.errstate(all="ignore"):
        tame = (nodes for nodes, values in trees if len(nodes) >= 15 and np.abs(values).max() < 100)
        tokens, constants = encode(list(itertools.islice(tame, count)), encoding, LENGTH)
    return Population(
        jax.device_put(tokens), jax.device_put(constants.astype(np.float32)), FEATURES, encoding
    )


def _setups() -> Iterator[tuple[list[Device], str]]:
    """The CPU, then each back end on one accelerator, and on all of this host's."""
    yield jax.local_devices(backend="cpu")[:1], "auto"
    found = jax.local_devices()
    if found[0].platform != "cpu":
        with using_backend("fused"):
            names = dict.fromkeys(["portable", backend_for(found[0])])
        yield from ((found[:count], name) for count in sorted({1, len(found)}) for name in names)
