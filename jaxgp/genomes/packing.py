"""Formulas as a population in NumPy, in the one shape that the fitting kernel is compiled for."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxgp.formulas.custom import own_among
from jaxgp.formulas.nodes import Node, Nodes
from jaxgp.genomes.population import Population, decode, encode
from jaxgp_kernels.encoding import CONSTANT, FIXED, Encoding
from jaxgp_kernels.operators import OPERATORS
from jaxgp_kernels.padding import rounded_up

LENGTH, CAPACITY = 128, 23
"""Nodes and fitted numbers. With every operator, they make one compile serve nearly every formula."""


def encoding_with(operators: Iterable[Node]) -> Encoding:
    """All built-in operators, and the user's own among these."""
    return Encoding((*OPERATORS.values(), *own_among(operators)))


def packed(formulas: Sequence[Sequence[Node]], width: int, operators: Iterable[Node] = ()) -> Population:
    """`operators` include any of the user's own. Past a formula's end, every token is `FIXED`."""
    encoding, sizes = encoding_with(operators), list(map(len, formulas))
    tokens, constants = encode(formulas, encoding, rounded_up(max(sizes), LENGTH))
    tokens[np.arange(tokens.shape[1]) >= np.array(sizes)[:, None]] = FIXED
    return Population(tokens, constants, width, encoding)


def unpacked(population: Population, index: int) -> Nodes:
    return tuple(decode(population.tokens[index], population.constants[index], population.encoding))


def capacity_of(population: Population) -> int:
    """Room for the most fitted numbers that a formula has."""
    most = int((population.tokens == CONSTANT).sum(axis=1).max())
    return CAPACITY if most <= CAPACITY else rounded_up(most + 1) - 1


def numbers_of(population: Population) -> Float[np.ndarray, "formulas capacity"]:
    """Each formula's fitted numbers in the order of reading, and then zeros."""
    numbers = np.zeros((len(population), capacity_of(population)))
    numbers[_is_in_use(population, numbers)] = population.constants[population.tokens == CONSTANT]
    return numbers


def with_numbers(population: Population, numbers: Float[np.ndarray, "formulas capacity"]) -> Population:
    constants: Any = np.array(population.constants)
    constants[population.tokens == CONSTANT] = numbers[_is_in_use(population, numbers)]
    return population.with_genes(population.tokens, constants)


def _is_in_use(population: Population, numbers: np.ndarray) -> Any:
    return np.arange(numbers.shape[1]) < (population.tokens == CONSTANT).sum(axis=1, keepdims=True)
