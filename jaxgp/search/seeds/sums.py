"""Short sums of a dictionary's entries, and ratios of them."""

from collections.abc import Sequence

import numpy as np

from jaxgp.fitting.linear import solve
from jaxgp.formulas.algebra.arithmetic import add, divide, scale
from jaxgp.formulas.algebra.terms import ONE, UNIT, Term
from jaxgp.search.dictionaries.dictionary import Dictionary
from jaxgp.search.dictionaries.pursuit import COST_WEIGHT, Path, Picks, pursue
from jaxgp.search.sample import Sample
from jaxgp.search.seeds.transforms import PLAIN, Target, targets


def straight_lines(sample: Sample) -> list[Term]:
    """Each column, and the best line through each column and through all."""
    root, terms = sample.root_weights, list[Term]()
    for chosen in [*[[column] for column in sample.focus], sample.focus]:
        columns = [sample.grammar.columns[column] for column in chosen]
        offset, *slopes = solve(np.array([root, *(sample.X[:, chosen].T * root)]), sample.y * root)[
            0
        ].tolist()
        line = add(*map(scale, slopes, columns))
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

    def true_error(picks: Picks, coefficients: np.ndarray, residual: np.ndarray) -> float:
        below = 1 + sum(
            c * dictionary.values[:, entry] for (m, entry), c in zip(picks, coefficients, strict=True) if m
        )
        return float(np.sum((residual / below) ** 2))

    multipliers = [root, -values * root]
    paths = pursue(
        dictionary, values * root, root[None], multipliers, depth=6, width=4, reach=2048, rescore=true_error
    )
    return [
        finish(divide(above, add(ONE, *_summands(dictionary, path, multiplier=1))))
        for path in paths
        for above in _with_and_without_constant(dictionary, path)
    ]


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
