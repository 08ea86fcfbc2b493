"""Sends each call one of two ways: to threads on a lone CPU, or else to every device's share of the rows."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.tree_util import Partial

from jaxgp_kernels.backends import fitting
from jaxgp_kernels.backends.differentiable import through_values
from jaxgp_kernels.backends.per_device import Shard, is_one_cpu, on_shards
from jaxgp_kernels.cpu import gradients, interpreter, least_squares
from jaxgp_kernels.cpu.loops import is_tracing, wide_jit
from jaxgp_kernels.cpu.threads import across_cores
from jaxgp_kernels.damping import Stop
from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.losses import SQUARED, Loss
from jaxgp_kernels.sharding import Arrays, beside
from jaxgp_kernels.tiles import Tiles

_cut = jax.jit(Tiles.cut)


def values(tokens: Array, constants: Array, X: Array, *, encoding: Encoding) -> Array:
    if is_tracing() or not is_one_cpu(X):
        unread = X[:, :0].sum(axis=1)  # a target that lies where `X` does, even if that has no column
        return on_shards(Shard.values, (X, unread, None), encoding, tokens, constants)
    kernel = functools.partial(interpreter.values, X=X, encoding=encoding)
    return _on_cpu(kernel, tokens, constants, X)


def mean_losses(tokens: Array, constants: Array, table: Arrays, loss: Loss, *, encoding: Encoding) -> Array:
    call = functools.partial(_mean_losses, encoding=encoding)
    if is_tracing():
        call = through_values(call, functools.partial(values, encoding=encoding))
    return call(tokens, constants, table, _as_pytree(loss))


def _mean_losses(tokens: Array, constants: Array, table: Arrays, loss: Loss, *, encoding: Encoding) -> Array:
    X, y, weights = table
    if not is_one_cpu(X):
        return on_shards(Shard.mean_losses, table, encoding, tokens, constants, loss)
    kernel = functools.partial(
        interpreter.mean_losses, X=X, y=y, weights=weights, loss=loss, encoding=encoding
    )
    return _on_cpu(kernel, tokens, constants, X)


def by_least_squares(
    tokens: Array, constants: Array, table: Arrays, steps: int, *, encoding: Encoding
) -> Array:
    """The constants after at most `steps` of Levenberg-Marquardt on the squared error."""
    stop, capacity = Stop(steps, float(np.finfo(constants.dtype).eps) ** 0.75), _most_leaves(tokens)
    if not is_one_cpu(table[0]):
        arguments = tokens, constants, SQUARED, stop
        return on_shards(fitting.least_squares, table, encoding, *arguments, capacity=capacity)[0]
    problem = _tiles(*table), SQUARED, stop

    def fit(tokens: Array, constants: Array) -> Array:
        fits = least_squares.least_squares(tokens, constants, *problem, encoding=encoding, capacity=capacity)
        return fits[0]

    return _on_cpu(fit, tokens, constants, table[0], steps)


def by_descent(
    tokens: Array,
    constants: Array,
    table: Arrays,
    loss: Loss,
    optimizer: Any,
    steps: int,
    *,
    encoding: Encoding,
) -> Array:
    """The best constants met in `steps` of an optax `optimizer`, or of Adam."""
    loss, settings = _as_pytree(loss), {"optimizer": optimizer, "steps": steps}
    if not is_one_cpu(table[0]):
        settings["capacity"] = _most_leaves(tokens)
        return on_shards(fitting.gradient_descent, table, encoding, tokens, constants, loss, **settings)
    kernel = functools.partial(
        _descend_on_cpu, tiles=_tiles(*table), loss=loss, encoding=encoding, **settings
    )
    return _on_cpu(kernel, tokens, constants, table[0], steps)


def _on_cpu(kernel: Callable[..., Array], tokens: Array, constants: Array, X: Array, steps: int = 0) -> Array:
    work = tokens.size * len(X) * max(1, 4 * min(steps, 10))
    return across_cores(kernel, beside(X, tokens), beside(X, constants), work)


@wide_jit("encoding", "optimizer", "steps")
def _descend_on_cpu(
    tokens: Array, constants: Array, tiles: Tiles, loss: Loss, encoding: Encoding, optimizer: Any, steps: int
) -> Array:
    of = functools.partial(gradients.losses_and_gradients, tokens, tiles=tiles, encoding=encoding, loss=loss)
    return fitting.descend(of, constants, optimizer=optimizer, steps=steps)


def _tiles(X: Array, y: Array, weights: Array | None) -> Tiles:
    return _cut(X, y, np.ones(len(X), X.dtype) if weights is None else weights)


def _as_pytree(loss: Loss) -> Loss:
    return loss if isinstance(loss, Partial) else Partial(loss)


def _most_leaves(tokens: Array) -> int:
    return (tokens.shape[1] + 1) // 2
