"""A chain as a JAX function of rows and parameters."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgp.formulas.chain import Chain
from jaxgp.formulas.exports.chain import Parameter, parameterized
from jaxgp_kernels.operators import Operator


def jax_function(chain: Chain) -> tuple[Callable[[Any, Any], Array], np.ndarray]:
    chain, fitted = parameterized(chain)

    def function(X: Any, parameters: Any) -> Array:
        X, parameters = jnp.asarray(chain.as_rows(X), float), jnp.asarray(parameters, float)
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


def _apply(operator: Operator, *operands: Any) -> Array:
    # Under `jit`, XLA would turn `log(a**b)` into `b*log(abs(a))`, which is defined in more places.
    return operator.jax(*(lax.optimization_barrier(operands) if operator.name == "log" else operands))
