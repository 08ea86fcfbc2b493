"""Short sums of a dictionary's entries, and ratios of them."""

from collections.abc import Sequence

import numpy as np

from jaxgp.fitting.linear import Vector, solve
from jaxgp.formulas.algebra.arithmetic import add, combination, divide, power, scale
from jaxgp.formulas.algebra.terms import HALF, MINUS, ONE, TWO, UNIT, Term
from jaxgp.search.dictionaries.dictionary import Dictionary
from jaxgp.search.dictionaries.pursuit import COST_WEIGHT, Path, Picks, pursue
from jaxgp.search.sample import Sample
from jaxgp.search.seeds.transforms import PLAIN, Target, targets

IMPLICIT_REACH = 2048
"""How many of the cheapest entries a ratio or a root is made of."""


def straight_lines(sample: Sample) -> list[Term]:
    """Each column, and the best line through each column and through all."""
    root, terms = sample.root_weights, list[Term]()
    for chosen in [*[[column] for column in sample.focus], sample.focus]:
        columns = [sample.grammar.columns[column] for column in chosen]
        offset, *slopes = solve(np.array([root, *(sample.X[:, chosen].T * root)]), sample.y * root)[
            0
        ].tolist()
        line = combination(slopes, columns)
        terms += [columns[0], line, add(line, Term(offset))]
    return terms


def with_lines(sample: Sample, guesses: Sequence[Term]) -> list[Term]:
    """Each guess, and the best line through it."""
    root, terms = sample.root_weights, list(guesses)
    for guess in guesses:
        offset, slope = solve(np.array([root, sample.values(guess) * root]), sample.y * root)[0].tolist()
        terms.append(add(scale(slope, guess), Term(offset)))
    return terms


def sums(
    target: Target, dictionary: Dictionary, *, depth: int, width: int, cost_weight: float = COST_WEIGHT
) -> list[Term]:
    """`c + Σ c * g`, with up to `depth` entries `g`."""
    values, root, finish = target
    paths = pursue(
        dictionary, values * root, root[None], [root], depth=depth, width=width, cost_weight=cost_weight
    )
    return [finish(total) for path in paths for total in _with_and_without_constant(dictionary, path)]


def ratios(target: Target, dictionary: Dictionary) -> list[Term]:
    """`P / Q` for two such sums, because `y * Q = P` is linear too."""
    values, root, finish = target

    return [
        finish(divide(above, add(ONE, *_summands(dictionary, path, multiplier=1))))
        for path in _implicit(dictionary, values, root, degree=1)
        for above in _with_and_without_constant(dictionary, path)
    ]


def quadratic_roots(target: Target, dictionary: Dictionary) -> list[Term]:
    """`±sqrt(P + Q**2/4) - Q/2` for two such sums, because `y**2 + y * Q = P` is linear too."""
    (values, root, finish), terms = target, list[Term]()
    for path in _implicit(dictionary, values, root, degree=2):
        if linear := _summands(dictionary, path, multiplier=1):
            middle = scale(-0.5, add(*linear))
            for rest in _with_and_without_constant(dictionary, path):
                spread = power(add(rest, power(middle, TWO)), HALF)
                terms += [finish(add(middle, scale(sign, spread))) for sign in (UNIT, MINUS)]
    return terms


def _implicit(dictionary: Dictionary, y: Vector, root: Vector, degree: int) -> list[Path]:
    """Sums `P` and `Q` with `y**degree + y * Q = P`, ranked by the error that they leave in `y`."""
    sizes = np.abs(y).clip(np.median(np.abs(y))) ** (degree - 1)
    slopes, root = degree * y ** (degree - 1), root / sizes

    def true_error(picks: Picks, coefficients: np.ndarray, residual: np.ndarray) -> float:
        pairs = zip(picks, coefficients, strict=True)
        q = sum(c * dictionary.values[:, entry] for (is_in_q, entry), c in pairs if is_in_q)
        return float(np.sum((residual * sizes / (slopes + q)) ** 2))

    fit = y**degree * root, root[None], [root, -y * root]
    return pursue(dictionary, *fit, depth=6, width=4, reach=IMPLICIT_REACH, rescore=true_error)


def sums_of_found_terms(sample: Sample, found: Sequence[Term]) -> list[Term]:
    """Least-squares sums of the columns and of terms from the formulas found so far."""
    grammar = sample.grammar
    bare = [*grammar.columns, *[Term(UNIT, term.factors) for term in found if term.factors]]
    terms = list({term.shape: term for term in bare if grammar.allows(term, is_whole=False)}.values())
    values = np.array([sample.values(term) for term in terms])
    costs = np.array([grammar.cost(term) + 3 for term in terms])
    dictionary = Dictionary.of(values, costs, terms.__getitem__)
    return [
        t
        for target in targets(sample, [PLAIN])
        for t in sums(target, dictionary, depth=15, width=2, cost_weight=2 / len(sample.y))
    ]


def _with_and_without_constant(dictionary: Dictionary, path: Path) -> list[Term]:
    summands = _summands(dictionary, path, multiplier=0)
    return [add(*summands, Term(float(path.base[0]))), *([add(*summands)] if summands else [])]


def _summands(dictionary: Dictionary, path: Path, multiplier: int) -> list[Term]:
    pairs = zip(path.picks, path.coefficients.tolist(), strict=True)
    return [scale(c, dictionary.entry(entry)) for (m, entry), c in pairs if m == multiplier]
