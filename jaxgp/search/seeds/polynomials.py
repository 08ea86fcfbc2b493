"""Polynomials and their ratios, by elimination.

Greedy choice goes astray among terms as alike as `x**4` and `x**5`. Starting from all of them does not.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from jaxgp.fitting.linear import eliminate
from jaxgp.formulas.algebra.arithmetic import add, call, combination, divide, multiply, power, scale
from jaxgp.formulas.algebra.rewriting import columns_in, factored
from jaxgp.formulas.algebra.terms import MINUS, Term
from jaxgp.search.sample import Sample
from jaxgp.search.seeds.transforms import PLAIN, Transform, targets
from jaxgp_kernels.operators import OPERATORS

HIGHEST_DEGREE, MOST_MONOMIALS = 10, 130


def polynomials(
    sample: Sample, transforms: Sequence[Transform], outside: Term, angle: int | None = None
) -> list[Term]:
    """`outside * inverse(P)`, for a polynomial in the other columns, or in them and their inverses."""
    terms = []
    for inverses in (False, True):
        parts, lines = _monomials(sample, outside, min(len(sample.y) // 2, MOST_MONOMIALS), inverses, angle)
        for values, root, finish in targets(sample, transforms, outside):
            for kept, mix in eliminate(lines * root, values * root):
                terms.append(finish(combination(mix, [parts[at] for at in kept])))
    return list(map(factored, terms))


def rationals(
    sample: Sample, transforms: Sequence[Transform], outside: Term, angle: int | None = None
) -> list[Term]:
    """`outside * inverse(P / Q)` for polynomials of rising degree, by solving `y * Q = P`."""
    parts, lines = _monomials(sample, outside, min(len(sample.y) // 3, MOST_MONOMIALS // 2), False, angle)
    degrees = [sum(exponent for _, exponent in part.factors) for part in parts]
    terms: list[Term] = []
    for transform in transforms:
        counts = np.unique(np.searchsorted(degrees, range(1, 7 if transform is PLAIN else 3), side="right"))
        for (values, root, finish), count in itertools.product(targets(sample, [transform], outside), counts):
            terms += map(finish, _ratios(parts[:count], lines[:count] * root, values))
    return list(map(factored, terms))


def _ratios(parts: list[Term], lines: np.ndarray, values: np.ndarray) -> list[Term]:
    count, both = len(parts), np.concatenate([lines, -values * lines])
    unit = both / np.linalg.norm(both, axis=1, keepdims=True)
    if not np.isfinite(unit.sum()):
        return []
    # Q need not have a constant term, so its weightiest term is the one that gets the coefficient 1.
    lead = count + np.abs(np.linalg.eigh(unit @ unit.T)[1][count:, 0]).argmax()
    terms = []
    for kept, mix in eliminate(both * (np.arange(2 * count) != lead)[:, None], -both[lead]):
        above, below = list[Term](), [parts[lead - count]]
        for at, coefficient in zip(kept, mix, strict=True):
            (above if at < count else below).append(scale(coefficient, parts[at % count]))
        terms.append(divide(add(*above), add(*below)))
    return terms


def _monomials(
    sample: Sample, outside: Term, most: int, inverses: bool, angle: int | None
) -> tuple[list[Term], np.ndarray]:
    """All monomials up to the highest degree that gives at most `most`, lowest first, and their values.

    An `angle` enters by its cosine and its sine. The square of the sine would add nothing new.
    """
    grammar, inside = sample.grammar, [column for column in sample.focus if column not in columns_in(outside)]
    columns = [column for column in inside or sample.focus if column != angle]
    bases = [(grammar.columns if inverses else grammar.shifted)[column] for column in columns]
    invertible = [at for at, column in enumerate(columns) if inverses and not grammar.has_zero[column]]
    banned = [(at, len(bases) + place) for place, at in enumerate(invertible)]  # pairs that would cancel
    bases += [power(bases[at], MINUS) for at in invertible]
    if angle is not None:
        bases += [call(OPERATORS[wave], grammar.columns[angle]) for wave in ("cos", "sin")]
        banned.append((len(bases) - 1, len(bases) - 1))
    recipes: list[tuple] = [()]
    for degree in range(1, HIGHEST_DEGREE // (1 + inverses) + 1):
        if math.comb(len(bases) + degree - 1, degree) > 8 * most:
            break
        every = itertools.combinations_with_replacement(range(len(bases)), degree)
        new = [recipe for recipe in every if set(itertools.combinations(recipe, 2)).isdisjoint(banned)]
        if len(recipes) + len(new) > most:
            break
        recipes += new
    terms = [multiply(*[bases[at] for at in recipe]) for recipe in recipes]
    return terms, np.array([sample.values(term) for term in terms])
