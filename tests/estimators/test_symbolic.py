import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

import reference
from jaxgp import SymbolicRegressor

X = reference.table(80, 0.5, 3)
FRAME = pd.DataFrame(X, columns=["mass", "speed", "idle"])
ENERGY = X[:, 0] * X[:, 1] ** 2 / 2


def quick(**options):
    return SymbolicRegressor(**{"random_state": 0, "generations": 25} | options)


@pytest.fixture(scope="module")
def noisy():
    return quick().fit(FRAME, np.log(X[:, 0]) * X[:, 1] + np.random.default_rng(0).normal(0, 0.05, 80))


def test_text_sympy_and_predict_agree_for_the_whole_front(noisy):
    for index, text in enumerate(noisy.equations_.equation):
        predicted = noisy.predict(FRAME, index=index)
        np.testing.assert_allclose(reference.values(text, X, list(FRAME)), predicted, rtol=1e-12)
        by_sympy = sympy.lambdify(sympy.symbols(list(FRAME)), noisy.sympy(index))(*X.T)
        np.testing.assert_allclose(np.broadcast_to(by_sympy, 80), predicted, rtol=1e-9)


def test_the_front_trades_size_for_error(noisy):
    y, front = np.log(X[:, 0]) * X[:, 1] + np.random.default_rng(0).normal(0, 0.05, 80), noisy.equations_
    assert (np.diff(front.complexity) > 0).all()
    assert (np.diff(front.loss) < 0).all()
    assert front.equation[noisy.best_index_] == str(noisy.formula_)
    assert front.loss[noisy.best_index_] == pytest.approx(np.mean((noisy.predict(X) - y) ** 2))
    assert front.r2[noisy.best_index_] == pytest.approx(noisy.score(FRAME, y))


def test_columns_are_matched_by_name(noisy):
    np.testing.assert_array_equal(noisy.predict(FRAME[["speed", "mass"]]), noisy.predict(X))
    with pytest.raises(ValueError, match=r"no column 'speed'\. Did you mean 'Speed'"):
        noisy.predict(FRAME.rename(columns={"speed": "Speed"}))
    with pytest.raises(ValueError, match="X has 2 features"):
        noisy.predict(X[:, :2])


def test_undefined_rows_are_nan_with_one_warning_that_counts_them(noisy):
    with pytest.warns(RuntimeWarning, match="2 of 3 rows") as caught:
        values = noisy.predict([[-1, 1, 1], [0, 1, 1], [2, 1, 1]])
    assert np.isnan(values).tolist() == [True, True, False]
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("table", "target", "most_size"),
    [
        (X, np.full(80, 7.25), 1),
        (X, np.zeros(80), 1),
        (np.ones((80, 2)), X[:, 0], 1),
        (X[:, [0, 0, 1]] * [1, 1, 0], 3.5 * X[:, 0], 3),
        (X[:1], [2.0], 1),
        (X[:2], [2.0, 3.0], 3),
        (X[:3], 1.5 * X[:3, 1] + [0, 0.01, 0], 3),
        (X.reshape(8, 30), 1.25 * X.reshape(8, 30)[:, 19], 3),
    ],
    ids=["constant", "zero", "constant columns", "equal columns", "1 row", "2 rows", "3 rows", "wide"],
)
def test_a_degenerate_table_gives_a_small_formula(table, target, most_size):
    model = quick(generations=None).fit(table, target)
    assert model.formula_.size <= most_size
    assert np.mean((model.predict(table) - target) ** 2) <= np.var(target) * 1.0001


@pytest.mark.parametrize(
    "convert", [np.ndarray.tolist, jnp.asarray, np.asfortranarray, lambda a: np.broadcast_to(a, a.shape)]
)
def test_any_kind_of_array_works_and_is_left_unchanged(convert):
    whole = np.random.default_rng(0).integers(1, 9, (40, 2))
    table = convert(whole.copy())
    with pytest.warns(DataConversionWarning):
        assert str(quick().fit(table, convert(whole[:, :1] * whole[:, 1:])).formula_) == "x0*x1"
    np.testing.assert_array_equal(table, whole)


