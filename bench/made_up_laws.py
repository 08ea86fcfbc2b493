"""Prints a table of random laws for `recovery.py`. No search can have been tuned to those of a new seed.

    python bench/made_up_laws.py --seed 100 > laws.csv

A law is built by joining and bending a pool of columns. Each number is drawn to suit the values that it
meets, so that a function bends over its rows and no term of a sum is lost beside another.
"""

import argparse

import numpy as np
import pandas as pd
import sympy

STEPS = range(4, 10)
RANGES = [(0.3, 3), (1, 6), (0.5, 12), (-2, 2)]
TURNS = {sympy.sin: (4, 10), sympy.cos: (4, 10), sympy.tanh: (2, 4), sympy.exp: (-4, -2)}
"""How far the argument of each function runs over the rows."""


def random_law(rng, steps):
    symbols = sympy.symbols(f"v:{rng.integers(1, 6)}")
    ranges = [np.multiply(RANGES[rng.integers(len(RANGES))], 10.0 ** rng.integers(-1, 2)) for _ in symbols]
    rows = [rng.uniform(*ends, 2000) for ends in ranges]

    def values(part):
        return sympy.lambdify(symbols, part)(*rows) + 0 * rows[0]

    def times(number, part):
        return float(f"{number:.3g}") * part

    def above_zero(part):
        least, span = values(part).min(), np.ptp(values(part))
        return part if least > 0.03 * span else part + times(rng.uniform(0.1, 0.6) * span - least, 1)

    def bent(part):
        function = [*TURNS, sympy.log, sympy.sqrt, None][rng.integers(len(TURNS) + 3)]
        if function in TURNS:
            return function(times(rng.uniform(*TURNS[function]) / np.ptp(values(part)), part))
        return function(above_zero(part)) if function else part**2

    def joined(a, b):
        weight = rng.choice([-1, 1]) * rng.uniform(0.5, 2) * values(a).std() / values(b).std()
        return [a + times(weight, b), a * b, a / above_zero(b)][rng.choice(3, p=[0.4, 0.4, 0.2])]

    joins = rng.binomial(steps - 1, 0.6) + 1
    pool = [(symbols[at], False) for at in rng.integers(len(symbols), size=joins + 1)]
    for is_join in rng.permutation(np.arange(steps) < joins):
        part, is_bent = pool.pop(rng.integers(len(pool)))
        if is_join:
            pool.append((joined(part, pool.pop(rng.integers(len(pool)))[0]), False))
        else:
            pool.append((part if is_bent else bent(part), True))
    [(law, _)] = pool
    variables = ";".join(
        f"{name}:{low:g}:{high:g}" for name, (low, high) in zip(symbols, ranges, strict=True)
    )
    return law, variables, values(law)


def usable_law(rng, steps):
    """One that has not simplified to a short one, and is not ruled by a few rows."""
    while True:
        try:
            law, variables, y = random_law(rng, steps)
        except ArithmeticError, KeyError, TypeError, ValueError:  # a part cancelled to a constant
            continue
        if sympy.count_ops(law) > steps and np.abs(y - y.mean()).max() < 12 * y.std():
            return {"formula": sympy.sstr(law, full_prec=False), "variables": variables}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=60)
    options = parser.parse_args()
    with np.errstate(all="ignore"):
        generators = [np.random.default_rng([options.seed, at]) for at in range(options.count)]
        laws = [usable_law(rng, STEPS[at % len(STEPS)]) for at, rng in enumerate(generators)]
    print(pd.DataFrame(laws).to_csv(index_label="name"), end="")
