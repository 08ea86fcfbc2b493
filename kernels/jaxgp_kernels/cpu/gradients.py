"""Gradients: of any differentiable loss along the constants, and of values along constants and table."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from jaxgp_kernels.cpu.derivatives import Tape
from jaxgp_kernels.cpu.interpreter import finite_or_worst, weighted_loss
from jaxgp_kernels.cpu.loops import get, native, outlined, put, repeat, total, wide_jit
from jaxgp_kernels.cpu.plans import by_position, plan_constants, plan_leaves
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
        @outlined
        def of_one(formula: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
            plan, numbers = plan_constants(get(tokens, formula), encoding, length), get(constants, formula)

            @outlined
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


@wide_jit("encoding")
def pull_back(
    tokens: Int[Array, "formulas length"],
    constants: Float[Array, "formulas length"],
    X: Float[Array, "rows features"],
    seeds: Float[Array, "formulas rows"],
    *,
    encoding: Encoding,
) -> tuple[Float[Array, "formulas length"], Float[Array, "rows features"]]:
    """The gradient of `(seeds * values).sum()`."""
    (formulas, length), (rows, features) = tokens.shape, X.shape
    table = Tiles.cut(X, jnp.zeros(rows, X.dtype), jnp.ones(rows, X.dtype)).lines
    seeds = jnp.pad(seeds, [(0, 0), (0, -rows % TILE)]).reshape(formulas, -1, TILE)

    def of_all(tokens: Array, constants: Array, table: Array, seeds: Array) -> tuple[Array, ...]:
        tiles = Tiles(table, jnp.int32(features + 2), jnp.int32(seeds.shape[1]))

        @outlined
        def of_one(formula: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
            plan, numbers = plan_leaves(get(tokens, formula), encoding), get(constants, formula)

            @outlined
            def add_tile(tile: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
                def add_leaf(k: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
                    # Each kind of leaf adds to a spare place in the other kind's sums.
                    (by_constant, by_line), leaf = sums, get(plan.leaves, k)
                    line = tile * tiles.width + jnp.where(leaf < 0, features, leaf - length)
                    slope = get(by_constant, formula, ~leaf) + total(get(lines, k))
                    by_line = put(by_line, get(by_line, line) + get(lines, k), line)
                    return put(by_constant, slope, formula, ~leaf), by_line

                *sums, slots, lines = state
                tape = Tape(plan, numbers, tiles, tile, encoding)
                slots = tape.forward(slots)[1]
                lines = tape.backward(slots, get(seeds, formula, tile), lines)
                return *repeat(plan.leaf_count, add_leaf, tuple(sums)), slots, lines

            return repeat(tiles.size, add_tile, state)

        shapes = (formulas, length + 1), tiles.lines.shape, (length, TILE), (length, TILE)
        return repeat(formulas, of_one, tuple(jnp.zeros(shape, X.dtype) for shape in shapes))[:2]

    by_constant, by_line = native(of_all, tokens, constants, table, seeds)
    by_row = by_line.reshape(-1, features + 2, TILE).mT.reshape(-1, features + 2)
    return by_constant[:, :length], by_row[:rows, :features]
