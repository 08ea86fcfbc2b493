import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
from jaxgp import Formula, Population, evaluate, fitness
from jaxgp_kernels.cpu import threads
from jaxgp_kernels.cpu.graph import merged

ORDERS = pytest.mark.parametrize("order", ["prefix", "karva"])
BATCHES = st.lists(reference.texts(), min_size=8, max_size=8)
SIMPLE = ["x0*x1 - 0.5", "x2", "2", "x0/(3 + x1*x1)"]


def simple():
    return Population.parse(SIMPLE, 3, operators="+ - * /")


@pytest.mark.parametrize(
    ("order", "rows"), [("prefix", 100), ("karva", 100), ("prefix", 1024), ("karva", 1024)]
)
@given(BATCHES)
def test_values_agree_with_numpy(order, rows, texts):
    X = reference.table(rows)
    with jax.enable_x64():
        found = np.asarray(evaluate(Population.parse(texts, 3, order=order, length=64), X))
    for text, row in zip(texts, found, strict=True):
        expected, is_steady = reference.values(text, X), reference.steady(text, X, 1e-13, 1e-10)
        np.testing.assert_allclose(row[is_steady], expected[is_steady], rtol=1e-7, atol=1e-7)
        assert np.mean(np.isnan(row) == np.isnan(expected)) > 0.6


@given(BATCHES)
def test_single_precision_agrees_with_numpy_on_nearly_every_row(texts):
    X = reference.table(100).astype(np.float32).astype(float)
    found = np.asarray(evaluate(Population.parse(texts, 3, length=64), X))
    expected = np.array([reference.values(text, X) for text in texts])
    is_steady = np.array([reference.steady(text, X, 1e-6, 1e-4) for text in texts]) & (np.abs(expected) < 1e6)
    assert found.dtype == np.float32
    assert np.sum(~np.isclose(found, expected, rtol=1e-2, atol=1e-2) & is_steady) <= 0.02 * found.size


@ORDERS
@given(BATCHES)
def test_a_population_gives_back_its_formulas(order, texts):
    population = Population.parse(texts, 3, order=order, length=64)
    formulas = [Formula.parse(text) for text in texts]
    assert population.formulas() == formulas
    assert population.sizes.tolist() == [formula.size for formula in formulas]


def test_formulas_take_their_names_from_a_frame():
    assert str(simple().formulas(pd.Index(["a", "b", "c"]))[0]) == "a*b - 0.5"
    with pytest.raises(ValueError, match="3 columns, but 2 are named"):
        simple().formulas(["a", "b"])


def test_a_k_expression_is_read_level_by_level():
    tokens = Population.parse(["sqrt((x0 + x1)*(x2 - x3))"], order="karva", operators="+ - * sqrt").tokens
    assert tokens[0, :8].tolist() == [5, 4, 2, 3, ~0, ~1, ~2, ~3]


