"""A genetic algorithm over digit strings that describe models, with coefficients by gradient descent.

A model of depth 0 is `unary variable`, and one of depth n is `unary model binary model`. Digits count
from 1, and unary 1 is the identity.
"""

import functools
from dataclasses import dataclass, field, replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial
from jaxtyping import Int

from jaxgp import evolution as ev
from jaxgp.evolution.vary import below, rearranged, with_static
from jaxgp.formulas.formula import Formula
from jaxgp.genomes.population import Population
from jaxgp.genomes.refining import refine
from jaxgp_kernels.encoding import CONSTANT, Encoding
from jaxgp_kernels.losses import squared_error
from jaxgp_kernels.operators import OPERATORS, operators_named

PAPER_OPERATORS = "+ - * square sqrt"
_TIMES, _IDENTITY = OPERATORS["*"], -(2**30)


@dataclass(frozen=True)
class Code:
    """What the digits of a string mean. `*` gives the coefficients, and joins models only with `products`."""

    depth: int
    n_features: int
    encoding: Encoding
    products: bool = False

    @functools.cached_property
    def meanings(self) -> list[list[int]]:
        """For each digit, the token of each of its values."""
        times = self.encoding.token(_TIMES)
        unary = [_IDENTITY, *self.encoding.tokens_of_arity(1)]
        binary = [token for token in self.encoding.tokens_of_arity(2) if self.products or token != times]
        digits = [unary, [~feature for feature in range(self.n_features)]]
        for _ in range(self.depth):
            digits = [unary, *digits, binary or [times], *digits]
        return digits

    @property
    def radices(self) -> np.ndarray:
        return np.array([len(values) for values in self.meanings], np.int32)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Strings:
    digits: Int[Array, "models digits"]
    code: Code = field(metadata={"static": True})


def model_ga(
    crossover: float = 0.6, mutation: float = 0.3, products: bool = False, steps: int = 200
) -> ev.Strategy:
    """The depth is the greatest that fits `max_size`: 4, 10, 22 and 46 nodes hold depths 0 to 3."""

    def by_gradient_descent(models: Population, *table: Array | None) -> ev.Scored:
        return ev.mean_loss()(refine(models, *table, loss=squared_error, steps=steps), *table)  # type: ignore[arg-type]

    return ev.generational(
        create=with_static(_random_strings, products),
        score=ev.expressed_by(express, by_gradient_descent),
        select=ev.roulette(ev.inverse_error),
        vary=ev.chain(ev.point_recombination(crossover), Partial(_change_one_digit, mutation)),
        survive=ev.children_only,
        population_size=50,
        generations=50,
        operators=PAPER_OPERATORS,
        max_size=22,
    )


def decode_digits(text: str, operators: str = PAPER_OPERATORS) -> Formula:
    """The model of one string, with every coefficient 1. Variable 1 is `x0`."""
    code = Code((len(text) + 2).bit_length() - 3, 9, Encoding(operators_named(operators)))
    digits = np.array([int(digit) for digit in text], np.int32)
    if digits.shape != code.radices.shape or not ((digits >= 1) & (digits <= code.radices)).all():
        raise ValueError(f"{text!r} is not a model: it needs 2, 6, 14, ... digits, each a code from 1 up")
    return Formula.parse(str(express(Strings(jnp.asarray(digits[None]), code)).formulas()[0]))


def express(strings: Strings) -> Population:
    """The models as trees, with a coefficient of 1 on each variable's term."""
    code, count = strings.code, len(strings.digits)
    symbols = (
        jnp.array(values, jnp.int32)[digit - 1]
        for values, digit in zip(code.meanings, strings.digits.T, strict=True)
    )
    coefficient = [jnp.full(count, token, jnp.int32) for token in (code.encoding.token(_TIMES), CONSTANT)]

    def model(depth: int) -> list[Array]:
        if depth == 0:
            return [*coefficient, next(symbols), next(symbols)]
        unary, left, binary, right = next(symbols), model(depth - 1), next(symbols), model(depth - 1)
        return [unary, binary, *left, *right]

    tokens = jnp.stack(model(code.depth), axis=1)
    trees = Population(
        jnp.where(tokens == _IDENTITY, ~0, tokens), 1.0 * (tokens == CONSTANT), code.n_features, code.encoding
    )
    return rearranged(trees, jnp.argsort(tokens == _IDENTITY, axis=1))


def _random_strings(products: bool, key: Array, like: Population) -> Strings:
    if like.length < 4:
        raise ValueError("model-ga needs a max_size of 4 or more")
    code = Code(((like.length + 2) // 6).bit_length() - 1, like.n_features, like.encoding, products)
    return Strings(1 + below(key, jnp.asarray(code.radices), (len(like), len(code.radices))), code)


def _change_one_digit(rate: float, key: Array, parents: Strings) -> Strings:
    place_key, digit_key, rate_key = jax.random.split(key, 3)
    (count, length), radices = parents.digits.shape, jnp.asarray(parents.code.radices)
    is_hit = jnp.arange(length) == below(place_key, length, (count, 1))
    is_hit &= jax.random.uniform(rate_key, (count, 1)) < rate
    others = 1 + (parents.digits + below(digit_key, jnp.maximum(radices - 1, 1), (count, length))) % radices
    return replace(parents, digits=jnp.where(is_hit, others, parents.digits))
