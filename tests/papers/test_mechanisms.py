"""What sets each paper apart."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import reference
from jaxgp import Population, evaluate, papers
from jaxgp import evolution as ev
from jaxgp.papers.trees import has_succeeded, softened_inverse_error
from jaxgp_kernels.encoding import FIRST_OPERATOR, Encoding
from jaxgp_kernels.operators import operators_named

KEY, X = jax.random.key(0), reference.table(40, 1, 4)
ARITHMETIC = operators_named("+ - * /")
TASK = ev.Task(X, X[:, 0] * X[:, 1] / (1 + X[:, 2]), ARITHMETIC, max_size=25, population_size=200)


def with_losses(state, losses, previous_best=np.inf):
    return state._replace(
        current=state.current._replace(losses=jnp.asarray(losses)), previous_best=jnp.asarray(previous_best)
    )


def survivors(before, after):
    """The share of a population's genomes that were already there, unchanged."""
    known = {row.tobytes() for row in np.asarray(before.current.population.tokens)}
    return np.mean([row.tobytes() in known for row in np.asarray(after.current.population.tokens)])


def test_improved_gp_grows_half_its_trees_full_and_half_by_the_rule():
    sizes = (
        papers.improved_gp()
        .init(KEY, ev.Task(X, TASK.y, ARITHMETIC, 25, population_size=4000))
        .current.population.sizes
    )
    assert set(sizes[::2].tolist()) == {15}
    assert np.mean(sizes[1::2] == 1) == pytest.approx((1 + 3) / 25, abs=0.025)


def test_mates_differ_in_loss():
    state = with_losses(papers.gp().init(KEY, TASK), np.arange(200) % 4 + 1.0)
    mates = state.current.losses[ev.distinct_pairs(ev.roulette())(KEY, state)].reshape(-1, 2)
    assert (mates[:, 0] != mates[:, 1]).all()


def test_a_mutant_that_is_too_long_is_drawn_again():
    parents = Population.parse(["x0*x1 + x2*x0"] * 200, 3, operators="+ *", length=9)
    once = ev.subtree_mutation(1.0, ev.half_and_half(1, 2))
    unchanged = [
        np.mean([f == parents.formulas()[0] for f in v(KEY, parents).formulas()])
        for v in (once, ev.redrawn(once, 12))
    ]
    assert unchanged[0] > 0.2 > 0.02 > unchanged[1]


def test_improved_gp_replaces_three_quarters_of_a_converged_population():
    strategy = papers.improved_gp(crossover=0.0, mutation=0.0)
    varied = strategy.init(KEY, TASK)
    converged = varied._replace(current=varied.current.best(1).take(jnp.zeros(200, int)))
    assert survivors(varied, strategy.step(KEY, varied)[0]) == 1
    assert survivors(converged, strategy.step(KEY, converged)[0]) == 0.25


@pytest.mark.parametrize(("spoilt", "succeeded"), [(0, True), (3, True), (5, False)])
def test_improved_gp_stops_at_ninety_percent_hits(spoilt, succeeded):
    y = X[:, 0] + (np.arange(40) < spoilt)
    champion = ev.Scored(Population.parse(["x0"], 3, operators="+"), jnp.array([spoilt / 40]))
    assert has_succeeded(ev.State(champion, champion, (X, y, None), jnp.inf)) == succeeded


@pytest.mark.parametrize(
    ("mixed", "previous_best", "blind"), [(True, 0.5, True), (True, 1.0, False), (False, 0.5, False)]
)
def test_mixed_selection_is_blind_only_after_the_best_got_worse(mixed, previous_best, blind):
    strategy = papers.gep(mixed=mixed, elitism=False, rates=papers.Rates(0.0, 0.0, 0.0))
    state = with_losses(strategy.init(KEY, TASK), np.where(np.arange(200) == 0, 1.0, 100.0), previous_best)
    assert (strategy.step(KEY, state)[1].diversity > 0.1) == blind


