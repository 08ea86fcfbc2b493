import ctypes
import pickle
import shutil
import subprocess
import sys
import tempfile
import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import scipy.special
import sympy
from hypothesis import given, settings

import reference
from jaxgp import Formula
from jaxgp.formulas.exports import LANGUAGES
from jaxgp.formulas.nodes import Exact
from jaxgp.gmdh.network import Network, Unit
from jaxgp_kernels.operators import OPERATORS

COLUMNS = ["x0", "x1", "x2"]
X = reference.table(12)
WITH_ZEROS = np.vstack([X, [0, 1, -1], [-1, 0, 1]])
ODD_NAMES = [
    *["lambda", "np", "pow", "X", "p", "x1", "prediction", "I", "a b", "a_b", "温度", "", "'\"", '"""'],
    *["*/ exit(1); /*", "a\nraise SystemExit", "a\rb\tc\0", "a\\", "a??/", "=cmd()", "a,=1+1", "{X}"],
]


def executed(model, language):
    exec(model.export(language), names := {})
    return names


def run_text(model, X):
    signals = dict(zip(model.columns, X.T, strict=True))
    if isinstance(model, Formula):
        return Formula.parse(model.export("text"), model.columns)(X)
    for line in model.export("text").splitlines():
        name, text = line.split(" = ")
        signals[name] = Formula.parse(text)(signals)
    return signals[name]


def run_sympy(model, X):
    names = executed(model, "sympy")
    steps = names.get("steps", [])
    function = sympy.lambdify(names["COLUMNS"], names["prediction"], cse=lambda last: (steps, last))
    with np.errstate(all="ignore"):
        return function(*X.T) + np.zeros(len(X))


def run_c(model, X):
    if not shutil.which("gcc"):
        pytest.skip("needs gcc")
    with tempfile.TemporaryDirectory() as folder:
        command = "gcc -std=c99 -pedantic -Wall -Wextra -Werror -shared -fPIC -xc - -lm -o model.so"
        subprocess.run(command.split(), input=model.export("c").encode(), cwd=folder, check=True)
        predict = ctypes.CDLL(f"{folder}/model.so").predict
    predict.restype, predict.argtypes = ctypes.c_double, [np.ctypeslib.ndpointer(np.float64)]
    return np.array([predict(row) for row in X])


def run_spreadsheet(model, X):
    book = pytest.importorskip("formualizer").Workbook()
    book.add_sheet("model")
    headings, cells = (line.split("\t") for line in model.export("spreadsheet").split("\n")[:-1])
    assert all(heading[0].isalpha() or heading[0] == "'" for heading in headings)
    for at, (_, cell) in enumerate(zip(headings, cells, strict=True), 1):
        assert len(cell) <= 8192
        if cell:
            book.set_formula("model", 2, at, cell)
    values = []
    for row in X.tolist():
        for at, value in enumerate(row, 1):
            book.set_value("model", 2, at, value)
        value = book.evaluate_cell("model", 2, len(cells))
        is_undefined = isinstance(value, dict) and value["kind"] in ("Num", "Div", "Na")
        values.append(np.nan if is_undefined else float(value))
    return np.array(values)


def run_jax(model, X, from_source=False):
    function, parameters = model.jax()
    return jax.jit(executed(model, "jax")["predict"] if from_source else function)(X, parameters)


def run_torch(model, X, from_source=False):
    torch = pytest.importorskip("torch")
    module = executed(model, "torch")["Model"]() if from_source else model.torch()
    return module(torch.tensor(X)).detach().numpy()


RUNNERS = {
    "text": run_text,
    "sympy": run_sympy,
    "numpy": lambda model, X: executed(model, "numpy")["predict"](X),
    "jax": lambda model, X: run_jax(model, X, from_source=True),
    "torch": lambda model, X: run_torch(model, X, from_source=True),
    "c": run_c,
    "spreadsheet": run_spreadsheet,
    "jax function": run_jax,
    "torch module": run_torch,
}
in_every_form = pytest.mark.parametrize("form", RUNNERS)


def check(form, model, X, expected, tolerance=1e-13):
    with jax.enable_x64():
        values = np.asarray(RUNNERS[form](model, X))
    assert values.shape == (len(X),)
    assert values.dtype == np.float64
    if form == "spreadsheet":  # it has errors in place of infinities
        expected = np.where(np.isfinite(expected), expected, np.nan)
    np.testing.assert_allclose(values, expected, rtol=tolerance, atol=tolerance, err_msg=str(model)[:200])


def network(layers, columns=("a", "idle", "b")):
    rng = np.random.default_rng(0)
    signals = [0, 2, *range(3, 3 + layers)]
    units = [Unit(*signals[at : at + 2], rng.normal(0, 0.5, 6).tolist()) for at in range(layers)]
    return Network(columns, [0.5, 0, -0.25, -3.0], [2.0, 1, 0.5, 7.0], -1.0, 1.5, units)


