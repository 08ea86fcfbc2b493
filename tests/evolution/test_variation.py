import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxgp import Population
from jaxgp import evolution as ev
from jaxgp.evolution.create import head_length
from jaxgp.evolution.subtrees import graft
from jaxgp.formulas.nodes import fold
from jaxgp_kernels.encoding import FIRST_OPERATOR, Encoding
from jaxgp_kernels.operators import operators_named

OPERATORS = operators_named("+ * / sin")
CREATORS = {"prefix": ev.half_and_half(1, 6), "karva": ev.random_genes(0.8)}
VARIATIONS = {
    "subtree_crossover": ("prefix", ev.subtree_crossover),
    "subtree_mutation": ("prefix", ev.subtree_mutation),
    "point_mutation of trees": ("prefix", ev.point_mutation),
    "point_mutation of genes": ("karva", ev.point_mutation),
    "one-point recombination": ("karva", ev.point_recombination),
    "two-point recombination": ("karva", lambda rate: ev.point_recombination(rate, 2)),
    "IS transposition": ("karva", ev.transposition),
    "RIS transposition": ("karva", lambda rate: ev.transposition(rate, root=True)),
    "chain": ("karva", lambda rate: ev.chain(ev.transposition(rate), ev.point_recombination(rate))),
    "one_of": (
        "karva",
        lambda rate: ev.one_of((rate / 2, ev.transposition(1.0)), (rate / 2, ev.point_mutation(1.0))),
    ),
}
call = jax.jit(lambda part, *arguments: part(*arguments))


def created(order, seed, count=101, length=16, create=None):
    blank = Population.blank(count, length, 3, Encoding(OPERATORS, order))
    return call(create or CREATORS[order], jax.random.key(seed), blank)


def assert_valid(population):
    tokens = np.asarray(population.tokens)
    assert tokens.min() >= -3
    assert tokens.max() < FIRST_OPERATOR + len(OPERATORS)
    assert [formula.size for formula in population.formulas()] == population.sizes.tolist()
    if population.encoding.order == "karva":
        assert (tokens[:, head_length(population) :] < FIRST_OPERATOR).all()


@pytest.mark.parametrize(("order", "make"), VARIATIONS.values(), ids=VARIATIONS)
@settings(max_examples=8)
@given(seed=st.integers(0, 2**31 - 1))
def test_variation_always_gives_valid_genomes_and_obeys_its_rate(order, make, seed):
    population = parents = created(order, seed)
    assert_valid(parents)
    for generation in range(6):
        population = call(make(1.0), jax.random.key(seed + generation), population)
        assert_valid(population)
    assert (population.tokens != parents.tokens).any(axis=1).mean() > 0.5
    assert call(make(0.0), jax.random.key(seed), parents).formulas() == parents.formulas()


@pytest.mark.parametrize("length", [1, 2, 3])
def test_the_shortest_genomes_are_valid_too(length):
    assert_valid(created("prefix", 0, length=length))


def test_full_trees_reach_their_depth_and_no_tree_passes_it():
    formulas = created("prefix", 0, length=32, create=ev.half_and_half(3, 3)).formulas()
    depths = [fold(f.nodes, lambda _: 0, lambda _: 0, lambda _, *inner: 1 + max(inner)) for f in formulas]
    assert set(depths[::2]) == {3}
    assert set(depths[1::2]) == {1, 2, 3}


def test_a_graft_swaps_whole_subtrees_unless_the_child_is_too_long():
    hosts = Population.parse(["(x0 + x1)*2"] * 3, 3, length=7)
    donors = Population.parse(["sin(x2)/1.5", "sin(x2)/1.5", "sin(x2)/1.5"], 3, length=7)
    children = graft(hosts, np.array([[1], [4], [2]]), donors, np.array([[0], [1], [0]]))
    assert list(map(str, children.formulas())) == ["sin(x2)/1.5*2", "(x0 + x1)*sin(x2)", "(x0 + x1)*2"]


@pytest.mark.parametrize(
    ("order", "cross"), [("prefix", ev.subtree_crossover), ("karva", ev.point_recombination)]
)
def test_mates_only_trade_genes(order, cross):
    parents = created(
        order, 0, count=40, length=64, create=ev.half_and_half(2, 3) if order == "prefix" else None
    )
    children = call(cross(1.0), jax.random.key(1), parents)

    def pooled(population):
        live = np.arange(64) < np.asarray(population.sizes)[:, None] if order == "prefix" else True
        return np.sort(np.where(live, population.tokens, 99).reshape(20, -1))

    np.testing.assert_array_equal(pooled(children), pooled(parents))


def test_a_part_for_the_other_order_is_refused():
    with pytest.raises(ValueError, match="needs genomes in prefix order"):
        ev.subtree_crossover(0.5)(jax.random.key(0), created("karva", 0))
