"""Functions under which a target may be a plain sum, as `1/y` is for resistors and `y**2` for distances."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from jaxgp.formulas.algebra.arithmetic import call, multiply, power, scale
from jaxgp.formulas.algebra.terms import MINUS, ONE, Term
from jaxgp.formulas.nodes import Exact
from jaxgp.search.sample import Sample
from jaxgp_kernels.operators import OPERATORS


class Transform(NamedTuple):
    forward: Callable[[np.ndarray], np.ndarray]
    slope: Callable[[np.ndarray], np.ndarray]
    inverse: Callable[[Term], Term]
    domain: tuple[float, float] | None = None
    """Where the target must lie, for a transform that depends on its scale."""


def _to_the(exponent: float) -> Transform:
    return Transform(
        lambda y: y**exponent, lambda y: y ** (exponent - 1), lambda t: power(t, Exact(1 / exponent))
    )


def _under(name: str) -> Callable[[Term], Term]:
    return lambda term: call(OPERATORS[name], term)


PLAIN, SQUARE, LOGARITHM = _to_the(1), _to_the(2), Transform(np.log, np.reciprocal, _under("exp"))
POWERS = PLAIN, _to_the(-1), SQUARE, _to_the(-2), _to_the(0.5), LOGARITHM
TRANSFORMS = (
    *POWERS,
    Transform(np.sin, np.cos, _under("arcsin"), (-np.pi / 2, np.pi / 2)),
    Transform(np.cos, np.sin, _under("arccos"), (0, np.pi)),
    Transform(np.tan, lambda y: np.cos(y) ** -2, _under("arctan"), (-np.pi / 2, np.pi / 2)),
    Transform(np.arctanh, lambda y: 1 / (1 - y * y), _under("tanh"), (-1, 1)),
    Transform(np.exp, np.exp, _under("log"), (-20, 20)),
)


class Target(NamedTuple):
    """`transform(y / outside)`, with root weights under which its errors count as they would on `y`."""

    values: np.ndarray
    root: np.ndarray
    finish: Callable[[Term], Term]
    """From a formula for these values to one for `y`."""

    def on(self, rows: np.ndarray) -> Target:
        return Target(self.values[rows], self.root[rows], self.finish)


def targets(sample: Sample, transforms: Iterable[Transform], outside: Term = ONE) -> list[Target]:
    """A target for each transform that the table and the operators allow."""
    return list(filter(None, (_target(sample, transform, outside) for transform in transforms)))


def _target(sample: Sample, transform: Transform, outside: Term) -> Target | None:
    divisor = sample.values(outside)
    if transform.domain is None and sample.root_weights**2 @ np.sign(sample.y * divisor) < 0:
        outside, divisor = scale(MINUS, outside), -divisor
    inner = sample.y / divisor
    if transform.domain and (
        outside.factors or inner.min() < transform.domain[0] or inner.max() > transform.domain[1]
    ):
        return None
    values, root = transform.forward(inner), sample.root_weights * np.abs(divisor / transform.slope(inner))
    is_defined = np.isfinite(values * root)
    if is_defined.mean() < 0.8 or not sample.grammar.spell(transform.inverse(sample.grammar.columns[0])):
        return None
    return Target(
        np.where(is_defined, values, 0),
        np.where(is_defined, root, 0),
        lambda t: multiply(outside, transform.inverse(t)),
    )
