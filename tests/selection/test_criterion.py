import numpy as np
import pytest
from jax.tree_util import Partial

import reference
from jaxgp.formulas.custom import operators_from
from jaxgp.formulas.evaluation import values_of
from jaxgp.problem.dependence import originals
from jaxgp.problem.losses import logistic
from jaxgp.problem.table import Rows
from jaxgp.problem.task import Task
from jaxgp.selection.evidence import Evidence
from jaxgp.selection.rounding import without_coincidences
from searching import criterion_for, evidence_for, nodes_of

pytestmark = pytest.mark.usefixtures("computing")
NOISE = np.random.default_rng(0).normal(size=300_000)


def length(criterion, text):
    [fitted] = criterion.grammar.fitted([nodes_of(text)], criterion.objective)
    return criterion.description_length(fitted.nodes)


def test_the_number_one_is_not_column_one():
    X = reference.table(50)
    criterion = criterion_for(X, X[:, 0] + 1)
    assert criterion.is_exact(nodes_of("x0 + 1"))
    assert not criterion.is_exact(nodes_of("x0 + x1"))


@pytest.mark.parametrize(
    ("law", "look_alike"),
    [
        ("5.1*exp(-((x0 - 4.9)/1.02)**2)", "5.1*exp(-(x0 - 4.9)**2)"),
        ("5.1*exp(-((x0 - 4.9)/1.02)**2)", "5.1*sin(0.32*x0)**18.5"),
        ("3.1*exp(-0.3*x0)", "3.1/(1 + 0.003*x0)**100.5"),
    ],
)
def test_a_textbook_shape_beats_a_look_alike(law, look_alike):
    x = np.linspace(0.5, 9, 100)[:, None]
    criterion = criterion_for(x, values_of(nodes_of(law), x) + 0.15 * NOISE[:100])
    assert length(criterion, law) < length(criterion, look_alike)


@pytest.mark.parametrize(("noise", "numbers"), [(1e-4, 0), (0.3, 1)])
def test_a_scale_of_one_is_believed_only_where_the_rows_pin_it_down(noise, numbers):
    x = np.linspace(1, 2, 20)[:, None]
    nodes = without_coincidences(criterion_for(x, x[:, 0] ** 2 + noise * NOISE[:20]), nodes_of("x0**2"))
    assert sum(type(node) is float for node in nodes) == numbers


@pytest.mark.parametrize(
    ("law", "look_alike"),
    [("x0/sqrt(1 - x1**2/x2**2)", "x0/cos(1.05*x1/x2)"), ("arcsin(2*x1/x2)", "2.1*x1/(x2 - 0.9*x1**2/x2)")],
)
def test_a_law_is_not_charged_for_its_natural_bounds_or_its_ratios(law, look_alike):
    X = reference.table(2000, 1, 2) * [1, 1, 4]
    truth = reference.values(law, X)
    criterion = criterion_for(X, truth + 0.5 * truth.std() * NOISE[:2000])
    assert length(criterion, law) < length(criterion, look_alike)


@pytest.mark.parametrize(("size", "is_kept"), [(0.4, False), (2.0, True)])
def test_a_fast_wave_in_a_long_formula_must_explain_much(size, is_kept):
    X = reference.table(2000, 0.5, 3)
    plain = "2.1*x0**1.3*x1 + 3.2/(x1 + 0.4) - 1.7*log(x2 + 0.3)*x0 + 0.9*x2**2.2"
    wavy = f"{plain} + {size}*sin(40.5*x1)"
    criterion = criterion_for(X, reference.values(wavy, X) + NOISE[:2000])
    assert (length(criterion, wavy) < length(criterion, plain)) == is_kept


def test_one_copied_row_does_not_keep_a_long_table_from_being_denoised():
    rows = np.column_stack([reference.table(5000), NOISE[:5000]])
    rows[:10] = rows[10:20]
    assert evidence_for(rows[:, :-1], rows[:, -1]).can_denoise
    copies = np.tile(rows[:500], (10, 1))
    assert not evidence_for(copies[:, :-1], copies[:, -1]).can_denoise


def test_copies_count_once_but_equal_counts_are_real():
    X, rng = reference.table(20), np.random.default_rng(0)
    assert len(originals(Rows(np.tile(X, (2, 1)), np.tile(NOISE[:20], 2), np.ones(40)))[0]) == 20
    doses = rng.integers(4, size=(200, 1)).astype(float)
    assert len(originals(Rows(doses, rng.poisson(1 + doses[:, 0]) + 0.0, np.ones(200)))[0]) == 200


def test_a_long_table_shows_a_term_that_its_sample_does_not():
    X = reference.table(len(NOISE), 1, 3)
    truth = X[:, 0] * X[:, 1] + 0.04 * X[:, 2]
    evidence, plain, full = evidence_for(X, truth + NOISE), "1.1*x0*x1 + 0.1", "1.1*x0*x1 + 0.1*x2"
    evidence.denoise(nodes_of("1.02*x0*x1"))
    criterion = evidence.criterion
    error = criterion.denoised - reference.values("x0*x1 + 0.04*x2", criterion.X)
    assert np.sqrt(criterion.weights @ error**2) < 0.05
    assert length(criterion, full) < length(criterion, plain) - 10


@pytest.mark.parametrize("detail", ["exp(-((x1 - 1.7)/0.001)**2)", "0.05*sin(9000.5*x1 + 0.4)"])
def test_a_narrow_peak_or_a_fast_cycle_is_proposed(detail):
    X = reference.table(len(NOISE), 1, 3)
    evidence = evidence_for(X, X[:, 0] + reference.values(detail, X) + 0.5 * NOISE)
    proposals = evidence.denoise(nodes_of("1.001*x0"))
    [fitted] = evidence.grammar.fitted(proposals, evidence.criterion.objective)
    missed = values_of(fitted.nodes, X) - X[:, 0] - reference.values(detail, X)
    assert missed.std() < 0.3 * reference.values(detail, X).std()


def test_a_table_with_no_short_law_keeps_its_noise():
    X = reference.table(50_000, 1, 3)
    evidence = evidence_for(X, np.sin(3 * X[:, 0] * X[:, 1]) + NOISE[:50_000])
    evidence.denoise(nodes_of("0.1*x0*x1"))
    assert evidence.noise_kept == 1


@pytest.mark.parametrize(("logit", "is_noise"), [("3.1*x0*x1", True), ("0.1*x0 + 0.1*x1", False)])
def test_the_true_logit_leaves_only_noise(logit, is_noise):
    X = reference.table(2000, -2, 2)
    labels = 1.0 * (np.random.default_rng(1).logistic(size=2000) < 3 * X[:, 0] * X[:, 1])
    task = Task(X, labels, operators_from("+ *"), 20, loss=Partial(logistic))
    assert Evidence(task).criterion.leaves_noise(nodes_of(logit)) == is_noise
