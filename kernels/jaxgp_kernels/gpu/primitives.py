"""Composes the primitives that Mosaic GPU lacks, wherever an operator, a slope or a loss uses one."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend import core

from jaxgp_kernels.cpu import elementary


def _log1p(x: Array) -> Array:
    """The quotient undoes the rounding of `1 + x`."""
    rounded = 1 + x
    return jnp.where((rounded == 1) | (x == jnp.inf), x, jnp.log(rounded) * (x / (rounded - 1)))


def _power(base: Array, exponent: Any) -> Array:
    base, exponent = jnp.broadcast_arrays(base, jnp.asarray(exponent, base.dtype))
    return elementary.power(base, exponent, jnp.exp, jnp.log)


def _small_power(x: Array, exponent: int) -> Array:
    size = math.prod([x] * abs(exponent), start=jnp.ones_like(x))
    return 1 / size if exponent < 0 else size


def _leg(x: Array) -> Array:
    return jnp.sqrt((1 - x) * (1 + x))


_COMPOSED: dict[core.Primitive, Callable[..., Array]] = {
    lax.pow_p: _power,
    lax.tan_p: lambda x: jnp.sin(x) / jnp.cos(x),
    lax.atan_p: lambda x: lax.atan2(x, jnp.ones_like(x)),
    lax.asin_p: lambda x: lax.atan2(x, _leg(x)),
    lax.acos_p: lambda x: lax.atan2(_leg(x), x),
    lax.log1p_p: _log1p,
    lax.expm1_p: lambda x: jnp.tanh(x / 2) * (jnp.exp(x) + 1),
    lax.logistic_p: lambda x: 1 / (1 + jnp.exp(-x)),
    lax.is_finite_p: lambda x: jnp.abs(x) < jnp.inf,
    core.primitives.add_jaxvals_p: lax.add,
}
_CALLS = {core.primitives.jit_p: "jaxpr", core.primitives.custom_jvp_call_p: "call_jaxpr"}
"""Primitives that only wrap a program, and the parameter that holds it."""


def composed(function: Callable[..., Any], *arguments: Any) -> Any:
    """`function(*arguments)` in Mosaic's own primitives. Derivatives must be taken inside `function`."""
    program, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
    return jax.tree.unflatten(jax.tree.structure(shapes), _evaluate(program, jax.tree.leaves(arguments)))


def _evaluate(program: core.ClosedJaxpr, arguments: list[Any]) -> list[Any]:
    jaxpr = program.jaxpr
    known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*program.consts, *arguments], strict=True))

    def value(atom: Any) -> Any:
        return atom.val if isinstance(atom, core.Literal) else known[atom]

    for equation in jaxpr.eqns:
        primitive, operands = equation.primitive, [value(atom) for atom in equation.invars]
        if primitive in _COMPOSED:
            results = composed(_COMPOSED[primitive], *operands)
        elif primitive is lax.integer_pow_p and equation.params["y"] < 2:
            results = _small_power(operands[0], equation.params["y"])
        elif primitive in _CALLS:
            results = _evaluate(equation.params[_CALLS[primitive]], operands)
        else:
            results = primitive.bind(*operands, **primitive.get_bind_params(equation.params))
        known.update(zip(equation.outvars, jax.tree.leaves(results), strict=True))
    return [value(atom) for atom in jaxpr.outvars]
