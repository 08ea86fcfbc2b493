"""What a formula and a network share: being called, and being exported."""

import functools
import importlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax import Array

from jaxgp.formulas import exports
from jaxgp.formulas.chain import Chain, has_integer_labels
from jaxgp.formulas.digits import Digits, digits_anywhere, numbers_of
from jaxgp.formulas.exports.jax_function import jax_function
from jaxgp.formulas.exports.latex import typeset
from jaxgp.formulas.predicting import Program
lazy from jaxgp.formulas.exports.torch_module import Model


class Expression:
    columns: Sequence[str]
    digits: Sequence[int] | None

    def chain(self) -> Chain:
        raise NotImplementedError

    @property
    def variables(self) -> tuple[str, ...]:
        """The columns in use."""
        return tuple([self.columns[at] for at in self._program.inputs])

    def __call__(self, X: Any = None, /, **named: Any) -> np.ndarray:
        """Values in float64, from an array of rows, a data frame, a mapping, or columns given by name."""
        if type(X) is not np.ndarray:
            if has_integer_labels(X):
                X = self.chain().as_rows(X)
            elif X is None or hasattr(X, "keys") or hasattr(X, "columns"):
                return self._by_name(named if X is None else X)
        X, program = np.asarray(X), self._program
        if X.ndim != 2 or X.shape[1] < len(self.columns):
            raise ValueError(f"Expected rows of {len(self.columns)} columns, but the shape is {X.shape}")
        return program.on_rows(X, program.inputs)

    def _by_name(self, table: Any) -> np.ndarray:
        names = self.variables
        if missing := [name for name in names if name not in table]:
            raise ValueError(f"The formula needs the column {missing[0]!r}")
        rows = getattr(table, "shape", ())[:-1]  # a series is a single row
        if not names and not hasattr(table, "shape"):
            rows = np.broadcast_shapes(*(np.shape(table[name]) for name in table))
        return self._program.on_columns([table[name] for name in names], rows)

    def latex(self, digits: int | str | None = "auto") -> str:
        """LaTeX for math mode. "auto" shows as many significant digits as keep the values, and None all."""
        return typeset(self.chain().inlined(), self.shown_digits() if digits == "auto" else digits)

    def known_digits(self) -> Sequence[int] | None:
        """The counts that were found on the fitted rows, if any."""
        return self.digits

    def shown_digits(self) -> Digits:
        """For each number, how many significant digits keep the values."""
        chain = self.chain()
        return dict(zip(numbers_of(chain), self.known_digits() or digits_anywhere(chain), strict=True))

    def jax(self) -> tuple[Callable[[Any, Any], Array], np.ndarray]:
        """`function(X, parameters)`, with all the columns in order on `X`'s last axis, and the parameters.

        These are the fitted numbers from left to right, but for whole exponents and pi. They come as a
        NumPy array, which keeps their digits whether or not JAX is in 64-bit mode yet.
        """
        return jax_function(self.chain())

    def torch(self) -> Any:
        """A `torch.nn.Module` in float64, whose one parameter `constants` holds those of `jax`."""
        try:
            importlib.import_module("torch")
        except ImportError as error:
            raise ImportError("A PyTorch module needs PyTorch: pip install torch") from error
        return Model(self.chain())

    def export(self, language: str) -> str:
        """Stand-alone source with every digit, in one of `exports.LANGUAGES`."""
        return exports.source(self.chain(), language)

    @functools.cached_property
    def _program(self) -> Program:
        return Program(self.chain())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_program"}
