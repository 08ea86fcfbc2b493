"""Both accelerator back ends against the CPU interpreter: on the CPU, and on a GPU where there is one."""

import functools
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jax._src.pallas.mosaic_gpu.interpret.params import InterpretGPUParams
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu
from jax.tree_util import Partial

import reference
from jaxgp import Population, evaluate, fitness, refine
from jaxgp_kernels import backends
from jaxgp_kernels.backends import HostRows, choosing, from_host, per_device
from jaxgp_kernels.backends.choosing import backend_for, using_backend
from jaxgp_kernels.devices import using_devices
from jaxgp_kernels.encoding import FIXED
from jaxgp_kernels.gpu import fallback, kernel, primitives
from jaxgp_kernels.losses import SQUARED
from jaxgp_kernels.lowering import lower, lower_at_once
from jaxgp_kernels.operators import OPERATORS
from jaxgp_kernels.portable import blocks
from jaxgp_kernels.portable.columns import Columns

X = reference.table(1300, 0.2, 0.9).astype(np.float32)
Y = 2.5 * np.exp(-1.3 * X[:, 0]) + X[:, 1] + np.random.default_rng(1).normal(0, 0.05, 1300).astype(np.float32)
WEIGHTS = np.random.default_rng(2).uniform(0.2, 3, 1300).astype(np.float32) * (X[:, 2] > 0.3)
CALLS = {1: "1.5*{}(0.7*x0 + 0.1) - x2", 2: "{}(0.7*x0, 1.2*x1) + 0.3"}
TEXTS = [
    *(CALLS[op.arity].format(name) for name, op in OPERATORS.items() if name.isalpha()),
    *("x1", "0.5", "x0/(0.5 + x1)", "(0.5*x0 - 2)**x2", "log(x2 - 0.3)", "sqrt(2*(x0 - x0))"),
    "(x0 + 1)*(x1 + 2) + (x2 + 3)*(x0 + 4) + (5*x1 - 6)*7",
    "((((((((((((((x0+x1)+x2)*x0)+x1)*x2)+x0)*x1)+x2)*x0)+x1)*x2)+x0)*x1)+x2)+2",
    "x0+(x1*(x2+(x0*(x1+(x2*(x0+(x1*(x2+(x0*(x1+(x2*(x0+(x1*(x2+2))))))))))))))",
]
FEW = "+ - * exp"
HUBER = Partial(lambda delta, prediction, target: optax.huber_loss(prediction, target, delta=delta), 0.3)


def on_the_cpu(body, *, out_type, scratch_types, grid, grid_names, compiler_params):
    """Pallas's quick interpreter in place of a GPU. Shared memory starts as NaN."""
    scratch = [pl.ANY(memory.shape, memory.dtype) for memory in scratch_types]
    body = mock.patch.object(jax.lax, "axis_index", lambda name: pl.program_id(grid_names.index(name)))(body)
    return pl.pallas_call(body, out_type, grid=grid, scratch_shapes=scratch, interpret=True)


@pytest.fixture(
    params=[
        "portable",
        "fused",
        *(pytest.param(f"{b} on a GPU", marks=pytest.mark.gpu) for b in ("portable", "fused")),
    ]
)
def accelerated(request, monkeypatch):
    """Calls a function with one back end in use. Small blocks make for several groups, tiles and shares."""
    name, _, hardware = request.param.partition(" on ")
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 2**20)
    monkeypatch.setattr(kernel, "BLOCKS", 40)
    if not hardware:
        monkeypatch.setattr(plgpu, "kernel", on_the_cpu)
        monkeypatch.setattr(fallback, "_lowers", lambda *_: True)
    elif name == "fused":
        with using_backend(name):
            if backend_for(jax.devices()[0]) != name:
                pytest.skip("The fused kernel needs Hopper or later")
        monkeypatch.setattr(fallback, "_lowers", lambda *_: True)  # a fallback would hide a fault

    def call(function, *arguments, **options):
        with monkeypatch.context() as patch, using_devices("gpu" if hardware else "cpu"):
            for module in (choosing, from_host):
                patch.setattr(module, "backend_for", lambda _: name)
            return function(*arguments, **options)

    return call


def by_the_interpreter(function, *arguments, **options):
    with using_devices("cpu"), using_backend("auto"):
        return function(*arguments, **options)