def network_values(model, X):
    signals = list(((X - model.means[:-1]) / model.scales[:-1]).T)
    for first, second, coefficients in model.units:
        a, b = signals[first], signals[second]
        signals.append(np.clip(np.dot(coefficients, [a**0, a, b, a * a, b * b, a * b]), -1, 1.5))
    return model.means[-1] + model.scales[-1] * signals[-1]


@in_every_form
@settings(max_examples=20)
@given(text=reference.texts())
def test_a_random_formula_has_numpys_values(form, text):
    rows = X[reference.steady(text, X, 1e-13, 1e-10) | np.isnan(reference.values(text, X))]
    if len(rows):
        check(form, Formula.parse(text, COLUMNS), rows, reference.values(text, rows), 1e-9)


@in_every_form
def test_every_operator_is_exported(form):
    calls = [
        f"{name}({', '.join(['x0', 'x1'][: op.arity])})" for name, op in OPERATORS.items() if name.isalpha()
    ]
    formula = Formula.parse("+".join(f"{at}*{call}" for at, call in enumerate(calls, 1)), COLUMNS)
    rows = reference.table(5, 0.1, 0.9)
    assert np.isfinite(formula(rows)).all()
    check(form, formula, rows, formula(rows))


@in_every_form
@pytest.mark.parametrize(
    "text",
    [
        "sqrt(x0)**2 + sqrt(x1)*sqrt(x1)",
        "exp(log(x0 + 0.5))",
        "log(x0**1.5) + log(sqrt(x1))",
        "(x0**1.5)**2 + sqrt(x1**0.5)",
        "x0/x0 + 0*log(x1 + 1.5)",
        "minimum(sqrt(x0), 1) + maximum(1, sqrt(x1))",
        "minimum(1, sqrt(x0)) + maximum(sqrt(x1), 1)",
        "arccot(x0)",
        "x0**(1/3)",
        "-x0**2 + (-x1)**3 - -2**x2 + 2**-x0**2 + 2**x1**2",
        "x0 - (x1 - x2) + x0/(3/(x1 + 5))",
        "(x0 + 1e9) - 1e9",
        "sin(2) + 1/2",
        "x0 + (-2)**0.5",
    ],
)
def test_nothing_is_simplified_or_regrouped(form, text):
    check(form, Formula.parse(text, COLUMNS), WITH_ZEROS, reference.values(text, WITH_ZEROS))


@in_every_form
def test_every_digit_is_kept(form):
    for number in (0.1 + 0.2, -1.2345678901234567e-25):
        with jax.enable_x64():
            assert RUNNERS[form](Formula((number,), tuple(COLUMNS)), X[:2]).tolist() == [number] * 2


@in_every_form
def test_odd_names_stay_data(form):
    text = "+".join(f"{at + 2}*x{at}" for at in range(len(ODD_NAMES)))
    rows = np.random.default_rng(0).normal(size=(3, len(ODD_NAMES)))
    check(form, Formula(Formula.parse(text).nodes, tuple(ODD_NAMES)), rows, reference.values(text, rows))


@in_every_form
@pytest.mark.parametrize("columns", [("a", "idle", "b"), ("z0", "u1", "prediction")])
def test_a_deep_network_is_written_one_unit_at_a_time(form, columns):
    model = network(20, columns)
    check(form, model, X, network_values(model, X), 1e-11)
    assert max(len(model.export(language)) for language in LANGUAGES) < 10_000


@pytest.mark.parametrize("form", ["numpy", "c", "spreadsheet"])
def test_a_formula_past_a_languages_limits_is_cut_into_parts(form):
    long, deep = "+".join(["0.1234567890123456*x0"] * 1500), "sin(" * 190 + "x0" + ")" * 190
    for formula in (Formula.parse(long, COLUMNS), Formula.parse(deep, COLUMNS)):
        check(form, formula, X[:2], formula(X[:2]))
    assert max(cell.count("(") for cell in formula.export("spreadsheet").split("\t")) <= 64


@in_every_form
def test_an_operator_of_ones_own_is_written_out(form):
    own = "share(a, b) = a/(a + 2*b); raised(a, b) = a**b"
    formula = Formula.parse("share(1.5*x0, x1) + raised(x2, 3)", COLUMNS, own)
    check(form, formula, X, reference.values("1.5*x0/(1.5*x0 + 2*x1) + x2**3", X))
    assert formula.jax()[1].tolist() == [1.5]


def test_an_operator_without_a_definition_runs_in_jax_and_has_no_source():
    formula = Formula.parse("2*error(x0)", COLUMNS, {"error": jax.scipy.special.erf})
    check("jax function", formula, X, 2 * scipy.special.erf(X[:, 0]))
    assert formula(X[:1]) == pytest.approx(2 * scipy.special.erf(X[0, 0]))
    assert formula.latex() == r"2 \, \operatorname{error}\left(x_{0}\right)"
    for language in LANGUAGES:
        with pytest.raises(ValueError, match="operator 'error' cannot be written"):
            formula.export(language)


