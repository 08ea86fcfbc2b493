"""The one table of operators. Evaluation, derivatives, parsing, printing and export all read it.

None is protected: `log` of a negative number is NaN, as it is in NumPy.
"""

import difflib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxgp_kernels.cpu import elementary

Function = Callable[..., Any]


@dataclass(frozen=True, eq=False, repr=False)
class Operator:
    """One operator, in each of the languages that a formula is run in."""

    name: str
    arity: int
    jax: Function
    numpy: Function
    sympy: Function
    """Takes the `sympy` module, which is slow to import, and then the operands."""
    tile: Function | None = None
    """A faster stand-in for `jax` on one tile of rows on a CPU."""
    aliases: tuple[str, ...] = ()
    definition: tuple[Any, ...] | None = None
    """A user's operator in built-in ones, if it can be written so: nodes whose integers are operands."""
    recipe: tuple[Function, tuple] | None = None
    """The call that makes a user's operator again."""

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Function, tuple]:
        return self.recipe or (operator_named, (self.name,))


def _arccot(module: Any) -> Function:
    return lambda x: module.arctan(module.divide(1, x))


_TABLE = (
    Operator("+", 2, jnp.add, np.add, lambda _, a, b: a + b, aliases=("add",)),
    Operator("-", 2, jnp.subtract, np.subtract, lambda _, a, b: a - b, aliases=("sub",)),
    Operator("*", 2, jnp.multiply, np.multiply, lambda _, a, b: a * b, aliases=("mul",)),
    Operator("/", 2, jnp.divide, np.divide, lambda _, a, b: a / b, aliases=("div",)),
    Operator("pow", 2, jnp.power, np.power, lambda _, a, b: a**b, elementary.power, ("**", "^")),
    Operator("neg", 1, jnp.negative, np.negative, lambda _, a: -a),
    Operator("abs", 1, jnp.abs, np.abs, lambda s, a: s.Abs(a), aliases=("Abs",)),
    Operator("square", 1, jnp.square, np.square, lambda _, a: a**2),
    Operator("sqrt", 1, jnp.sqrt, np.sqrt, lambda s, a: s.sqrt(a)),
    Operator("exp", 1, jnp.exp, np.exp, lambda s, a: s.exp(a), elementary.exp),
    Operator("log", 1, jnp.log, np.log, lambda s, a: s.log(a), elementary.log, ("ln",)),
    Operator("sin", 1, jnp.sin, np.sin, lambda s, a: s.sin(a), elementary.sin),
    Operator("cos", 1, jnp.cos, np.cos, lambda s, a: s.cos(a), elementary.cos),
    Operator("tan", 1, jnp.tan, np.tan, lambda s, a: s.tan(a), elementary.tan),
    Operator("tanh", 1, jnp.tanh, np.tanh, lambda s, a: s.tanh(a)),
    Operator("arcsin", 1, jnp.arcsin, np.arcsin, lambda s, a: s.asin(a), elementary.arcsin, ("asin",)),
    Operator("arccos", 1, jnp.arccos, np.arccos, lambda s, a: s.acos(a), elementary.arccos, ("acos",)),
    Operator("arctan", 1, jnp.arctan, np.arctan, lambda s, a: s.atan(a), elementary.arctan, ("atan",)),
    Operator("arccot", 1, _arccot(jnp), _arccot(np), lambda s, a: s.acot(a), elementary.arccot, ("acot",)),
    Operator("minimum", 2, jnp.minimum, np.minimum, lambda s, a, b: s.Min(a, b), aliases=("min", "Min")),
    Operator("maximum", 2, jnp.maximum, np.maximum, lambda s, a, b: s.Max(a, b), aliases=("max", "Max")),
)
OPERATORS = {operator.name: operator for operator in _TABLE}
SPELLINGS = {name: operator for operator in _TABLE for name in (operator.name, *operator.aliases)}


def operator_named(name: str, own: Iterable[Operator] = ()) -> Operator:
    """A built-in operator, or one of a user's `own`."""
    known = {operator.name: operator for operator in own}
    if name not in SPELLINGS and name not in known:
        close = difflib.get_close_matches(str(name).lower(), SPELLINGS | known, n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise ValueError(f"Unknown operator {name!r}.{hint} The operators are: {' '.join(OPERATORS | known)}")
    return SPELLINGS.get(name) or known[name]


def operators_named(names: str | Iterable[str]) -> tuple[Operator, ...]:
    """Operators from a list of names or one string of them, in table order, so equal sets compile once."""
    if isinstance(names, str):
        names = names.replace(",", " ").split()
    if not isinstance(names, Iterable):
        raise ValueError(f"operators must be a list of names or one string of them, not {names!r}")
    chosen = {operator_named(name) for name in names}
    if not chosen:
        raise ValueError(f"No operators were given. The operators are: {' '.join(OPERATORS)}")
    return tuple(operator for operator in _TABLE if operator in chosen)
