"""What is common in the laws of science: the cost of each part of a formula, and the shapes worth trying.

Costs are in nats. Nothing else in the search says what a law looks like.
"""

import enum
import math
from typing import NamedTuple

# What a node costs

COLUMN, FITTED = 1.3, 2.2
DIGITS = 3.0
"""About what the digits of a fitted number add, for a search that does not count them."""
OPERATORS = {"+": 0.7, "-": 0.7, "*": 0.6, "/": 0.7, "neg": 0.2, "square": 1.2, "sqrt": 1.6, "pow": 1.5}
OPERATORS |= {"exp": 2.2, "log": 2.5, "sin": 3.0, "cos": 3.0, "abs": 2.6, "tanh": 3.5, "maximum": 2.6}
RARE_OPERATOR = 4.0
OWN_OPERATOR = 2.0
"""A user who brings an operator expects it."""
NUMBERS = {0: 0.4, 1: 0.7, -1: 0.7, 2: 1.0, 3: 1.2, 4: 1.5, 0.5: 1.5, 1.5: 1.8, math.pi: 1.0}
RARE_NUMBER = 3.0
ORIGIN = 0.6
"""To count a column from a round number within its range, as in `year - 2000`."""
UNIT = 2.0
"""On top of a fitted number that must have a unit."""
LINEAR_DISCOUNT = 2.75
"""Off each further term of a linear model: there are few such terms to try, so few fit by chance."""
LIKE_TERM = 1.7
"""Besides its numbers, for a term with the form of an earlier one, such as a second decay."""
SHORT = 13.0
"""The cost up to which a part of a good formula is likely to be a part of the law."""

# What makes a formula that only approximates the rows a look-alike

PLAIN_EXPONENT, LARGE_EXPONENT = 5, 5.0
"""The size up to which a fitted exponent is plain, and the cost of each e-fold beyond."""
NESTED_FUNCTION, NESTED_WAVE = 1.5, 5.0
"""For a function, or a fitted power, of another; and for any function of a wave."""
ODD_POWER, USUAL_POWERS = 2.0, (0.5, 1, 1.5, 2)
"""For any other round power of a sum."""
POLE_AHEAD = 1.5
"""For a pole at a fitted, positive value of a column, which can mimic any gentle bend."""
BARE_STEP = 8.0
"""For a step with no row on it."""
CYCLES = 1.5
"""For each e-fold in the number of a wave's cycles: the faster it may be, the likelier a chance fit."""
CURVE_COLUMNS, PLAIN_ARGUMENT = 2, 1.2
"""A formula of so few columns may be a measured curve. It gets this off for each decay, wave, peak or
parabola, as those keep their form in any unit and from any origin."""
NO_TEXTBOOK_CURVE = 3.0
"""For a formula of one column that is not a sum of the usual shapes."""
COINCIDENCE, PINNED = 5.0, (0.004, 0.03)
"""For a formula that needs a column's or the target's unit to be what it is. The cost is nothing where the
rows pin that scale down to the first relative standard error, and in full from the second."""
FAINT = 1e-6
"""A systematic error with this share of the variance is not worth a longer formula, unless that is exact."""
PLAIN_CANCELLATION, CANCELLATION = 8, 3.0
"""How many times larger than their sum its terms may be, and the cost of each e-fold beyond."""

# What an odd part of a long formula must take off the error, as a logarithm, however many rows there are

EMPIRICAL = (30, 45)
"""The costs between which a formula turns from a possible law into an empirical fit."""
ANY_WAVE, BENT_WAVE, INNER_FUNCTION = 0.04, 0.12, 0.05
"""For a wave; more if it is not along a line; and for a function within another."""
FAST_WAVE, SLOW = 0.12, 1.5
"""More again for a wave of over this many cycles, which can pick out single values of a column."""


# Shapes: how one quantity `u` may bend


class Argument(enum.Enum):
    """How a shape's `z` is made from `u`, and what the range of its `sizes` describes."""

    PLAIN = "u"
    SIZED = "k*u"
    """The typical size of `z`."""
    BOUNDED = "u*k"
    """The largest size of `z`."""
    SPREAD = "+k*u"
    """The standard deviation of `z`."""
    CENTRED = "k*u + c"
    """The same, for a `z` that is 0 somewhere among the rows."""
    ABOVE = "u + c"
    """How far `z` stays above 0, in standard deviations."""
    BELOW = "c - u"


class Shape(NamedTuple):
    text: str
    argument: Argument = Argument.PLAIN
    sizes: tuple[float, float] = (1, 1)
    weight: float = 1.0
    """How often it is drawn."""


