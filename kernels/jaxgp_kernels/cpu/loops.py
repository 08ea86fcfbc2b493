"""What it takes to make XLA compile a nest of loops as one native function."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import sequential_vmap
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import get_opaque_trace_state
from jax.typing import ArrayLike

VECTOR_BYTES = 64
LANES = 32
"""Partial results of a tile. LLVM would unroll a loop over fewer, and not vectorise it."""
WIDTH_OPTION = "xla_cpu_prefer_vector_width"


def native(function: Callable[..., Any], *arrays: Any) -> Any:
    """Call `function` as one native function, in which a loop or a branch costs nanoseconds.

    Unmarked, XLA schedules each operation on its own. The mark is the one that XLA gives to loops
    it deems small. It rules out scatter, sort, dot, long reductions and custom calls inside.
    """
    return sequential_vmap(outlined(function))(*arrays)  # batching would run every branch for every formula


def outlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` as a marked call, for the body of a loop that touches large arrays in two places.

    With several cores, JAX 0.12 splits a native function if a loop in it has two independent operations on
    arrays of 256 KiB, however little of them they read. The top level of a marked call is exempt.
    Innermost loops are better left unmarked, since a mark on each of them costs up to five times the time.
    """

    def call(*arrays: Any) -> Any:
        return set_xla_metadata(jax.jit(function)(*arrays), xla_cpu_small_call=True, inlineable=False)

    return call


def wide_jit(*static: str, **compiler_options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """`jax.jit` with the processor's widest vectors, which only an outermost `jit` may ask for.

    It also keeps each operation on one core, since JAX 0.12 splits a native function round one that is not.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        inner = jax.jit(function, static_argnames=static)
        options = {WIDTH_OPTION: 8 * VECTOR_BYTES, "xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
        outermost = jax.jit(function, static_argnames=static, compiler_options=options | compiler_options)

        @functools.wraps(function)
        def call(*arrays: Any, **settings: Any) -> Any:
            nonlocal outermost
            try:
                return (inner if is_tracing() else outermost)(*arrays, **settings)
            except (jax.errors.JaxRuntimeError, ValueError) as error:
                if WIDTH_OPTION not in str(error):
                    raise
                outermost = inner  # this XLA has no such option
                return inner(*arrays, **settings)

        return call

    return decorate


def is_tracing() -> bool:
    """Whether we are inside a caller's `jit`, where even concrete arrays become traced."""
    return get_opaque_trace_state() != _untraced_state()


@functools.cache
def _untraced_state() -> Any:
    with jax.core.eval_context():
        return get_opaque_trace_state()


def get(array: Array, *index: ArrayLike) -> Array:
    """`array[index]` as a slice; an index outside it gives the last. Plain indexing would gather."""
    rest = array.shape[len(index) :]
    sizes = (1,) * len(index) + rest
    return lax.dynamic_slice(array, _corner(array, index), sizes, allow_negative_indices=False).reshape(rest)


def put(array: Array, value: ArrayLike, *index: ArrayLike) -> Array:
    """`array` with `value` at `index`, in place. `.at[].set` would scatter."""
    block = jnp.asarray(value, array.dtype).reshape((1,) * len(index) + jnp.shape(value))
    return lax.dynamic_update_slice(array, block, _corner(array, index), allow_negative_indices=False)


def _corner(array: Array, index: tuple[ArrayLike, ...]) -> list[Array]:
    return [jnp.asarray(i).astype(jnp.uint32) for i in index + (0,) * (array.ndim - len(index))]


def repeat(count: ArrayLike, body: Callable[[Array, Any], Any], state: Any) -> Any:
    """`fori_loop` from zero with a 32-bit counter, also where 64-bit types are enabled."""
    return lax.while_loop(
        lambda carry: carry[0] < count, lambda carry: (carry[0] + 1, body(*carry)), (jnp.int32(0), state)
    )[1]


def revise(count: ArrayLike, visit: Callable[..., Any], counters: Any, arrays: Any) -> tuple[Any, Any]:
    """The counters and arrays after a loop whose turns read the arrays and then write them.

    `visit(counters, arrays)` returns the next counters, and for each array a list of `(row, *its values)`.
    A turn first makes the writes of the one before and then reads, or else XLA would copy the arrays.
    """

    def written(array: Array, write: tuple[Array, ...]) -> Array:
        row, *values = write
        for field, value in enumerate(values):
            array = put(array, value, *(row, field)[: array.ndim])
        return array

    @outlined
    def turn(_: Array, state: tuple) -> tuple:
        _, arrays, (counters, writes) = state
        arrays = [functools.reduce(written, own, array) for array, own in zip(arrays, writes, strict=True)]
        return counters, arrays, visit(counters, arrays)

    return repeat(count, turn, (counters, list(arrays), visit(counters, arrays)))[:2]


def when(condition: ArrayLike, change: Callable[[Any], Any], state: Any) -> Any:
    """`change(state)` if the condition holds."""
    return lax.cond(condition, change, lambda state: state, state)


def in_lanes(tile: Array) -> list[Array]:
    return [tile[first : first + LANES] for first in range(0, len(tile), LANES)]


def fold(tile: Array) -> Array:
    """Partial sums of a tile, one SIMD vector of them. XLA does not vectorise a long plain sum."""
    lanes = VECTOR_BYTES // tile.dtype.itemsize
    while len(tile) % (2 * lanes) == 0:
        tile = tile[: len(tile) // 2] + tile[len(tile) // 2 :]
    return functools.reduce(jnp.add, (tile[i : i + lanes] for i in range(0, len(tile), lanes)))


def total(tile: Array) -> Array:
    """The sum of a tile. A reduction would absorb the fold, and add row by row."""
    lanes = fold(tile)
    return repeat(len(lanes), lambda lane, so_far: so_far + get(lanes, lane), jnp.zeros((), tile.dtype))