def every_operator(order):
    """With a fixed number, a genome that never ends, and junk after a formula's end."""
    population = Population.parse([*TEXTS, "1.5*x0 + 2", "x0", "2*x0"], 3, order=order)
    tokens = np.array(population.tokens)
    tokens[-3, np.flatnonzero(tokens[-3] == 0)[0]], tokens[-2], tokens[-1, 5:] = FIXED, 2, 4
    return population.with_genes(tokens, population.constants)


def for_cuda(function, *arguments):
    return jax.jit(function).trace(*arguments).lower(lowering_platforms=("cuda",)).as_text()


@pytest.mark.parametrize(("order", "keep_values"), [("prefix", False), ("prefix", True), ("karva", False)])
def test_lowering_at_once_gives_the_program_that_the_loop_gives(order, keep_values):
    encoding = Population.parse(["x0"], operators=FEW, order=order).encoding
    tokens = np.random.default_rng(0).choice([-3, -1, 0, 1, 2, 3, 4, 5], (500, 15)).astype(np.int32)
    expected, found = (
        jax.jit(jax.vmap(lambda row, f=f: f(row, encoding, keep_values)))(tokens)
        for f in (lower, lower_at_once)
    )
    np.testing.assert_array_equal(found.size, expected.size)
    live = np.arange(60) < 4 * np.asarray(found.size)[:, None]
    np.testing.assert_array_equal(np.asarray(found.code)[live], np.asarray(expected.code)[:, :60][live])


@settings(max_examples=20)
@given(st.lists(reference.texts(), min_size=8, max_size=8))
def test_portable_values_agree_with_numpy(texts):
    table = reference.table(100)
    with jax.enable_x64(), using_backend("portable"):
        found = np.asarray(evaluate(Population.parse(texts, 3, length=64), table))
    for text, row in zip(texts, found, strict=True):
        expected, is_steady = reference.values(text, table), reference.steady(text, table, 1e-13, 1e-10)
        np.testing.assert_allclose(row[is_steady], expected[is_steady], rtol=1e-7, atol=1e-7)


def test_values_and_losses_are_the_interpreters(accelerated):
    population = every_operator("prefix")
    for function, table in ((evaluate, [X]), (fitness, [X, Y, WEIGHTS])):
        expected = by_the_interpreter(function, population, *table)
        np.testing.assert_allclose(accelerated(function, population, *table), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("order", "loss"), [("prefix", SQUARED), ("karva", HUBER)], ids=["squares", "huber"])
def test_normal_equations_are_the_interpreters(accelerated, order, loss):
    population = every_operator(order)
    problem = np.asarray(population.tokens), np.asarray(population.constants), HostRows(X, Y, WEIGHTS), loss
    sums = functools.partial(backends.normal_equations, *problem, encoding=population.encoding, capacity=5)
    (losses, grams), (expected_losses, expected_grams) = accelerated(sums), by_the_interpreter(sums)
    np.testing.assert_allclose(losses, expected_losses, rtol=1e-4)
    is_finite = np.isfinite(expected_losses)
    assert (~is_finite).sum() == 2
    np.testing.assert_allclose(grams[is_finite], expected_grams[is_finite], rtol=2e-4, atol=0.02)


@pytest.mark.parametrize("loss", [None, HUBER], ids=["least squares", "descent"])
def test_refined_constants_are_the_interpreters(accelerated, loss):
    texts = ["1.5*exp(-0.5*x0) + x1", "x0", "0.5", "2*3*x1 + 1 + 4", "exp(exp(9*x0))"]
    problem = Population.parse(texts, 3, operators=FEW, length=16), X, Y, WEIGHTS
    found, expected = (
        run(refine, *problem, loss=loss, steps=30) for run in (accelerated, by_the_interpreter)
    )
    np.testing.assert_allclose(found.constants[:3], expected.constants[:3], rtol=2e-3)
    losses = [by_the_interpreter(fitness, fitted, *problem[1:]) for fitted in (found, expected)]
    np.testing.assert_allclose(*losses, rtol=1e-3)


def test_a_constant_needs_no_column(accelerated):
    """Sums over a table read only the columns in use."""
    population, nothing = Population.parse(["1.5"], 0, operators="+", length=4), X[:, :0]
    np.testing.assert_array_equal(accelerated(evaluate, population, nothing), np.full((1, len(X)), 1.5))
    problem = (
        np.asarray(population.tokens),
        np.asarray(population.constants),
        HostRows(nothing, Y, WEIGHTS),
        SQUARED,
    )
    _, grams = accelerated(backends.normal_equations, *problem, encoding=population.encoding, capacity=1)
    lines = np.stack([np.ones_like(Y), Y - 1.5])
    np.testing.assert_allclose(grams[0], WEIGHTS * lines @ lines.T, rtol=1e-4)


