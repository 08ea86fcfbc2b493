"""Builds thousands of genomes at once from slices of others, in NumPy, so that no size needs a compile."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxgp.formulas.nodes import Node
from jaxgp.genomes.population import Population, encode
from jaxgp_kernels.encoding import CONSTANT, FIXED, Encoding

Slices = Int[np.ndarray, "... 2"]
"""Where subtrees start in a pool, and how long they are."""


class Patterns(NamedTuple):
    """Formulas whose columns are slots for subtrees, with a line for each. Short ones end in empty slices."""

    tokens: Int[np.ndarray, "patterns length"]
    constants: Float[np.ndarray, "patterns length"]
    slices: Int[np.ndarray, "patterns length 2"]
    """Of each token, counted from the first."""

    @classmethod
    def of(cls, formulas: Sequence[Sequence[Node]], encoding: Encoding) -> Patterns:
        sizes = np.array([len(nodes) for nodes in formulas])
        tokens, constants = encode(formulas, encoding, sizes.max())
        places, is_live = (
            np.arange(tokens.size).reshape(tokens.shape),
            np.arange(sizes.max()) < sizes[:, None],
        )
        return cls(tokens, constants, np.stack([places, is_live], axis=-1))


class GenePool:
    """Tokens and constants in prefix order, end to end, to which new subtrees are appended."""

    def __init__(self, like: Population) -> None:
        self._like, self._size = like, 0
        self._tokens, self._constants = np.empty(2**16, np.int32), np.empty(2**16)

    def add(self, formulas: Sequence[Sequence[Node]]) -> Slices:
        sizes = np.array([len(nodes) for nodes in formulas], int)
        tokens, constants = encode(
            [[node for nodes in formulas for node in nodes]], self._like.encoding, sizes.sum()
        )
        return self._append(tokens[0], constants[0], sizes)

    def add_numbers(self, numbers: Float[np.ndarray, " count"]) -> Slices:
        """Each as a constant to be fitted."""
        return self._append(np.full(len(numbers), CONSTANT), numbers, np.ones(len(numbers), int))

    def filled(self, patterns: Patterns, chosen: Int[np.ndarray, " count"], *operands: Slices) -> Slices:
        """New subtrees: the chosen patterns, with `operands[i]` in each slot `i`."""
        pieces, slots = patterns.slices[chosen], ~patterns.tokens[chosen]
        pieces[..., 0] += self._extend(patterns.tokens.ravel(), patterns.constants.ravel())
        subtree, place = np.nonzero(slots >= 0)
        pieces[subtree, place] = np.array(operands)[slots[subtree, place], subtree]
        places = _positions(pieces)
        return self._append(self._tokens[places], self._constants[places], pieces[..., 1].sum(axis=1))

    def grafted(self, hosts: Slices, cuts: Slices, subtrees: Slices) -> Population:
        """Each host with a subtree in place of its cut. A child that would be too long is left out."""
        end = cuts.sum(axis=1)
        before, after = (hosts[:, 0], cuts[:, 0] - hosts[:, 0]), (end, hosts.sum(axis=1) - end)
        pieces = np.stack([np.column_stack(before), subtrees, np.column_stack(after)], axis=1)
        sizes, length = pieces[..., 1].sum(axis=1), self._like.length
        places = _positions(pieces[sizes <= length])
        is_live = np.arange(length) < sizes[sizes <= length, None]
        tokens, constants = np.full(is_live.shape, FIXED, np.int32), np.zeros(is_live.shape)
        tokens[is_live], constants[is_live] = self._tokens[places], self._constants[places]
        return self._like.with_genes(tokens, constants)

    def totals(self, values: Float[np.ndarray, " tokens"], slices: Slices) -> Float[np.ndarray, " count"]:
        """The sum over each subtree of a value for each token, in which all columns count as the last."""
        each = values[np.maximum(self._tokens[_positions(slices)], -1)]
        return np.add.reduceat(each, np.cumsum(slices[:, 1]) - slices[:, 1]) if len(each) else each

    def hashes(self, slices: Slices) -> Int[np.ndarray, " count"]:
        """Of each subtree."""
        places = _positions(slices)
        positions = places - np.repeat(slices[:, 0], slices[:, 1])
        parts = gene_hashes(self._tokens[places], self._constants[places], positions)
        return np.add.reduceat(parts, np.cumsum(slices[:, 1]) - slices[:, 1])

    def _append(self, tokens: np.ndarray, constants: np.ndarray, sizes: np.ndarray) -> Slices:
        return np.array([self._extend(tokens, constants) + sizes.cumsum() - sizes, sizes]).T

    def _extend(self, tokens: np.ndarray, constants: np.ndarray) -> int:
        """Add some genes, and return where they start."""
        first, self._size = self._size, self._size + len(tokens)
        if self._size > len(self._tokens):
            self._tokens = np.resize(self._tokens, 2 * self._size)
            self._constants = np.resize(self._constants, 2 * self._size)
        self._tokens[first : self._size], self._constants[first : self._size] = tokens, constants
        return first


def gene_hashes(tokens: Any, constants: Any, positions: np.ndarray) -> np.ndarray:
    """Whole numbers whose sum over a genome is a hash of all but its fitted numbers. Padding adds 0."""
    genes = np.where(tokens == FIXED, np.pi * constants, np.e + tokens)
    return (genes * (np.sin(1 + positions) * 2**36)).astype(np.int64)


def _positions(slices: Slices) -> Int[np.ndarray, " tokens"]:
    starts, sizes = slices.reshape(-1, 2).T
    return (starts - sizes.cumsum() + sizes).repeat(sizes) + np.arange(sizes.sum())
