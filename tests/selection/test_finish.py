import functools

import numpy as np
import pytest
from scipy import optimize

import reference
from jaxgp.formulas.custom import operators_from
from jaxgp.formulas.evaluation import values_of
from jaxgp.problem.task import Task
from jaxgp.search.schedule import MAX_SIZE, OPERATORS
from jaxgp.selection.evidence import Evidence
from jaxgp.selection.finish import finish
from searching import evidence_for, nodes_of

pytestmark = pytest.mark.usefixtures("computing")
X = reference.table(50_000, 1, 3)
Y = 2.5 * np.exp(-0.7 * X[:, 0]) * X[:, 1] + np.random.default_rng(0).normal(0, 0.3, len(X))
FORMULAS = [nodes_of(text) for text in ("0.6*x1", "1.2*x1/x0", "2.4*exp(-0.68*x0)*x1")]


def task():
    return Task(X, Y, operators_from(OPERATORS), MAX_SIZE)


def test_a_late_finish_fits_its_choice_to_every_row_and_measures_what_it_shows(monkeypatch):
    monkeypatch.setattr("jaxgp.selection.refitting.FITTING_SECONDS", 0)
    monkeypatch.setattr("jaxgp.selection.refitting.MEASURING_SECONDS", 0)
    monkeypatch.setattr("jaxgp.selection.evidence.MOST_COPIES", 0)  # the sample keeps its noise
    [choice] = finish(FORMULAS, task(), deadline=0).front
    best = optimize.least_squares(lambda c: c[0] * np.exp(c[1] * X[:, 0]) * X[:, 1] - Y, [2, -1])
    assert choice.loss == pytest.approx(np.mean((values_of(choice.nodes, X) - Y) ** 2))
    assert choice.loss == pytest.approx(np.mean(best.fun**2), rel=1e-6)


def test_the_finish_does_not_repeat_the_denoising_of_the_search(monkeypatch):
    evidence = Evidence(whole := task(), holds_out=True)
    evidence.denoise(FORMULAS[-1])
    monkeypatch.setattr("jaxgp.selection.evidence.denoised", None)
    choice = finish(FORMULAS, whole, evidence=evidence).front[-1]
    np.testing.assert_allclose(values_of(choice.nodes, X), 2.5 * np.exp(-0.7 * X[:, 0]) * X[:, 1], rtol=0.01)
    assert len(evidence.with_held_out_rows(1).criterion.y) > len(evidence.criterion.y)


@pytest.mark.parametrize("slipped", [[], [17]])
def test_the_misfit_of_an_approximation_is_no_outlier_but_a_slipped_decimal_point_is(slipped):
    rows = np.random.default_rng(1).uniform(0.5, 3, (300, 3))
    u = rows[:, 0] * rows[:, 1] / rows[:, 2]
    y, is_usual = np.exp(u / 5), u < u.max()
    first, *others = np.polyfit(u[is_usual], y[is_usual], 6)
    horner = functools.reduce(lambda text, number: f"({text})*x0*x1/x2 + {number}", others, str(first))
    y[slipped] *= 10
    evidence = evidence_for(rows, y)
    evidence.set_outliers_aside([nodes_of(horner), nodes_of("exp(0.1*x0*x1)")])
    assert evidence.outliers.tolist() == slipped
