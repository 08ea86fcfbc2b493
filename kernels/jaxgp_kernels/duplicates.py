"""Evolution breeds many copies of a formula, of which one is enough to score."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int

from jaxgp_kernels.encoding import CONSTANT, FIXED, Encoding
from jaxgp_kernels.lowering import is_live


def originals(
    tokens: Int[Array, "formulas length"], constants: Float[Array, "formulas length"], encoding: Encoding
) -> Int[Array, " formulas"]:
    """For each formula, the one that stands for it. A hash brings equals together, and genes decide."""
    live, number = is_live(tokens, encoding), jnp.arange(len(tokens), dtype=jnp.int32)
    constants = jnp.where(live & ((tokens == CONSTANT) | (tokens == FIXED)), constants, 0)
    bits = lax.bitcast_convert_type(constants, jnp.int32).reshape(len(tokens), -1)
    genes = jnp.hstack([jnp.where(live, tokens, 0).astype(jnp.int32), bits])
    factors = np.random.default_rng(0).integers(2**31, size=genes.shape[1], dtype=np.int32) | 1
    order = lax.sort_key_val((genes * factors).sum(axis=1, dtype=jnp.int32), number)[1]
    is_new = (genes[order] != genes[jnp.roll(order, 1)]).any(axis=1)
    return number.at[order].set(order[lax.cummax(jnp.where(is_new, number, 0))])
