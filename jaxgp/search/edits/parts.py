"""Subtrees with their values, and the prior's ways of making new ones from them."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxgp.evolution.splicing import GenePool, Patterns, Slices
from jaxgp.formulas.algebra.arithmetic import from_nodes
from jaxgp.formulas.algebra.terms import Column, as_term
from jaxgp.formulas.nodes import Nodes, fold, substituted
from jaxgp.search.dictionaries.atoms import pattern
from jaxgp.selection import prior
from jaxgp.selection.grammar import Grammar
from jaxgp.selection.prior import Argument, Shape

Indices = Int[np.ndarray, " count"]


class Parts(NamedTuple):
    slices: Slices
    values: Float[np.ndarray, "count rows"]

    def take(self, chosen: Any) -> Parts:
        return Parts(self.slices[chosen], self.values[chosen])

    @classmethod
    def together(cls, *many: Parts) -> Parts:
        return cls(*map(np.concatenate, zip(*many, strict=True)))


class Menu:
    """Those of some patterns that a task's operators can express, each drawn as often as its weight says."""

    def __init__(self, grammar: Grammar, patterns: Iterable[tuple[Nodes, float]]) -> None:
        spelled = [(_spelled(grammar, nodes), weight) for nodes, weight in patterns]
        self.places = [at for at, (nodes, _) in enumerate(spelled) if nodes]
        """Where each stood among the patterns given."""
        self.patterns = [spelled[at][0] for at in self.places]
        weights = np.array([spelled[at][1] for at in self.places])
        self._chances = np.cumsum(weights) / weights.sum()
        self._encoded = Patterns.of(self.patterns or [(0,)], grammar.encoding)

    @classmethod
    def of(cls, grammar: Grammar, weights: dict[str, float], slots: str) -> Menu:
        return cls(grammar, [(pattern(text, slots, grammar.own), weight) for text, weight in weights.items()])

    def draw(self, count: int, rng: np.random.Generator) -> Indices:
        """In order, so that those of one pattern can be evaluated together."""
        return np.searchsorted(self._chances[:-1], np.sort(rng.random(count)))

    def fill(self, pool: GenePool, chosen: Indices, *operands: Slices) -> Slices:
        return pool.filled(self._encoded, chosen, *operands)

    def values(self, chosen: Indices, *operands: np.ndarray) -> Float[np.ndarray, "count rows"]:
        """Of the patterns that were drawn, with a line of each of the operands in their slots."""
        values = np.empty_like(operands[0])
        bounds = np.searchsorted(chosen, range(len(self.patterns) + 1))
        for nodes, first, last in zip(self.patterns, bounds[:-1], bounds[1:], strict=True):
            if first < last:
                lines = [operand[first:last] for operand in operands]
                values[first:last] = fold(nodes, lines.__getitem__, float, lambda f, *inner: f.numpy(*inner))
        return values

    def make(self, pool: GenePool, chosen: Indices, *operands: Parts) -> Parts:
        slices, values = zip(*operands, strict=True)
        return Parts(self.fill(pool, chosen, *slices), self.values(chosen, *values))


class Shaper:
    """Bends parts by the prior's shapes, with numbers drawn to suit each part's own origin and unit."""

    def __init__(self, grammar: Grammar) -> None:
        covered = {
            node for shape in prior.SHAPES for node in pattern(shape.text, "z") if node in grammar.operators
        }
        others = [
            f"{op}(z)" for op in grammar.operators if op.arity == 1 and op not in covered and op.name != "neg"
        ]
        lone = [
            f"{op}(z)"
            for op in grammar.operators
            if op.arity == 1 and op.name not in ("neg", "square", "sqrt", "log")
        ]
        shapes = [
            *prior.SHAPES,
            Shape("z", weight=1e-3),
            *[Shape(text, weight=3 if text in others and grammar.own else 0.2) for text in lone],
        ]
        shapes += [Shape(text, Argument.SIZED, (0.3, 3), 3 if grammar.own else 0.2) for text in others]
        patterns = [
            substituted(pattern(s.text, "z", grammar.own), pattern(s.argument.value, "ukc")) for s in shapes
        ]
        self._menu = Menu(grammar, zip(patterns, [shape.weight for shape in shapes], strict=True))
        self._arguments = np.array([list(Argument).index(shapes[at].argument) for at in self._menu.places])
        self._sizes = np.log([shapes[at].sizes for at in self._menu.places])

    def shaped(self, pool: GenePool, parts: Parts, bases: Indices, rng: np.random.Generator) -> Parts:
        """A shape of each of the parts at `bases`, which must be in random order."""
        chosen, u = self._menu.draw(len(bases), rng), parts.values
        low, high, spread, typical = (
            figure[bases] for figure in (u.min(axis=1), u.max(axis=1), u.std(axis=1), np.abs(u).mean(axis=1))
        )
        size = np.exp(rng.uniform(*self._sizes[chosen].T))
        centre = u[bases, rng.integers(u.shape[1], size=len(bases))]
        numbers = {
            Argument.PLAIN: (size, size),
            Argument.SIZED: (size / np.copysign(typical, low + high), size),
            Argument.BOUNDED: (size / np.maximum(high, -low), size),
            Argument.SPREAD: (size / spread, size),
            Argument.CENTRED: (size / spread, -size / spread * centre),
            Argument.ABOVE: (size, size * spread - low),
            Argument.BELOW: (size, size * spread + high),
        }
        k, c = np.array([numbers[argument] for argument in Argument])[
            self._arguments[chosen], :, np.arange(len(bases))
        ].T
        return self._menu.make(pool, chosen, parts.take(bases), as_parts(pool, k), as_parts(pool, c))


def as_parts(pool: GenePool, numbers: Float[np.ndarray, " count"]) -> Parts:
    return Parts(pool.add_numbers(numbers), numbers[:, None])


def _spelled(grammar: Grammar, nodes: Sequence[Any]) -> Nodes:
    if not grammar.other_operators(nodes):
        return tuple(nodes)
    slots = [
        as_term(Column(index, False)) for index in range(1 + max(node for node in nodes if type(node) is int))
    ]
    return grammar.spell(from_nodes(nodes, slots))
