"""Stage one: most laws are a short product or a short sum of simple parts, which linear algebra finds."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxgp.formulas.nodes import Exact
from jaxgp.formulas.rewriting import columns_of, thawed
from jaxgp.formulas.terms import ABS, ONE, UNIT, Term, add, call, divide, multiply, power, scale
from jaxgp.search.bank import Bank, solve
from jaxgp.search.cost import cost_of
from jaxgp.search.exponents import roundings
from jaxgp.search.pursuit import THRIFT, Path, Picks, pursue
from jaxgp.search.sample import Sample
from jaxgp_kernels.operators import OPERATORS


def simplest(sample: Sample, focus: Sequence[int]) -> list[Term]:
    """The constant, each column, the best line through each and through all, and the best power law."""
    columns, root = sample.language.columns, sample.root_weights
    terms = [Term(float(sample.weights @ sample.y))]
    for chosen in [*[[column] for column in focus], list(focus)]:
        mix, _ = solve(np.array([root, *(sample.X[:, chosen].T * root)]), sample.y * root)
        slopes = [scale(float(slope), columns[column]) for slope, column in zip(mix[1:], chosen, strict=True)]
        terms += [add(*slopes, Term(float(mix[0]))), add(*slopes), columns[chosen[0]]]
    logs = _InLogarithms(sample, focus)
    return terms + list(logs.terms(solve(logs.base, logs.target)[0], []))


def products_of_factors(sample: Sample, focus: Sequence[int], factors: Bank) -> list[Term]:
    """`c * Π x**a * Π g**b`, with up to three factors `g` from the bank."""
    logs, terms = _InLogarithms(sample, focus), list[Term]()
    for path in pursue(factors, logs.target, logs.base, [logs.root], depth=3, width=6):
        found = [(factors.term(entry), float(b)) for (_, entry), b in zip(path.picks, path.coefficients, strict=True)]
        terms += logs.terms(path.base, found)
    return terms


class _InLogarithms:
    """The table as `log|y|` against `log|x|`, weighted so that errors count as they do on `y` itself."""

    def __init__(self, sample: Sample, focus: Sequence[int]) -> None:
        self.sample, self.root = sample, sample.root_weights * np.abs(sample.y)
        self.columns = [column for column in focus if sample.X[sample.y != 0, column].all()]
        self.target = self.root * np.log(np.abs(np.where(sample.y == 0, 1, sample.y)))
        self.base = np.array([self.root, *(sample.logs[:, self.columns].T * self.root)])

    def terms(self, base: np.ndarray, factors: list[tuple[Term, float]]) -> Iterator[Term]:
        sample = self.sample
        columns = [sample.language.columns[column] for column in self.columns]
        sizes = [
            power(g if (sample.values(g) >= 0).all() else call(ABS, g), float(b))
            for g, b in [*zip(columns, base[1:], strict=True), *factors]
        ]
        for term in roundings(sample, multiply(*sizes)):
            yield (term := sample.rescaled(term))
            yield thawed(term)


class Transform(NamedTuple):
    """A function under which the target may be a sum."""

    forward: Callable[[np.ndarray], np.ndarray]
    slope: Callable[[np.ndarray], np.ndarray]
    inverse: Callable[[Term], Term]


def _to_the(exponent: float) -> Transform:
    return Transform(lambda y: y**exponent, lambda y: y ** (exponent - 1), lambda t: power(t, Exact(1 / exponent)))


def _under(name: str) -> Callable[[Term], Term]:
    return lambda term: call(OPERATORS[name], term)


PLAIN = _to_the(1)
POWERS = (_to_the(-1), _to_the(2), _to_the(-2), _to_the(0.5), Transform(np.log, np.reciprocal, _under("exp")))
ANGLES = (
    Transform(lambda y: np.sin(y) / (np.abs(y).max() <= np.pi / 2), np.cos, _under("arcsin")),
    Transform(lambda y: np.cos(y) / (0 <= y.min() <= y.max() <= np.pi), np.sin, _under("arccos")),
    Transform(lambda y: np.tan(y) / (np.abs(y).max() <= np.pi / 2), lambda y: np.cos(y) ** -2, _under("arctan")),
)


def sums(sample: Sample, products: Bank, transform: Transform, outside: Term = ONE, depth: int = 5, width: int = 4, thrift: float = THRIFT) -> list[Term]:
    """`outside * inverse(c + Σ c * g)`, with up to `depth` products `g` from the bank."""
    posed = _transformed(sample, transform, outside)
    if posed is None:
        return []
    target, root, finish = posed
    terms = []
    for path in pursue(products, target * root, root[None], [root], depth=depth, width=width, thrift=thrift):
        parts = _parts(products, path, 0)
        terms += [finish(add(*parts, Term(float(path.base[0])))), *([finish(add(*parts))] if parts else [])]
    return terms


def sums_of_found_terms(sample: Sample, found: Sequence[Term]) -> list[Term]:
    """Least-squares sums of the columns and of terms from formulas found so far."""
    terms = [Term(UNIT, term.factors) for term in found if term.factors]
    terms = list({term.shape: term for term in [*sample.language.columns, *terms] if sample.language.allows(term)}.values())
    values = np.array([sample.values(term) for term in terms])
    units = np.abs(values).max(axis=1)
    costs = np.array([cost_of(term, sample.language.spell(term) or ()) + 3 for term in terms])
    bank = Bank(np.float32(values / units[:, None]).T, costs, terms.__getitem__, units)
    return sums(sample, bank, PLAIN, depth=15, width=2, thrift=2 / len(sample.y))


def ratios(sample: Sample, products: Bank, transform: Transform, outside: Term = ONE) -> list[Term]:
    """`outside * inverse(P / Q)` for sums `P` and `Q`, because `y * Q = P` is linear too."""
    posed = _transformed(sample, transform, outside)
    if posed is None:
        return []
    target, root, finish = posed

    def true_loss(picks: Picks, coefficients: np.ndarray, residual: np.ndarray) -> float:
        below = 1 + sum(c * products.values[:, entry] for (m, entry), c in zip(picks, coefficients, strict=True) if m)
        return float(np.sum((residual / below) ** 2))

    terms, multipliers = [], [root, -target * root]
    for path in pursue(products, target * root, root[None], multipliers, depth=6, width=4, reach=2048, rescore=true_loss):
        above, below = _parts(products, path, 0), add(ONE, *_parts(products, path, 1))
        terms.append(finish(divide(add(*above, Term(float(path.base[0]))), below)))
        terms += [finish(divide(add(*above), below))] if above else []
    return terms


def _parts(products: Bank, path: Path, multiplier: int) -> list[Term]:
    pairs = zip(path.picks, path.coefficients, strict=True)
    return [scale(float(c), products.term(entry)) for (m, entry), c in pairs if m == multiplier]


def _transformed(
    sample: Sample, transform: Transform, outside: Term
) -> tuple[np.ndarray, np.ndarray, Callable[[Term], Term]] | None:
    """The transformed target, its root weights, and the way back; or None where it is mostly undefined."""
    divisor = sample.values(outside)
    if sample.weights @ np.sign(sample.y * divisor) < 0 and transform in POWERS:
        outside, divisor = scale(Exact(-1), outside), -divisor
    inner = sample.y / divisor
    target, root = transform.forward(inner), sample.root_weights * np.abs(divisor / transform.slope(inner))
    is_defined = np.isfinite(target * root)
    if is_defined.mean() < 0.8 or not sample.language.allows(transform.inverse(sample.language.columns[0])):
        return None
    target, root = np.where(is_defined, target, 0), np.where(is_defined, root, 0)
    return target, root, lambda term: multiply(outside, transform.inverse(term))


def plain_factors(sample: Sample, term: Term) -> Term:
    """The factors of a formula whose columns occur nowhere else in it: likely factors of the law too."""
    owned = [columns_of(Term(1.0, (factor,))) for factor in term.factors]
    alone = [
        factor
        for factor, columns in zip(term.factors, owned, strict=True)
        if len(columns) == 1 and type(factor[1]) is Exact and sum(bool(columns & other) for other in owned) == 1
    ]
    return Term(Exact(1), tuple(alone))
