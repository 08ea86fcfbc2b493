import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.datasets import load_wine
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss

from jaxgp import SymbolicClassifier, SymbolicRegressor, SymbolicTransformer
from jaxgp.fitting.products import best_products
from jaxgp.fitting.softmax import Softmax

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.uniform(0.5, 3, (400, 3)), columns=["a", "b", "c"])
Y = pd.DataFrame({"u": X.a * X.b, "v": X.c / X.a})


def test_each_target_gets_a_front(copies, tmp_path):
    model = SymbolicRegressor(random_state=0, checkpoint=tmp_path / "c").fit(X, Y)
    for each in model, *copies(model):
        assert list(map(str, each.formula_)) == ["a*b", "c/a"] == list(map(str, each.sympy()))
        np.testing.assert_allclose(each.predict(X[["c", "b", "a"]]), Y)
        assert each.predict(X, [0, -1])[:, 0] == pytest.approx(Y.u.mean(), rel=1e-3)
        assert np.shape(each.predict_interval(X)) == (2, 400, 2)
        assert "formula for v" in str(each.summary()) and len(each.equations_) == len(each.params_) == 2
    assert len(model.plot(X, Y)) == len(list(tmp_path.glob("c.?"))) == 2
    assert model.set_params(checkpoint=None).fit(X, Y.v).predict(X).shape == (400,)


def test_a_bad_target_is_refused_before_any_is_searched_for():
    with pytest.raises(ValueError, match="one sign"):
        SymbolicRegressor(loss="log").fit(X, Y.assign(v=X.a - 1), callback=pytest.fail)


def test_the_ridge_fit_is_that_of_scikit_learn():
    lines, codes, weights = rng.normal(size=(90, 2)), rng.integers(3, size=90), rng.uniform(0.5, 2, 90)
    model = Softmax(np.column_stack([np.ones(90), lines]), weights)
    found = model.fit(np.eye(3)[codes], np.zeros((3, 3)), np.ones((3, 3), bool), ridge=2)
    expected = LogisticRegression(alpha=2, tol=1e-10).fit(lines, codes, weights).predict_proba(lines)
    np.testing.assert_allclose(model.chances(found), expected, atol=1e-4)


def test_two_classes_get_one_calibrated_logit(copies):
    chances = expit(4 * X.a / X.b - 5)
    y = np.where(rng.random(400) < chances, "yes", "no")
    model = SymbolicClassifier(generations=6, random_state=0).fit(X, y)
    assert model.formula_.variables == ("a", "b")
    for each in model, *copies(model):
        np.testing.assert_allclose(each.predict_proba(X)[:, 1], expit(model.formula_(X)))
        assert np.mean(np.abs(each.predict_proba(X)[:, 1] - chances)) < 0.04
        assert each.score(X, y) == pytest.approx(each.equations_.accuracy[0])
    assert model.equations_.log_loss[0] == pytest.approx(log_loss(y, model.predict_proba(X)))
    assert model.plot(X, y).axes[0].get_xlabel() == "predicted probability"


def test_classes_that_can_be_told_apart_without_error_still_leave_doubt(copies):
    X, y = load_wine(return_X_y=True)
    model = copies(SymbolicClassifier(generations=2, random_state=0).fit(X[::2], y[::2]))[0]
    assert max(formula.size for formula in model.formulas_) <= 25
    logits = np.column_stack([formula(X) for formula in model.formulas_])
    np.testing.assert_allclose(model.predict_proba(X), softmax(logits, axis=1))
    assert log_loss(y[1::2], model.predict_proba(X[1::2])) < 0.2


def test_a_sum_of_products_is_found_within_its_room():
    factors = rng.uniform(0.5, 3, (6, 200))
    target = 1 + 2 * factors[0] * factors[3] * factors[4] - factors[1]

    def is_small(products):
        return len(products) + sum(map(len, products)) <= 7

    assert best_products(factors, target, np.ones(200), is_small, 0.01) == ((0, 3, 4), (1,))


def test_features_are_unlike_and_help_a_linear_model(copies):
    y = X.a * X.b**2 + 6 / X.c + rng.normal(0, 0.05, 400)
    model = SymbolicTransformer(3, generations=8, random_state=0).fit(X, y)
    features = model.transform(X)
    assert np.abs(np.corrcoef(features.T) - np.eye(3)).max() < 0.95
    assert LinearRegression().fit(both := np.hstack([X, features]), y).score(both, y) == pytest.approx(
        model.equations_.r2[2]
    )
    assert model.equations_.r2[1] > 0.999
    for each in copies(model):
        frame = each.set_output(transform="pandas").transform(X)
        np.testing.assert_allclose(frame, np.transpose([X.eval(name) for name in frame.columns]))
    assert len(model.plot(X, y).axes) == 3
