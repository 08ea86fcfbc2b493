"""Levenberg-Marquardt on the constants of every formula, each running only as long as it gains."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike
from jaxtyping import Float, Int

from jaxgp_kernels.cpu.derivatives import Plan, Scratch, by_position, linearize, make_plan
from jaxgp_kernels.cpu.interpreter import finite_or_worst, weighted_loss
from jaxgp_kernels.cpu.loops import fold, get, native, put, repeat, wide_jit
from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.losses import Loss, linearized
from jaxgp_kernels.tiles import Tiles

FIRST_DAMPING, MOST_DAMPING = 1e-5, 1e4


class _Fit(NamedTuple):
    constants: Array
    loss: Array
    gram: Array
    """Products of the slopes with each other and, in the line after them, with the residual."""
    trial: Array
    damping: Array
    steps_left: Array
    scratch: Scratch


def least_squares(
    tokens: Int[Array, "formulas length"],
    constants: Float[Array, "formulas length"],
    tiles: Tiles,
    steps: ArrayLike,
    tolerance: ArrayLike,
    loss: Loss | None = None,
    *,
    encoding: Encoding,
    capacity: int,
) -> tuple[Float[Array, "formulas length"], Float[Array, " formulas"]]:
    """Fitted constants, at most `capacity` a formula, and their mean losses. `loss` is a pytree.

    A formula stops after `steps`, or once a step gains less than `tolerance` of its loss.
    """
    return _fit_all(tokens, constants, tiles, steps, tolerance, loss, encoding=encoding, capacity=capacity)[
        :2
    ]


def normal_equations(
    tokens: Int[Array, "formulas length"],
    constants: Float[Array, "formulas length"],
    tiles: Tiles,
    loss: Loss | None = None,
    *,
    encoding: Encoding,
    capacity: int,
) -> tuple[Float[Array, " formulas"], Float[Array, "formulas capacity+1 capacity+1"]]:
    """Mean losses, and mean products of the slopes along each constant and, last, of the residual."""
    _, losses, *rest = _fit_all(tokens, constants, tiles, 0, 0.0, loss, encoding=encoding, capacity=capacity)
    return losses, _with_residual_last(*rest, capacity=capacity)


@functools.partial(jax.jit, static_argnames="capacity")
def _with_residual_last(lower: Array, counts: Array, capacity: int) -> Array:
    line = jnp.arange(capacity + 1)
    source = jnp.where(line == capacity, counts[:, None], jnp.where(line < counts[:, None], line, -1))
    picks = (source[..., None] == jnp.arange(lower.shape[1])).astype(lower.dtype)
    return picks @ (lower + jnp.tril(lower, -1).mT) @ picks.mT


@wide_jit("encoding", "capacity")
def _fit_all(
    tokens: Array,
    constants: Array,
    tiles: Tiles,
    steps: ArrayLike,
    tolerance: ArrayLike,
    loss: Loss | None,
    *,
    encoding: Encoding,
    capacity: int,
) -> tuple[Array, ...]:
    """Constants, losses, normal equations and counts of constants: one compile serves both callers."""
    size, dtype = 8 * (capacity // 8 + 1), constants.dtype  # a line for the residual, and whole vectors

    def nest(tokens: Array, constants: Array, tiles: Tiles, steps: Array, tolerance: Array, loss: Any) -> Any:
        def fit_one(formula: Array, state: tuple[list[Array], Scratch]) -> tuple[list[Array], Scratch]:
            results, scratch = state
            plan = make_plan(get(tokens, formula), encoding, capacity)
            fit = _descend(plan, get(constants, formula), tiles, steps, tolerance, loss, scratch, encoding)
            found = fit.constants, fit.loss, fit.gram, plan.constant_count
            return [put(*pair, formula) for pair in zip(results, found, strict=True)], fit.scratch

        shapes = [((tokens.shape[1],), dtype), ((), dtype), ((size, size), dtype), ((), jnp.int32)]
        blank = [jnp.zeros((len(tokens), *shape), kind) for shape, kind in shapes]
        return tuple(repeat(len(tokens), fit_one, (blank, Scratch.empty(tokens.shape[1], size, dtype)))[0])

    return native(nest, tokens, constants, tiles, jnp.int32(steps), jnp.asarray(tolerance, dtype), loss)


def _descend(
    plan: Plan,
    constants: Array,
    tiles: Tiles,
    steps: Array,
    tolerance: Array,
    row_loss: Loss | None,
    scratch: Scratch,
    encoding: Encoding,
) -> _Fit:
    dtype, count = constants.dtype, plan.constant_count
    size = len(scratch.slopes) - len(constants)

    def try_step(fit: _Fit) -> _Fit:
        # The last pass only has to judge its step, which needs no slopes.
        is_last = (fit.steps_left == 0) & (steps > 0)
        needed = plan._replace(
            edge_count=jnp.where(is_last, 0, plan.edge_count), constant_count=jnp.where(is_last, 0, count)
        )
        loss, gram, scratch = _sum_tiles(needed, fit.trial, tiles, row_loss, fit.scratch, encoding)
        gains = loss <= fit.loss  # a loss with an offset is too coarse to show the last gain
        gram, best = jnp.where(gains, gram, fit.gram), jnp.where(gains, fit.trial, fit.constants)
        damping = jnp.where(gains, fit.damping / 10, jnp.maximum(fit.damping * 20, FIRST_DAMPING))
        damping = jnp.maximum(damping, 10 * jnp.finfo(dtype).eps)
        is_flat = jnp.abs(fit.loss - loss) <= tolerance * jnp.abs(jnp.minimum(loss, fit.loss))
        loss = jnp.minimum(loss, fit.loss)
        is_done = is_flat | (loss == jnp.inf) | (damping > MOST_DAMPING) | (count == 0)
        trial = best + by_position(plan, _solve(gram, needed.constant_count, damping))
        return _Fit(best, loss, gram, trial, damping, jnp.where(is_done, -1, fit.steps_left - 1), scratch)

    worst, damping = jnp.asarray(jnp.inf, dtype), jnp.asarray(10 * FIRST_DAMPING, dtype)
    start = _Fit(constants, worst, jnp.zeros((size, size), dtype), constants, damping, steps, scratch)
    return lax.while_loop(lambda fit: fit.steps_left >= 0, try_step, start)


def _sum_tiles(
    plan: Plan, constants: Array, tiles: Tiles, loss: Loss | None, scratch: Scratch, encoding: Encoding
) -> tuple[Array, Array, Scratch]:
    """The loss, and the lower triangle of the products of the weighted slopes and residual."""
    count = plan.constant_count

    def add_tile(tile: Array, state: tuple[Array, Array, Scratch]) -> tuple[Array, Array, Scratch]:
        total, gram, scratch = state
        weight, target = tiles.root_weight(tile), tiles.target(tile)

        def seed(prediction: Array) -> Array:
            return weight * linearized(loss, prediction, target)[1]

        prediction, scratch = linearize(plan, constants, tiles, tile, scratch, encoding, seed)
        residual = linearized(loss, prediction, target)[2]
        lines = put(scratch.slopes, jnp.where(weight > 0, weight * residual, 0), count)
        if loss is not None:
            total += fold(weighted_loss(loss, prediction, target, weight**2)).sum()

        def add_line(i: Array, gram: Array) -> Array:
            def add_pair(j: Array, gram: Array) -> Array:
                return put(gram, get(gram, i, j) + fold(get(lines, i) * get(lines, j)).sum(), i, j)

            return repeat(i + 1, add_pair, gram)

        return total, repeat(count + 1, add_line, gram), scratch._replace(slopes=lines)

    size = len(scratch.slopes) - len(constants)
    start = jnp.zeros((), constants.dtype), jnp.zeros((size, size), constants.dtype), scratch
    total, gram, scratch = repeat(tiles.size, add_tile, start)
    return finite_or_worst(get(gram, count, count) if loss is None else total), gram, scratch


def _solve(gram: Array, count: Array, damping: Array) -> Array:
    """The damped step, by the sweep operator: with every constant swept, the residual's line holds it.

    Damping each constant in proportion to its own slope makes the step independent of units.
    """
    index = jnp.arange(len(gram), dtype=jnp.int32)

    def sweep(k: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        matrix, line = state
        pivot = get(line, k) + damping * get(gram, k, k)
        share = jnp.where(pivot > 0, line / pivot, 0)
        matrix = jnp.where(index == k, share[:, None], matrix - share[:, None] * line)
        matrix = put(matrix, share, k)
        return matrix, whole_line(matrix, k + 1)

    def whole_line(lower: Array, k: Array) -> Array:
        return jnp.where(index <= k, get(lower, k), lax.dynamic_index_in_dim(lower, k, 1, keepdims=False))

    return repeat(count, sweep, (gram, gram[:, 0]))[1]
