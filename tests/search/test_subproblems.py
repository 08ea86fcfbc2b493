"""Splitting a problem, and searching its parts."""

import numpy as np
import pytest

import reference
from jaxgp import evaluate
from jaxgp.formulas.evaluation import values_of
from jaxgp.search.dictionaries.forms import natural_forms, random_forms
from jaxgp.search.dictionaries.library import Library
from jaxgp.search.edits.kit import Kit
from jaxgp.search.episode import Episode
from jaxgp.search.reviewing import reviewed
from jaxgp.search.sample import Sample
from jaxgp.search.seeds.short_forms import ShortForms
from jaxgp.search.seeds.similarity import similarities
from jaxgp.search.seeds.splitting import has_poles, long_parts
from jaxgp.search.settings import Settings
from jaxgp.search.standing import Standing
from jaxgp.search.subproblems import Subproblems
from jaxgp.selection import prior
from searching import criterion_for, nodes_of

pytestmark = pytest.mark.usefixtures("computing")
X = reference.table(128, 0.5, 3)


def stages_for(law, known=()):
    criterion = criterion_for(X, reference.values(law, X))
    sample = Sample(criterion.grammar, criterion.objective, range(3), Settings())
    stages = Subproblems(sample, criterion, np.random.default_rng(0))
    stages.start(list(map(nodes_of, known)))
    return stages


def is_solved(stages):
    return stages.archive.front[-1].error < 1e-20


def test_a_long_part_gets_the_values_that_would_make_the_formula_exact():
    sample = stages_for("x0*exp(-x1) + x2").sample
    [part] = long_parts(sample, nodes_of("x0*(0.9 - 0.6*x1 + 0.1*x1*x1) + x2"))
    assert part.inner == (1,)
    np.testing.assert_allclose(part.target, np.exp(-X[:, 1]))


def test_a_long_part_may_be_a_curve_of_a_quantity_in_several_columns():
    sample, u = stages_for("x0*exp(-x1 - sin(x2))").sample, "(x1 + sin(x2))"
    [part] = long_parts(sample, nodes_of(f"x0*(0.9 - 0.6*{u} + 0.1*{u}*{u})"))
    np.testing.assert_allclose(values_of(part.inner, X), reference.values(u, X))
    np.testing.assert_allclose(part.target, np.exp(-reference.values(u, X)))


def test_elasticities_show_the_one_group_that_a_law_depends_on():
    sample, rng = stages_for(law := "x0*x1*tanh(0.7*x1/x2**2)").sample, np.random.default_rng(0)
    found = [each for each in similarities(sample, nodes_of(law), rng) if len(each.groups) == 1]
    assert found
    for outside, [group] in found:
        logs = np.log(sample.values(group))
        np.testing.assert_allclose(np.abs(logs), np.abs(np.log(X[:, 1] / X[:, 2] ** 2)))
        assert np.ptp(np.log(sample.values(outside) / (X[:, 0] * X[:, 1])) / logs) < 1e-9


@pytest.mark.parametrize(
    ("law", "groups"),
    [("tanh(x0)*sin(x1/x2)", ["x0", "x1/x2"]), ("exp(x0 + x1)*exp(x2)", ["x0 + x1", "x2"])],
)
def test_a_law_of_two_quantities_is_reduced_to_them(law, groups):
    sample = stages_for(law).sample
    found = similarities(sample, nodes_of(law), np.random.default_rng(0))[0].groups
    sizes = [[np.abs(np.log(sample.values(each))) for each in found]]
    sizes += [[np.abs(np.log(reference.values(each, X))) for each in groups]]
    np.testing.assert_allclose(*np.sort(sizes, axis=1))


def test_a_look_alike_shows_the_quantities_in_which_the_law_is_found():
    stages = stages_for("sqrt(1 + 3*x0**2*(x1 - x2)**2 + x0)")
    assert not is_solved(stages)
    assert any(is_solved(stages) for _ in stages.reduce(nodes_of("1 + tanh(x0)*cos(0.3*(x1 - x2))")))


def test_a_ratio_in_the_sine_and_cosine_of_a_column_is_seeded():
    stages = stages_for("x0*(sin(x1) + 0.4*x2*cos(x1))/(4 + cos(x1) - x2*sin(x1))")
    assert any(is_solved(stages) for _ in stages.seed_angles())


@pytest.mark.parametrize(
    ("grow", "links", "law", "error"),
    [
        (natural_forms, prior.NATURAL_LINKS, "1.7*sqrt(1 + x0**2)*exp(-x0)", 1e-20),
        (random_forms, prior.LINKS, "exp(-x0)*sqrt(x0) + 3*log(x0)", 1e-4),
    ],
)
def test_two_short_forms_are_linked_without_any_fitting(grow, links, law, error):
    criterion = criterion_for(X, y := reference.values(law, X))
    sample, rng = Sample(criterion.grammar, criterion.objective, [0], Settings()), np.random.default_rng(0)
    population, _ = ShortForms(Kit(sample, Library(sample, list, rng)), grow, links, rng).best()
    assert np.nanmin(np.mean((np.asarray(evaluate(population, X)) - y) ** 2, axis=1)) < error


def test_a_thrifty_grammar_charges_more_for_fitted_numbers_alone():
    grammar = stages_for("x0").sample.grammar
    plain, fitted = (grammar.read(nodes_of(text)) for text in ("x0/sqrt(x1)", "0.3*x0 + exp(0.7*x1)"))
    assert grammar.thrifty().cost(plain) == grammar.cost(plain)
    assert grammar.thrifty().cost(fitted) == pytest.approx(grammar.cost(fitted) + 2 * prior.DIGITS)


def test_a_short_form_takes_the_place_of_a_look_alike():
    stages = stages_for("x0*exp(-0.8*exp(0.65*x1))", ["x0*(0.5 - 0.3*x1 + 0.04*x1*x1 + 0.001*x1*x1*x1)"])
    assert not is_solved(stages)
    list(stages.split())
    assert is_solved(stages)


def test_a_law_with_poles_among_the_rows_is_found_through_its_reciprocal():
    stages, many = stages_for(law := "x0/(x1*x2 - 1.7*x0**2)"), reference.table(2000, 0.5, 3)
    assert has_poles(many, reference.values(law, many))
    assert not has_poles(many, reference.values("x0**9/(x1 + x2)", many))
    assert any(is_solved(stages) for _ in stages.invert())


def test_a_look_alike_that_leaves_only_noise_gives_way_to_the_shorter_law():
    rows, rng = reference.table(1000, 0.5, 3), np.random.default_rng(0)
    law = reference.values("x0*log(x1/x2 + 1)", rows)
    criterion = criterion_for(rows, law + rng.normal(0, 0.02, len(law)))
    look_alike = nodes_of("0.85*x0*(x2/x1 + 0.25)**-0.9 + 0.01*x0*x1/x2")
    best = reviewed(
        criterion, [criterion.grammar.fitted([look_alike], criterion.objective)[0].nodes], Settings()
    )
    assert best.is_noisy

    standing = Standing(best, criterion.error(best.leader))
    *_, last = Episode(criterion, Settings(), standing, [], number=2, seed=0).steps()

    found = values_of(last.review.leader, rows)
    np.testing.assert_allclose(found / law, found[0] / law[0], rtol=1e-9)
