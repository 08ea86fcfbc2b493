"""Times the two GMDH libraries for `peers.py`: quadratic units, 8 survivors, a third of the rows to rank."""

import functools
import sys
import timeit

import numpy as np

FEATURES = 8


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 3, (rows, FEATURES))
    return X, X[:, 0] * X[:, 1] / X[:, 2] + X[:, 3] * np.sin(X[:, 4]) + rng.normal(0, 0.1, rows)


def by_gmdh(X, y):
    import gmdh

    model = gmdh.Mia()
    model.fit(X, y, k_best=8, test_size=0.33, polynomial_type=gmdh.PolynomialType.QUADRATIC)
    return model


def by_gmdhpy(X, y):
    from gmdhpy.gmdh import MultilayerGMDH

    width = {"manual_best_models_selection": True, "min_best_models_count": 8}
    model = MultilayerGMDH(ref_functions="quadratic", max_layer_count=8, print_debug=False, **width)
    model.fit(X, y)
    return model


if __name__ == "__main__":
    (X, y), (fresh, truth) = table(int(sys.argv[1])), table(1000, seed=1)
    for name, fit in ("gmdh", by_gmdh), ("GmdhPy", by_gmdhpy):
        r2 = 1 - np.mean((fit(X, y).predict(fresh) - truth) ** 2) / truth.var()
        times = timeit.repeat(functools.partial(fit, X, y), number=1, repeat=5 if len(y) < 10_000 else 1)
        print(f"  {name} {np.median(times):.4g} s, R² {r2:.4g}", flush=True)
