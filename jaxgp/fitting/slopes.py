"""A formula's slopes row by row. They are slower than the kernel's sums of products, but lose no digits."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxgp.formulas.nodes import Node, fold
from jaxgp_kernels.host_calls import on_host
from jaxgp_kernels.operators import Operator

_Piece = tuple[Any, list[Any]]
"""Values, and their slopes along each fitted number within."""


@np.errstate(all="ignore")
def values_and_slopes(nodes: Sequence[Node], X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A line for each fitted number, from left to right. As in the kernel, an infinite slope counts as 0."""

    def apply(operator: Operator, *operands: _Piece) -> _Piece:
        values, inner = zip(*operands, strict=True)
        outer = on_host(_partials(operator), *values) if any(inner) else values
        return operator.numpy(*values), [a * b for a, lines in zip(outer, inner, strict=True) for b in lines]

    whole: _Piece = fold(
        nodes, lambda at: (X[:, at], []), lambda n: (np.float64(n), [1.0] * (type(n) is float)), apply
    )
    values, *lines, _ = np.broadcast_arrays(whole[0], *whole[1], X[:, 0])
    return values, np.nan_to_num(np.reshape(lines, (len(lines), len(X))), posinf=0, neginf=0)


@functools.lru_cache(64)
def _partials(operator: Operator) -> Callable[..., Any]:
    return jax.jit(lambda *operands: jax.vjp(operator.jax, *operands)[1](jnp.ones_like(operands[0])))


def whitening(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mixes of the lines that are orthonormal, and which lines are not independent of the others."""
    sizes = np.where(lines.any(axis=1), np.abs(lines).max(axis=1, initial=0), 1)
    triangle = np.linalg.qr(np.pad(lines.T / sizes, [(0, len(lines)), (0, 0)]), mode="r")
    _, strengths, mixes = np.linalg.svd(triangle)
    is_real = strengths > 1e-14 * strengths.max(initial=1)
    return mixes[is_real] / strengths[is_real, None] / sizes, (mixes[~is_real] ** 2).sum(axis=0) > 1e-6


def is_ill_conditioned(products: np.ndarray) -> bool:
    """Whether rounding may have taken the weakest direction from normal equations."""
    sizes = np.sqrt(np.diag(products))
    return (
        not (np.isfinite(sizes) & (sizes > 0)).all()
        or np.linalg.eigvalsh(products / sizes / sizes[:, None]).min(initial=1) < 1e-11
    )
