"""The default search's parts, each on its own."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
from jaxgp.fitting.periodogram import strongest_frequencies, strongest_plane_wave
from jaxgp.formulas.evaluation import values_of
from jaxgp.genomes.packing import unpacked
from jaxgp.search.archive import ParetoArchive
from jaxgp.search.dictionaries.library import Library
from jaxgp.search.edits.blind import blind_edits
from jaxgp.search.edits.generation import Generation
from jaxgp.search.edits.guided import guided_edits, plain_edits
from jaxgp.search.edits.kit import Kit
from jaxgp.search.edits.sites import regrouped
from jaxgp.search.episode import Episode
from jaxgp.search.sample import Sample
from jaxgp.search.settings import Settings
from jaxgp.search.standing import Review, Standing
from jaxgp.selection.grammar import Candidate
from searching import criterion_for, nodes_of

pytestmark = pytest.mark.usefixtures("computing")
X = reference.table(128, 0.5, 3)


def sample_for(y, operators=None):
    criterion = criterion_for(X, y, operators)
    return Sample(criterion.grammar, criterion.objective, range(3), Settings())


def generation_of(sample, parent):
    rng = np.random.default_rng(0)
    parents = sample.grammar.fitted([nodes_of(parent)], sample.objective) * 8
    return Generation(Kit(sample, Library(sample, list, rng)), parents, rng)


@given(st.lists(st.tuples(st.integers(1, 12), st.integers(1, 60)), min_size=1, max_size=30))
def test_the_archives_front_is_the_pareto_front(pairs):
    members = [Candidate((), cost, float(error), form) for form, (cost, error) in enumerate(pairs)]
    unbeaten = {a for a in pairs if not any(b != a and b[0] <= a[0] and b[1] <= a[1] for b in pairs)}
    front = ParetoArchive(0.0, Settings(), members).front
    assert [(member.cost, member.error) for member in front] == sorted(unbeaten)


def test_a_race_keeps_the_greatest_advance_however_many_cheaper_ones_there_are():
    archive = ParetoArchive(1e-30, Settings(), [Candidate((), 1, 1.0, 0)])
    costs, errors = np.arange(2.0, 12), np.r_[np.linspace(0.9, 0.5, 9), 1e-20]
    assert archive.most_promising(costs, errors, 2).tolist() == [9, 8]


def test_parents_take_turns():
    members = [Candidate((), 5 + at % 3, 1 + at / 100, at) for at in range(12)]
    parents = ParetoArchive(0.0, Settings(), members).parents(40, 30, np.random.default_rng(0))
    assert len(set(parents)) > 6


def test_a_dictionarys_entries_have_the_values_that_it_matches():
    sample = sample_for(X[:, 0])
    library = Library(sample, list, np.random.default_rng(0))
    for entry in range(0, len(library.products), 397):
        values = library.products.values[:, entry] * library.products.sizes[entry]
        expected = sample.values(library.products.entry(entry))
        np.testing.assert_allclose(values, expected, rtol=1e-4, atol=1e-6 * np.abs(expected).max())


@given(st.integers(0, 1000))
def test_regrouping_keeps_a_formulas_values(seed):
    text = "x0 - (x1 - 2.5*x2/x0/x1) + sin(x0*x1/(x2 - x0 - 9)) - 1.5"
    nodes = regrouped(nodes_of(text), sample_for(X[:, 0]).grammar, np.random.default_rng(seed), seed % 2)
    np.testing.assert_allclose(values_of(nodes, X), reference.values(text, X))


def test_a_guided_edit_supplies_a_missing_term():
    sample = sample_for(reference.values("2*x0*x1 + 0.3*x2**2/x0", X))
    generation = generation_of(sample, "2.0*x0*x1")
    children, _ = generation.children(guided_edits(generation, discount=1))
    assert sample.objective.fit(children, 20, 0)[1].min() < 1e-20


@pytest.mark.parametrize("law", ["x0*log(1.9 + 1.2*exp(-0.6*x2)/x1)", "x0*log(1.9 + 1.2/(x1 + 0.3))"])
def test_plain_edits_reach_a_law_that_is_one_step_away(law):
    sample = sample_for(reference.values(law, X))
    generation = generation_of(sample, "x0*log(1.9 + 1.2/x1)")
    children, _ = generation.children(plain_edits(generation, [0]))
    assert sample.objective.fit(children, 40, 0)[1].min() < 1e-20


@pytest.mark.parametrize("operators", ["+ * sin", "- / log"])
def test_children_keep_to_the_tasks_operators(operators):
    sample = sample_for(X[:, 0] / X[:, 1], operators)
    generation = generation_of(sample, f"x0 {operators[0]} x1")
    children, costs = generation.children(
        [*guided_edits(generation, 1), *plain_edits(generation, [0]), *blind_edits(generation)]
    )
    assert len(children) == len(costs) > 100
    assert not any(sample.grammar.other_operators(unpacked(children, at)) for at in range(len(children)))


def test_an_episode_is_a_function_of_its_seed():
    y = np.sin(X[:, 0] * X[:, 1] ** 2) / X[:, 2] + np.random.default_rng(0).normal(0, 0.01, len(X))
    episode = Episode(criterion_for(X, y), Settings(generations=2), Standing(), [], number=2, seed=0)
    first, other, again = (list(episode._replace(seed=seed).steps()) for seed in (0, 1, 0))
    assert first == again != other


@pytest.mark.parametrize("is_even", [True, False])
def test_the_periodogram_gives_the_slowest_frequency_that_fits(is_even):
    x = np.arange(600.0) if is_even else np.random.default_rng(0).uniform(0, 600, 600)
    assert strongest_frequencies(x, np.sin(2.2 * x + 1), 1) == pytest.approx([2.2], abs=1e-3)


def test_the_periodogram_of_a_plane_gives_both_frequencies():
    rows = np.random.default_rng(0).uniform(0, 8, (400, 2))
    assert strongest_plane_wave(rows, np.sin(rows @ [-2.3, 4.1])) == pytest.approx([-2.3, 4.1], abs=0.1)


def test_a_search_stalls_sooner_only_where_few_rows_leave_noise():
    def patience(rows, is_noisy):
        return Standing(Review(is_noisy=is_noisy), fruitful=2).patience(rows, Settings())

    assert 2 <= patience(10, True) < patience(100, True) < patience(1000, True) == patience(10, False)
