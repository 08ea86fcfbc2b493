"""Random formulas."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.tree_util import Partial

from jaxgp.evolution.vary import below, require_order, where
from jaxgp.genomes.population import Population
from jaxgp_kernels.encoding import CONSTANT, FIRST_OPERATOR

Create = Callable[[Array, Population], Any]
"""`(key, like) -> population`, with the shape, the features and the encoding of `like`."""


class Leaves(NamedTuple):
    """How leaves are drawn: a share of constants, uniform on a range, and features for the rest."""

    constant_share: float = 0.25
    low: float = -2.0
    high: float = 2.0

    def draw(self, key: Array, like: Population) -> Population:
        # One number settles the kind of leaf, and where it falls within that kind's share settles the rest.
        draw = jax.random.uniform(key, like.tokens.shape, like.constants.dtype)
        is_constant = draw < self.constant_share
        feature = ((draw - self.constant_share) / (1 - self.constant_share) * like.n_features).astype(
            jnp.int32
        )
        value = self.low + (self.high - self.low) * draw / self.constant_share
        tokens = jnp.where(is_constant, CONSTANT, ~jnp.minimum(feature, like.n_features - 1))
        return like.with_genes(tokens, jnp.where(is_constant, value, 0))


DEFAULT_LEAVES = Leaves()


def random_operators(key: Array, like: Population) -> Population:
    tokens = FIRST_OPERATOR + below(key, len(like.encoding.operators), like.tokens.shape)
    return like.with_genes(tokens, jnp.zeros_like(like.constants))


def grow(
    key: Array, like: Population, leaves: Leaves, chance: Callable[[Array, Array, Array], Array]
) -> Population:
    """Trees in which a node is an operator with `chance(position, unfilled, depth)`, room allowing."""
    require_order("prefix", like, "Growing trees")
    leaf_key, operator_key, choice_key = jax.random.split(key, 3)
    operators = random_operators(operator_key, like)
    level = jnp.arange(like.length, dtype=jnp.int32)

    def place(state: tuple[Array, Array], column: tuple[Array, Array, Array]) -> tuple[tuple, Array]:
        (unfilled, depths), (position, arity, draw) = state, column
        depth = jnp.take_along_axis(depths, unfilled[:, None] - 1, axis=1, mode="clip")
        has_room = (unfilled > 0) & (position + unfilled + arity <= like.length)
        is_operator = has_room & (draw < chance(position, unfilled, depth[:, 0]))
        depths = jnp.where(level >= unfilled[:, None] - 1, depth + 1, depths)
        return (unfilled - 1 + is_operator * arity, depths), is_operator

    draws = jax.random.uniform(choice_key, like.tokens.T.shape, jnp.float32)
    start = jnp.ones(len(like), jnp.int32), jnp.zeros_like(like.tokens)
    _, is_operator = lax.scan(place, start, (level, like.encoding.arity(operators.tokens).T, draws))
    return where(is_operator.T, operators, leaves.draw(leaf_key, like))


def half_and_half(min_depth: int = 2, max_depth: int = 4, leaves: Leaves = DEFAULT_LEAVES) -> Create:
    """Koza's ramp of depths: half the trees are full, and half stop at random below the root."""
    return Partial(_half_and_half, min_depth, max_depth, leaves)


def _half_and_half(
    min_depth: int, max_depth: int, leaves: Leaves, key: Array, like: Population
) -> Population:
    depth_key, grow_key = jax.random.split(key)
    limit = min_depth + below(depth_key, max_depth - min_depth + 1, (len(like),))
    is_full = np.arange(len(like)) % 2 == 0

    def chance(position: Array, unfilled: Array, depth: Array) -> Array:
        return jnp.where(depth < limit, jnp.where(is_full | (depth == 0), 1.0, 0.5), 0.0)

    return grow(grow_key, like, leaves, chance)


def full_or_free(leaves: Leaves = DEFAULT_LEAVES) -> Create:
    """Half the trees are the deepest full ones that fit. The others thin out as their room runs short."""
    return Partial(_full_or_free, leaves)


def _full_or_free(leaves: Leaves, key: Array, like: Population) -> Population:
    is_full, full_depth = np.arange(len(like)) % 2 == 0, (like.length + 1).bit_length() - 2

    def chance(position: Array, unfilled: Array, depth: Array) -> Array:
        return jnp.where(is_full, depth < full_depth, 1 - (unfilled**2 + 3) / (like.length - position))

    return grow(key, like, leaves, chance)


def head_length(population: Population) -> int:
    """The longest head of a K-expression whose tail, all leaves, can fill its every operand."""
    return (population.length - 1) // max(operator.arity for operator in population.encoding.operators)


def random_genes(operator_share: float = 0.5, leaves: Leaves = DEFAULT_LEAVES) -> Create:
    """K-expressions: a head of operators and leaves, then a tail of leaves."""
    return Partial(_random_genes, operator_share, leaves)


def _random_genes(operator_share: float, leaves: Leaves, key: Array, like: Population) -> Population:
    require_order("karva", like, "random_genes")
    leaf_key, operator_key, choice_key = jax.random.split(key, 3)
    is_operator = jax.random.uniform(choice_key, like.tokens.shape, jnp.float32) < operator_share
    in_head = np.arange(like.length) < head_length(like)
    return where(is_operator & in_head, random_operators(operator_key, like), leaves.draw(leaf_key, like))
