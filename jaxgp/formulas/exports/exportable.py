"""What a formula and a network share: being called, and being exported."""

import functools
import importlib
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgp.formulas.exports import c, latex, python, spreadsheet
from jaxgp.formulas.exports.chain import Chain, Parameter
from jaxgp.formulas.exports.streaming import Program
from jaxgp_kernels.operators import Operator


def _text(chain: Chain) -> str:
    steps = chain.in_builtins().steps
    return "".join(f"{name} = " * (len(steps) > 1) + f"{step}\n" for name, step in steps.items())


_WRITERS: dict[str, Callable[[Chain], str]] = {
    "text": _text,
    "sympy": python.sympy_source,
    "latex": lambda chain: f"\\[\n{latex.typeset(chain.in_builtins(), None)}\n\\]\n",
    "numpy": python.numpy_source,
    "jax": python.jax_source,
    "torch": python.torch_source,
    "c": c.source,
    "spreadsheet": spreadsheet.source,
}
LANGUAGES = tuple(_WRITERS)


def _apply(operator: Operator, *operands: Any) -> Array:
    # Under `jit`, XLA would turn `log(a**b)` into `b*log(abs(a))`, which is defined in more places.
    return operator.jax(*(lax.optimization_barrier(operands) if operator.name == "log" else operands))


class Exportable:
    columns: Sequence[str]

    def chain(self) -> Chain:
        raise NotImplementedError

    @property
    def variables(self) -> tuple[str, ...]:
        """The columns in use."""
        return tuple([self.columns[at] for at in self._program.inputs])

    def __call__(self, X: Any = None, /, **named: Any) -> np.ndarray:
        """Values in float64, from an array of rows, a data frame, a mapping, or columns given by name."""
        if type(X) is not np.ndarray and (X is None or hasattr(X, "keys") or hasattr(X, "columns")):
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
        return self._program.on_columns([table[name] for name in names], rows)

    def latex(self, digits: int | None = 4) -> str:
        """LaTeX for math mode, with numbers rounded to `digits` significant digits, or in full for None."""
        return latex.typeset(self.chain().inlined(), digits)

    def jax(self) -> tuple[Callable[[Any, Any], Array], np.ndarray]:
        """`function(X, parameters)`, with all the columns in order on `X`'s last axis, and the parameters.

        These are the fitted numbers from left to right, but for whole exponents and pi. They come as a
        NumPy array, which keeps their digits whether or not JAX is in 64-bit mode yet.
        """
        chain, fitted = self.chain().parameterized()

        def function(X: Any, parameters: Any) -> Array:
            X, parameters = jnp.asarray(X, float), jnp.asarray(parameters, float)
            # JAX would clamp an index that is out of range.
            if X.shape[-1:] != (len(chain.columns),):
                raise ValueError(f"Expected rows of {len(chain.columns)} columns, but the shape is {X.shape}")
            if parameters.shape != fitted.shape:
                raise ValueError(f"Expected {len(fitted)} parameters, but the shape is {parameters.shape}")
            values = chain.run(
                lambda at: X[..., at],
                lambda value: parameters[value.place] if isinstance(value, Parameter) else float(value),
                _apply,
            )
            return jnp.broadcast_to(values, X.shape[:-1])

        return function, fitted.copy()

    def torch(self) -> Any:
        """A `torch.nn.Module` in float64, whose one parameter `constants` holds those of `jax`."""
        try:
            importlib.import_module("torch")
        except ImportError as error:
            raise ImportError("A PyTorch module needs PyTorch: pip install torch") from error
        from jaxgp.formulas.exports.torch_module import Model

        return Model(self.chain())

    def export(self, language: str) -> str:
        """Stand-alone source with every digit, in one of `LANGUAGES`."""
        if language not in LANGUAGES:
            raise ValueError(f"Unknown language {language!r}. The languages are: {' '.join(LANGUAGES)}")
        return _WRITERS[language](self.chain())

    @functools.cached_property
    def _program(self) -> Program:
        return Program(self.chain())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_program"}
