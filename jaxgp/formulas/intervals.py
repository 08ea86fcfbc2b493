"""Interval arithmetic: bounds on a formula and its slopes over many boxes at once.

Bounds are computed in float64 as the formula is, so an operand may be infinite, as `1/x` is at 0.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxgp.formulas.nodes import Node, fold
from jaxgp_kernels.operators import OPERATORS, Operator

Interval = Float[np.ndarray, "2 #columns #boxes"]
"""Lower bounds, then upper ones."""
Boxes = Float[np.ndarray, "2 columns boxes"]


class Enclosure(NamedTuple):
    values: Interval
    """NaN where the formula may be undefined."""
    slopes: Interval | None
    """Along each of the columns asked for; None if it uses none of them."""


@np.errstate(all="ignore")
def enclose(nodes: Sequence[Node], boxes: Boxes, along: Sequence[int] = ()) -> Enclosure:
    """By forward differentiation. The formula has only built-in operators."""
    sums = np.zeros((1, boxes.shape[2]))

    def column(index: int) -> Enclosure:
        unit = np.tile(np.equal(along, index)[:, None], (2, 1, 1)) * 1.0 if index in along else None
        return Enclosure(boxes[:, index, None], unit)

    def apply(operator: Operator, *operands: Enclosure) -> Enclosure:
        inner, slopes = [operand.values for operand in operands], None
        values = _VALUES[operator.name](*inner)
        np.minimum(sums, values[0] + values[1], out=sums)  # NaN also from -inf to inf, which may hide one
        for operand, rule in zip(operands, _SLOPES[operator.name], strict=True):
            if operand.slopes is not None:
                part = rule(operand.slopes, values, *inner)
                slopes = part if slopes is None else slopes + part
        return Enclosure(values, slopes)

    values, slopes = fold(nodes, column, lambda number: Enclosure(np.full((2, 1, 1), number), None), apply)
    return Enclosure(np.where(np.isnan(sums), np.nan, values), slopes)


def _hull(corners: np.ndarray, least: Any = np.minimum, greatest: Any = np.maximum) -> Interval:
    corners = corners.reshape(-1, *corners.shape[-2:])
    return np.array([least.reduce(corners), greatest.reduce(corners)])


def _times(a: Interval, b: Interval) -> Interval:
    return _hull(a[:, None] * b)


def _chained(slopes: Interval, factor: Interval) -> Interval:
    """A product that passes over 0 times infinity, which a slope is only at the very end of a box."""
    return _hull(slopes[:, None] * factor, np.fmin, np.fmax)


def _of_one_sign(a: Interval) -> Interval:
    return np.where(np.signbit(a[0]) == np.signbit(a[1]), a, np.nan)


def _inverse(a: Interval) -> Interval:
    return 1 / _of_one_sign(a)[::-1]


def _size(a: Interval) -> Interval:
    return np.array([np.maximum(np.maximum(a[0], -a[1]), 0) + 0.0, np.maximum(a[1], -a[0])])


def _power(a: Interval, b: Interval) -> Interval:
    exponent = b.flat[0]
    if not (exponent.is_integer() and (b == exponent).all()):
        return _hull(np.where(a[0] >= 0, a[:, None] ** b, np.nan))
    return _hull((_size(a) if exponent % 2 == 0 else _of_one_sign(a) if exponent < 0 else a) ** exponent)


def _wave(function: Callable[..., Any], crest: float) -> Callable[[Interval], Interval]:
    def bounds(a: Interval) -> Interval:
        ends, turns = _hull(function(a)), (a - crest) / (2 * np.pi)
        has_trough, has_crest = (np.floor(turns[1] - at) >= turns[0] - at for at in (0.5, 0))
        return np.array([np.where(has_trough, -1, ends[0]), np.where(has_crest, 1, ends[1])]) + 0 * ends

    return bounds


def _tan(a: Interval) -> Interval:
    return np.where((a[1] - a[0] < 3) & ((ends := np.tan(a))[0] <= ends[1]), ends, np.nan)


def _is_above(a: Interval, b: Interval) -> Interval:
    return (a > b[::-1]) * 1.0


_sin, _cos = _wave(np.sin, np.pi / 2), _wave(np.cos, 0)
_RISING = ("+", "sqrt", "exp", "log", "tanh", "arcsin", "arctan", "minimum", "maximum")
_VALUES: dict[str, Callable[..., Interval]] = {
    **{name: OPERATORS[name].numpy for name in _RISING},
    "-": lambda a, b: a - b[::-1],
    "*": _times,
    "/": lambda a, b: _hull(a[:, None] / _of_one_sign(b)),
    "pow": _power,
    "neg": lambda a: -a[::-1],
    "abs": _size,
    "square": lambda a: _size(a) ** 2,
    "sin": _sin,
    "cos": _cos,
    "tan": _tan,
    "arccos": lambda a: np.arccos(a[::-1]),
    "arccot": lambda a: np.arctan(_inverse(a)),
}


def _by(partial: Callable[..., Interval]) -> Callable[..., Interval]:
    return lambda slopes, *values: _chained(slopes, partial(*values))


_SLOPES: dict[str, tuple[Callable[..., Interval], ...]] = {
    "+": (lambda slopes, *_: slopes,) * 2,
    "-": (lambda slopes, *_: slopes, lambda slopes, *_: -slopes[::-1]),
    "*": (_by(lambda _, a, b: b), _by(lambda _, a, b: a)),
    "/": (_by(lambda _, a, b: 1 / b), _by(lambda value, a, b: _chained(-value, 1 / b))),
    "pow": (
        _by(lambda _, a, b: _chained(b, _power(a, b - 1))),
        _by(lambda value, a, b: _chained(value, np.log(a))),
    ),
    "neg": (lambda slopes, *_: -slopes[::-1],),
    "abs": (_by(lambda _, a: np.array([2.0 * (a[0] >= 0) - 1, 2.0 * (a[1] > 0) - 1])),),
    "square": (_by(lambda _, a: 2 * a),),
    "sqrt": (_by(lambda value, a: 0.5 / np.abs(value)),),
    "exp": (_by(lambda value, a: value),),
    "log": (_by(lambda _, a: 1 / np.abs(a)),),
    "sin": (_by(lambda _, a: _cos(a)),),
    "cos": (_by(lambda _, a: -_sin(a)),),
    "tan": (_by(lambda value, a: 1 + _size(value) ** 2),),
    "tanh": (_by(lambda value, a: 1 - _size(value) ** 2),),
    "arcsin": (_by(lambda _, a: (1 - _size(a) ** 2) ** -0.5),),
    "arccos": (_by(lambda _, a: -((1 - _size(a) ** 2) ** -0.5)),),
    "arctan": (_by(lambda _, a: 1 / (1 + _size(a) ** 2)),),
    "arccot": (_by(lambda _, a: -1 / (1 + _size(a) ** 2)),),
    "minimum": (_by(lambda _, a, b: _is_above(b, a)), _by(lambda _, a, b: _is_above(a, b))),
    "maximum": (_by(lambda _, a, b: _is_above(a, b)), _by(lambda _, a, b: _is_above(b, a))),
}
"""For each operand, its share of the slopes, from `(its slopes, value, *operands)`."""
