"""What goes wrong in symbolic regression tools, for every estimator."""

import gc
import os
import pickle
import signal
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import psutil
import pytest
import sympy
from scipy import optimize
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import jaxgp
import reference
from jaxgp import FormulaRegressor, GMDHRegressor, SymbolicRegressor, papers
from jaxgp.formulas.syntax import quoted

X = reference.table(120, 0.5, 3)
Y = 1.5 * X[:, 0] * X[:, 1] + np.random.default_rng(0).normal(0, 0.01, 120)
MAKERS = {
    "auto": lambda a, b: SymbolicRegressor(generations=3, random_state=0),
    "gp": lambda a, b: SymbolicRegressor(
        strategy=papers.gp(), generations=5, population_size=200, random_state=0
    ),
    "known": lambda a, b: FormulaRegressor(
        f"scale*{quoted(a)}*{quoted(b)} + shift", {"scale": 1, "shift": 0}
    ),
    "gmdh": lambda a, b: GMDHRegressor(max_layers=2, random_state=0),
}


@pytest.fixture(params=MAKERS)
def make(request):
    return lambda a="x0", b="x1": MAKERS[request.param](a, b)


def test_the_printed_formula_pasted_into_numpy_is_the_model(make):
    model, table, names = make().fit(X, Y), X, ["x0", "x1", "x2"]
    for line in str(model.formula()).splitlines():
        name, _, text = line.rpartition(" = ")
        table, names = np.column_stack([table, reference.values(text, table, names)]), [*names, name]
    np.testing.assert_allclose(model.predict(X), table[:, -1], rtol=1e-12)


@pytest.mark.parametrize(
    "model", [MAKERS["auto"](0, 0), FormulaRegressor("a*log(x0)")], ids=["auto", "known"]
)
def test_where_the_formula_is_undefined_all_is_nan_with_one_warning(model):
    model.fit(X[:, :1], 2.5 * np.log(X[:, 0]))
    for method in (model.predict, model.predict_interval):
        with pytest.warns(RuntimeWarning, match="2 of 3 rows") as caught:
            assert (np.isnan(method([[-1], [0], [2]])) == [True, True, False]).all()
        assert len(caught) == 1


@pytest.mark.parametrize("name", ["auto", "gmdh", "known"])
@pytest.mark.parametrize(
    ("units", "offset"), [([1e-25, 1e23, 1], 0), ([1, 1, 1], 1e9)], ids=["units", "offset"]
)
def test_extreme_units_and_offsets_give_the_same_law(name, units, offset):
    model = MAKERS[name]("x0", "x1").set_params(**{"generations": 25} if name == "auto" else {})
    np.testing.assert_allclose(
        model.fit(X * units, Y + offset).predict(X * units) - offset, 1.5 * X[:, 0] * X[:, 1], atol=0.02
    )


@pytest.mark.parametrize(
    ("table", "target"),
    [(X, 0 * Y + 7), (X * [0, 1, 1], Y), (X[:, [0, 0, 0]], Y), (X[:3], Y[:3]), (X.reshape(6, 60), Y[:6])],
    ids=["constant target", "constant column", "equal columns", "3 rows", "wide"],
)
@pytest.mark.filterwarnings("ignore:The rows do not determine")
def test_a_degenerate_table_is_fitted_no_worse_than_by_its_mean(make, table, target):
    model = make().fit(table, target)
    assert np.mean((model.predict(table) - target) ** 2) <= 1.05 * np.var(target) + 1e-20
    assert np.isfinite(model.predict(table)).all()
    assert len(str(model.formula())) < 1500


@pytest.mark.parametrize(
    "names",
    [("N", "lambda"), ("flow rate (m³/s)", "温度"), ("__import__('os').abort()", '*/ I "\n')],
    ids=str,
)
def test_any_name_stays_a_variable_and_nothing_runs(make, names, tmp_path):
    frame = pd.DataFrame(X[:, :2], columns=names)
    make(*names).fit(frame, Y).save(tmp_path / "model.json")
    model, scope = jaxgp.load(tmp_path / "model.json"), {}
    assert model.sympy().free_symbols == set(map(sympy.Symbol, names))
    exec(model.export("numpy"), scope)
    np.testing.assert_allclose(scope["predict"](frame), model.predict(frame), rtol=1e-12)
    assert "__import__" not in model.latex() and "\n\n" not in str(model.summary())


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_columns_are_matched_by_name(make, kind):
    frame = kind(dict(zip("abc", X.T, strict=True)))
    model = make("a", "b").fit(frame, Y)
    np.testing.assert_array_equal(model.predict(frame[["c", "b", "a"]]), model.predict(X))
    with pytest.raises(ValueError, match="no column 'a'"):
        model.predict(frame[["b", "c"]])


