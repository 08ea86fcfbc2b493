"""A grown network: call it, print it, export it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from jaxgp.formulas.chain import Chain
from jaxgp.formulas.expression import Expression
from jaxgp.formulas.formula import Formula
from jaxgp.formulas.nodes import Exact, Node
from jaxgp_kernels.operators import operator_named

_ADD, _SUBTRACT, _TIMES, _DIVIDE, _MIN, _MAX = map(operator_named, ["+", "-", "*", "/", "min", "max"])


class Unit(NamedTuple):
    """`c0 + c1*a + c2*b + c3*a**2 + c4*b**2 + c5*a*b`. Signals count the columns, then the units."""

    a: int
    b: int
    coefficients: Sequence[float]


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
    """The last is the output."""
    column_numbers: Sequence[int] | None = None
    digits: Sequence[int] | None = None

    @property
    def inputs(self) -> list[int]:
        """The columns that the network uses."""
        return sorted({signal for unit in self.units for signal in unit[:2] if signal < len(self.columns)})

    def equations(self) -> dict[str, Formula]:
        """A formula for each signal in terms of earlier ones, and last for the prediction."""
        chain = self.chain()
        return {
            name: Formula(step, chain.names).without_unused_columns() for name, step in chain.steps.items()
        }

    def chain(self) -> Chain:
        """Only the units' coefficients count as fitted: the scaling and the bounds are exact."""
        count, inputs = len(self.columns), self.inputs
        names = [*(f"z{at}" for at in inputs), *(f"u{at}" for at in range(len(self.units))), "prediction"]
        while not set(names).isdisjoint(self.columns):
            names = [name + "_" for name in names]
        place = {
            signal: at for at, signal in enumerate([*inputs, *range(count, count + len(self.units))], count)
        }
        steps = [(_DIVIDE, *_plus(at, Exact(-self.means[at])), Exact(self.scales[at])) for at in inputs]
        for unit in self.units:
            a, b, c = place[unit.a], place[unit.b], [float(value) for value in unit.coefficients]
            with_a = _TIMES, a, *_plus(c[1], c[3], a)
            with_b = _TIMES, b, *_plus(_plus(c[2], c[4], b), c[5], a)
            steps.append((_MIN, _MAX, _ADD, _ADD, c[0], *with_a, *with_b, Exact(self.low), Exact(self.high)))
        steps.append(_plus(Exact(self.means[-1]), Exact(self.scales[-1]), count + len(steps) - 1))
        return Chain(tuple(self.columns), dict(zip(names, steps, strict=True)), self.column_numbers)

    def sympy(self) -> Any:
        """One nested expression, in which each unit is a shared object and nothing is multiplied out."""
        import sympy

        known: dict[Any, Any] = {}
        with sympy.evaluate(False):
            for name, formula in self.equations().items():
                known[sympy.Symbol(name)] = expression = formula.sympy().xreplace(known)
        return expression

    def __str__(self) -> str:
        return "\n".join(f"{name} = {formula}" for name, formula in self.equations().items())


def _plus(first: Node | tuple[Node, ...], number: float, signal: int | None = None) -> tuple[Node, ...]:
    """The nodes of `first + number*signal`, with a minus sign if the number is negative."""
    size = type(number)(abs(number))
    term = (size,) if signal is None else (_TIMES, size, signal)
    return _ADD if number >= 0 else _SUBTRACT, *(first if isinstance(first, tuple) else (first,)), *term
