"""What crossovers and mutations share, and the ways to combine them."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.tree_util import Partial

from jaxgp.evolution.state import State
from jaxgp.genomes.population import Population
from jaxgp_kernels.encoding import Order

Vary = Callable[[Array, Any], Any]
"""`(key, parents) -> children`, one for each parent. Rows 0 and 1 are mates, then 2 and 3, and so on."""


class Adaptive(NamedTuple):
    """Variation that depends on how the search is going."""

    given: Callable[[State], Vary]


def as_part(function: Callable[..., Any]) -> Partial:
    """A function as a pytree, which a jitted function can take as an argument."""
    return function if isinstance(function, Partial) else Partial(function)


@functools.cache
def with_static(function: Callable[..., Any], *static: Any) -> Callable[..., Any]:
    """A function with leading arguments that fix shapes. Equal ones give one object, so one compile."""
    return lambda *arguments: function(*static, *arguments)


def chain(*steps: Vary) -> Vary:
    """Each step in turn."""
    return Partial(_chain, tuple(map(as_part, steps)))


def _chain(steps: tuple[Vary, ...], key: Array, population: Population) -> Population:
    for step, step_key in zip(steps, jax.random.split(key, len(steps)), strict=True):
        population = step(step_key, population)
    return population


def one_of(*choices: tuple[float, Vary]) -> Vary:
    """Each child from exactly one of the `(probability, vary)` pairs, or a copy if they sum to under 1."""
    return Partial(_one_of, tuple((share, as_part(vary)) for share, vary in choices))


def _one_of(choices: tuple[tuple[float, Vary], ...], key: Array, parents: Population) -> Population:
    draw_key, *keys = jax.random.split(key, 1 + len(choices))
    draw, children = jax.random.uniform(draw_key, (len(parents), 1)), parents
    for (share, vary), vary_key in zip(choices, keys, strict=True):
        children = where((draw >= 0) & (draw < share), vary(vary_key, parents), children)
        draw -= share
    return children


def redrawn(vary: Vary, times: int = 8) -> Vary:
    """`vary` again, up to `times` in all, for each child that came out as its parent."""
    return Partial(_redrawn, as_part(vary), times)


def _redrawn(vary: Vary, times: int, key: Array, parents: Population) -> Population:
    def again(attempt: Array, children: Population) -> Population:
        is_same = (children.tokens == parents.tokens).all(axis=1, keepdims=True)
        return where(is_same, vary(jax.random.fold_in(key, attempt), parents), children)

    return jax.lax.fori_loop(0, times, again, parents)


def where[Genomes](mask: Array, chosen: Genomes, other: Genomes) -> Genomes:
    """Genes from `chosen` where the mask is true: a column of it picks whole formulas."""
    return jax.tree.map(lambda a, b: jnp.where(mask, a, b), chosen, other)


def sometimes(key: Array, rate: float, changed: Population, parents: Population) -> Population:
    return where(jax.random.uniform(key, (len(parents), 1)) < rate, changed, parents)


def rearranged(population: Population, sources: Array) -> Population:
    """Each genome with position `i` taken from its own position `sources[i]`."""
    return jax.tree.map(lambda genes: jnp.take_along_axis(genes, sources, axis=1, mode="clip"), population)


def below(key: Array, limits: Array | int, shape: tuple[int, ...]) -> Array:
    """Uniform integers from 0 up to `limits`, from half the random bits that `randint` draws."""
    return jnp.minimum((jax.random.uniform(key, shape, jnp.float32) * limits).astype(jnp.int32), limits - 1)


def require_order(order: Order, population: Population, part: str) -> None:
    if population.encoding.order != order:
        raise ValueError(f"{part} needs genomes in {order} order, not {population.encoding.order}")
