"""One formula's normal equations inside a native call, which can reach neither BLAS nor LAPACK.

The work follows the `count` of lines in use, and not the size of the arrays.
"""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

from jaxgp_kernels.cpu.loops import get, put, repeat

BLOCK = 8
"""The size of a matrix is a multiple of this."""

Products = Float[Array, "size size lanes"]
"""The lower triangle, with one SIMD vector of partial sums for each entry."""
Gram = Float[Array, "size size"]


def add_products(lines: Float[Array, "size tile"], count: Array, onto: Products, is_first: Array) -> Products:
    """Add the products of the lines with each other. The first tile takes the place of what is there."""
    lanes = onto.shape[-1]

    def vector(line: Array, first: int) -> Array:
        corner = line.astype(jnp.uint32), jnp.uint32(first)
        return lax.dynamic_slice(lines, corner, (1, lanes), allow_negative_indices=False)[0]

    def add(i: Array, j: Array, onto: Products) -> Products:
        parts = [vector(i, first) * vector(j, first) for first in range(0, lines.shape[1], lanes)]
        while len(parts) > 1:
            parts = [a + b for a, b in zip(parts[::2], parts[1::2], strict=True)]
        return put(onto, jnp.where(is_first, 0, get(onto, i, j)) + parts[0], i, j)

    return _each_pair(count, add, onto)


def summed(products: Products, count: Array, gram: Gram) -> Gram:
    """`gram`, with its first `count` rows and columns taken from the products."""

    def finish(i: Array, j: Array, gram: Gram) -> Gram:
        product = get(products, i, j).sum()
        return put(put(gram, product, i, j), product, j, i)

    return _each_pair(count, finish, gram)


def solve(gram: Gram, count: Array, damping: Array) -> tuple[Float[Array, " size"], Array]:
    """`damped_steps` by the sweep operator. With every constant swept, the residual's row holds the step."""

    def sweep(k: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        matrix, row = state
        pivot = get(row, k) + damping * get(gram, k, k)
        inverse = jnp.where(pivot > 0, 1 / pivot, 0)

        def reduce(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            i, block, matrix = state
            reduced = get(matrix, i, block) - get(row, i) * inverse * get(row.reshape(-1, BLOCK), block)
            is_last = BLOCK * (block + 1) > count
            return i + is_last, jnp.where(is_last, 0, block + 1), put(matrix, reduced, i, block)

        def keep_share(step: Array, matrix: Array) -> Array:
            i = k + 1 + step
            return put(matrix, get(row, i) * inverse, i, *divmod(k.astype(jnp.uint32), BLOCK))

        matrix = lax.while_loop(lambda state: state[0] <= count, reduce, (k + 1, jnp.int32(0), matrix))[2]
        matrix = repeat(count - k, keep_share, matrix)
        return matrix, get(matrix, k + 1).ravel()

    def add_promise(k: Array, promise: Array) -> Array:
        return promise + get(step, k) * (get(gram, count, k) + damping * get(gram, k, k) * get(step, k))

    step = repeat(count, sweep, (gram.reshape(len(gram), -1, BLOCK), gram[0]))[1]
    return step, repeat(count, add_promise, jnp.zeros((), gram.dtype))


def _each_pair(count: Array, visit: Callable[[Array, Array, Array], Array], state: Array) -> Array:
    """`state = visit(i, j, state)` for `j <= i < count`, in one loop: each end of a loop is mispredicted."""

    def step(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        i, j, state = carry
        return i + (j == i), jnp.where(j == i, 0, j + 1), visit(i, j, state)

    return lax.while_loop(lambda carry: carry[0] < count, step, (jnp.int32(0), jnp.int32(0), state))[2]