_NEAR, _GAP = (0.3, 3), (0.03, 8)
SHAPES = (
    *[Shape(text) for text in ("z**2", "1/z", "sqrt(z)", "log(z)")],
    *[Shape(text, weight=0.4) for text in ("z**1.3", "z**-0.7", "abs(z)")],
    *[Shape(text, Argument.ABOVE, _GAP, 2) for text in ("1/z", "sqrt(z)", "log(z)")],
    *[Shape(text, Argument.ABOVE, _GAP, 0.5) for text in ("z**2", "1/sqrt(z)", "z**-1.4")],
    *[Shape(text, Argument.BELOW, _GAP) for text in ("1/z", "sqrt(z)", "log(z)")],
    *[Shape(text, Argument.SPREAD, (0.2, 2), 1.5) for text in ("exp(z)", "exp(-z)")],
    *[Shape(text, Argument.SPREAD, (0.5, 4), 5) for text in ("sin(z)", "cos(z)")],
    *[Shape(text, Argument.SIZED, _NEAR, 2.5) for text in ("tanh(z)", "1/(1 + z**2)")],
    *[Shape(text, Argument.SIZED, _NEAR, 0.5) for text in ("z/(1 + z)", "1 - exp(-z)", "1/(exp(z) - 1)")],
    *[Shape(text, Argument.SIZED, _NEAR, 0.5) for text in ("exp(-z**2)", "sqrt(1 + z**2)", "arctan(z)")],
    *[Shape(text, Argument.BOUNDED, (0.5, 1), 0.3) for text in ("arcsin(z)", "sqrt(1 - z**2)")],
    *[Shape(text, Argument.CENTRED, (0.3, 5)) for text in ("sin(z)", "tanh(z)", "1/(1 + z**2)")],
    *[Shape(text, Argument.CENTRED, (0.7, 8), 0.7) for text in ("exp(-z**2)", "z**2")],
    *[Shape(text, Argument.CENTRED, weight=0.5) for text in ("abs(z)", "maximum(z, 0)", "maximum(-z, 0)")],
)
CURVES = (
    *("1/(1 + z)", "sqrt(1 + z)", "1/sqrt(1 + z)", "(1 + z)**2", "1/(1 + z)**2", "log(z)", "log(1 + z)"),
    *(
        "exp(z)",
        "exp(-z)",
        "exp(z) - 1",
        "1 - exp(-z)",
        "1/(exp(z) - 1)",
        "1/(1 + exp(z))",
        "1/(1 + exp(-z))",
    ),
    *("sin(z)", "cos(z)", "tanh(z)", "arctan(z)", "arcsin(z)"),
)
"""Of a power law `z` that is about 1."""
JOINS = {"u*v": 3, "u/v": 3, "v/u": 1, "v": 3, "u + v": 0.3, "u - v": 0.3, "u**v": 0.1}
"""How a part `u` may take in another, and how often."""
PAIRINGS = {"u*v": 2, "u/v": 1, "u + a*v": 2.0}
"""The same for two parts that are drawn together."""
LINKS = {
    "a*u + d": 0.0,
    "a*u + b*v + d": 3,
    "a*u*v + d": 1,
    "(a*u + b)*v": 1,
    "a*u/v + d": 0.5,
    "(a*u + b)/v": 0.5,
}
"""The same for the two parts of a whole formula, whose numbers a linear solve finds. The first has one."""
NATURAL_SHAPES = dict.fromkeys(["z**2", "1/z", "sqrt(z)", "1 + z", "1 - z", "exp(z)", "exp(-z)"], 1.0)
NATURAL_SHAPES |= dict.fromkeys(["log(z)", "sin(z)", "cos(z)", "1 + 2*z"], 0.5)
NATURAL_JOINS = {"u*v": 2, "u/v": 3, "u + v": 1, "u - v": 1.0}
NATURAL_LINKS = {"a*u": 0.0, "a*u*v": 2, "a*u/v": 2, "a*u + b*v": 1.0}
"""Shapes and joins for a quantity that has no unit, and so needs no fitted number."""
MODULATIONS = {
    "u*(1 + a*v)": 3,
    "u/(1 - a*v)": 3,
    "u*exp(a*v)": 1,
    "u*sqrt(1 + a*v)": 0.7,
    "u/sqrt(1 - a*v)": 0.4,
}
"""Ways to vary `u` in proportion to `v`, all alike while `a` is small."""


# Features: the terms that a measured curve is a sum of, in `z = (x - centre)/width`

PEAKS = ("exp(-z**2)", "1/(1 + z**2)")
STEPS = ("1/(1 + exp(-z))",)
KINKS = ("maximum(z, 0)", "maximum(-z, 0)", "abs(z)")


# Atoms: what the entries of the dictionary of products are made of


