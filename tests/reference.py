"""Random formulas as text, and their values by Python and NumPy alone."""

import re

import numpy as np
from hypothesis import strategies as st

FEATURES = 3
SMOOTH = ["sqrt", "exp", "log", "sin", "cos", "tan", "tanh", "arcsin", "arccos", "arctan", "arccot", "square"]
NAMES = {name: getattr(np, name, None) for name in [*SMOOTH, "abs", "minimum", "maximum"]}
NAMES |= {"arccot": lambda x: np.arctan(np.divide(1.0, x)), "pi": np.pi}


def texts(max_leaves=8, smooth=False):
    leaves = st.sampled_from([f"x{i}" for i in range(FEATURES)]) | st.integers(1, 24).map(
        lambda n: str(n / 8 + 0.0625)
    )
    unary = st.sampled_from(SMOOTH + ["-"] + ([] if smooth else ["abs"]))
    signs = st.sampled_from(["+", "-", "*", "/", "**"])

    def grow(inner):
        options = st.builds("{}({})".format, unary, inner) | st.builds(
            "({}){}({})".format, inner, signs, inner
        )
        extremes = st.builds("{}({}, {})".format, st.sampled_from(["minimum", "maximum"]), inner, inner)
        return options if smooth else options | options | extremes

    return st.recursive(leaves, grow, max_leaves=max_leaves).filter(lambda text: text.count("(") <= 24)


def table(rows, low=-2.0, high=2.0, seed=0):
    return np.random.default_rng(seed).uniform(low, high, (rows, FEATURES))


def values(text, X, columns=None):
    """Numbers become NumPy's, so that `1/0` is infinity and `(-1)**0.5` is NaN."""
    text = re.sub(r"(?<![\w.])(\d+\.?\d*(e-?\d+)?)", r"np.float64(\1)", text)
    names = dict(zip(columns or [f"x{i}" for i in range(X.shape[1])], X.T, strict=True))
    with np.errstate(all="ignore"):
        return np.broadcast_to(eval(text, NAMES | names | {"np": np}), len(X))


def steady(text, X, wobble, tolerance):
    """The rows on which a formula is finite, and not so ill-conditioned that rounding decides its value."""
    centre = values(text, X)
    with np.errstate(all="ignore"):
        near = [
            values(text, X * (1 + wobble * np.array(signs)))
            for signs in ([1, -1, 1], [-1, 1, 1], [-1, -1, -1])
        ]
        return np.all([np.abs(other - centre) <= tolerance * (1 + np.abs(centre)) for other in near], axis=0)


def as_python(latex):
    """What a reader makes of it, given that factors side by side are multiplied."""
    for pattern, replacement in [
        (r"x_\{(\d)\}", r"x\1"),
        (r"\\left\|", "abs("),
        (r"\\right\|", ")"),
        (r"\\operatorname\{(\w+)\}", r"\1"),
        (r"\\(,|cdot|times)", "*"),
        (r"\\(min|max)", r"\1imum"),
        (r"\\ln", "log"),
        (r"\\(frac|left|right)|\\", ""),
        (r"\}\{", ")/("),
        (r"\^", "**"),
    ]:
        latex = re.sub(pattern, replacement, latex)
    return latex.replace("{", "(").replace("}", ")")
