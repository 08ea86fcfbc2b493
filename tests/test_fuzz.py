"""Mangled formulas and model files work or raise `ValueError`. `FUZZ_CASES=1000000` makes it a long run."""

import contextlib
import copy
import json
import os
import random
import warnings
from pathlib import Path

import numpy as np

import jaxgp
from jaxgp.formulas.exports import LANGUAGES
from jaxgp.storage.model_file import signed

CASES = int(os.environ.get("FUZZ_CASES", 2000))
PIECES = [
    *"+-*/^(),.` \n\0\\'=;e_²温\ud800",
    "**",
    "1e308",
    "1e-400",
    "9" * 400,
    "0",
    "2",
    "-1",
    ".5",
    "pi",
    "x0",
    "x99999",
]
PIECES += [
    "sin(",
    "log(",
    "min(",
    "pow(",
    "exp(exp(",
    "`a b`",
    "``",
    "lambda",
    "nan",
    "inf",
    "(" * 150,
    "-" * 150,
]
FORMULAS = [
    "2*pi*sqrt(`a b`/g)",
    "-x0**-2.5 + min(x1, 1e-3)^2",
    "9**9**9**9 - arccot(0)",
    "exp(-(x - 1)/2)*0/0",
]
VALUES = [None, True, 0, -1, 1, 2, 10**400, 0.5, -0.5, 1e308, float("nan"), float("inf"), "", "a", "sin", "+"]
VALUES += [
    [],
    [[]],
    [0.5],
    [[0.5]],
    [0, 0],
    ["a", "a"],
    {},
    {"a": None},
    {"f": "f(x) = x*x"},
    "\x1b[2J\ud800",
]


def mangled(text, rng):
    for _ in range(rng.randint(1, 4)):
        at = rng.randint(0, len(text))
        new = rng.choice([rng.choice(PIECES), rng.choice(PIECES), "", text[rng.randint(0, at) : at]])
        text = text[:at] + new + text[at + rng.choice([0, 0, 1, 3]) :]
    return text


def use(formula, rng):
    formula(np.full((rng.choice([1, 2]), len(formula.columns)), 0.5))
    formula.latex()
    formula.export(rng.choice(LANGUAGES))


def test_the_parser():
    rng, pool = random.Random(CASES), list(FORMULAS)
    for _ in range(CASES):
        try:
            formula = jaxgp.Formula.parse(text := mangled(rng.choice(pool), rng))
        except ValueError:
            continue
        if str(formula).count("(") < 100:  # brackets that printing adds count towards the limit of nesting
            assert jaxgp.Formula.parse(str(formula), formula.columns).nodes == formula.nodes, text
        if len(formula.columns) < 100:
            with contextlib.suppress(ValueError):
                use(formula, rng)
                formula.sympy()
        pool = [*FORMULAS, *pool[4:][-300:], text[:300]]
    assert len(pool) > 100


def spoil(document, rng):
    parent, key = document, rng.choice(list(document))
    while isinstance(parent[key], list | dict) and parent[key] and rng.random() < 0.85:
        parent = parent[key]
        key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
    if rng.random() < 0.2:
        del parent[key]
    elif isinstance(parent[key], str) and rng.random() < 0.6:
        parent[key] = mangled(parent[key], rng)
    else:
        parent[key] = copy.deepcopy(rng.choice(VALUES))


def test_the_loader(tmp_path):
    """The checksum is made anew, so that the checks behind it are reached."""
    rng, path, opened = random.Random(CASES), tmp_path / "model.json", 0
    originals = [file.read_text() for file in sorted(Path(__file__).parent.glob("estimators/*.json"))]
    for _ in range(CASES):
        document = json.loads(rng.choice(originals))
        for _ in range(rng.randint(1, 2)):
            spoil(document, rng)
        text = json.dumps(signed(document))
        path.write_text(mangled(text, rng) if rng.random() < 0.1 else text, errors="surrogatepass")
        with (
            contextlib.suppress(ValueError),
            warnings.catch_warnings(action="ignore", category=RuntimeWarning),
        ):
            model, opened = jaxgp.load(path), opened + 1
            str(model.summary())
            use(model.formula(), rng)
            model.predict(rows := np.ones((2, model.n_features_in_)))
            if hasattr(model, "predict_interval"):
                model.predict_interval(rows)
    assert 0.05 * CASES < opened < 0.7 * CASES