class Atom(NamedTuple):
    text: str
    """In the columns `x` and `y`, and a fitted number `k` that gives `k*x` a root mean square of 1."""
    cost: float
    powers: dict[float, float]
    """The further cost of each exponent."""
    natural: tuple[str, float, float] | None = None
    """For an atom that means something only in natural units: a quantity, and the range of its size."""


ANGLE_RANGES = (0.3, 30)
"""How widely a column may vary, to be taken for an angle in radians."""
COLUMN_POWERS = {
    1: 1.0,
    -1: 1.05,
    2: 1.5,
    -2: 1.55,
    3: 2.3,
    -3: 2.5,
    0.5: 2.2,
    -0.5: 2.4,
    4: 2.8,
    -4: 3.2,
    5: 3.4,
}
LOST_COLUMN: dict[float, float] = {1: 3.0}
SHIFTED_POWERS: dict[float, float] = {1: 1.1, 2: 1.5, 3: 2.3, 4: 3.2}
ATOM_POWERS: dict[float, float] = {1: 0.0, 2: 0.7, -1: 0.7, -2: 1.6}
_ALONE: dict[float, float] = {1: 0.0}
_WAVE_POWERS: dict[float, float] = {1: 0.0, 2: 0.9, -1: 1.5}
_ALIKE = ("x/y", 0.05, 20)
ATOMS = (
    Atom("x + 1", 2.2, {-1: 0.0, -2: 1.2}, ("x", 0.1, 10)),
    Atom("2*k*x + 1", 2.5, {-1: 0.0, -2: 1.2}),
    Atom("exp(k*x)", 2.6, {1: 0.0, -1: 0.0}),
    Atom("exp(x)", 2.4, {1: 0.0, -1: 0.0}, ("x", 0.3, 100)),
    Atom("log(abs(x))", 2.0, ATOM_POWERS),
    Atom("log(1 + x)", 2.8, _ALONE, ("x", 0.01, 10)),
    Atom("abs(x)", 3.0, _ALONE),
    Atom("tanh(1.5*k*x)", 3.0, _ALONE),
    Atom("1 - x", 1.7, ATOM_POWERS, ("x", 0.05, 0.8)),
    Atom("log(1 - x)", 2.8, _ALONE, ("x", 0.05, 0.8)),
    *[Atom(f"{wave}(x)", 1.7, _WAVE_POWERS, ("x", 0.3, 100)) for wave in ("sin", "cos")],
    *[Atom(f"{wave}(2*x)", 3.2, _WAVE_POWERS, ("x", 0.3, 100)) for wave in ("sin", "cos")],
)
PAIR_ATOMS = (
    Atom("x - y", 2.3, {1: 0.0, 2: 0.2, -1: 0.7, -2: 1.6}, _ALIKE),
    Atom("x + y", 2.4, {-1: 0.0, 1: 0.2, 2: 1.0, -2: 1.6}, _ALIKE),
    Atom("log(x/y)", 3.0, {1: 0.0, -1: 0.7}, _ALIKE),
    *[Atom(f"log(1 + {ratio})", 3.6, _ALONE, ("x/y", 0.01, 100)) for ratio in ("x/y", "y/x")],
    *[Atom(f"{wave}(x - y)", 2.9, _WAVE_POWERS, ("x + y", 0.5, 100)) for wave in ("sin", "cos")],
    *[Atom(f"{wave}(x + y)", 3.6, _WAVE_POWERS, ("x + y", 0.5, 100)) for wave in ("sin", "cos")],
    *[Atom(f"{wave}(x*y)", 3.1, _WAVE_POWERS, ("x*y", 0.3, 100)) for wave in ("sin", "cos")],
    Atom("exp(-x*y)", 3.1, _ALONE, ("x*y", 0.3, 100)),
)
OWN_ATOMS = {"{}(x)": 1.5, "{}(k*x)": 2.4}
OWN_PAIR_ATOMS = {f"{{}}({pair})": 2.9 for pair in ("x*y", "x/y", "y/x", "x - y", "y - x")}
OWN_BINARY_ATOMS = {"{}(x, y)": 2.0, "{}(y, x)": 2.0}
LEARNED_ATOM, OUT_OF_FOCUS, ODD_UNIT = 1.8, 1.6, 1.5
"""A part of a good formula; and the extra for a column out of focus, or a unit other than the target's."""


# Factors: what a power law may be multiplied by, for a product `z`

SMOOTH_FACTORS = {"1 + z": 1.0, "1 - exp(-z)": 2.0, "exp(z) - 1": 2.0, "1 + exp(z)": 2.2, "1 + exp(-z)": 2.2}
SMOOTH_FACTORS |= {"tanh(z)": 1.8, "log(1 + z)": 2.2}
SHARP_FACTORS = {"1 - z": 1.0, "log(z)": 1.0, "sin(z)": 1.0, "cos(z)": 1.0}
"""These pass through zero, so their scale must be nearly right."""
