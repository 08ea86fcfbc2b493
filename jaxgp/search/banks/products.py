"""The bank of products: every product of powers of simple atoms, cheapest first."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from jaxgp.formulas.algebra import multiply, power
from jaxgp.formulas.nodes import Exact
from jaxgp.formulas.terms import ONE, Column, Term
from jaxgp.search.banks.atoms import ATOM_POWERS, atoms_of
from jaxgp.search.banks.bank import Bank
from jaxgp.search.linear import typical
from jaxgp.search.sample import Sample

MOST_FACTORS = 5
ODD_UNIT = 1.5
"""The extra cost of a product that has a unit other than the target's."""


def product_bank(sample: Sample, learned: Sequence[Term], size: int) -> Bank:
    """The `size` cheapest products. The `learned` terms are atoms too."""
    pieces, atoms, costs, units, lines = [ONE], [0], [0.0], [1.0], [np.ones(len(sample.y))]
    language = sample.language
    for index, (atom, cost, powers) in enumerate(
        [*atoms_of(sample), *[(atom, 1.8, ATOM_POWERS) for atom in learned]], start=1
    ):
        if not language.spell(atom):
            continue
        values = sample.values(atom)
        levels = len(np.unique(values[:64]))
        for exponent, extra in itertools.islice(powers.items(), 1 if levels <= 2 else None):
            line = values**exponent
            if np.isfinite(line).all() and _is_safe(sample, atom, exponent):
                piece = power(atom, Exact(exponent))
                if language.allows(piece, is_whole=False) and line.any():
                    pieces.append(piece)
                    atoms.append(index)
                    costs.append(cost + extra)
                    units.append(typical(line))
                    lines.append(line / units[-1])
    recipes, totals = _cheapest_products(tuple(atoms), tuple(costs), size * (8 if language.units else 1))
    if language.units:  # these are the products that a law is made of
        is_plain = language.units.are_plain(
            np.array(list(map(language.unit_of, pieces)))[recipes].sum(axis=1)
        )
        totals = totals + ODD_UNIT * ~is_plain
        kept = np.argsort(totals, kind="stable")[:size]
        recipes, totals = recipes[kept], totals[kept]
    table = np.array(lines, np.float32)
    values = table[recipes[:, 0]]
    for factor in recipes.T[1:]:
        values *= table[factor]

    def build(entry: int) -> Term:
        return multiply(*[pieces[piece] for piece in recipes[entry]])

    return Bank(values.T, totals, build, np.array(units)[recipes].prod(axis=1))


def _is_safe(sample: Sample, atom: Term, exponent: float) -> bool:
    """Whether a column's power is also defined on the rows outside the sample."""
    if not isinstance(column := atom.lone_base, Column):
        return True
    has_pole = exponent < 0 and sample.language.has_zero[column.index]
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
