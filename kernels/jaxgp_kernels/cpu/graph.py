"""A whole population as one graph, in which equal subformulas are one node: hash-consing.

Evolution breeds formulas from parts of each other, so a third to a half of the operations drop out.
An operation on numbers alone is done here, once, and not on every row.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float, Int

from jaxgp_kernels.cpu.loops import get, outlined, put, repeat, revise
from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.lowering import LEFT, OPERATOR, RIGHT, WIDTH, lower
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
    (formulas, length), output = tokens.shape, len(encoding.operators)
    buckets, word = rounded_up(8 * reach), jnp.dtype(f"i{constants.dtype.itemsize}")

    @outlined
    def add_formula(formula: Array, graph: tuple[Array, ...]) -> tuple[Array, ...]:
        def visit(counters: tuple[Array, ...], arrays: list[Array]) -> tuple:
            """`names` has each instruction's value as an operand of the graph."""

            def renamed(operand: Array) -> Array:
                inner = jnp.where(operand < length, get(names, operand), operand - length)
                return jnp.where(operand < 0, operand - 1 - formula * length, inner)

            def identity(operand: Array) -> Array:
                return jnp.where(operand < 0, lax.bitcast_convert_type(get(numbers, ~operand), word), operand)

            (instruction, count), (names, known, numbers, _) = counters, arrays
            operator, left, right = (get(code, WIDTH * instruction + at) for at in (OPERATOR, LEFT, RIGHT))
            left, right, is_output = renamed(left), renamed(right), instruction == 0
            is_number = (left < 0) & (right < 0) & ~is_output
            # A number that is computed takes the place of its left operand, which nothing else reads.
            operands = get(numbers, ~left), get(numbers, ~right)
            number = _folded(jnp.where(is_number, operator, output), *operands, encoding)
            operator = jnp.where(is_output, output, operator)
            key = 4 * operator + 2 * (left < 0) + (right < 0), identity(left), identity(right)
            bucket = _hash(key, buckets)
            *found, old = (get(known, bucket, field) for field in range(4))
            is_known = (found[0] == key[0]) & (found[1] == key[1]) & (found[2] == key[2])
            is_known &= jnp.where(is_output, skips_copies, old >= count - reach)
            name = jnp.where(is_known, jnp.int32(old), jnp.where(is_output, formula, count))
            name = jnp.where(is_number, left, name)
            node = operator, left, jnp.where(is_output, formula, right)
            writes = [(instruction, name)], [(bucket, *key, name)], [(~left, number)], [(count, *node)]
            return (instruction - 1, count + ~(is_known | is_number)), writes

        count, sources, names, *others = graph
        code, size = lower(get(tokens, formula), encoding, keep_values=True)
        # An operand of 0 is undefined, and that is all that a genome puts out if it never ends.
        code, size = put(code, jnp.where(size > 0, code[LEFT], 0), LEFT), jnp.maximum(size, 1)
        counters, arrays = revise(size, visit, (size - 1, count), (put(names, UNDEFINED, 0), *others))
        return counters[-1], put(sources, get(arrays[0], 0), formula), *arrays

    names = jnp.zeros(length + 1, jnp.int32)
    known = jnp.full((buckets, 4), -1, word)
    numbers = jnp.pad(constants.ravel(), (1, 0), constant_values=jnp.nan)
    nodes = jnp.zeros((features + formulas * (length + 1), 3), jnp.int32)
    start = jnp.int32(features), jnp.zeros(formulas, jnp.int32), names, known, numbers, nodes
    size, sources, _, _, numbers, nodes = repeat(formulas, add_formula, start)
    return Graph(nodes, size, numbers, sources)


def _folded(operator: Array, left: Array, right: Array, encoding: Encoding) -> Array:
    """An operator's value on two numbers. Past the last operator, it is the left one."""
    branches = [lambda *operands, op=op: op.jax(*operands[: op.arity]) for op in encoding.operators]
    return lax.switch(operator, [*branches, lambda left, _: left], left, right)


def _hash(key: tuple[Array, ...], buckets: int) -> Array:
    halves = ((part ^ part >> 31).astype(jnp.uint32) for part in key)
    mixed = sum(half * jnp.uint32(mixer) for half, mixer in zip(halves, MIXERS, strict=True))
    return jnp.int32(mixed >> (33 - buckets.bit_length()))
