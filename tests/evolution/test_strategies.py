import time

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import reference
from jaxgp import Formula, Population, SymbolicRegressor
from jaxgp import evolution as ev
from jaxgp.evolution.state import Scored, State
from jaxgp_kernels.operators import operators_named

X = reference.table(64, 0.5, 2)
TASK = ev.Task(X, X[:, 0] * X[:, 1] + X[:, 2], operators_named("+ - * /"), max_size=15)
KEY = jax.random.key(0)


def trees(crossover=0.9, **settings):
    vary = ev.chain(ev.subtree_crossover(crossover), ev.point_mutation(0.05))
    parts = {
        "create": ev.half_and_half(),
        "select": ev.tournament(3),
        "vary": vary,
        "survive": ev.keep_elite(),
    }
    return ev.generational(**parts, population_size=200, generations=25, **settings)


def genes():
    vary = ev.chain(ev.point_mutation(0.1), ev.transposition(0.1), ev.point_recombination(0.4))
    parts = {"create": ev.random_genes(), "select": ev.roulette(), "vary": vary, "survive": ev.best_of_both}
    return ev.generational(**parts, order="karva", population_size=200, generations=25)


def state_with(losses):
    scored = Scored(Population.parse([str(i) for i in range(len(losses))], 1), jnp.array(losses))
    return State(scored, scored, None, jnp.inf)


@pytest.mark.parametrize("make", [trees, genes])
def test_a_composed_strategy_finds_a_small_law_and_never_loses_its_best(make):
    strategy, losses = make(), []
    state = ev.evolve(
        strategy, TASK, KEY, callback=lambda _, state, __: losses.append(state.current.losses.min())
    )
    assert 1 < len(losses) <= 25
    assert (np.diff(losses) <= 0).all()
    np.testing.assert_allclose(Formula(strategy.best(state)[-1], ("a", "b", "c"))(X), TASK.y, rtol=1e-4)


def test_the_estimator_runs_a_composed_strategy_that_fits_constants():
    model = SymbolicRegressor(
        strategy=trees(score=ev.with_refined_constants()), operators="+ *", max_size=15, random_state=0
    )
    assert str(model.fit(X, 2.75 * X[:, 0] * X[:, 2]).formula_) == "2.75*x0*x2"


def test_a_step_is_pure_so_it_can_be_jitted():
    strategy = trees()
    state = strategy.init(KEY, TASK)
    eager, jitted = strategy.step(KEY, state)[0], jax.jit(strategy.step)(KEY, state)[0]
    np.testing.assert_array_equal(eager.current.population.tokens, jitted.current.population.tokens)


def test_changing_a_rate_compiles_nothing(caplog):
    ev.evolve(trees(0.9), TASK, KEY, 2)
    with jax.log_compiles():
        ev.evolve(trees(0.3), TASK, KEY, 2)
    assert "Compiling" not in caplog.text


def test_roulette_draws_in_proportion_to_inverse_error():
    picks = ev.roulette()(KEY, state_with([1.0, 3.0, np.inf, np.inf] * 1000)) % 4
    np.testing.assert_allclose(np.bincount(picks, minlength=4) / 4000, [0.75, 0.25, 0, 0], atol=0.02)


def test_a_tournament_of_two_picks_the_worse_half_a_quarter_of_the_time():
    assert (ev.tournament(2)(KEY, state_with([1.0, 2.0] * 2000)) % 2).mean() == pytest.approx(0.25, abs=0.02)


def test_survivors():
    state, children = state_with([5.0, 1.0, 3.0]), state_with([4.0, 2.0, 6.0]).current
    assert ev.best_of_both(KEY, state, children).losses.tolist() == [1, 2, 3]
    assert ev.keep_elite(1)(KEY, state, children).losses.tolist() == [1, 2, 6]


def counting(**report):
    def step(key, count):
        if count == report.get("interrupt_at"):
            raise KeyboardInterrupt
        return count + 1, ev.Report(
            0.0, 0.0, 1.0, count + 1 == report.get("solved_at"), count + 1 >= report.get("stalled_at", 99)
        )

    return ev.Strategy(lambda key, task: 0, step, lambda count: [], generations=10)


def test_the_driver_stops_for_each_of_its_reasons():
    expired = ev.Task(TASK.X, TASK.y, TASK.operators, 15, deadline=time.monotonic())
    assert ev.evolve(counting(), TASK, KEY) == 10
    assert ev.evolve(counting(), expired, KEY) == 1
    assert ev.evolve(counting(stalled_at=3), TASK, KEY) == 3
    assert ev.evolve(counting(stalled_at=3), TASK, KEY, generations=20) == 20
    assert ev.evolve(counting(solved_at=4), TASK, KEY, generations=20) == 4
    assert ev.evolve(counting(interrupt_at=5), TASK, KEY) == 5
    assert ev.evolve(counting(), TASK, KEY, callback=lambda generation, *_: generation == 6) == 6
