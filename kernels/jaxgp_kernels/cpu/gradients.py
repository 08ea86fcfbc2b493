"""Any differentiable loss of every formula, and its gradient along the constants."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from jaxgp_kernels.cpu.derivatives import Tape, by_position, make_plan
from jaxgp_kernels.cpu.interpreter import finite_or_worst, weighted_loss
from jaxgp_kernels.cpu.loops import get, native, put, repeat, total
from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.losses import Loss
from jaxgp_kernels.tiles import TILE, Tiles


def losses_and_gradients(
    tokens: Int[Array, "formulas length"],
    constants: Float[Array, "formulas length"],
    tiles: Tiles,
    *,
    encoding: Encoding,
    loss: Loss,
) -> tuple[Float[Array, " formulas"], Float[Array, "formulas length"]]:
    length, dtype = tokens.shape[1], constants.dtype

    def of_all(tokens: Array, constants: Array, tiles: Tiles) -> tuple[Array, ...]:
        def of_one(formula: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
            plan, numbers = make_plan(get(tokens, formula), encoding, length), get(constants, formula)

            def add_tile(tile: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
                def row_losses(prediction: Array) -> Array:
                    return weighted_loss(loss, prediction, tiles.target(tile), tiles.root_weight(tile) ** 2)

                def add_slope(k: Array, gradient: Array) -> Array:
                    return put(gradient, get(gradient, k) + total(get(lines, k)), k)

                so_far, gradient, slots, lines = state
                tape = Tape(plan, numbers, tiles, tile, encoding)
                prediction, slots = tape.forward(slots)
                losses, seed = jax.jvp(row_losses, [prediction], [jnp.ones_like(prediction)])
                lines = tape.backward(slots, seed, lines)
                return so_far + total(losses), repeat(plan.leaf_count, add_slope, gradient), slots, lines

            (losses, gradients, *scratch), blank = state, jnp.zeros(length, dtype)
            found, gradient, *scratch = repeat(tiles.size, add_tile, (blank[0], blank, *scratch))
            return (
                put(losses, found, formula),
                put(gradients, by_position(plan, gradient, blank), formula),
                *scratch,
            )

        scratch = [jnp.zeros((length, TILE), dtype)] * 2
        return repeat(
            len(tokens), of_one, (jnp.zeros(len(tokens), dtype), jnp.zeros_like(constants), *scratch)
        )[:2]

    losses, gradients = native(of_all, tokens, constants, tiles)
    return finite_or_worst(losses), gradients