def test_a_zero_weight_is_the_same_as_no_row_and_others_count():
    spoilt, weights = np.where(np.arange(80) < 10, 1e6, ENERGY), (np.arange(80) >= 10) * 1.0
    assert str(quick().fit(FRAME, spoilt, weights).formula_) == "mass*speed**2/2"
    assert quick(max_size=1).fit([[0], [0]], [1.0, 5.0], [3, 1]).predict([[0]]) == 2


def test_it_works_in_scikit_learn_and_refits_afresh(noisy):
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(noisy)).predict(X), noisy.predict(X))
    grid = {"symbolicregressor__max_size": [3, 12]}
    search = GridSearchCV(make_pipeline(MaxAbsScaler(), clone(noisy)), grid, cv=2).fit(X, ENERGY)
    assert search.best_score_ == pytest.approx(1)
    refitted = pickle.loads(pickle.dumps(noisy)).fit(X[:, :1], X[:, 0])
    assert str(refitted.formula_) == "x0"
    assert not hasattr(refitted, "feature_names_in_")
    with pytest.raises(NotFittedError):
        clone(noisy).predict(X)


def test_fitting_leaves_jax_as_it_was_and_prints_nothing(capfd):
    before = dict(jax.config.values)
    quick(verbose=1).fit(X, ENERGY)
    assert jax.config.values == before
    assert capfd.readouterr() == ("", "")


def test_new_tables_compile_nothing(noisy, caplog):
    with jax.log_compiles():
        quick(operators="+ * exp").fit(np.random.default_rng(0).random((333, 7)), np.arange(333))
    assert "Compiling" not in caplog.text


def spoil(column, value):
    frame = FRAME.astype(object if isinstance(value, str) else float)
    frame.loc[7, column] = value
    return frame


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((spoil("speed", np.nan), ENERGY), "NaN in column 'speed', row 7"),
        ((spoil("mass", np.inf).to_numpy(), ENERGY), "infinity in column 0 of X, row 7"),
        ((spoil("idle", "fast"), ENERGY), "'fast' in column 'idle', row 7, is not a number"),
        ((FRAME.assign(day=pd.Timestamp("2020-01-01")), ENERGY), "dates or durations in column 'day'"),
        ((FRAME.set_axis(["a", "b", "a"], axis=1), ENERGY), "2 columns are named 'a'"),
        ((X, spoil("mass", np.nan).mass), "NaN in the target y, row 7"),
        ((X, np.ma.masked_greater(ENERGY, 0)), "NaN in the target y, row 0"),
        ((FRAME.set_axis(["a", 1, "b"], axis=1), ENERGY), "label 1 is not text"),
        ((X, ENERGY[:5]), "80 rows, but the target y has 5"),
        ((X, np.ones((len(X), 2, 2))), "must be one column"),
        ((X, ENERGY * 1e200), "rescale it"),
        ((X[:0], ENERGY[:0]), "table is empty"),
        ((X[:, 0], ENERGY), "Expected 2D array"),
        ((X, ENERGY, -ENERGY), "sample_weight is negative"),
        ((X, ENERGY, 0 * ENERGY), "Every sample_weight is zero"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_table_gets_an_error_that_names_the_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        quick().fit(*arguments)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ({"operators": ["+", "cosine"]}, "Unknown operator 'cosine'.* The operators are: \\+ -"),
        ({"operators": 3}, "operators must be a list"),
        ({"operators": []}, "No operators"),
        ({"strategy": "atuo"}, "Unknown strategy 'atuo'.*'auto'"),
        ({"max_size": 0}, "max_size must be a whole number from 1 to 256"),
        ({"generations": 2.5}, "generations must be a whole number"),
        ({"max_time": -1}, "max_time must be a positive"),
        ({"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_a_bad_option_gets_an_error_that_names_it(option, cause):
    with pytest.raises(ValueError, match=cause):
        quick(**option).fit(X, ENERGY)
