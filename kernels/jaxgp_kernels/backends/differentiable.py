"""Rules that let `jax.grad` through the back ends, whose loops JAX cannot reverse by itself."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.losses import Loss
from jaxgp_kernels.sharding import Arrays

CELLS = 2**24
"""Formulas times rows whose values the gradient of a loss holds at once."""


def with_pull_back(values: Callable[..., Array], pull_back: Callable[..., Any]) -> Callable[..., Array]:
    """A back end's `values`, differentiable along the constants and the table."""

    @functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
    def call(encoding: Encoding, *inputs: Array) -> Array:
        return values(*inputs, encoding=encoding)

    call.defvjp(
        lambda encoding, *inputs: (call(encoding, *inputs), inputs),
        lambda encoding, inputs, seeds: (None, *pull_back(*inputs, seeds, encoding=encoding)),
    )
    return lambda tokens, constants, X, *, encoding: call(encoding, tokens, constants, X)


def through_values(mean_losses: Callable[..., Array], values: Callable[..., Array]) -> Callable[..., Array]:
    """`mean_losses(tokens, constants, table, loss)`, with the gradient that follows from that of `values`.

    A formula whose loss is infinite has no slope, and adds none to the table's.
    """
    call = jax.custom_vjp(lambda *inputs: mean_losses(*inputs))

    def forward(*inputs: Any) -> tuple[Array, Any]:
        losses = call(*inputs)
        return losses, (losses, *inputs)

    def backward(kept: Any, seeds: Array) -> tuple[Any, ...]:
        losses, tokens, *inputs = kept
        total = functools.partial(_total, values, tokens, jnp.where(losses < jnp.inf, seeds, 0))
        return None, *jax.grad(total, (0, 1, 2), allow_int=True)(*inputs)

    call.defvjp(forward, backward)
    return call


def _total(
    values: Callable[..., Array], tokens: Array, seeds: Array, constants: Array, table: Arrays, loss: Loss
) -> Array:
    """`seeds @ mean_losses`, a batch of formulas at a time."""
    X, y, weights = table
    weights = jnp.ones_like(y) if weights is None else weights
    batches = -(-len(tokens) // max(CELLS // len(X), 1))

    def batched(array: Array) -> Array:
        widths = [(0, -len(array) % batches)] + [(0, 0)] * (array.ndim - 1)
        return jnp.pad(array, widths).reshape(batches, -1, *array.shape[1:])

    def row_losses(prediction: Array, seed: Array) -> Array:
        # Masking the inputs too keeps an undefined row's NaN out of the slopes.
        counts = jnp.isfinite(loss(prediction, y)) & (seed != 0)
        return jnp.where(counts, seed * loss(jnp.where(counts, prediction, 1), jnp.where(counts, y, 1)), 0)

    @jax.checkpoint
    def of_batch(batch: tuple[Array, ...]) -> Array:
        tokens, constants, seeds = batch
        return (jax.vmap(row_losses)(values(tokens, constants, X), seeds) * weights).sum()

    return lax.map(of_batch, tuple(map(batched, (tokens, constants, seeds)))).sum() / weights.sum()
