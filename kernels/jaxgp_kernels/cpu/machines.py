"""The two ways to run a population on a tile of rows."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxgp_kernels.cpu.graph import merged
from jaxgp_kernels.cpu.instructions import ARITHMETIC, apply, run
from jaxgp_kernels.cpu.loops import get, outlined, put, repeat, when
from jaxgp_kernels.cpu.scheduling import (
    END,
    FIRST,
    KIND,
    LEFT,
    OPERATOR,
    OUTPUT,
    RESULT,
    RIGHT,
    SECOND,
    scheduled,
)
from jaxgp_kernels.encoding import Encoding
from jaxgp_kernels.lowering import lower
from jaxgp_kernels.operators import Operator

Collect = Callable[[Array, Array, Array], Array]
"""The results so far, with those of one more formula: from `(results, formula, its values)`."""


class Machine(NamedTuple):
    run: Callable[[Array, Collect, Array, Any], tuple[Array, Any]]
    """The results and the slots, from `(the tile's features, collect, results, slots)`."""
    slots: Any
    sources: Array
    """For each formula, the one that is collected in its place."""


def one_by_one(tokens: Array, constants: Array, shape: tuple[int, int], encoding: Encoding) -> Machine:
    """Each formula as a program of its own, which is quick to prepare. `shape` is a tile's."""
    (formulas, length), (features, tile) = tokens.shape, shape

    def run_tile(columns: Array, collect: Collect, results: Array, slots: Array) -> tuple[Array, Array]:
        @outlined
        def run_formula(formula: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            def read(slots: Array, operand: Array) -> Array:
                return jnp.where(operand < 0, get(numbers, ~operand), get(slots, operand))

            (code, size), numbers = lower(get(tokens, formula), encoding), get(constants, formula)
            value, slots = run(functools.partial(get, code), size, read, state[1], encoding)
            return collect(state[0], formula, value), slots

        return repeat(formulas, run_formula, (results, lax.dynamic_update_slice(slots, columns, (length, 0))))

    slots = jnp.zeros((length + features, tile), constants.dtype)
    return Machine(run_tile, slots, jnp.arange(formulas, dtype=jnp.int32))


def as_graph(
    tokens: Array,
    constants: Array,
    shape: tuple[int, int],
    encoding: Encoding,
    reach: int,
    skips_copies: bool,
) -> Machine:
    """All formulas as one program, which computes what they share once."""
    features, tile = shape
    slots = features + reach + tokens.shape[1]
    graph = merged(tokens, constants, features, encoding, reach, skips_copies)
    code = scheduled(graph, features, slots, encoding)

    def read(bank: Array, at: Array, side: int) -> Array:
        place = get(code, at, side)
        return jnp.where(place < 0, get(graph.constants, ~place), get(bank, place))

    def applied(operator: Operator, at: Array, bank: Array) -> Array:
        return apply(operator, read(bank, at, LEFT), read(bank, at, RIGHT))

    def arithmetic(source: Array, at: Array, bank: Array) -> Array:
        """LLVM lifts the choices out of the loop over rows, and so computes only the chosen operator."""
        cases = [
            (k, applied(op, at, source)) for k, op in enumerate(encoding.operators) if op.name in ARITHMETIC
        ]
        value = cases[0][1] if cases else get(source, 0)
        for number, case in cases[1:]:
            value = jnp.where(get(code, at, OPERATOR) == number, case, value)
        return put(bank, value, get(code, at, RESULT))

    def any_operator(at: Array, banks: list[Array]) -> list[Array]:
        branches = [functools.partial(applied, operator, at) for operator in encoding.operators]
        value = lax.switch(get(code, at, OPERATOR), branches, banks[0])
        return [
            when(get(code, at, KIND) & flag > 0, lambda bank: put(bank, value, get(code, at, RESULT)), bank)
            for flag, bank in zip((FIRST, SECOND), banks, strict=True)
        ]

    def while_kind(
        is_meant: Callable[[Array], Array], step: Callable[..., Any], at: Array, state: Any
    ) -> Any:
        """Each kind of instruction has a loop, since only a loop changes an array in place."""
        return lax.while_loop(
            lambda carry: is_meant(get(code, carry[0], KIND)),
            lambda carry: (carry[0] + 1, step(*carry)),
            (at, state),
        )

    def run_tile(columns: Array, collect: Collect, results: Array, banks: Any) -> tuple[Array, Any]:
        def each_kind(state: tuple) -> tuple:
            def output(at: Array, results: Array) -> Array:
                return collect(results, get(code, at, RESULT), read(first, at, LEFT))

            at, results, banks = state
            at, (first, second) = while_kind(lambda kind: kind > OUTPUT, any_operator, at, banks)
            at, second = while_kind(
                lambda kind: kind == SECOND, functools.partial(arithmetic, first), at, second
            )
            at, first = while_kind(
                lambda kind: kind == FIRST, functools.partial(arithmetic, second), at, first
            )
            return *while_kind(lambda kind: kind == OUTPUT, output, at, results), [first, second]

        start = (
            jnp.int32(features),
            results,
            [lax.dynamic_update_slice(bank, columns, (0, 0)) for bank in banks],
        )
        return lax.while_loop(lambda state: get(code, state[0], KIND) != END, each_kind, start)[1:]

    # XLA would make one of two equal banks by a copy, for which JAX 0.12 splits the native function.
    banks = [jnp.full((slots, tile), filler, constants.dtype) for filler in (0, 1)]
    return Machine(run_tile, banks, graph.sources)
