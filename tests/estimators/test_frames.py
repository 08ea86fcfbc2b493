"""Whatever computes a model reads a data frame as `predict` does."""

import numpy as np
import pandas as pd
import pytest

import jaxgp
import reference
from jaxgp import Formula, FormulaRegressor, GMDHRegressor, SymbolicRegressor

X = reference.table(40, 1, 3)[:, :2]
Y = X[:, 0] ** 2 + 3 * X[:, 1]
MAKERS = {
    "search": lambda a, b: SymbolicRegressor(generations=1, guesses=f"{a}**2 + 3*{b}"),
    "known": lambda a, b: FormulaRegressor(f"{a}**2 + c*{b}", {"c": 1}),
    "gmdh": lambda a, b: GMDHRegressor(random_state=0),
}


def executed(model, language):
    exec(model.export(language), names := {})
    return names


def forms_of(model):
    function, parameters = model.jax()
    yield from (model.predict, model.formula(), lambda X: function(X, parameters))
    yield from (executed(model, language)["predict"] for language in ("numpy", "jax"))
    pytest.importorskip("torch")
    for module in (model.torch(), executed(model, "torch")["Model"]()):
        yield module.requires_grad_(False)


@pytest.mark.parametrize("labels", [[0, 1], [7, 3], ["b", "a"]], ids=str)
@pytest.mark.parametrize("name", MAKERS)
def test_every_form_matches_columns_by_label(name, labels, tmp_path, x64):
    frame = pd.DataFrame(X, columns=labels)
    MAKERS[name](*labels if "a" in labels else ["x0", "x1"]).fit(frame, Y).save(tmp_path / "model.json")
    for form in forms_of(jaxgp.load(tmp_path / "model.json")):
        for table in (frame, frame[labels[::-1]], pd.DataFrame(X, columns=[20, 10]), X):
            np.testing.assert_allclose(form(table), Y, rtol=1e-6)


@pytest.mark.parametrize("labels", [[0, 1], ["a", "b"]], ids=str)
@pytest.mark.parametrize("name", ["search", "gmdh"])
def test_a_model_with_no_column_has_a_value_for_each_row(name, labels, x64):
    frame, y = pd.DataFrame(X, columns=labels), np.full(40, 2.5)
    model = (GMDHRegressor() if name == "gmdh" else SymbolicRegressor()).fit(frame, y)
    if name != "gmdh":
        assert np.shape(model.predict_interval(frame)) == (2, 40)
    for form in forms_of(model):
        np.testing.assert_allclose(np.asarray(form(frame)), y, strict=True)


def test_a_constant_has_the_shape_of_the_columns_it_is_given():
    constant, frame = Formula.parse("2.5"), pd.DataFrame({"t": [1.0, 2, 3]})
    assert constant(frame).shape == constant(t=frame.t).shape == constant(dict(frame)).shape == (3,)
    assert np.shape(constant(frame.iloc[0])) == np.shape(constant(t=1)) == np.shape(constant()) == ()
