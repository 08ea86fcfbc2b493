"""A grown network: call it, print it, export it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jaxgp.formulas.formula import Formula
from jaxgp.formulas.syntax import quoted
from jaxgp_kernels.quadratics import quadratic

_CACHED_ROWS = 8192


class Unit(NamedTuple):
    """`c0 + c1*a + c2*b + c3*a**2 + c4*b**2 + c5*a*b`. Signals count the columns, then the units."""

    a: int
    b: int
    coefficients: Sequence[float]


@dataclass(frozen=True)
class Network:
    """Columns and target are standardized, and each unit's output is held between `low` and `high`."""

    columns: Sequence[str]
    means: Sequence[float]
    scales: Sequence[float]
    """With `means`, one for each column and then the target's."""
    low: float
    high: float
    units: Sequence[Unit]
    """The last is the output."""

    @property
    def inputs(self) -> list[int]:
        """The columns that the network uses."""
        return sorted({signal for unit in self.units for signal in unit[:2] if signal < len(self.columns)})

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(self.columns[column] for column in self.inputs)

    def __call__(self, used: np.ndarray) -> np.ndarray:
        """Predictions, from rows of the columns in `inputs`."""
        values = np.empty(len(used))
        for first in range(0, len(used), _CACHED_ROWS):
            tile = used[first : first + _CACHED_ROWS].T
            signals = {
                at: (line - self.means[at]) / self.scales[at]
                for at, line in zip(self.inputs, tile, strict=True)
            }
            for at, unit in enumerate(self.units, len(self.columns)):
                signals[at] = output = quadratic(unit.coefficients, signals[unit.a], signals[unit.b]).clip(
                    self.low, self.high
                )
            values[first : first + _CACHED_ROWS] = self.means[-1] + self.scales[-1] * output
        return values

    def equations(self) -> dict[str, Formula]:
        """A formula for each signal in terms of earlier ones, and last for the prediction."""
        mark = "_" * max(
            [len(name) - len(name.rstrip("_")) + 1 for name in self.columns if name[:1] in "zup"] or [0]
        )
        names = [f"z{at}{mark}" for at in range(len(self.columns))] + [
            f"u{at}{mark}" for at in range(len(self.units))
        ]
        texts = {
            names[at]: f"({quoted(self.columns[at])} - {self.means[at]!r})/{self.scales[at]!r}"
            for at in self.inputs
        }
        for name, (a, b, c) in zip(names[len(self.columns) :], self.units, strict=True):
            inner = f"{c[0]!r} + {names[a]}*({c[1]!r} + {c[3]!r}*{names[a]}) + "
            inner += f"{names[b]}*({c[2]!r} + {c[4]!r}*{names[b]} + {c[5]!r}*{names[a]})"
            texts[name] = f"min(max({inner.replace('+ -', '- ')}, {self.low!r}), {self.high!r})"
        texts[f"prediction{mark}"] = f"{self.means[-1]!r} + {self.scales[-1]!r}*{names[-1]}"
        return {name: Formula.parse(text) for name, text in texts.items()}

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