def test_numbered_labels_are_matched_too(make, tmp_path):
    make().fit(frame := pd.DataFrame(X, columns=[7, 2, 4]), Y).save(tmp_path / "model.json")
    model = jaxgp.load(tmp_path / "model.json")
    np.testing.assert_array_equal(model.predict(frame[[2, 4, 7]]), model.predict(X))


WHOLE = np.random.default_rng(0).integers(0, 5, (120, 3))


@pytest.mark.parametrize(
    "table",
    [
        WHOLE,
        WHOLE.astype(np.uint8),
        WHOLE > 1,
        WHOLE.tolist(),
        np.broadcast_to(WHOLE[::-1, ::-1], WHOLE.shape),
        jnp.asarray(WHOLE),
    ],
    ids=["integers", "bytes", "booleans", "lists", "strided and read-only", "JAX"],
)
def test_any_kind_of_array_is_the_same_as_its_floats_and_is_left_unchanged(make, table):
    floats = np.array(table, float)
    y = floats[:, 0] * floats[:, 1] - 3
    with pytest.warns(DataConversionWarning):
        model = make().fit(table, y[:, None])
    np.testing.assert_allclose(model.predict(table), make().fit(floats, y).predict(floats), atol=1e-9)
    np.testing.assert_array_equal(table, floats)


@pytest.mark.parametrize(
    ("column", "cause"),
    [([1.0, None], "NaN in"), ([1.0, np.inf], "infinity in"), (["1", "two"], "'two' in")],
    ids=["gap", "infinity", "text"],
)
@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_a_bad_cell_is_named_by_column_and_row(make, kind, column, cause):
    bad, model = kind({"a": [1.0, 2.0], "b": column}), make("a", "b")
    with pytest.raises(ValueError, match=f"{cause} column 'b', row 1"):
        model.fit(bad, [1, 2])
    with pytest.raises(ValueError, match=f"{cause} column 'b', row 1"):
        model.fit(kind({"a": X[:, 0], "b": X[:, 1]}), Y).predict(bad)


def test_dates_in_a_polars_frame_are_refused():
    frame = pl.DataFrame({"a": [1.0, 2.0], "day": np.array(["2020-01-01", "2020-01-02"], "datetime64[D]")})
    with pytest.raises(ValueError, match="dates or durations in column 'day'"):
        GMDHRegressor().fit(frame, [1, 2])


def test_a_zero_weight_is_the_same_as_no_row(make):
    weights = np.arange(120) % 3
    spoilt, kept = np.where(weights[:, None], X, -1e9), weights > 0
    with_zeros = make().fit(spoilt, np.where(kept, Y, 1e9), weights)
    without = make().fit(X[kept], Y[kept], weights[kept])
    np.testing.assert_allclose(with_zeros.predict(X), without.predict(X), rtol=1e-9)


def test_it_pickles_clones_and_is_searched_over_in_other_processes(make):
    model = make().fit(X, Y)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    pipeline = make_pipeline(FunctionTransformer(), clone(model))
    search = GridSearchCV(pipeline, {f"{pipeline.steps[1][0]}__random_state": [0]}, cv=2, n_jobs=2).fit(X, Y)
    assert search.best_score_ > 0.9


def test_a_second_fit_is_a_fresh_one_on_any_number_of_cores(make):
    used = make().fit(X[:, ::-1], -Y)
    used.set_params(**{"n_jobs": 1} if "n_jobs" in used.get_params() else {})
    assert str(used.fit(X, Y).formula()) == str(make().fit(X, Y).formula())


@pytest.mark.parametrize("name", MAKERS)
def test_memory_and_compiles_level_off_over_many_fits(name, caplog):
    model, rng = MAKERS[name]("x0", "x1"), np.random.default_rng(0)
    model.set_params(**{"generations": 1} if "generations" in model.get_params() else {})

    def memory_after(fits):
        for _ in range(fits):
            table = rng.uniform(1, 2, (120, 3))
            model.fit(table, rng.random() * table[:, 0] * table[:, 1])
        gc.collect()
        return psutil.Process().memory_info().rss

    # The allocator's own share swings by tens of megabytes, so one reading at each end would not do.
    before = max(map(memory_after, [10, 5, 5]))
    with jax.log_compiles():
        assert min(map(memory_after, [70, 5, 5])) - before < 60 * 2**20
    assert "Compiling" not in caplog.text


