"""Scores a method by its printed formula alone, with SymPy and SciPy and none of jaxgp."""

import numpy as np
import sympy
from scipy.optimize import least_squares


def size(formula):
    return len(list(sympy.preorder_traversal(formula)))


def symbols(X):
    return [sympy.Symbol(f"x{column}") for column in range(X.shape[1])]


def predictions(formula, X):
    return sympy.lambdify(symbols(X), formula)(*X.T) + np.zeros(len(X))


def r2(formula, X, y):
    return float(np.nan_to_num(1 - np.mean((predictions(formula, X) - y) ** 2) / y.var(), nan=-1, neginf=-1))


def is_the_law(formula, law, X, y, noise):
    """Short, near the clean rows, exact on them once its decimals are refitted, and with no dead part."""
    rms = np.linalg.norm(y) / np.sqrt(len(y))
    is_near = np.linalg.norm(predictions(formula, X) - y) / np.sqrt(len(y)) <= rms * max(noise, 1e-4)
    if not is_near or size(formula) > 6 + 1.5 * size(law):
        return False
    starts = {}

    def opened(part):
        if part.is_Float:
            starts[name := sympy.Dummy()] = float(part)
            return name
        return part.func(*[opened(inner) for inner in part.args]) if part.args else part

    shape, inputs = opened(formula), symbols(X)
    function, start = sympy.lambdify([*inputs, *starts], shape), np.array(list(starts.values()))
    unit = np.abs(y) + 1e-6 * np.median(np.abs(y)) + 1e-30 * rms

    def relative_errors(ratios):
        return np.clip(np.nan_to_num((function(*X.T, *(start * ratios)) - y) / unit, nan=1e6), -1e6, 1e6)

    ratios = np.ones(len(start))
    if starts:
        ratios = least_squares(relative_errors, ratios, ftol=1e-15, xtol=1e-15, gtol=None, max_nfev=100).x
    offset = shape.as_independent(*inputs, as_Add=True)[0].free_symbols
    has_dead_part = any(
        abs(ratio) < 1e-3 for name, ratio in zip(starts, ratios, strict=True) if name not in offset
    )
    return not has_dead_part and bool(np.quantile(np.abs(relative_errors(ratios)), 0.9) < 1e-8)
