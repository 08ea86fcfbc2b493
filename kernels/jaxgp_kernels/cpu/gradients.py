"""Any differentiable loss of every formula, and its gradient along the constants."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from jaxgp_kernels.cpu.derivatives import Scratch, by_position, linearize, make_plan
from jaxgp_kernels.cpu.interpreter import finite_or_worst, weighted_loss
from jaxgp_kernels.cpu.loops import fold, get, native, put, repeat
from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.losses import Loss
from jaxgp_kernels.tiles import Tiles


def losses_and_gradients(
    tokens: Int[Array, "formulas length"],
    constants: Float[Array, "formulas length"],
    tiles: Tiles,
    *,
    encoding: Encoding,
    loss: Loss,
) -> tuple[Float[Array, " formulas"], Float[Array, "formulas length"]]:
    length, dtype = tokens.shape[1], constants.dtype

    def of_all(tokens: Array, constants: Array, tiles: Tiles) -> tuple[Array, Array]:
        def of_one(formula: Array, state: tuple[Array, Array, Scratch]) -> tuple[Array, Array, Scratch]:
            plan, numbers = make_plan(get(tokens, formula), encoding, length), get(constants, formula)

            def add_tile(tile: Array, state: tuple[Array, Array, Scratch]) -> tuple[Array, Array, Scratch]:
                def row_losses(prediction: Array) -> Array:
                    return weighted_loss(loss, prediction, tiles.target(tile), tiles.root_weight(tile) ** 2)

                def row_slopes(prediction: Array) -> Array:
                    return jax.jvp(row_losses, [prediction], [jnp.ones_like(prediction)])[1]

                def add_slope(k: Array, gradient: Array) -> Array:
                    return put(gradient, get(gradient, k) + fold(get(scratch.slopes, k)).sum(), k)

                total, gradient, scratch = state
                prediction, scratch = linearize(plan, numbers, tiles, tile, scratch, encoding, row_slopes)
                total += fold(row_losses(prediction)).sum()
                return total, repeat(plan.constant_count, add_slope, gradient), scratch

            losses, gradients, scratch = state
            start = (jnp.zeros((), dtype), jnp.zeros(length, dtype), scratch)
            total, gradient, scratch = repeat(tiles.size, add_tile, start)
            return put(losses, total, formula), put(gradients, by_position(plan, gradient), formula), scratch

        start = (
            jnp.zeros(len(tokens), dtype),
            jnp.zeros_like(constants),
            Scratch.empty(length, length, dtype),
        )
        return repeat(len(tokens), of_one, start)[:2]

    losses, gradients = native(of_all, tokens, constants, tiles)
    return finite_or_worst(losses), gradients