@pytest.mark.parametrize("name", ["auto", "gp"])
def test_ctrl_c_ends_the_search_at_once_and_keeps_the_best(name):
    model = MAKERS[name]("x0", "x1").set_params(generations=10**6)
    with pytest.warns(UserWarning, match="interrupted after 4 steps"):
        model.fit(X, Y, callback=lambda step, *_: signal.raise_signal(signal.SIGINT) if step == 4 else None)
    assert len(model.history_) == 4
    assert model.formula_ == clone(model).set_params(generations=4).fit(X, Y).formula_


def test_max_time_ends_the_search_and_leaves_time_for_the_finish(monkeypatch):
    clock, table = [0.0], np.tile(X, (2000, 1))
    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    model = SymbolicRegressor(max_time=5, random_state=0)
    model.fit(table, np.tile(Y, 2000), callback=lambda *_: clock.__setitem__(0, clock[0] + 0.25))
    assert 4 <= clock[0] < 5


@pytest.mark.parametrize("name", ["auto", "gp", "known"])
def test_scipy_cannot_improve_the_constants(name):
    formula = MAKERS[name]("x0", "x1").fit(X, Y).formula_
    refit = optimize.least_squares(lambda numbers: formula.with_numbers(numbers)(X) - Y, formula.numbers)
    assert np.sum((formula(X) - Y) ** 2) <= 2 * refit.cost * (1 + 1e-6)


def test_a_full_disk_leaves_the_last_model_and_checkpoint_whole(make, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    model = make()
    model.set_params(
        **{"checkpoint": tmp_path / "run.npz", "generations": 80} if hasattr(model, "checkpoint") else {}
    )
    model.fit(
        X,
        Y,
        **{"callback": lambda *_: (tmp_path / "run.npz").exists()} if hasattr(model, "checkpoint") else {},
    )
    model.save(tmp_path / "model.json")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        model.save(tmp_path / "model.json")
    if hasattr(model, "checkpoint"):
        with pytest.warns(RuntimeWarning, match="No space"):
            assert model.set_params(generations=55).fit(X, Y).score(X, Y) > 0.99
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_pipe_with_no_place_for_a_cache_gets_plain_output_and_no_stray_file(tmp_path):
    script = """
import numpy as np, jaxgp
X = np.arange(1.0, 21).reshape(10, 2)
for model in jaxgp.SymbolicRegressor(verbose=1), jaxgp.GMDHRegressor(), jaxgp.FormulaRegressor("a*x0"):
    print(round(model.fit(X, X[:, 0]).score(X, X[:, 0]), 3))
"""
    settings = {name: value for name, value in os.environ.items() if name != "JAXGP_CACHE_DIR"}
    settings |= {"HOME": os.devnull, "XDG_CACHE_HOME": os.devnull}
    done = subprocess.run(
        [sys.executable, "-c", script], env=settings, cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr, list(tmp_path.iterdir())) == ("1.0\n" * 3, "", [])


def test_a_misspelt_option_is_refused_with_the_valid_ones(make):
    with pytest.raises(TypeError, match=r"Did you mean 'random_state'. The options are .*'loss'"):
        type(make())(random_stat=1)
    with pytest.raises(ValueError, match=r"Valid parameters are: .*'random_state'"):
        make().set_params(random_seed=1)
    with pytest.raises(ValueError, match=r"Unknown loss 'sqared'.*'squared', 'absolute'"):
        make().set_params(loss="sqared").fit(X, Y)


def test_one_gross_outlier_gets_no_pole_of_its_own():
    rng = np.random.default_rng(3)
    table, fresh = rng.uniform(1, 3, (100, 2)), rng.uniform(1, 3, (20_000, 2))
    y = table[:, 0] * table[:, 1] + rng.normal(0, 0.05, 100) + 60 * (np.arange(100) == 7)
    with pytest.warns(jaxgp.OutlierWarning, match="Row 7 "):
        model = SymbolicRegressor(random_state=0, generations=30).fit(table, y)
    assert model.outliers_.tolist() == [7]
    np.testing.assert_allclose(model.predict(fresh), fresh[:, 0] * fresh[:, 1], rtol=0.02)
