"""Runs one job on every device's share of the rows, with that device's back end."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.sharding import PartitionSpec

from jaxgp_kernels.backends.choosing import backends_for
from jaxgp_kernels.backends.differentiable import with_pull_back
from jaxgp_kernels.cpu import gradients, sums
from jaxgp_kernels.cpu import interpreter as cpu_interpreter
from jaxgp_kernels.cpu.interpreter import finite_or_worst
from jaxgp_kernels.cpu.loops import is_tracing
from jaxgp_kernels.devices import naming_lost_hosts
from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.gpu import fallback
from jaxgp_kernels.losses import Loss
from jaxgp_kernels.portable import derivatives, interpreter
from jaxgp_kernels.portable.columns import Columns
from jaxgp_kernels.sharding import ROWS, Arrays, beside, filled, mesh_of


class Backend(NamedTuple):
    arrange: Callable[..., Any]
    """From `(X, y, weights)` to the table that the sums take."""
    values: Callable[..., Array]
    loss_sums: Callable[..., Array]
    normal_equations: Callable[..., tuple[Array, Array]]


_ON_CPU = with_pull_back(cpu_interpreter.values, gradients.pull_back)
_PORTABLE = with_pull_back(interpreter.values, derivatives.pull_back)
BACKENDS = {
    "cpu": Backend(sums.Tiled.of, _ON_CPU, sums.loss_sums, sums.normal_equations),
    "portable": Backend(Columns.of, _PORTABLE, interpreter.loss_sums, derivatives.normal_equations),
    "fused": Backend(Columns.of, _PORTABLE, fallback.loss_sums, fallback.normal_equations),
}


class Shard:
    """One device's rows. Values are its own; sums and means are over the rows of all devices."""

    def __init__(self, backend: Backend, table: Arrays, encoding: Encoding, is_one_of_many: bool) -> None:
        X, y, weights = table
        weights = jnp.ones_like(y) if weights is None else weights
        self.encoding, self._backend = encoding, backend
        self._X, self._weights, self._table = X, weights, backend.arrange(X, y, weights)
        self._total = functools.partial(lax.psum, axis_name=ROWS) if is_one_of_many else lambda sums: sums

    def values(self, tokens: Array, constants: Array) -> Array:
        return self._backend.values(tokens, constants, self._X, encoding=self.encoding)

    def weight(self) -> Array:
        return self._total(self._weights.sum())

    def mean_losses(self, tokens: Array, constants: Array, loss: Loss) -> Array:
        own = self._backend.loss_sums(tokens, constants, self._table, loss, encoding=self.encoding)
        return finite_or_worst(self._total(own) / self.weight())

    def normal_equations(
        self, tokens: Array, constants: Array, loss: Loss, *, capacity: int
    ) -> tuple[Array, Array]:
        settings = {"encoding": self.encoding, "capacity": capacity}
        own = self._backend.normal_equations(tokens, constants, self._table, loss, **settings)
        losses, grams = self._total(own)
        return finite_or_worst(losses), grams


def is_one_cpu(X: Array) -> bool:
    """Whether the table is on one CPU device, where threads that share out the formulas do better."""
    return backends_for(X) == ("cpu",) and mesh_of(X) is None


def on_shards(
    job: Callable[..., Any], table: Arrays, encoding: Encoding, *arguments: Any, **settings: Any
) -> Any:
    """`job(shard, *arguments, **settings)`, compiled for each value of the `settings`."""
    X = table[0]
    arguments = jax.tree.map(functools.partial(beside, X), arguments)
    with naming_lost_hosts():
        results = _run(job, backends_for(X), encoding, tuple(settings.items()), table, arguments)
        return results if is_tracing() or X.is_fully_addressable else jax.block_until_ready(results)


@functools.partial(jax.jit, static_argnums=(0, 1, 2, 3))
def _run(
    job: Callable[..., Any],
    backends: tuple[str, ...],
    encoding: Encoding,
    settings: tuple[tuple[str, Any], ...],
    table: Arrays,
    arguments: tuple[Any, ...],
) -> Any:
    mesh = mesh_of(table[0])

    def with_backend(name: str, table: Arrays, arguments: tuple[Any, ...]) -> Any:
        return job(Shard(BACKENDS[name], table, encoding, mesh is not None), *arguments, **dict(settings))

    def on_device(*inputs: Any) -> Any:
        *for_cpu, usual = (functools.partial(with_backend, name) for name in backends)
        return lax.platform_dependent(*inputs, cpu=for_cpu[0], default=usual) if for_cpu else usual(*inputs)

    if mesh is None:
        return on_device(table, arguments)
    split, whole = PartitionSpec(ROWS), PartitionSpec()
    results = PartitionSpec(None, ROWS) if job is Shard.values else whole
    spread = jax.shard_map(on_device, mesh=mesh, in_specs=(split, whole), out_specs=results, check_vma=False)
    rows = len(table[0])  # a caller may have cut a placed table to any length
    found = spread(filled(table, rows + -rows % mesh.size), arguments)
    return found[:, :rows] if job is Shard.values else found
