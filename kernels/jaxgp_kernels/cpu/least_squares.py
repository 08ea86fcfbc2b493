"""Levenberg-Marquardt on the constants of every formula, each running only as long as it gains."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float, Int

from jaxgp_kernels.cpu.derivatives import Tape
from jaxgp_kernels.cpu.gram import BLOCK, add_products, solve, summed
from jaxgp_kernels.cpu.interpreter import finite_or_worst, weighted_loss
from jaxgp_kernels.cpu.loops import VECTOR_BYTES, get, native, outlined, put, repeat, total, wide_jit
from jaxgp_kernels.cpu.plans import Plan, by_position, plan_constants
from jaxgp_kernels.damping import FIRST_DAMPING, FIRST_GROWTH, Damping, Stop
from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.losses import Loss, is_squared, linearized
from jaxgp_kernels.tiles import TILE, Tiles


class _Scratch(NamedTuple):
    """Buffers that outlive a formula, so that they are never cleared."""

    slots: Float[Array, "length tile"]
    lines: Float[Array, "size tile"]
    """The weighted slopes and, after them, the residual."""
    products: Float[Array, "size size lanes"]
    """Those of the lines with each other, as partial sums."""


class _Fit(NamedTuple):
    best: Float[Array, " size"]
    loss: Array
    gram: Float[Array, "size size"]
    trial: Float[Array, " size"]
    constants: Float[Array, " length"]
    promise: Array
    damping: Damping
    steps_left: Array
    scratch: _Scratch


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
def _with_residual_last(grams: Array, counts: Array, capacity: int) -> Array:
    line = jnp.arange(capacity + 1)
    source = jnp.where(line == capacity, counts[:, None], jnp.where(line < counts[:, None], line, -1))
    picks = (source[..., None] == jnp.arange(grams.shape[1])).astype(grams.dtype)
    return picks @ grams @ picks.mT


# Every first fit waits for this compile. The highest level takes twice as long, for 4% more speed.
@wide_jit("encoding", "capacity", xla_backend_optimization_level=2)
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
    length, dtype = tokens.shape[1], constants.dtype
    size = BLOCK * (capacity // BLOCK + 1)  # a line for the residual, and whole blocks

    def nest(tokens: Array, constants: Array, tiles: Tiles, loss: Any, stop: Stop) -> Any:
        @outlined
        def fit_one(formula: Array, state: tuple[list[Array], _Scratch]) -> tuple[list[Array], _Scratch]:
            results, scratch = state
            plan = plan_constants(get(tokens, formula), encoding, capacity)
            fit = _descend(plan, get(constants, formula), tiles, loss, stop, scratch, encoding)
            found = by_position(plan, fit.best, fit.constants), fit.loss, fit.gram, plan.leaf_count
            return [put(*pair, formula) for pair in zip(results, found, strict=True)], fit.scratch

        shapes = [((length,), dtype), ((), dtype), ((size, size), dtype), ((), jnp.dtype("int32"))]
        blank = [jnp.zeros((len(tokens), *shape), kind) for shape, kind in shapes]
        buffers = (length, TILE), (size, TILE), (size, size, VECTOR_BYTES // dtype.itemsize)
        scratch = _Scratch(*(jnp.zeros(shape, dtype) for shape in buffers))
        return tuple(repeat(len(tokens), fit_one, (blank, scratch))[0])

    return native(nest, tokens, constants, tiles, loss, stop._replace(steps=jnp.int32(stop.steps)))


def _descend(
    plan: Plan,
    constants: Array,
    tiles: Tiles,
    row_loss: Loss,
    stop: Stop,
    scratch: _Scratch,
    encoding: Encoding,
) -> _Fit:
    def try_step(fit: _Fit) -> _Fit:
        # The last pass only has to judge its step, which needs no slopes.
        needs_slopes = (fit.steps_left > 0) | (stop.steps == 0)
        constants = by_position(plan, fit.trial, fit.constants)
        tape = Tape(plan, constants, tiles, jnp.int32(0), encoding)
        loss, scratch = _sum_tiles(tape, row_loss, fit.loss, needs_slopes, fit.scratch)
        gains = (loss <= fit.loss) & (loss < jnp.inf)  # a loss with an offset may not show the last gain
        gram = summed(scratch.products, jnp.where(gains & needs_slopes, plan.leaf_count + 1, 0), fit.gram)
        best, damping = jnp.where(gains, fit.trial, fit.best), fit.damping.after(fit.loss - loss, fit.promise)
        loss, count = jnp.minimum(loss, fit.loss), jnp.where(fit.steps_left > 0, plan.leaf_count, 0)
        step, promise = solve(gram, count, damping.factor)
        steps_left = jnp.where(stop.goes_on(loss, promise, damping), fit.steps_left - 1, -1)
        return _Fit(best, loss, gram, best + step, constants, promise, damping, steps_left, scratch)

    blank, one = jnp.zeros(scratch.products.shape[:2], constants.dtype), jnp.ones((), constants.dtype)
    first = repeat(
        plan.leaf_count, lambda k, first: put(first, get(constants, ~get(plan.leaves, k)), k), blank[0]
    )
    damping = Damping(FIRST_DAMPING * one, FIRST_GROWTH * one)
    start = _Fit(first, jnp.inf * one, blank, first, constants, one, damping, stop.steps, scratch)
    return lax.while_loop(lambda fit: fit.steps_left >= 0, try_step, start)


def _sum_tiles(
    tape: Tape, loss: Loss, to_beat: Array, needs_slopes: Array, scratch: _Scratch
) -> tuple[Array, _Scratch]:
    """The loss and the products. A sum of squares is given up once it is over `to_beat`."""
    count, tiles, bound = tape.plan.leaf_count, tape.tiles, to_beat if is_squared(loss) else jnp.inf

    @outlined
    def add_tile(state: tuple[Array, Array, _Scratch]) -> tuple[Array, Array, _Scratch]:
        tile, so_far, scratch = state
        weight, target, on_tile = tiles.root_weight(tile), tiles.target(tile), tape._replace(tile=tile)
        prediction, slots = on_tile.forward(scratch.slots)
        _, root, residual = linearized(loss, prediction, target)
        so_far += total(weighted_loss(loss, prediction, target, weight**2))
        is_wanted = needs_slopes & (so_far <= bound)
        lines = on_tile.backward(slots, weight * root, scratch.lines, is_wanted)
        lines = put(lines, jnp.where(weight > 0, weight * residual, 0), count)
        products = add_products(lines, jnp.where(is_wanted, count + 1, 0), scratch.products, tile == 0)
        return tile + 1, so_far, _Scratch(slots, lines, products)

    start = jnp.int32(0), jnp.zeros_like(to_beat), scratch
    _, so_far, scratch = lax.while_loop(lambda s: (s[0] < tiles.size) & (s[1] <= bound), add_tile, start)
    return finite_or_worst(so_far), scratch
