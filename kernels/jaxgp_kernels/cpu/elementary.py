"""Elementary functions of one tile, as polynomials that vectorise.

XLA calls the C library row by row for these, which is 5 to 30 times slower. Each is a Taylor series
on a reduced range, with as many terms as the precision of the tile needs.
"""

import math
from collections.abc import Callable
from fractions import Fraction

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxgp_kernels.cpu.loops import total

_PI = Fraction("3.1415926535897932384626433832795028841971693993751")


def _odd_series(x: Array, coefficient: Callable[[int], float], reach: float) -> Array:
    """`x + Σ coefficient(k) x^(2k+1)` to working precision, for `|x| <= reach`."""
    last = 1
    while abs(coefficient(last + 1)) * reach ** (2 * last + 2) > jnp.finfo(x.dtype).eps / 2:
        last += 1
    square, tail = x * x, jnp.full_like(x, coefficient(last))
    for k in range(last - 1, 0, -1):
        tail = tail * square + coefficient(k)
    return x + x * square * tail


def _sine(x: Array, phase: float, from_library: Callable[[Array], Array]) -> Array:
    """`sin(x + phase·π)`. π is taken off in pieces short enough to multiply without rounding."""
    bits = jnp.finfo(x.dtype).nmant // 2
    high = Fraction(round(_PI * 2 ** (bits - 2)), 2 ** (bits - 2))
    middle = Fraction(round((_PI - high) * 2 ** (2 * bits - 2)), 2 ** (2 * bits - 2))

    def from_series(x: Array) -> Array:
        turns = jnp.rint(x * (1 / math.pi) + phase)
        for piece in (high, middle, _PI - high - middle):
            x = x - (turns - phase) * float(piece)
        value = _odd_series(x, lambda k: (-1) ** k / math.factorial(2 * k + 1), math.pi / 2)
        return jnp.where(turns.astype(jnp.int32) & 1, -value, value)

    too_large = total(jnp.where(jnp.abs(x) > 2.0 ** (bits + 2), jnp.ones_like(x), 0))
    return lax.cond(too_large > 0, from_library, from_series, x)


@jax.jit
def sin(x: Array) -> Array:
    return _sine(x, 0.0, jnp.sin)


@jax.jit
def cos(x: Array) -> Array:
    return _sine(x, 0.5, jnp.cos)


@jax.jit
def tan(x: Array) -> Array:
    return sin(x) / cos(x)


@jax.jit
def log(x: Array) -> Array:
    if x.dtype != jnp.float64:
        return jnp.log(x)  # XLA's own is vectorised in single precision
    bits = lax.bitcast_convert_type(x, jnp.int64)
    exponent = (bits - lax.bitcast_convert_type(math.sqrt(0.5), jnp.int64)) >> 52
    mantissa = lax.bitcast_convert_type(bits - (exponent << 52), jnp.float64)
    half = _odd_series((mantissa - 1) / (mantissa + 1), lambda k: 1 / (2 * k + 1), 3 - math.sqrt(8))
    value = exponent.astype(jnp.int32) * math.log(2) + 2 * half
    return jnp.where(x > 0, jnp.where(x < jnp.inf, value, x), jnp.where(x == 0, -jnp.inf, jnp.nan))


@jax.jit
def arctan(x: Array) -> Array:
    size, reach = jnp.abs(x), math.tan(math.pi / 8)
    near, far = size <= reach, size > 1 / reach
    tangent = jnp.where(near, size, jnp.where(far, -1, size - 1))
    tangent /= jnp.where(near, 1, jnp.where(far, size, size + 1))
    angle = _odd_series(tangent, lambda k: (-1) ** k / (2 * k + 1), reach)
    angle += jnp.where(near, 0, jnp.where(far, math.pi / 2, math.pi / 4))
    return jnp.where(x < 0, -angle, angle)


def arccot(x: Array) -> Array:
    return arctan(1 / x)


@jax.jit
def arcsin(x: Array) -> Array:
    return arctan(x / jnp.sqrt((1 - x) * (1 + x)))


@jax.jit
def arccos(x: Array) -> Array:
    return 2 * arctan(jnp.sqrt((1 - x) / (1 + x)))


@jax.jit
def power(base: Array, exponent: Array) -> Array:
    scaled = exponent * log(jnp.abs(base))
    size = jnp.where((exponent == 0) | (jnp.abs(base) == 1), 1, jnp.exp(scaled))
    half = exponent / 2
    of_negative = jnp.where(jnp.rint(half) == half, size, -size)
    of_fraction = jnp.where(base == -jnp.inf, size, jnp.nan)
    return jnp.where(base < 0, jnp.where(jnp.rint(exponent) == exponent, of_negative, of_fraction), size)


SLOPES: dict[Callable[..., Array], tuple[Callable[..., Array], ...]] = {
    jnp.divide: (lambda _, a, b: 1 / b, lambda value, a, b: -value / b),
    jnp.sqrt: (lambda value, _: 0.5 / value,),
    jnp.exp: (lambda value, _: value,),
    jnp.tanh: (lambda value, _: (1 - value) * (1 + value),),
    log: (lambda _, x: 1 / x,),
    sin: (lambda _, x: cos(x),),
    cos: (lambda _, x: -sin(x),),
    tan: (lambda value, _: 1 + value * value,),
    arctan: (lambda _, x: 1 / (1 + x * x),),
    arccot: (lambda _, x: -1 / (1 + x * x),),
    arcsin: (lambda _, x: 1 / jnp.sqrt((1 - x) * (1 + x)),),
    arccos: (lambda _, x: -1 / jnp.sqrt((1 - x) * (1 + x)),),
    power: (
        lambda value, base, exponent: jnp.where(base == 0, exponent == 1, exponent * value / base),
        lambda value, base, _: jnp.where(base == 0, 0, value * log(base)),
    ),
}
"""Along each operand, from the value and the operands. JAX's own would compute the value again."""
