"""The fused kernel where it lowers, and the portable path where it does not."""

import functools
import logging
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxgp_kernels.portable import derivatives, interpreter
lazy from jaxgp_kernels.gpu import kernel  # Pallas is slow to import


def _fused_or(portable: Callable[..., Any]) -> Callable[..., Any]:
    def call(tokens: Array, constants: Array, *rest: Any, **settings: Any) -> Any:
        fused = functools.partial(getattr(kernel, portable.__name__), **settings)
        if constants.dtype == jnp.float32 and _lowers(fused, tokens, constants, *rest):
            return fused(tokens, constants, *rest)
        return portable(tokens, constants, *rest, **settings)

    return call


def _lowers(function: Callable[..., Any], *arguments: Any) -> bool:
    """Only a trial tells whether Mosaic takes a user's function, and has room for this many slots."""
    shapes = jax.tree.map(lambda array: jax.ShapeDtypeStruct(array.shape, array.dtype), arguments)
    try:
        with jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), ())):
            jax.jit(function).trace(*shapes).lower(lowering_platforms=("cuda",))
    except Exception as error:  # Mosaic refuses with errors of many types
        logging.getLogger("jaxgp").info("The fused kernel gives way to the portable path: %r", error)
        return False
    return True


loss_sums = _fused_or(interpreter.loss_sums)
normal_equations = _fused_or(derivatives.normal_equations)