def test_a_sheet_has_each_column_under_its_name():
    formula = Formula.parse("-`=b`^2", ["a", "=b"])
    assert formula.export("spreadsheet") == "a\t'=b\tprediction\n\t\t=-(B2^2)\n"
    assert Formula.parse("x26 + x702").export("spreadsheet").endswith("=AA2+AAA2\n")
    with pytest.raises(ValueError, match="the limit is 16,384"):
        Formula.parse("x16383").export("spreadsheet")


def test_numpy_source_matches_a_frame_by_name():
    predict = executed(Formula.parse("a - b"), "numpy")["predict"]
    assert predict(pd.DataFrame({"b": [1], "a": [5]})) == [4]


@pytest.mark.parametrize("form", ["numpy", "jax", "torch", "jax function", "torch module"])
def test_a_missing_column_is_refused(form):
    with pytest.raises(ValueError, match="Expected rows of 3 columns"):
        RUNNERS[form](Formula.parse("x2"), X[:, :2])


def test_an_unknown_language_and_a_missing_pytorch_are_named(monkeypatch):
    with pytest.raises(ValueError, match=r"Unknown language 'cobol'.* numpy"):
        Formula.parse("a").export("cobol")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match="pip install torch"):
        Formula.parse("a").torch()


def test_only_fitted_numbers_are_parameters():
    nodes = Formula.parse("2.5*pi*x0**3 + 7*x0**1.5 + x0**(-4/2)").nodes
    formula = Formula(tuple(Exact(7) if node == 7 else node for node in nodes), ("x0",))
    function, parameters = formula.jax()
    assert parameters.tolist() == [2.5, 1.5]
    assert len(network(4).jax()[1]) == 4 * 6
    with pytest.raises(ValueError, match="Expected 2 parameters"):
        function(X[:, :1], parameters[:1])


CUBIC = Formula.parse("2.5*x0**3 + sin(0.5*x1)*x2**-2", COLUMNS)
CUBIC_GRADIENT = [sum(X[:, 0] ** 3), sum(X[:, 1] * np.cos(0.5 * X[:, 1]) / X[:, 2] ** 2)]


def test_the_jax_function_has_gradients_on_negative_bases_and_maps(x64):
    function, parameters = CUBIC.jax()
    by_rows, by_parameters = jax.grad(lambda *both: function(*both).sum(), (0, 1))(X, parameters)
    np.testing.assert_allclose(by_parameters, CUBIC_GRADIENT)
    np.testing.assert_allclose(by_rows[:, 0], 7.5 * X[:, 0] ** 2)
    np.testing.assert_allclose(jax.vmap(function, (0, None))(X, parameters), CUBIC(X))
    np.testing.assert_allclose(jax.vmap(function, (None, 0))(X, jnp.stack([parameters] * 2))[1], CUBIC(X))


def test_the_jax_function_follows_the_callers_precision():
    function, parameters = CUBIC.jax()
    assert function(X, parameters).dtype == np.float32
    assert function([[1, 2, 2]], parameters) == pytest.approx(2.5 + np.sin(1) / 4)


def test_the_torch_module_has_gradients_and_pickles():
    torch = pytest.importorskip("torch")
    module = pickle.loads(pickle.dumps(CUBIC.torch()))
    module(torch.tensor(X)).sum().backward()
    (constants,) = module.parameters()
    assert constants.dtype == torch.float64
    np.testing.assert_allclose(constants.grad, CUBIC_GRADIENT)


@pytest.mark.parametrize("model", [CUBIC, network(3, COLUMNS)], ids=["formula", "network"])
def test_calling_streams_any_array_without_copying_it(model, tmp_path):
    table = np.lib.format.open_memmap(tmp_path / "table.npy", "w+", np.float32, (1_000_000, 3))
    table[:] = reference.table(len(table))
    rows = table[::-2]
    tracemalloc.start()
    values = model(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * values.nbytes
    wide = rows.astype(np.float64)
    expected = reference.values(str(model), wide) if model is CUBIC else network_values(model, wide)
    np.testing.assert_allclose(values, expected, rtol=1e-11, atol=1e-11)
    assert [model(rows[at : at + 1])[0] for at in range(20)] == pytest.approx(values[:20], rel=1e-14)
    assert model(rows[:0]).shape == (0,)
    assert pickle.loads(pickle.dumps(model)) == model


def test_columns_by_name_broadcast_and_are_left_alone():
    a = np.arange(3.0)
    assert Formula.parse("a - b")(a=a, b=[[1], [2]]).tolist() == [[-1, 0, 1], [-2, -1, 0]]
    assert not np.shares_memory(Formula.parse("a")(a=a), a)


def test_a_row_of_a_frame_has_one_value():
    frame = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 5.0], "idle": 0.0})
    assert frame.apply(Formula.parse("a + b"), axis=1).tolist() == [4, 7]


@in_every_form
def test_arccot_of_a_constant_zero_divides_by_nothing(form):
    check(form, Formula.parse("x0 + arccot(0)", COLUMNS), X, X[:, 0] + np.pi / 2)
