"""The strategy of classic evolution: select parents, vary them, score the children, keep some."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxgp.evolution.create import Create
from jaxgp.evolution.precision import is_exact, needs_float64
from jaxgp.evolution.select import Select
from jaxgp.evolution.state import Scored, State
from jaxgp.evolution.strategy import Report, Strategy, Task
from jaxgp.evolution.survive import Survive
from jaxgp.evolution.vary import Adaptive, Vary, as_part
from jaxgp.formulas.nodes import Node
from jaxgp.genomes.population import Population
from jaxgp.genomes.refining import refine
from jaxgp.genomes.scoring import as_table, fitness
from jaxgp_kernels.cpu.threads import cores
from jaxgp_kernels.encoding import Encoding, Order
from jaxgp_kernels.losses import Loss, squared_error
from jaxgp_kernels.offloading import where_it_gains

SECONDS_A_ROW = 1e-9
"""What one core takes to score a usual formula."""

Score = Callable[[Population, Array, Array, Array | None], Scored]
"""`(population, X, y, weights) -> scored`; it may also change the formulas."""


def mean_loss(loss: Loss = squared_error) -> Score:
    return lambda population, *table: Scored(population, fitness(population, *table, loss=loss))


def with_refined_constants(steps: int = 5) -> Score:
    """Mean squared error after some Levenberg-Marquardt steps, whose constants the children inherit."""
    return lambda population, *table: mean_loss()(refine(population, *table, steps=steps), *table)


def expressed_by(express: Callable[[Any], Population], score: Score) -> Score:
    """For genomes that only describe formulas. What scoring does to a formula is not inherited."""

    def score_genomes(genomes: Any, *table: Any) -> Scored:
        scored = score(_call(as_part(express), genomes), *table)
        return Scored(genomes, scored.losses, scored.population)

    return score_genomes


def generational(
    *,
    create: Create,
    select: Select,
    vary: Vary | Adaptive,
    survive: Survive,
    score: Score | None = None,
    is_solved: Callable[[State], Array] | None = None,
    order: Order = "prefix",
    population_size: int = 1000,
    generations: int = 100,
    **defaults: Any,
) -> Strategy:
    """A strategy from its parts. Its `step` is pure, so a caller may `jit`, `scan` or `vmap` it.

    `defaults` are its `operators` and `max_size`.
    """
    create, select, survive = as_part(create), as_part(select), as_part(survive)
    vary = vary if isinstance(vary, Adaptive) else as_part(vary)
    score, is_solved = score or mean_loss(), as_part(is_solved or is_exact)

    def init(key: Array, task: Task) -> State:
        size, encoding = task.population_size or population_size, Encoding(task.operators, order)
        with _computing(size, len(task.X), needs_float64(task)):
            blank = Population.blank(size, task.max_size, task.X.shape[1], encoding)
            table = as_table(blank, task.X, task.y, task.weights)
            first = score(_call(create, key, blank), *table)
            return State(first, jax.jit(Scored.best_by_size)(first.as_formulas()), table, first.losses.min())

    def step(key: Array, state: State) -> tuple[State, Report]:
        X = state.table[0]
        with _computing(len(state.current.losses), len(X), X.dtype == jnp.float64):
            children = score(_breed(select, vary, key, state), *state.table)
            settled, report = _settle(survive, is_solved, key, state, children)
        return settled._replace(table=state.table), report

    def best(state: State) -> list[Sequence[Node]]:
        return [formula.nodes for formula in dict.fromkeys(state.champions.population.formulas())]

    return Strategy(init, step, best, generations, **defaults)


@contextlib.contextmanager
def _computing(formulas: int, rows: int, in_float64: bool) -> Iterator[None]:
    """The precision and the devices of a whole run."""
    with jax.enable_x64(in_float64), where_it_gains(SECONDS_A_ROW * formulas * rows / cores(), in_float64):
        yield


@jax.jit
def _call(part: Callable[..., Any], *arguments: Any) -> Any:
    return part(*arguments)


@jax.jit
def _breed(select: Select, vary: Vary | Adaptive, key: Array, state: State) -> Any:
    select_key, vary_key, _ = jax.random.split(key, 3)
    vary = vary.given(state) if isinstance(vary, Adaptive) else vary
    return vary(vary_key, state.current.take(select(select_key, state)).population)


@jax.jit
def _settle(
    survive: Survive, is_solved: Callable[[State], Array], key: Array, state: State, children: Scored
) -> tuple[State, Report]:
    """The next state, less its table, which `jit` would copy."""
    current = survive(jax.random.split(key, 3)[2], state, children)
    champions = state.champions.join(children.as_formulas()).join(current.as_formulas()).best_by_size()
    state = State(current, champions, state.table, state.current.losses.min())
    losses = jnp.sort(current.losses)
    mean, distinct = losses.mean(where=jnp.isfinite(losses)), 1 + jnp.sum(losses[1:] != losses[:-1])
    return state._replace(table=None), Report(losses[0], mean, distinct / len(losses), is_solved(state))
