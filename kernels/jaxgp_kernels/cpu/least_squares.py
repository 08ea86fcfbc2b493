"""Levenberg-Marquardt on the constants of every formula, each running only as long as it gains."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float, Int

from jaxgp_kernels.cpu.derivatives import Plan, Scratch, by_position, linearize, make_plan
from jaxgp_kernels.cpu.interpreter import finite_or_worst, weighted_loss
from jaxgp_kernels.cpu.loops import fold, get, native, put, repeat, wide_jit
from jaxgp_kernels.damping import FIRST_DAMPING, FIRST_GROWTH, Damping, Stop
from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.losses import Loss, is_squared, linearized
from jaxgp_kernels.tiles import Tiles


class _Fit(NamedTuple):
    constants: Array
    loss: Array
    gram: Array
    """Products of the slopes with each other and, in the line after them, with the residual."""
    trial: Array
    promise: Array
    damping: Damping
    steps_left: Array
    scratch: Scratch


def least_squares(
    tokens: Int[Array, "formulas length"],
    constants: Float[Array, "formulas length"],
    tiles: Tiles,
    loss: Loss,
    stop: Stop,
    *,
    encoding: Encoding,
    capacity: int,
) -> tuple[Float[Array, "formulas length"], Float[Array, " formulas"]]:
    """Fitted constants, at most `capacity` a formula, and their mean losses. `loss` is a pytree."""
    return _fit_all(tokens, constants, tiles, loss, stop, encoding=encoding, capacity=capacity)[:2]


def normal_equations(
    tokens: Int[Array, "formulas length"],
    constants: Float[Array, "formulas length"],
    tiles: Tiles,
    loss: Loss,
    *,
    encoding: Encoding,
    capacity: int,
) -> tuple[Float[Array, " formulas"], Float[Array, "formulas capacity+1 capacity+1"]]:
    """Mean losses, and mean products of the slopes along each constant and, last, of the residual."""
    _, losses, *rest = _fit_all(tokens, constants, tiles, loss, Stop(0), encoding=encoding, capacity=capacity)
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
    loss: Loss,
    stop: Stop,
    *,
    encoding: Encoding,
    capacity: int,
) -> tuple[Array, ...]:
    """Constants, losses, normal equations and counts of constants: one compile serves both callers."""
    size, dtype = 8 * (capacity // 8 + 1), constants.dtype  # a line for the residual, and whole vectors

    def nest(tokens: Array, constants: Array, tiles: Tiles, loss: Any, stop: Stop) -> Any:
        def fit_one(formula: Array, state: tuple[list[Array], Scratch]) -> tuple[list[Array], Scratch]:
            results, scratch = state
            plan = make_plan(get(tokens, formula), encoding, capacity)
            fit = _descend(plan, get(constants, formula), tiles, loss, stop, scratch, encoding)
            found = fit.constants, fit.loss, fit.gram, plan.constant_count
            return [put(*pair, formula) for pair in zip(results, found, strict=True)], fit.scratch

        shapes = [((tokens.shape[1],), dtype), ((), dtype), ((size, size), dtype), ((), jnp.int32)]
        blank = [jnp.zeros((len(tokens), *shape), kind) for shape, kind in shapes]
        return tuple(repeat(len(tokens), fit_one, (blank, Scratch.empty(tokens.shape[1], size, dtype)))[0])

    return native(nest, tokens, constants, tiles, loss, stop._replace(steps=jnp.int32(stop.steps)))


def _descend(
    plan: Plan,
    constants: Array,
    tiles: Tiles,
    row_loss: Loss,
    stop: Stop,
    scratch: Scratch,
    encoding: Encoding,
) -> _Fit:
    dtype, count = constants.dtype, plan.constant_count
    size = len(scratch.slopes) - len(constants)

    def try_step(fit: _Fit) -> _Fit:
        # The last pass only has to judge its step, which needs no slopes.
        is_last = (fit.steps_left == 0) & (stop.steps > 0)
        needed = plan._replace(
            edge_count=jnp.where(is_last, 0, plan.edge_count), constant_count=jnp.where(is_last, 0, count)
        )
        loss, gram, scratch = _sum_tiles(needed, fit.trial, tiles, row_loss, fit.scratch, encoding)
        gains = loss <= fit.loss  # a loss with an offset is too coarse to show the last gain
        gram, best = jnp.where(gains, gram, fit.gram), jnp.where(gains, fit.trial, fit.constants)
        damping = fit.damping.after(fit.loss - loss, fit.promise)
        loss = jnp.minimum(loss, fit.loss)
        step, promise = _solve(gram, needed.constant_count, damping.factor)
        steps_left = jnp.where(stop.goes_on(loss, promise, damping), fit.steps_left - 1, -1)
        return _Fit(best, loss, gram, best + by_position(plan, step), promise, damping, steps_left, scratch)

    worst, one, blank = jnp.asarray(jnp.inf, dtype), jnp.ones((), dtype), jnp.zeros((size, size), dtype)
    damping = Damping(FIRST_DAMPING * one, FIRST_GROWTH * one)
    start = _Fit(constants, worst, blank, constants, one, damping, stop.steps, scratch)
    return lax.while_loop(lambda fit: fit.steps_left >= 0, try_step, start)


def _sum_tiles(
    plan: Plan, constants: Array, tiles: Tiles, loss: Loss, scratch: Scratch, encoding: Encoding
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
        if not is_squared(loss):
            total += fold(weighted_loss(loss, prediction, target, weight**2)).sum()

        def add_line(i: Array, gram: Array) -> Array:
            def add_pair(j: Array, gram: Array) -> Array:
                return put(gram, get(gram, i, j) + fold(get(lines, i) * get(lines, j)).sum(), i, j)

            return repeat(i + 1, add_pair, gram)

        return total, repeat(count + 1, add_line, gram), scratch._replace(slopes=lines)

    size = len(scratch.slopes) - len(constants)
    start = jnp.zeros((), constants.dtype), jnp.zeros((size, size), constants.dtype), scratch
    total, gram, scratch = repeat(tiles.size, add_tile, start)
    return finite_or_worst(get(gram, count, count) if is_squared(loss) else total), gram, scratch


def _solve(gram: Array, count: Array, damping: Array) -> tuple[Array, Array]:
    """`damped_steps` for one formula, by the sweep operator, as a native call cannot reach LAPACK.

    With every constant swept, the residual's line holds the step.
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

    def add_promise(k: Array, total: Array) -> Array:
        return total + get(step, k) * (get(gram, count, k) + damping * get(gram, k, k) * get(step, k))

    step = repeat(count, sweep, (gram, gram[:, 0]))[1]
    return step, repeat(count, add_promise, jnp.zeros((), gram.dtype))