@pytest.mark.parametrize("rows", [1, 63, 64, 513, 2048, 2049])
def test_weighted_errors_agree_with_numpy_however_the_rows_fill_the_tiles(rows):
    X, (y, weights) = reference.table(rows), np.random.default_rng(1).uniform(0.1, 2, (2, rows))
    values = np.array([reference.values(text, X) for text in SIMPLE])
    np.testing.assert_allclose(evaluate(simple(), X), values, rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(fitness(simple(), X, y), np.mean((values - y) ** 2, axis=1), rtol=1e-4)
    np.testing.assert_allclose(
        fitness(simple(), X, y, weights), np.average((values - y) ** 2, 1, weights), rtol=1e-4
    )


def test_an_undefined_row_loses_unless_it_has_no_weight():
    population, X, y = (
        Population.parse(["1/x0"], operators="/"),
        np.array([[0.0], [1.0]]),
        np.array([0.0, 3.0]),
    )
    assert fitness(population, X, y) == np.inf
    assert fitness(population, X, y, loss=lambda a, b: jnp.minimum(jnp.abs(a - b), 1)) == np.inf
    assert fitness(population, X, y, np.array([0.0, 2.0])) == 4
    whole_tile = np.resize(X, (64, 1)), np.zeros(64)
    assert fitness(population, *whole_tile, loss=lambda a, b: jnp.minimum(jnp.abs(a - b), 1)) == np.inf


def test_equal_subformulas_are_one_node_and_only_true_copies_share_a_score():
    texts = ["x0*0.5", "x1", "x0*0.25", "x0*0.5", "x1", "x2/(x0*0.5)", "(x0*0.5)*(x0*0.5)", "x2"]
    population, X = Population.parse(texts, 3, operators="* /", length=8), reference.table(1100)
    junk = population.tokens.at[3, 5:].set(2), population.constants.at[4].set(7.0)
    graph = merged(*junk, 3, population.encoding, reach=64, skips_copies=True)
    assert graph.sources.tolist() == [texts.index(text) for text in texts]
    assert graph.size == 3 + 4 + len(set(texts))  # features, operations and outputs
    expected = [np.mean(reference.values(text, X) ** 2) for text in texts]
    np.testing.assert_allclose(fitness(population.with_genes(*junk), X, 0 * X[:, 0]), expected, rtol=1e-4)


def test_operations_on_numbers_alone_are_no_nodes():
    texts, X = ["x0*sin(2*0.25)", "x0*sin(0.5)", "sin(sin(3))", "x1/sin(0/0)"], reference.table(1100)
    population = Population.parse(texts, 3, operators="* / sin", length=8)
    graph = merged(population.tokens, population.constants, 3, population.encoding, 64, skips_copies=True)
    assert graph.size == 3 + 2 + 3  # features, operations and outputs
    expected = [X[:, 0] * np.sin(0.5)] * 2 + [np.full(1100, np.sin(np.sin(3))), np.full(1100, np.nan)]
    np.testing.assert_allclose(evaluate(population, X), expected, rtol=1e-5)


@ORDERS
def test_formulas_bred_from_each_other_keep_their_values_however_far_apart_they_stand(order):
    rng, X, texts = np.random.default_rng(0), reference.table(1100), ["x0", "x1", "x2", "0.5", "1.5"]
    while len(texts) < 1000:
        left, right = rng.choice(texts, 2)
        text = rng.choice([f"({left} - {right})", f"({left} * {right})", f"sin({left})", left])
        texts += [text] * (len(text) < 60)
    with jax.enable_x64():
        found = evaluate(Population.parse(texts, 3, operators="- * sin", order=order, length=32), X)
    np.testing.assert_allclose(found, [reference.values(text, X) for text in texts], rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("rows", [64, 2048])
def test_a_genome_that_never_ends_loses(rows):
    broken = simple().with_genes(jnp.full((4, 32), 2, jnp.int32), simple().constants)
    assert (fitness(broken, reference.table(rows), np.zeros(rows)) == np.inf).all()


def test_scoring_works_inside_jit_and_vmap():
    X, ys, population = reference.table(64), np.random.default_rng(0).normal(size=(2, 64)), simple()
    expected = [fitness(population, X, y) for y in ys]
    np.testing.assert_allclose(jax.jit(fitness)(population, X, ys[0]), expected[0], rtol=1e-5)
    np.testing.assert_allclose(jax.jit(lambda: fitness(population, X, ys[0]))(), expected[0], rtol=1e-5)
    np.testing.assert_allclose(jax.vmap(lambda y: fitness(population, X, y))(ys), expected, rtol=1e-5)


def test_errors_are_the_same_on_any_number_of_cores(monkeypatch):
    monkeypatch.setattr(threads, "LEAST_WORK", 1)
    monkeypatch.setattr(threads, "_available", lambda: 3)
    X, population = reference.table(3000), simple()[np.arange(7) % 4]
    with threads.using_cores(1):
        alone = fitness(population, X, X[:, 0])
    np.testing.assert_array_equal(fitness(population, X, X[:, 0]), alone)


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        (np.ones((5, 2)), np.ones(5), r"shape \(rows, 3\)"),
        (np.ones((0, 3)), np.ones(0), "no rows"),
        (np.ones((5, 3)), np.ones(4), "5 rows, but y"),
    ],
)
def test_bad_shapes_are_named(X, y, cause):
    with pytest.raises(ValueError, match=cause):
        fitness(simple(), X, y)


def test_parsing_names_what_does_not_fit():
    with pytest.raises(ValueError, match="Unknown column 'x3'"):
        Population.parse(["x3"], 3)
    with pytest.raises(ValueError, match="sin is not among the operators"):
        Population.parse(["sin(x0)"], operators="+")
    with pytest.raises(ValueError, match="3 nodes does not fit"):
        Population.parse(["x0 + 1"], length=2)
