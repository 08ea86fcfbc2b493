"""The dictionary of products: every product of powers of simple atoms, cheapest first."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from jaxgp.fitting.linear import geometric_mean
from jaxgp.formulas.algebra.arithmetic import multiply, power
from jaxgp.formulas.algebra.terms import ONE, Column, Term
from jaxgp.formulas.nodes import Exact
from jaxgp.search.dictionaries.atoms import atoms_of
from jaxgp.search.dictionaries.dictionary import Dictionary
from jaxgp.search.sample import Sample
from jaxgp.selection.prior import ATOM_POWERS, LEARNED_ATOM, ODD_UNIT

MOST_FACTORS = 5


def products(sample: Sample, learned: Sequence[Term], size: int) -> Dictionary:
    """The `size` cheapest products. The `learned` terms are atoms too."""
    pieces, atoms, costs, units, lines = [ONE], [0], [0.0], [1.0], [np.ones(len(sample.y))]
    grammar = sample.grammar
    for index, (atom, cost, powers) in enumerate(
        [*atoms_of(sample), *[(atom, LEARNED_ATOM, ATOM_POWERS) for atom in learned]], start=1
    ):
        if not grammar.spell(atom):
            continue
        values = sample.values(atom)
        levels = len(np.unique(values[:64]))
        for exponent, extra in itertools.islice(powers.items(), 1 if levels <= 2 else None):
            line = values**exponent
            if np.isfinite(line).all() and _is_safe(sample, atom, exponent):
                piece = power(atom, Exact(exponent))
                if grammar.allows(piece, is_whole=False) and line.any():
                    pieces.append(piece)
                    atoms.append(index)
                    costs.append(cost + extra)
                    units.append(geometric_mean(line))
                    lines.append(line / units[-1])
    recipes, totals = _cheapest_products(tuple(atoms), tuple(costs), size * (8 if grammar.units else 1))
    if grammar.units:  # these are the products that a law is made of
        is_plain = grammar.units.are_plain(np.array(list(map(grammar.unit_of, pieces)))[recipes].sum(axis=1))
        totals = totals + ODD_UNIT * ~is_plain
        kept = np.argsort(totals, kind="stable")[:size]
        recipes, totals = recipes[kept], totals[kept]
    table = np.array(lines, np.float32)
    values = table[recipes[:, 0]]
    for factor in recipes.T[1:]:
        values *= table[factor]

    def build(entry: int) -> Term:
        return multiply(*[pieces[piece] for piece in recipes[entry]])

    return Dictionary(values.T, totals, build, np.array(units)[recipes].prod(axis=1))


def _is_safe(sample: Sample, atom: Term, exponent: float) -> bool:
    """Whether a column's power is also defined on the rows outside the sample."""
    if not isinstance(column := atom.lone_base, Column):
        return True
    has_pole = exponent < 0 and sample.grammar.has_zero[column.index]
    return not has_pole and (atom.is_positive or float(exponent).is_integer())


@functools.lru_cache(16)
def _cheapest_products(
    atoms: tuple[int, ...], costs: tuple[float, ...], size: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each product, its pieces (padded with piece 0, the number one) and its cost."""
    atom, cost = np.array(atoms), np.array(costs)
    by_cost = np.argsort(cost, kind="stable")
    recipes, totals = np.zeros((1, MOST_FACTORS), int), np.zeros(1)
    for count in range(MOST_FACTORS):
        stems = np.flatnonzero((recipes > 0).sum(axis=1) == count)
        bar = totals[-1] if len(totals) == size else np.inf
        while True:  # lower the bar until the products to sort through are few
            affordable = np.searchsorted(cost[by_cost], bar - totals[stems], side="right")
            if affordable.sum() <= 8 * size * (count + 1):
                break
            bar = min(bar, totals[-1] + cost.max()) - 0.25
        stem = np.repeat(stems, affordable)
        piece = by_cost[np.arange(len(stem)) - np.repeat(np.cumsum(affordable) - affordable, affordable)]
        in_order = atom[piece] > atom[recipes[stem, max(count - 1, 0)]]
        grown = recipes[stem[in_order]]
        grown[:, count] = piece[in_order]
        recipes = np.concatenate([recipes, grown])
        totals = np.concatenate([totals, (totals[stem] + cost[piece])[in_order]])
        kept = np.argsort(totals, kind="stable")[:size]
        recipes, totals = recipes[kept], totals[kept]
    return recipes, totals
