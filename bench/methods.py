"""What `recovery.py` compares. Each takes `(X, y, seconds, seed)` and gives a formula in x0, x1, ..."""

import numpy as np


def jaxgp(X, y, seconds, seed, X_units=None, y_units=None):
    from jaxgp import SymbolicRegressor

    model = SymbolicRegressor(max_time=seconds, random_state=seed)
    return model.fit(X, y, X_units=X_units, y_units=y_units).sympy()


def operon(X, y, seconds, seed):
    """With its authors' SRBench settings, which take the noise level from a random forest."""
    from pyoperon.sklearn import SymbolicRegressor
    from sklearn.ensemble import RandomForestRegressor

    some = slice(2000)
    errors = RandomForestRegressor(30, random_state=0).fit(X[some], y[some]).predict(X[some]) - y[some]
    budget = {"max_time": round(seconds), "generations": 10**6, "max_evaluations": 10**9}
    model = SymbolicRegressor(
        allowed_symbols="constant,variable,add,sub,mul,div,square,sqrt,exp,log,sin,cos",
        population_size=500,
        objectives=["r2", "length"],
        optimizer_iterations=1,
        uncertainty=[float(np.linalg.norm(errors) / len(errors) ** 0.5)],
        random_state=seed,
        **budget,
    )
    model.fit(X, y)
    return model.get_model_string(model.model_, 30, [f"x{column}" for column in range(X.shape[1])])


def hroch(X, y, seconds, seed):
    import HROCH

    # Its seed 0 means a random one.
    return HROCH.SymbolicRegressor(time_limit=seconds, num_threads=1, random_state=1 + seed).fit(X, y).sexpr_


METHODS = {"jaxgp": jaxgp, "operon": operon, "hroch": hroch}
