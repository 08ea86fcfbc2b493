"""Rows spread over devices and over processes give what one device gives."""

import functools
import json
import os
import socket
import subprocess
import sys
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import device_jobs
from jaxgp import fitness
from jaxgp_kernels.backends import choosing
from jaxgp_kernels.devices import using_devices

EVERY_JOB = pytest.mark.parametrize("job", device_jobs.JOBS, ids=lambda job: job.__name__)


def launched(*commands, devices):
    """Runs Python commands side by side, each on that many virtual CPU devices."""
    settings = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    settings["XLA_FLAGS"] = "--xla_backend_optimization_level=0"  # nearly all of their time is compiling
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    children = [subprocess.Popen([sys.executable, *map(str, c)], env=settings, **pipes) for c in commands]
    try:
        outputs = [child.communicate(timeout=600) for child in children]
    finally:
        for child in children:
            child.kill()
    return [
        subprocess.CompletedProcess(c.args, c.returncode, *o) for c, o in zip(children, outputs, strict=True)
    ]


@functools.cache
def cluster(processes, devices):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    return launched(
        *([device_jobs.__file__, at, processes, port] for at in range(processes)), devices=devices
    )


@functools.cache
def alone(job):
    return np.asarray(job(*device_jobs.table(), "cpu"))


@EVERY_JOB
@pytest.mark.parametrize(("processes", "devices"), [(1, 4), (2, 1)], ids=["four devices", "two processes"])
def test_shared_rows_give_the_result_of_one_device(job, processes, devices):
    results = []
    for child in cluster(processes, devices):
        assert "{" in child.stdout, child.stderr
        results.append(json.loads(child.stdout[child.stdout.index("{") :])[job.__name__])
    assert results[0] == results[-1]
    np.testing.assert_allclose(results[0], alone(job), rtol=1e-3)


def test_when_one_process_dies_the_other_ends_and_says_so():
    survivor, _ = cluster(2, 1)
    assert survivor.returncode != 0
    assert "ConnectionError: Process 0 of 2 lost contact with another process" in survivor.stderr


def test_devices_can_be_named_and_changed_also_around_a_callers_jit():
    script = """
from unittest import mock
import jax, numpy as np, pandas as pd
from jaxgp import Population, evaluate, fitness
from jaxgp_kernels.backends import choosing, per_device
from jaxgp_kernels.devices import using_devices
from jaxgp_kernels.sharding import place_rows

devices, X, y = jax.devices(), np.arange(7.0)[:, None], np.ones(7)
population = jax.device_put(Population.parse(["x0 + 1"], operators="+"), devices[0])
for chosen in ([devices[2]], devices[1:]):
    with using_devices(chosen):
        losses = fitness(population, X, y)
        assert losses.devices() == set(chosen) and np.allclose(losses, 13)
population = jax.device_get(population)
with jax.default_device(devices[1]):
    untied = jax.numpy.asarray(X)
for table in [(untied, y), (X, jax.device_put(y, devices[1]))]:
    with mock.patch.object(choosing, "backend_for", wraps=choosing.backend_for) as asked:
        assert fitness(population, *table).devices() == set(asked.call_args.args), "another's back end"
with using_devices(devices):
    traced = jax.jit(fitness)
    assert "all_reduce" in traced.lower(population, X, y).as_text()
    assert np.allclose(traced(population, X, y), 13)
    assert np.allclose(jax.vmap(lambda y: fitness(population, X, y))(np.stack([y, y + 3])), [[13], [4]])
    table = place_rows(pd.DataFrame(X, dtype="f"), pd.Series(y, dtype="f"))
assert [shard.data.shape for shard in table[0].addressable_shards] == [(2, 1)] * 4
assert np.allclose(jax.jit(lambda X: evaluate(population, X[:7]))(table[0]), X.T + 1)
slopes = jax.grad(lambda X: fitness(population, X, *table[1:]).sum())(table[0])
assert np.allclose(slopes[:, 0], 2 * table[0][:, 0] * table[2] / 7)
per_device.backends_for = lambda _: ("fused",)
assert "mosaic_gpu" in traced.trace(population, *table).lower(lowering_platforms=("cuda",)).as_text()
"""
    [child] = launched(["-c", script], devices=4)
    assert child.returncode == 0, child.stderr


@pytest.mark.parametrize(
    ("device", "cause"),
    [
        ("cuda:0", "must be 'auto', 'cpu'"),
        (None, "must be"),
        ([], "must be"),
        ("tpu", "JAX finds only"),
        (lambda: jax.devices()[:1] * 2, "distinct"),
    ],
)
def test_a_bad_device_is_named(device, cause):
    with pytest.raises(ValueError, match=cause), using_devices(device() if callable(device) else device):
        pass


@pytest.mark.parametrize(
    ("asked", "by_default", "capability", "expected"),
    [
        ("", False, "9.0", "portable"),
        ("fused", False, "10.0", "fused"),
        ("fused", False, "8.9", "portable"),
        ("fused", False, "gfx942", "portable"),
        ("", True, "9.0", "fused"),
        ("portable", True, "9.0", "portable"),
    ],
)
def test_the_fused_kernel_needs_hopper_and_to_be_asked_for(
    monkeypatch, asked, by_default, capability, expected
):
    monkeypatch.setenv("JAXGP_BACKEND", asked)
    monkeypatch.setattr(choosing, "FUSED_BY_DEFAULT", by_default)
    assert choosing.backend_for(SimpleNamespace(platform="gpu", compute_capability=capability)) == expected


def test_a_misspelt_back_end_is_named(monkeypatch):
    monkeypatch.setenv("JAXGP_BACKEND", "fast")
    with pytest.raises(ValueError, match="JAXGP_BACKEND must be one of auto, portable, fused"):
        fitness(device_jobs.population(), *device_jobs.table())
