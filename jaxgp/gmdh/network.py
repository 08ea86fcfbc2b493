"""A grown network: call it, print it, export it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from jaxgp.formulas.chain import Chain
from jaxgp.formulas.digits import digits_on_rows
from jaxgp.formulas.expression import Expression
from jaxgp.formulas.formula import Formula
from jaxgp.formulas.nodes import Exact, Node, Nodes
from jaxgp_kernels.operators import operator_named
lazy from jaxgp.formulas.exports.nested import nested

_ADD, _SUBTRACT, _TIMES, _DIVIDE, _MIN, _MAX, _ABS = map(
    operator_named, ["+", "-", "*", "/", "min", "max", "abs"]
)
LINEAR = -1
"""The linear model's number as a signal."""
FADE = 5
"""The correction is gone once a signal is a fifth farther from the middle of its range than the ends are."""


class Unit(NamedTuple):
    """`c0 + c1*a + c2*b + c3*a**2 + c4*b**2 + c5*a*b`. Signals count the columns, then the units."""

    a: int
    b: int
    coefficients: Sequence[float]


class Trend(NamedTuple):
    """A linear model in all the columns, and how far the last unit may correct it."""

    intercept: float
    slopes: Sequence[float]
    share: float = 0.0
    """How much of the correction is applied."""
    limits: Sequence[float] = (0.0, 0.0)
    """The least and the greatest correction."""
    ranges: Sequence[Sequence[float]] = ()
    """Of each column and then of the linear model. Outside them the correction fades."""


@dataclass(frozen=True)
class Network(Expression):
    """Columns and target are standardized, and each unit's output is held between `low` and `high`."""

    columns: Sequence[str]
    means: Sequence[float]
    scales: Sequence[float]
    """With `means`, one for each column and then the target's."""
    low: float
    high: float
    units: Sequence[Unit]
    """The last is the output. There are none where the trend needs no correction."""
    trend: Trend | None = None
    """None in a network from 0.1 or 0.2."""
    column_numbers: Sequence[int] | None = None
    digits: Sequence[int] | None = field(default=None, compare=False)
    sample: tuple[np.ndarray, np.ndarray] | None = field(default=None, compare=False, repr=False)
    """A few of the fitted rows, to count `digits` on when needed: that takes longer than the fit."""

    def known_digits(self) -> Sequence[int] | None:
        return self.digits if self.sample is None else digits_on_rows(self.chain(), *self.sample)

    def equations(self) -> dict[str, Formula]:
        """A formula for each signal in terms of earlier ones, and last for the prediction."""
        chain = self.chain()
        names = chain.names
        return {name: Formula(step, names).without_unused_columns() for name, step in chain.steps.items()}

    def chain(self) -> Chain:
        """Only the slopes and the units' coefficients count as fitted: scales and bounds are exact."""
        count, trend, steps = len(self.columns), self.trend, dict[str, Nodes]()

        def step(name: str, *nodes: Node) -> int:
            steps[name] = nodes
            return count + len(steps) - 1

        paired = {signal for unit in self.units for signal in unit[:2] if 0 <= signal < count}
        slopes = {at: slope for at, slope in enumerate(trend.slopes if trend else ()) if slope}
        place = {
            at: step(f"z{at}", _DIVIDE, *_plus(at, Exact(-self.means[at])), Exact(self.scales[at]))
            for at in sorted(paired | slopes.keys())
        }
        if trend:
            place[LINEAR] = step("linear", *_sum(trend.intercept, {place[at]: s for at, s in slopes.items()}))
        for at, unit in enumerate(self.units):
            a, b, c = place[unit.a], place[unit.b], [float(value) for value in unit.coefficients]
            with_a = _TIMES, a, *_plus(c[1], c[3], a)
            with_b = _TIMES, b, *_plus(_plus(c[2], c[4], b), c[5], a)
            quadratic = _ADD, _ADD, c[0], *with_a, *with_b
            place[count + at] = step(f"u{at}", *_clipped(quadratic, self.low, self.high))
        output: Nodes = (count + len(steps) - 1,)
        if trend and self.units:
            correction = step("correction", *_clipped((_SUBTRACT, *output, place[LINEAR]), *trend.limits))
            distance = step(
                "distance", *_distance({place[at]: trend.ranges[at] for at in [*sorted(paired), LINEAR]})
            )
            fading = _plus(Exact(FADE + 1), Exact(-FADE), distance)
            trust = step("trust", _TIMES, Exact(trend.share), *_clipped(fading, 0, 1))
            output = _ADD, place[LINEAR], _TIMES, trust, correction
        step("prediction", _ADD, Exact(self.means[-1]), _TIMES, Exact(self.scales[-1]), *output)
        while not steps.keys().isdisjoint(self.columns):
            steps = {name + "_": nodes for name, nodes in steps.items()}
        return Chain(tuple(self.columns), steps, self.column_numbers)

    def sympy(self) -> Any:
        """One nested expression, in which each unit is a shared object. A long one prints as equations."""
        return nested(self.equations())

    def __str__(self) -> str:
        return "\n".join(f"{name} = {formula}" for name, formula in self.equations().items())

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"digits": self.known_digits(), "sample": None}


def _plus(first: Node | Nodes, number: float, signal: int | None = None) -> Nodes:
    """The nodes of `first + number*signal`, with a minus sign if the number is negative."""
    size = type(number)(abs(number))
    term = (size,) if signal is None else (_TIMES, size, signal)
    return _ADD if number >= 0 else _SUBTRACT, *(first if isinstance(first, tuple) else (first,)), *term


def _sum(intercept: float, slopes: dict[int, float]) -> Nodes:
    terms = list(slopes.items())
    nodes: Nodes = (intercept,) if intercept or not terms else (_TIMES, *terms.pop(0)[::-1])
    for signal, slope in terms:
        nodes = _plus(nodes, slope, signal)
    return nodes


def _clipped(nodes: Nodes, low: float, high: float) -> Nodes:
    return _MIN, _MAX, *nodes, Exact(low), Exact(high)


def _distance(ranges: dict[int, Sequence[float]]) -> Nodes:
    """How far the farthest signal is from the middle of its range, where the ends are at 1."""
    each = [
        (_DIVIDE, _ABS, *_plus(signal, Exact(-(low + high) / 2)), Exact((high - low) / 2 or 1))
        for signal, (low, high) in ranges.items()
    ]
    return *[_MAX] * (len(each) - 1), *(node for nodes in each for node in nodes)
