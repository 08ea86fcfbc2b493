"""The simple parts that products are made of: the prior's atoms, on the columns of a sample."""

import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from jaxgp.formulas.algebra.arithmetic import from_nodes
from jaxgp.formulas.algebra.terms import Column, Term
from jaxgp.formulas.evaluation import values_of
from jaxgp.formulas.nodes import Exact, Nodes
from jaxgp.formulas.parsing import parse
from jaxgp.search.sample import Sample
from jaxgp.selection import prior
from jaxgp_kernels.operators import Operator

MOST_OUT_OF_FOCUS = 100
"""Among more columns than this, the many products of those out of focus would crowd out all others."""

Priced = tuple[Term, float, dict[float, float]]
"""An atom, its cost, and the further cost of each exponent."""


@functools.lru_cache(1024)
def pattern(text: str, slots: str, own: Sequence[Operator] = ()) -> Nodes:
    """A formula of the prior, whose columns are the letters of `slots`. Whole numbers in it are exact."""
    nodes = parse(text, slots, own)[0]
    return tuple(Exact(node) if isinstance(node, float) and node.is_integer() else node for node in nodes)


def atoms_of(sample: Sample) -> Iterator[Priced]:
    grammar, focus, sizes = sample.grammar, sample.focus, np.sqrt(np.mean(sample.X**2, axis=0))
    for index, column in enumerate(grammar.columns):
        if index in focus:
            yield column, 0.0, prior.COLUMN_POWERS
        elif len(grammar.columns) > sample.settings.focus:
            is_lost = len(grammar.columns) > MOST_OUT_OF_FOCUS
            yield column, prior.OUT_OF_FOCUS, prior.LOST_COLUMN if is_lost else prior.COLUMN_POWERS
    yield from (
        (grammar.shifted[index], 0.0, prior.SHIFTED_POWERS) for index in focus if index in grammar.origins
    )
    single, double = [*prior.ATOMS], [*prior.PAIR_ATOMS]
    for operator in grammar.own:
        tables = (
            [(single, prior.OWN_ATOMS), (double, prior.OWN_PAIR_ATOMS)]
            if operator.arity == 1
            else [(double, prior.OWN_BINARY_ATOMS)]
        )
        for atoms, texts in tables:
            atoms += [
                prior.Atom(text.format(operator), cost, {1: 0.0, -1: 1.0}) for text, cost in texts.items()
            ]
    for atoms, pairs in (single, zip(focus, focus, strict=True)), (double, itertools.combinations(focus, 2)):
        for i, j in pairs:
            operands = [grammar.columns[i], grammar.columns[j], Term(1 / float(sizes[i] or 1))]
            for text, cost, powers, natural in atoms:
                size = abs(values_of(pattern(natural[0], "xy"), sizes[None, [i, j]])[0]) if natural else 0
                if natural and not natural[1] < size < natural[2]:
                    continue
                atom = from_nodes(pattern(text, "xyk", grammar.own), operands)
                if not isinstance(atom.lone_base, Column):  # as `abs(x)` is for a positive one
                    yield atom, cost, powers
