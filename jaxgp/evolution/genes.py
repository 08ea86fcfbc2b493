"""Chromosomes of several K-expressions side by side, which are linked by one operator into a formula."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.tree_util import Partial

from jaxgp.evolution.vary import Vary, as_part, rearranged, with_static
from jaxgp.genomes.population import Population
from jaxgp_kernels.operators import operator_named


def gene_by_gene(part: Vary, genes: int) -> Vary:
    """A creator or a variation that works on each gene of a chromosome apart."""
    return part if genes == 1 else Partial(with_static(_gene_by_gene, genes), as_part(part))


def _gene_by_gene(genes: int, part: Vary, key: Array, chromosomes: Population) -> Population:
    changed = jax.vmap(part, in_axes=(0, 1), out_axes=1)(
        jax.random.split(key, genes), _split(chromosomes, genes)
    )
    return jax.tree.map(
        lambda old, new: old.at[:, : new[0].size].set(new.reshape(len(new), -1)), chromosomes, changed
    )


def linked(genes: int, link: str = "+") -> Partial:
    """From chromosomes to single K-expressions, `(gene 1 + gene 2) + gene 3` and so on."""
    return Partial(with_static(_linked, genes, link))


def _linked(genes: int, link: str, chromosomes: Population) -> Population:
    # A K-expression lists a tree level by level, so linking is a stable sort of all tokens by their level.
    parts, count = _split(chromosomes, genes), len(chromosomes)
    position, unfilled = jnp.arange(parts.length), parts.unfilled

    def descend(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        levels, end = state
        return levels + (position >= end), end + jnp.take_along_axis(unfilled, end - 1, axis=-1, mode="clip")

    start = jnp.zeros_like(parts.tokens), jnp.ones((count, genes, 1), jnp.int32)
    levels = (
        lax.fori_loop(0, parts.length, descend, start)[0] + (genes - np.maximum(np.arange(genes), 1))[:, None]
    )
    links = jnp.full((count, genes - 1), chromosomes.encoding.token(operator_named(link)), jnp.int32)

    def after(first: Array, rest: Array) -> Array:
        return jnp.concatenate([first.astype(rest.dtype), rest.reshape(count, -1)], axis=1)

    levels = jnp.where(position < parts.sizes[..., None], levels, 2 * chromosomes.length)
    order = jnp.argsort(after(jnp.broadcast_to(jnp.arange(genes - 1), links.shape), levels), axis=1)
    return rearranged(
        chromosomes.with_genes(after(links, parts.tokens), after(0 * links, parts.constants)), order
    )


def _split(chromosomes: Population, genes: int) -> Population:
    """With the shape `(chromosomes, genes, length)`, leaving room for the links."""
    length = (chromosomes.length - genes + 1) // genes
    if length < 1:
        raise ValueError(f"max_size {chromosomes.length} is too small for {genes} genes")
    return jax.tree.map(lambda rows: rows[:, : genes * length].reshape(len(rows), genes, length), chromosomes)
