"""Levenberg-Marquardt on the constants of every formula, each running only as long as it gains."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float, Int

from jaxgp_kernels.cpu.derivatives import Plan, Scratch, by_position, linearize, make_plan
from jaxgp_kernels.cpu.interpreter import finite_or_worst
from jaxgp_kernels.cpu.loops import fold, get, native, put, repeat, wide_jit
from jaxgp_kernels.encoding import Encoding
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


@wide_jit("encoding", "capacity")
def least_squares(
    tokens: Int[Array, "formulas length"],
    constants: Float[Array, "formulas length"],
    tiles: Tiles,
    steps: Array,
    tolerance: Array,
    *,
    encoding: Encoding,
    capacity: int,
) -> tuple[Float[Array, "formulas length"], Float[Array, " formulas"]]:
    """Fitted constants, at most `capacity` a formula, and their mean squared errors.

    A formula stops after `steps`, or once a step gains less than `tolerance` of its error.
    """
    size = 8 * (capacity // 8 + 1)  # a line for the residual, and whole vectors

    def fit_all(tokens: Array, constants: Array, tiles: Tiles, steps: Array, tolerance: Array) -> tuple:
        def fit_one(formula: Array, state: tuple[Array, Array, Scratch]) -> tuple[Array, Array, Scratch]:
            fitted, losses, scratch = state
            plan = make_plan(get(tokens, formula), encoding, capacity)
            fit = _descend(plan, get(constants, formula), tiles, steps, tolerance, scratch, encoding)
            return put(fitted, fit.constants, formula), put(losses, fit.loss, formula), fit.scratch

        scratch = Scratch.empty(tokens.shape[1], size, constants.dtype)
        start = (jnp.zeros_like(constants), jnp.zeros(len(tokens), constants.dtype), scratch)
        return repeat(len(tokens), fit_one, start)[:2]

    return native(
        fit_all, tokens, constants, tiles, jnp.int32(steps), jnp.asarray(tolerance, constants.dtype)
    )


def _descend(
    plan: Plan,
    constants: Array,
    tiles: Tiles,
    steps: Array,
    tolerance: Array,
    scratch: Scratch,
    encoding: Encoding,
) -> _Fit:
    dtype, count = constants.dtype, plan.constant_count
    size = len(scratch.slopes) - len(constants)

    def try_step(fit: _Fit) -> _Fit:
        # The last pass only has to judge its step, which needs no slopes.
        is_last = fit.steps_left == 0
        needed = plan._replace(
            edge_count=jnp.where(is_last, 0, plan.edge_count), constant_count=jnp.where(is_last, 0, count)
        )
        gram, scratch = _normal_equations(needed, fit.trial, tiles, fit.scratch, encoding)
        loss = finite_or_worst(get(gram, needed.constant_count, needed.constant_count))
        gains = loss < fit.loss
        gram, best = jnp.where(gains, gram, fit.gram), jnp.where(gains, fit.trial, fit.constants)
        damping = jnp.where(gains, fit.damping / 10, jnp.maximum(fit.damping * 20, FIRST_DAMPING))
        damping = jnp.maximum(damping, 10 * jnp.finfo(dtype).eps)
        is_flat = jnp.abs(fit.loss - loss) <= tolerance * jnp.minimum(loss, fit.loss)
        loss = jnp.minimum(loss, fit.loss)
        is_done = is_flat | (loss == jnp.inf) | (damping > MOST_DAMPING) | (count == 0)
        trial = best + by_position(plan, _solve(gram, needed.constant_count, damping))
        return _Fit(best, loss, gram, trial, damping, jnp.where(is_done, -1, fit.steps_left - 1), scratch)

    worst, damping = jnp.asarray(jnp.inf, dtype), jnp.asarray(10 * FIRST_DAMPING, dtype)
    start = _Fit(constants, worst, jnp.zeros((size, size), dtype), constants, damping, steps, scratch)
    return lax.while_loop(lambda fit: fit.steps_left >= 0, try_step, start)


def _normal_equations(
    plan: Plan, constants: Array, tiles: Tiles, scratch: Scratch, encoding: Encoding
) -> tuple[Array, Scratch]:
    """The lower triangle of the products of the weighted slopes and residual, summed over all tiles."""
    count = plan.constant_count

    def add_tile(tile: Array, state: tuple[Array, Scratch]) -> tuple[Array, Scratch]:
        gram, scratch = state
        weight = tiles.root_weight(tile)
        prediction, scratch = linearize(plan, constants, tiles, tile, scratch, encoding, lambda _: weight)
        lines = put(
            scratch.slopes, jnp.where(weight > 0, weight * (tiles.target(tile) - prediction), 0), count
        )

        def add_line(i: Array, gram: Array) -> Array:
            def add_pair(j: Array, gram: Array) -> Array:
                return put(gram, get(gram, i, j) + fold(get(lines, i) * get(lines, j)).sum(), i, j)

            return repeat(i + 1, add_pair, gram)

        return repeat(count + 1, add_line, gram), scratch._replace(slopes=lines)

    size = len(scratch.slopes) - len(constants)
    return repeat(tiles.size, add_tile, (jnp.zeros((size, size), constants.dtype), scratch))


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
