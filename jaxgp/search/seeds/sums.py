"""Short sums of a bank's entries, and ratios of them."""

from collections.abc import Sequence

import numpy as np

from jaxgp.formulas.algebra import add, divide, scale
from jaxgp.formulas.terms import ONE, UNIT, Term
from jaxgp.search.banks.bank import Bank
from jaxgp.search.banks.pursuit import THRIFT, Path, Picks, pursue
from jaxgp.search.linear import solve
from jaxgp.search.sample import Sample
from jaxgp.search.seeds.transforms import PLAIN, Target, targets


def straight_lines(sample: Sample) -> list[Term]:
    """Each column, and the best line through each column and through all."""
    root, terms = sample.root_weights, list[Term]()
    for chosen in [*[[column] for column in sample.focus], sample.focus]:
        columns = [sample.language.columns[column] for column in chosen]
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


def sums(target: Target, bank: Bank, *, depth: int, width: int, thrift: float = THRIFT) -> list[Term]:
    """`c + Σ c * g`, with up to `depth` entries `g`."""
    values, root, finish = target
    paths = pursue(bank, values * root, root[None], [root], depth=depth, width=width, thrift=thrift)
    return [finish(total) for path in paths for total in _with_and_without_constant(bank, path)]


def ratios(target: Target, bank: Bank) -> list[Term]:
    """`P / Q` for two such sums, because `y * Q = P` is linear too."""
    values, root, finish = target

    def true_loss(picks: Picks, coefficients: np.ndarray, residual: np.ndarray) -> float:
        below = 1 + sum(
            c * bank.values[:, entry] for (m, entry), c in zip(picks, coefficients, strict=True) if m
        )
        return float(np.sum((residual / below) ** 2))

    multipliers = [root, -values * root]
    paths = pursue(
        bank, values * root, root[None], multipliers, depth=6, width=4, reach=2048, rescore=true_loss
    )
    return [
        finish(divide(above, add(ONE, *_summands(bank, path, multiplier=1))))
        for path in paths
        for above in _with_and_without_constant(bank, path)
    ]


def sums_of_found_terms(sample: Sample, found: Sequence[Term]) -> list[Term]:
    """Least-squares sums of the columns and of terms from the formulas found so far."""
    language = sample.language
    bare = [*language.columns, *[Term(UNIT, term.factors) for term in found if term.factors]]
    terms = list({term.shape: term for term in bare if language.allows(term, is_whole=False)}.values())
    values = np.array([sample.values(term) for term in terms])
    units = np.abs(values).max(axis=1)
    costs = np.array([language.cost(term) + 3 for term in terms])
    bank = Bank((values / units[:, None]).astype(np.float32).T, costs, terms.__getitem__, units)
    return [
        t
        for target in targets(sample, [PLAIN])
        for t in sums(target, bank, depth=15, width=2, thrift=2 / len(sample.y))
    ]


def _with_and_without_constant(bank: Bank, path: Path) -> list[Term]:
    summands = _summands(bank, path, multiplier=0)
    return [add(*summands, Term(float(path.base[0]))), *([add(*summands)] if summands else [])]


def _summands(bank: Bank, path: Path, multiplier: int) -> list[Term]:
    pairs = zip(path.picks, path.coefficients.tolist(), strict=True)
    return [scale(c, bank.term(entry)) for (m, entry), c in pairs if m == multiplier]
