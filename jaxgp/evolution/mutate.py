"""Children that differ from one parent at random."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.tree_util import Partial

from jaxgp.evolution.create import DEFAULT_LEAVES, Create, Leaves, half_and_half, head_length, random_genes
from jaxgp.evolution.subtrees import graft, random_nodes
from jaxgp.evolution.vary import Vary, as_part, below, rearranged, require_order, sometimes, where
from jaxgp.genomes.population import Population
from jaxgp_kernels.encoding import FIRST_OPERATOR

LONGEST_TRANSPOSON = 3


def subtree_mutation(rate: float, create: Create | None = None) -> Vary:
    """A new tree in place of a random subtree. A child that would be too long stays as its parent."""
    return Partial(_subtree_mutation, rate, as_part(create or half_and_half(0, 2)))


def _subtree_mutation(rate: float, create: Create, key: Array, parents: Population) -> Population:
    require_order("prefix", parents, "subtree_mutation")
    cut_key, create_key, rate_key = jax.random.split(key, 3)
    cuts = random_nodes(cut_key, parents)
    children = graft(parents, cuts, create(create_key, parents), jnp.zeros_like(cuts))
    return sometimes(rate_key, rate, children, parents)


def point_mutation(rate: float, leaves: Leaves = DEFAULT_LEAVES) -> Vary:
    """Each token is redrawn at this rate: with the same arity in a tree, freely in a K-expression's head."""
    return Partial(_point_mutation, rate, leaves)


def _point_mutation(rate: float, leaves: Leaves, key: Array, parents: Population) -> Population:
    draw_key, rate_key = jax.random.split(key)
    redraw = (
        random_genes(leaves=leaves) if parents.encoding.order == "karva" else Partial(_same_shapes, leaves)
    )
    is_hit = jax.random.uniform(rate_key, parents.tokens.shape, jnp.float32) < rate
    return where(is_hit, redraw(draw_key, parents), parents)


def _same_shapes(leaves: Leaves, key: Array, like: Population) -> Population:
    leaf_key, operator_key = jax.random.split(key)
    drawn = leaves.draw(leaf_key, like)
    tokens, arities = drawn.tokens, like.encoding.arity(like.tokens)
    for arity in {operator.arity for operator in like.encoding.operators}:
        choices = jnp.asarray(like.encoding.tokens_of_arity(arity))
        tokens = jnp.where(arities == arity, choices[below(operator_key, len(choices), tokens.shape)], tokens)
    return like.with_genes(tokens, drawn.constants)


def transposition(rate: float, root: bool = False) -> Vary:
    """A run of up to three tokens is copied into a K-expression's head, whose end drops off.

    It goes anywhere but the root (IS) or, with `root`, starts at an operator and goes first (RIS).
    """
    return Partial(_transposition, rate, root)


def _transposition(rate: float, root: bool, key: Array, parents: Population) -> Population:
    require_order("karva", parents, "transposition")
    start_key, size_key, target_key, rate_key = jax.random.split(key, 4)
    head, shape, position = head_length(parents), (len(parents), 1), jnp.arange(parents.length)
    start = below(start_key, jnp.where(root, head, parents.length), shape)
    is_next_operator = (parents.tokens >= FIRST_OPERATOR) & (position >= start)
    start = jnp.where(root, jnp.argmax(is_next_operator, axis=1, keepdims=True), start)
    size = 1 + below(size_key, LONGEST_TRANSPOSON, shape)
    size = jnp.where(root, size * is_next_operator.any(axis=1, keepdims=True), size)
    size = jnp.minimum(size, parents.length - start)
    target = jnp.where(root, 0, 1 + below(target_key, max(head - 1, 1), shape))
    moved = jnp.where(position < target + size, position - target + start, position - size)
    sources = jnp.where((position >= target) & (position < head), moved, position)
    return sometimes(rate_key, rate, rearranged(parents, sources), parents)
