import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit

from jaxgp import FormulaRegressor, SymbolicRegressor

rng = np.random.default_rng(0)
NAMES, TOPS = ["$a$", "_b", "c", "d"], np.array([2.0, 5, 30, 9])
CODES = rng.permutation(np.repeat(range(4), 20))
X = pd.DataFrame({"S": rng.uniform(0.1, 20, 80), "enzyme": np.array(NAMES)[CODES]})
Y = TOPS[CODES] * X.S / (2 + X.S) + rng.normal(0, 0.03, 80)
NEW = pd.DataFrame({"S": np.linspace(1, 20, 8), "enzyme": "e"})


def known(**options):
    return FormulaRegressor("V*S/(K + S)", group_by="enzyme", **options)


@pytest.fixture(scope="module")
def searched():
    return SymbolicRegressor(group_by="enzyme", generations=8, random_state=0).fit(X, Y)


def test_a_global_fit_has_the_values_and_errors_of_scipy():
    weights = rng.uniform(0.5, 2, 80)
    model = known(shared=["K"]).fit(X, Y, weights)
    values, covariance = curve_fit(
        lambda S, K, *V: np.array(V)[CODES] * S / (K + S), X.S, Y, [2, *TOPS], weights**-0.5
    )
    assert [model.params_["K"], *model.params_["V"][NAMES]] == pytest.approx(values, rel=1e-6)
    assert [model.stderr_["K"], *model.stderr_["V"]] == pytest.approx(np.diag(covariance) ** 0.5, rel=1e-4)
    assert model.covariance_[:, 0, 1] == pytest.approx(covariance[0, 1:], rel=1e-4)


def test_groups_that_share_nothing_are_fitted_as_if_alone():
    model, rows = known().fit(X, Y), CODES == 2
    alone = FormulaRegressor("V*S/(K + S)", {"V": 20, "K": 1}).fit(X[rows], Y[rows])
    assert model.constants().loc["c"].tolist() == pytest.approx(
        alone.constants().to_numpy().ravel(), rel=1e-5
    )
    np.testing.assert_allclose(model.predict_interval(X[rows]), alone.predict_interval(X[rows]), rtol=1e-6)


def test_bounds_hold_for_shared_and_own_parameters():
    model = known(shared="K", start={"V": 1, "K": 3}, bounds={"K": (2.5, None), "V": (0, 20)}).fit(X, Y)
    assert model.params_["V"].max() == 20
    assert model.params_["K"] == 2.5


def test_thousands_of_groups_in_an_array():
    lots, x, rates = np.repeat(np.arange(2000), 4), rng.uniform(0, 3, 8000), rng.uniform(0.2, 2, 2000)
    model = FormulaRegressor("exp(-k*x) + c", {"k": 1, "c": 0}, group_by=0, shared=["c"])
    model.fit(np.column_stack([lots, x]), np.exp(-rates[lots] * x) + 0.5)
    np.testing.assert_allclose(model.params_["k"], rates, rtol=1e-8)
    assert model.predict([[7, 0.0]]) == pytest.approx(1.5)


def test_the_search_finds_the_form_and_what_is_shared(searched):
    assert str(searched.formula_.rounded(2)) == "c0*S/(S + 2)"
    table = searched.constants()
    assert table.index.tolist() == NAMES
    assert (abs(table.c0 - TOPS) < 4 * table.c0_stderr).all() and table.c0_stderr.max() < 0.1
    low, high = searched.predict_interval(X)
    assert np.mean((low < Y) & (high > Y)) >= 0.9 and np.mean(high - low) < 0.2


def test_exports_take_the_groups_numbers_as_inputs_or_have_them_filled_in(searched):
    exec(searched.export("numpy"), source := {})
    np.testing.assert_allclose(source["predict"](X.join(searched.constants(), "enzyme")), searched.predict(X))
    np.testing.assert_allclose(searched.formula(group="c")(X[CODES == 2]), searched.predict(X)[CODES == 2])


@pytest.mark.parametrize("kind", ["searched", "known"])
def test_a_saved_model_takes_a_new_group_with_its_form_kept(kind, searched, copies):
    model = searched if kind == "searched" else known(shared=["K"], start={"V": 1, "K": 1}).fit(X, Y)
    for copy in copies(model):
        assert str(copy.summary()) == str(model.summary())
        with pytest.raises(ValueError, match=r"group 'e' in column 'enzyme' is unknown.*fit_groups"):
            copy.predict(NEW)
        y = 400 * NEW.S / (2 + NEW.S)
        assert copy.fit_groups(NEW, y).formula_ == model.formula_
        np.testing.assert_allclose(copy.predict(NEW), y, rtol=0.01)
        np.testing.assert_array_equal(copy.predict_interval(X), model.predict_interval(X))
    assert [text.get_text() for text in model.plot(X, Y).axes[0].get_legend().get_texts()] == NAMES


def test_a_search_goes_on_from_its_checkpoint_and_is_then_a_plain_one(tmp_path, searched):
    model = SymbolicRegressor(group_by="enzyme", generations=8, random_state=0, checkpoint=tmp_path / "c")
    model.fit(X, Y, callback=lambda step, *_: step == 2)
    assert model.fit(X, Y).formulas_ == searched.formulas_
    with pytest.raises(ValueError, match="not a checkpoint of this table"):
        model.fit(X.assign(enzyme=CODES // 2), Y)
    model.set_params(group_by=None, checkpoint=None).fit(X[["S"]], 2 * X.S)
    assert model.predict(NEW) == pytest.approx(2 * NEW.S) and not hasattr(model, "groups_")


@pytest.mark.parametrize(
    ("model", "table", "cause"),
    [
        (SymbolicRegressor(), X, "not a number. If that column .* group_by"),
        (SymbolicRegressor(group_by="enzym"), X, "Did you mean 'enzyme'"),
        (SymbolicRegressor(group_by="enzyme"), X.assign(enzyme=range(80)), "two groups of 6 rows"),
        (SymbolicRegressor(group_by="enzyme"), X.assign(enzyme=X.enzyme.shift()), "no label .* row 0"),
        (SymbolicRegressor(group_by="enzyme", loss="huber"), X, "only with loss='squared'"),
        (SymbolicRegressor(group_by="enzyme", target_range=(0, 99)), X, "not go with target_range"),
        (known(shared=["k"]), X, "Did you mean 'K'"),
        (FormulaRegressor("a*S", shared=["a"]), X, "needs group_by"),
        (FormulaRegressor("a*S*enzyme", group_by="enzyme"), X, "holds the groups"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_grouped_is_refused(model, table, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(table, Y)
