import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings

import reference
from jaxgp import Formula
from jaxgp.formulas.exports import latex_table
from jaxgp.gmdh.network import Network, Unit

NAMES = {
    "N": "N",
    "E": "E",
    "I": "I",
    "gamma": r"\gamma",
    "lambda": r"\lambda",
    "λ_max": r"\lambda_{\mathrm{max}}",
    "x0": "x_{0}",
    "pi": r"\text{pi}",
    "Δp": r"\text{\ensuremath{\Delta}p}",
    "flow rate (m³/s)": r"\text{flow rate (m³/s)}",
    "温度": r"\text{温度}",
    "a_b_c": r"\text{a\_b\_c}",
    "50% & $": r"\text{50\% \& \$}",
    r"\input{x}": r"\text{\textbackslash{}input\{x\}}",
    "^^5c\n\n#": r"\text{\textasciicircum{}\textasciicircum{}5c  \#}",
}


@settings(max_examples=200)
@given(reference.texts())
def test_it_reads_as_the_same_formula(text):
    X = reference.table(12)
    rows = X[reference.steady(text, X, 1e-13, 1e-10)]
    read = reference.as_python(Formula.parse(text).latex(None))
    np.testing.assert_allclose(reference.values(read, rows), reference.values(text, rows), 1e-8, 1e-8)


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("365.256*a^1.5", r"365.3 \, a^{1.5}"),
        ("6.6743e-11*m/r^2", r"\frac{6.674 \times 10^{-11} \, m}{r^{2}}"),
        ("2*(a + b) + -1*c", r"2 \, \left(a + b\right) - 1 \, c"),
        ("2*3*(1/2)", r"2 \cdot 3 \cdot \frac{1}{2}"),
        ("(-2)^a - (-b)", r"\left(-2\right)^{a} - \left(-b\right)"),
        ("1e9^a*pi", r"\left(10^{9}\right)^{a} \, \pi"),
        ("mass*speed", r"\text{mass} \cdot \text{speed}"),
        ("`a b`^2/(2*`c-d`)", r"\frac{\left(\text{a b}\right)^{2}}{2 \, \left(\text{c-d}\right)}"),
        ("x1 + x_1", r"\text{x1} + \text{x\_1}"),
    ],
)
def test_layout(text, latex):
    assert Formula.parse(text).latex() == latex


def test_a_network_is_aligned_equations():
    network = Network("ab", [1.0, 0, 2], [3.0, 1, 4], -5.0, 5.0, [Unit(0, 1, [1, 2, 3, -4, 5, 6])])
    assert network.latex().splitlines()[1:-1] == [
        r"z_{0} &= \frac{a - 1}{3} \\",
        r"z_{1} &= \frac{b + 0}{1} \\",
        r"\tilde{u}_{0} &= 1 + z_{0} \, \left(2 - 4 \, z_{0}\right)"
        r" + z_{1} \, \left(3 + 5 \, z_{1} + 6 \, z_{0}\right) \\",
        r"u_{0} &= \min\left(\max\left(\tilde{u}_{0}, -5\right), 5\right) \\",
        r"\text{prediction} &= 2 + 4 \, u_{0}",
    ]


def test_digits():
    formula = Formula((0.1 + 0.2,), ())
    assert formula.latex(2) == "0.3"
    assert formula.export("latex") == "\\[\n0.30000000000000004\n\\]\n"
    with pytest.raises(ValueError, match="digits must be"):
        formula.latex(0)


@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_text(name):
    assert Formula((0,), (name,)).latex() == NAMES[name]


def test_the_table_marks_the_chosen_row_and_refuses_missing_figures():
    formulas = [Formula.parse("a"), Formula.parse("a^2")]
    table = latex_table(formulas, {"size": np.array([1, 2]), "held_out": [np.nan, 1.23456e-7]}, 1)
    assert r" & size & held\_out & equation \\" in table
    assert r" & $1$ & -- & $\displaystyle a$ \\" in table
    assert r"$\star$ & $2$ & $1.235 \times 10^{-7}$ & $\displaystyle a^{2}$ \\" in table
    with pytest.raises(ValueError, match="'size' has 1 figures for 2 formulas"):
        latex_table(formulas, {"size": [1]}, 0)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_it_compiles(tmp_path):
    names = [name for name in NAMES if name != "温度"]  # which needs a font
    formulas = [Formula(Formula.parse("x0^2/arccot(abs(x0))").nodes, (name,)) for name in names]
    network = Network(names[-2:], [0.0] * 3, [1.0] * 3, -1.0, 1.0, [Unit(0, 1, [0.5] * 6)])
    body = latex_table(formulas, {"50% & $": names}, 0) + network.export("latex")
    preamble = r"\documentclass{article}\usepackage{amsmath}\begin{document}"
    (tmp_path / "page.tex").write_text(preamble + body + r"\end{document}", encoding="utf-8")
    subprocess.run(["pdflatex", "-halt-on-error", "page.tex"], cwd=tmp_path, input=b"", check=True)
