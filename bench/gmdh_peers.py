"""Times the two GMDH libraries for `peers.py`: quadratic units, 8 survivors, a third of the rows to rank."""

import sys
import timeit

import numpy as np

FEATURES = 8


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 3, (rows, FEATURES))
    return X, X[:, 0] * X[:, 1] / X[:, 2] + X[:, 3] * np.sin(X[:, 4]) + rng.normal(0, 0.1, rows)


if __name__ == "__main__":
    import gmdh
    from gmdhpy.gmdh import MultilayerGMDH

    (X, y), (fresh, truth) = table(int(sys.argv[1])), table(1000, seed=1)
    mia, width = gmdh.Mia(), {"manual_best_models_selection": True, "min_best_models_count": 8}
    multilayer = MultilayerGMDH(ref_functions="quadratic", max_layer_count=8, print_debug=False, **width)
    for name, model, fit in [
        (
            "gmdh",
            mia,
            lambda: mia.fit(X, y, k_best=8, test_size=0.33, polynomial_type=gmdh.PolynomialType.QUADRATIC),
        ),
        ("GmdhPy", multilayer, lambda: multilayer.fit(X, y)),
    ]:
        time = np.median(timeit.repeat(fit, number=1, repeat=5 if len(y) < 10_000 else 1))
        r2 = 1 - np.mean((model.predict(fresh) - truth) ** 2) / truth.var()
        print(f"  {name} {time:.4g} s, R² {r2:.4f}")
