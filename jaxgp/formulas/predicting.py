"""A chain as a flat list of NumPy calls, run on as many rows at a time as stay in the cache."""

import operator as arithmetic
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxgp.formulas.chain import Chain
from jaxgp_kernels.operators import Operator

CHUNK = 8192
_SIGNS: dict[str, Callable[..., Any]] = {
    "+": arithmetic.add,
    "-": arithmetic.sub,
    "*": arithmetic.mul,
    "/": arithmetic.truediv,
    "neg": arithmetic.neg,
    "square": lambda a: a * a,
}
"""The same values as the ufuncs, and far quicker on the scalars of a single row."""


class Program:
    def __init__(self, chain: Chain) -> None:
        self.inputs = chain.inputs
        self._slots: list[Any] = []
        """The numbers, and room for the inputs, which come first, and for results."""
        self._calls: list[tuple[Callable[..., Any], int, int | None, int]] = []
        self._last_ufunc: np.ufunc | None = None
        temporary: set[int] = set()

        def slot(value: float | None = None) -> int:
            self._slots.append(None if value is None else np.float64(value))
            return len(self._slots) - 1

        def apply(operator: Operator, a: int, b: int | None = None) -> int:
            result = a if a in temporary else b if b in temporary else slot()
            temporary.add(result)
            self._calls.append((_SIGNS.get(operator.name, operator.numpy), a, b, result))
            self._last_ufunc = operator.numpy if isinstance(operator.numpy, np.ufunc) else None
            return result

        def store(_: str, result: int) -> int:
            temporary.discard(result)
            return result

        self._result = chain.run(lambda _: slot(), slot, apply, store)

    @np.errstate(all="ignore")
    def on_rows(self, X: np.ndarray, places: Sequence[int]) -> np.ndarray:
        """Values from a table whose columns at `places` are the inputs."""
        if len(X) != 1:
            return self._streamed([X[:, at] for at in places], len(X))
        values, slots = np.empty(1), self._slots.copy()
        row = X[0].astype(np.float64, copy=False)
        for slot, at in enumerate(places):
            slots[slot] = row[at]
        values[0] = _run(self._calls, slots)[self._result]
        return values

    @np.errstate(all="ignore")
    def on_columns(self, columns: Sequence[Any], shape: tuple[int, ...]) -> Any:
        """Values from inputs that broadcast with each other and with `shape`."""
        arrays = [np.asarray(column) for column in columns]
        if shapes := {array.shape for array in arrays} - {shape}:
            shape = np.broadcast_shapes(shape, *shapes)
            arrays = [array if array.shape == shape else np.broadcast_to(array, shape) for array in arrays]
        values = self._streamed([array.reshape(-1) for array in arrays], int(np.prod(shape)))
        return values.reshape(shape)[()]

    def _streamed(self, columns: list[np.ndarray], rows: int) -> np.ndarray:
        values, slots = np.empty(rows), self._slots.copy()
        for first in range(0, rows, CHUNK):
            chunk = slice(first, first + CHUNK)
            slots[: len(columns)] = [column[chunk].astype(np.float64, copy=False) for column in columns]
            if self._last_ufunc is None:
                values[chunk] = _run(self._calls, slots)[self._result]
            else:  # it writes in place, which saves a pass
                _run(self._calls[:-1], slots)
                operands = [slots[at] for at in self._calls[-1][1:3] if at is not None]
                self._last_ufunc(*operands, out=values[chunk])
        return values


def _run(calls: list[tuple[Callable[..., Any], int, int | None, int]], slots: list[Any]) -> list[Any]:
    for function, a, b, result in calls:
        slots[result] = function(slots[a]) if b is None else function(slots[a], slots[b])
    return slots