def test_dynamic_rates_follow_the_ratio_of_the_bests():
    def changed(dynamic, previous_best):
        strategy = papers.gep(dynamic=dynamic, elitism=False, rates=papers.Rates(0.01, 0.0, 0.0))
        state = with_losses(strategy.init(KEY, TASK), np.full(200, 80.0), previous_best)
        return -np.log(survivors(state, strategy.step(KEY, state)[0]))

    assert changed(True, 80.0) == changed(False, 80.0) == changed(False, 20.0)
    assert changed(True, 20.0) / changed(True, 80.0) == pytest.approx((100 - 20) / (100 - 20 - 60), rel=0.35)
    assert changed(True, 100.0) == 0


@pytest.mark.parametrize("relative", [False, True])
def test_a_row_earns_the_band_less_its_error_and_never_less_than_zero(relative):
    state = papers.gep(band=5.0, relative=relative, constants=True).init(KEY, TASK)
    values = np.array([formula(X) for formula in state.current.population.formulas()])
    errors = np.abs(values - TASK.y) * (100 / TASK.y if relative else 1)
    finite = np.isfinite(state.current.losses) & np.isfinite(values).all(axis=1)
    np.testing.assert_allclose(
        (5 - state.current.losses)[finite], np.maximum(5 - errors, 0).mean(axis=1)[finite], atol=0.01
    )


def test_linked_genes_add_up_and_stay_valid_under_variation():
    blank = Population.blank(50, 24, 3, Encoding(operators_named("+ * sin"), "karva"))
    chromosomes = ev.gene_by_gene(ev.random_genes(), 3)(KEY, blank)
    chromosomes = ev.gene_by_gene(ev.transposition(1.0), 3)(KEY, chromosomes)
    genes = [jax.tree.map(lambda rows, at=at: rows[:, at : at + 7], chromosomes) for at in (0, 7, 14)]
    expected = sum(np.array([formula(X) for formula in gene.formulas()]) for gene in genes)
    np.testing.assert_allclose(evaluate(ev.linked(3)(chromosomes), X), expected, rtol=1e-3, atol=1e-3)
    state = ev.evolve(papers.gep(genes=3, constants=True), TASK, KEY, 3)
    assert state.champions.population.sizes[-1] >= 5


@pytest.mark.parametrize(
    ("digits", "model"),
    [
        ("21", "x0**2"),
        ("121132", "x0**2 + sqrt(x1)"),
        ("212123", "(x1 + x2**2)**2"),
        ("321122", "sqrt(x0**2 + x1**2)"),
        ("113131", "x2 + sqrt(x0)"),
        ("11112122213123", "x0 - x1 - (x2 + x2**2)**2"),
    ],
)
def test_digit_strings_decode_as_the_paper_lists(digits, model):
    np.testing.assert_allclose(papers.decode_digits(digits)(X), reference.values(model, X))


@pytest.mark.parametrize("digits", ["2", "41", "121332", "20"])
def test_a_string_that_is_no_model_is_refused(digits):
    with pytest.raises(ValueError, match="is not a model"):
        papers.decode_digits(digits)


def test_model_ga_fits_coefficients_and_takes_other_operators():
    y = 2.5 * np.log(X[:, 0]) * X[:, 2]
    task = ev.Task(X, y, operators_named("+ * log"), max_size=10, population_size=200)
    assert ev.evolve(papers.model_ga(products=True), task, KEY, 5).champions.losses[-1] < 1e-4


def test_runoff_gp_has_function_roots_small_constants_and_keeps_its_five_best():
    strategy = papers.runoff_gp()
    state = strategy.init(KEY, TASK)
    assert (state.current.population.tokens[:, 0] >= FIRST_OPERATOR).all()
    assert 0.9 < np.abs(state.current.population.constants).max() <= 1
    np.testing.assert_array_equal(
        strategy.step(KEY, state)[0].current.losses[:5], np.sort(state.current.losses)[:5]
    )
    assert softened_inverse_error(0.0) == 1000


def test_many_seeds_in_one_call_are_the_runs_of_each_alone():
    strategy, keys = papers.gp(), jax.random.split(KEY, 3)
    states, reports = ev.evolve_many(strategy, TASK, keys, 4)
    assert reports.best_loss.shape == (3, 4)
    alone = [ev.evolve(strategy, TASK, key, 4).champions.losses[-1] for key in keys]
    np.testing.assert_allclose(states.champions.losses[:, -1], alone, rtol=1e-4)
