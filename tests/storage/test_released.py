"""The files in `released/` were written by the releases that they are named for, from the table below.

All of them ran on Python 3.11.
"""

import contextlib
import json
import pickle
import pickletools
import shutil
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.base import clone

from jaxgp import SymbolicRegressor, load

RELEASED = Path(__file__).with_name("released")
X = np.random.default_rng(0).uniform(1, 3, (60, 2))
Y = 2.5 * X[:, 0] / (0.7 + X[:, 1]) + np.random.default_rng(1).normal(0, 0.02, 60)


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.pickle")), ids=lambda path: path.stem)
def test_an_old_pickle_gives_the_same_predictions_and_intervals(path):
    kind, release = path.stem.split("_")
    expected = json.loads((RELEASED / f"expected_{release}.json").read_text())[kind]
    old = pickle.loads(path.read_bytes())
    for model in old, pickle.loads(pickle.dumps(old)):
        np.testing.assert_allclose(model.predict(X[:3]), expected["prediction"], rtol=1e-12)
        if "interval" in expected:
            np.testing.assert_allclose(model.predict_interval(X[:3]), expected["interval"], rtol=1e-9)


def test_an_operator_that_another_python_pickled_is_asked_for_and_never_run(tmp_path):
    model = pickle.loads((RELEASED / "opaque_0.5.pkl").read_bytes())
    assert str(model.formula_) == "floor(x0)"
    with pytest.raises(ReferenceError, match="pickled by another version of Python"):
        model.predict(X)
    model.save(tmp_path / "model.json")
    mended = load(tmp_path / "model.json", operators=[{"floor": lambda x: jnp.floor(x)}])
    np.testing.assert_array_equal(mended.predict(X), np.floor(X[:, 0]))


@pytest.mark.parametrize(("python", "can_run"), [(None, True), ("cpython-399", False)])
def test_a_pickled_function_runs_only_in_the_python_that_made_it(python, can_run):
    state = SymbolicRegressor(loss=lambda prediction, y: prediction - y).__getstate__() | {"python": python}
    (model := SymbolicRegressor()).__setstate__(state)
    with contextlib.nullcontext() if can_run else pytest.raises(ReferenceError, match="another version"):
        assert model.loss(3, 1) == 2


@pytest.mark.parametrize("strategy", ["auto", "gp"])
def test_a_search_goes_on_from_an_old_checkpoint(strategy, tmp_path):
    path, steps = shutil.copy(RELEASED / f"{strategy}_0.2.npz", tmp_path), []
    options = {"strategy": strategy, "population_size": 20, "random_state": 0, "checkpoint": path}
    model = SymbolicRegressor(generations=1 if strategy == "auto" else 13, **options)
    model.fit(X, Y, callback=lambda generation, *_: steps.append(generation))
    assert model.score(X, Y) > 0.998 if strategy == "auto" else steps == [12, 13]


def test_a_pickle_names_no_class_of_ours_but_the_estimator():
    model = SymbolicRegressor(generations=2, random_state=0).fit(X, Y)
    texts = [argument for _, argument, _ in pickletools.genops(model.__getstate__()["cloudpickle"])]
    assert not [text for text in texts if isinstance(text, str) and text.startswith("jaxgp")]
    assert pickle.loads(pickle.dumps(model)).history_.equals(model.history_)


def test_a_device_and_an_operator_with_no_definition_survive_pickling_and_cloning():
    def floor(x):
        return jnp.floor(x)

    model = SymbolicRegressor(
        operators=["*", floor], device=jax.devices()[0], generations=3, guesses="floor(x0)"
    )
    fitted = clone(model).fit(X, np.floor(X[:, 0]))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(X), np.floor(X[:, 0]))