def test_mosaics_own_interpreter_finds_no_stray_access(monkeypatch):
    """It is slow, but raises on an index out of bounds, which the quick one would clamp."""
    population = Population.parse(["2*x2 + exp(0.5*x1)"], 3, operators=FEW, length=8)
    problem = population.tokens, population.constants, Columns.of(X[:99], Y[:99], WEIGHTS[:99]), SQUARED
    sums = {"encoding": population.encoding, "capacity": 2}
    monkeypatch.setattr(plgpu, "kernel", functools.partial(plgpu.kernel, interpret=InterpretGPUParams()))
    with using_devices("cpu"):
        expected = per_device.BACKENDS["portable"].normal_equations(*problem, **sums)
        np.testing.assert_allclose(kernel.normal_equations(*problem, **sums)[1], expected[1], rtol=1e-4)


@pytest.mark.parametrize("name", ["sqrt", "tan", "arcsin", "arccos", "arctan", "log1p", "expm1", "isfinite"])
def test_composed_primitives_agree_with_numpy(name):
    x = np.float32([-np.inf, -30, -2, -1, -0.3, -1e-9, 0, 1e-9, 1e-4, 0.5, 1, 7, 80, np.inf, np.nan])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(
            primitives.composed(getattr(jnp, name), x), getattr(np, name)(x), rtol=2e-6
        )


@pytest.fixture
def as_on_hopper(monkeypatch):
    monkeypatch.setattr(per_device, "backends_for", lambda _: ("cpu", "fused"))


@pytest.mark.parametrize(
    ("call", "order", "length"),
    [(fitness, "karva", 128), (refine, "prefix", 32), (functools.partial(refine, loss=HUBER), "karva", 128)],
    ids=["fitness", "least squares", "descent"],
)
def test_the_kernel_lowers_with_every_operator_on_a_wide_table(as_on_hopper, call, order, length):
    population = Population.parse(["x999"], 1000, order=order, length=length)
    assert "mosaic_gpu" in for_cuda(call, population, np.ones((600, 1000), np.float32), Y[:600])


@pytest.mark.parametrize(
    ("operator", "loss", "length", "dtype", "is_fused"),
    [
        (jax.nn.sigmoid, lambda p, y: jax.nn.softplus(p) - p * y, 32, np.float32, True),
        (jax.scipy.special.gammaln, HUBER, 32, np.float32, False),
        (jax.nn.sigmoid, lambda p, y: jnp.cosh(p - y), 32, np.float32, False),
        (jax.nn.sigmoid, HUBER, 1024, np.float32, False),
        (jax.nn.sigmoid, HUBER, 32, np.float64, False),
    ],
    ids=["all lowers", "operator", "loss", "too long", "float64"],
)
def test_what_cannot_lower_takes_the_portable_path(as_on_hopper, operator, loss, length, dtype, is_fused):
    population = Population.parse(["f(x0)"], 3, operators=["+", {"f": operator}], length=length)
    with jax.enable_x64():
        text = for_cuda(functools.partial(fitness, loss=loss), population, X.astype(dtype), Y)
    assert ("mosaic_gpu" in text) == is_fused
    assert "xla_cpu_small_call" not in text


def test_a_callers_jit_on_the_cpu_keeps_the_interpreter_beside_a_gpu(as_on_hopper):
    population = Population.parse(["x0 + 1"], 3, operators=FEW)
    with using_devices("cpu"):
        assert "xla_cpu_small_call" in jax.jit(lambda p: fitness(p, X, Y)).lower(population).as_text()


def test_the_portable_path_never_holds_population_by_rows():
    population = Population.parse(["x0"], 3, operators=FEW)[np.zeros(4000, int)]
    table = [jax.ShapeDtypeStruct(shape, np.float32) for shape in [(10**7, 3), (10**7,)]]
    with using_backend("portable"):
        compiled = jax.jit(lambda *problem: fitness(*problem)).lower(population, *table).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 4 * blocks.BLOCK_BYTES < 4000 * 10**7 / 10
