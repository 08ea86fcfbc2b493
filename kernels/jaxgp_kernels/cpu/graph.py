"""A whole population as one graph, in which equal subformulas are one node: hash-consing.

Evolution breeds formulas from parts of each other, so a third to a half of the operations drop out.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float, Int

from jaxgp_kernels.cpu.loops import get, outlined, put, repeat, revise
from jaxgp_kernels.encoding import FIRST_OPERATOR, Encoding
from jaxgp_kernels.padding import rounded_up

UNDEFINED = -1
"""The operand of a genome that never ends, and the right one of an operator that takes only a left."""
MIXERS = 0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D
"""Odd numbers with scattered bits, for a multiplicative hash."""


class Graph(NamedTuple):
    """Nodes `(operator, left, right)`, each after its operands. The first stand for the features.

    An operand is the number of a node, or `~i` for `constants[i]`. The operator past the encoding's last
    puts out its left operand as the value of the formula `right`.
    """

    nodes: Int[Array, "nodes 3"]
    size: Array
    constants: Float[Array, " numbers"]
    sources: Int[Array, " formulas"]
    """For each formula, the one that is put out in its place."""


def merged(
    tokens: Int[Array, "formulas length"],
    constants: Float[Array, "formulas length"],
    features: int,
    encoding: Encoding,
    reach: int,
    skips_copies: bool,
) -> Graph:
    """A node is used again only within the next `reach` nodes, which bounds the values to be held.

    Of two subformulas that fall in one bucket only the newer is known, which costs time and never a result.
    """
    formulas, length = tokens.shape
    output, depth_first = FIRST_OPERATOR + len(encoding.operators), encoding.order == "prefix"
    buckets = rounded_up(8 * reach)

    @outlined
    def add_formula(formula: Array, graph: tuple[Array, ...]) -> tuple[Array, ...]:
        def visit(counters: tuple[Array, ...], arrays: list[Array]) -> tuple:
            """Tokens are read backwards, so operands wait in a stack, or for a K-expression in a queue."""
            position, end, count = counters
            waiting, known, _ = arrays
            token = jnp.where(position < 0, output, get(tokens, formula, position))
            arity = encoding.arity(token)
            end -= arity
            left = get(waiting, end + arity - 1 if depth_first else end)
            right = jnp.where(arity == 2, get(waiting, end if depth_first else end + 1), UNDEFINED)
            bits = lax.bitcast_convert_type(get(constants, formula, position), jnp.int32).ravel()
            is_node, is_output = arity > 0, position < 0
            key = token, jnp.where(is_node, left, bits[0]), jnp.where(is_node, right, bits[-1])
            bucket = _hash(key, buckets)
            *found, old = (get(known, bucket, field) for field in range(4))
            is_known = (found[0] == key[0]) & (found[1] == key[1]) & (found[2] == key[2])
            is_known &= jnp.where(is_output, skips_copies, ~is_node | (old >= count - reach))
            new = jnp.where(is_node, jnp.where(is_output, formula, count), ~(1 + formula * length + position))
            name = jnp.where(token < 0, ~token, jnp.where(is_known, old, new))
            node = token - FIRST_OPERATOR, left, jnp.where(is_output, formula, right)
            place = end if depth_first else position + 1
            counters = position - 1, end + depth_first, count + (is_node & ~is_known)
            return counters, ([(place, name)], [(bucket, *key, name)], [(count, *node)])

        count, sources, waiting, *others = graph
        size = _size(tokens, formula, encoding)
        counters = size - 1, (size == 0).astype(jnp.int32) if depth_first else size + 1, count
        counters, arrays = revise(size + 1, visit, counters, (put(waiting, UNDEFINED, 0), *others))
        return counters[-1], put(sources, get(arrays[0], 0), formula), *arrays

    waiting = jnp.zeros(length + 2, jnp.int32)
    known = jnp.full((buckets, 4), output + 1, jnp.int32)
    nodes = jnp.zeros((features + formulas * (length + 1), 3), jnp.int32)
    start = jnp.int32(features), jnp.zeros(formulas, jnp.int32), waiting, known, nodes
    size, sources, _, _, nodes = repeat(formulas, add_formula, start)
    return Graph(nodes, size, jnp.pad(constants.ravel(), (1, 0), constant_values=jnp.nan), sources)


def _size(tokens: Int[Array, "formulas length"], formula: Array, encoding: Encoding) -> Array:
    """The number of tokens in a formula, or 0 if it never ends."""
    size, unfilled = lax.while_loop(
        lambda state: (state[0] < tokens.shape[1]) & (state[1] > 0),
        lambda state: (state[0] + 1, state[1] + encoding.arity(get(tokens, formula, state[0])) - 1),
        (jnp.int32(0), jnp.int32(1)),
    )
    return jnp.where(unfilled > 0, 0, size)


def _hash(key: tuple[Array, ...], buckets: int) -> Array:
    mixed = sum(part.astype(jnp.uint32) * jnp.uint32(mixer) for part, mixer in zip(key, MIXERS, strict=True))
    return jnp.int32(mixed >> (33 - buckets.bit_length()))
