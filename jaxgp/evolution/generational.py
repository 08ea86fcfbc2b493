"""The strategy of classic evolution: select parents, vary them, score the children, keep some."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax import Array

from jaxgp.evolution.create import Create
from jaxgp.evolution.select import Select
from jaxgp.evolution.state import Scored, State
from jaxgp.evolution.strategy import Report, Strategy, Task
from jaxgp.evolution.survive import Survive
from jaxgp.evolution.vary import Vary, as_part
from jaxgp.formulas.nodes import Node
from jaxgp.genomes.population import Population
from jaxgp.genomes.refining import refine
from jaxgp.genomes.scoring import fitness, squared_error
from jaxgp_kernels.cpu.interpreter import Loss
from jaxgp_kernels.encoding import Encoding, Order

Score = Callable[[Population, Array, Array, Array | None], Scored]
"""`(population, X, y, weights) -> scored`; it may also change the formulas."""


def mean_loss(loss: Loss = squared_error) -> Score:
    return lambda population, *table: Scored(population, fitness(population, *table, loss=loss))


def with_refined_constants(steps: int = 5) -> Score:
    """Mean squared error after some Levenberg-Marquardt steps, whose constants the children inherit."""
    return lambda population, *table: mean_loss()(refine(population, *table, steps=steps), *table)


def generational(
    *,
    create: Create,
    select: Select,
    vary: Vary,
    survive: Survive,
    score: Score | None = None,
    order: Order = "prefix",
    population_size: int = 1000,
    generations: int = 100,
) -> Strategy:
    """A strategy from its parts. Its `step` is pure, so a caller may `jit`, `scan` or `vmap` it."""
    create, select, vary, survive = as_part(create), as_part(select), as_part(vary), as_part(survive)
    score = score or mean_loss()

    def init(key: Array, task: Task) -> State:
        table = jnp.asarray(task.X), jnp.asarray(task.y), jax.tree.map(jnp.asarray, task.weights)
        size, encoding = task.population_size or population_size, Encoding(task.operators, order)
        first = score(
            _create(create, key, Population.blank(size, task.max_size, task.X.shape[1], encoding)), *table
        )
        return State(first, jax.jit(Scored.best_by_size)(first), table)

    def step(key: Array, state: State) -> tuple[State, Report]:
        children = score(_breed(select, vary, key, state), *state.table)
        current, champions, report = _settle(survive, key, state, children)
        return state._replace(current=current, champions=champions), report

    def best(state: State) -> list[Sequence[Node]]:
        return [formula.nodes for formula in dict.fromkeys(state.champions.population.formulas())]

    return Strategy(init, step, best, generations)


@jax.jit
def _create(create: Create, key: Array, blank: Population) -> Population:
    return create(key, blank)


@jax.jit
def _breed(select: Select, vary: Vary, key: Array, state: State) -> Population:
    select_key, vary_key, _ = jax.random.split(key, 3)
    return vary(vary_key, state.current.population[select(select_key, state)])


@jax.jit
def _settle(survive: Survive, key: Array, state: State, children: Scored) -> tuple[Scored, Scored, Report]:
    *_, survive_key = jax.random.split(key, 3)
    champions = state.champions.join(children).best_by_size()
    return survive(survive_key, state, children), champions, Report(champions.losses[-1])
