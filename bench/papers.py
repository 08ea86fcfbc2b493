"""Reruns the experiments of the five papers, and prints the figures of docs/methods.md.

    python bench/papers.py DATA

DATA holds `papers/` and `real/`, as docs/methods.md describes. Strategies run raw, without the finish that
the estimator adds, unless a line says otherwise. A spread is `median (lower quartile to upper quartile)`.
"""

import sys
import warnings
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, ShuffleSplit, cross_val_predict, train_test_split
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from jaxgp import GMDHRegressor, SymbolicRegressor, hydrology, papers
from jaxgp import evolution as ev
from jaxgp.estimators.symbolic import STRATEGIES

DATA = Path(sys.argv[1])
ARITHMETIC = "+ - * /"


def read(name):
    return pd.read_csv(DATA / "papers" / f"{name}.csv")


def report(label, values):
    low, middle, high = np.quantile(np.nan_to_num(values, nan=np.inf), [0.25, 0.5, 0.75], method="nearest")
    spread = f" ({low:.4g} to {high:.4g}), least {np.nanmin(values):.4g}" if np.size(values) > 1 else ""
    print(f"  {label}: {middle:.4g}{spread}", flush=True)


def rmse(predicted, y):
    return np.sqrt(np.mean((predicted - y) ** 2))


def auto(X, y, **options):
    return SymbolicRegressor(random_state=0, **options).fit(X, y)


def winners(strategy, X, y, operators, size, population, generations, runs):
    """Each run's best formula and its loss, and every step's report."""
    task = ev.Task(X, y, ev.operators_named(operators), size, population_size=population)
    states, reports = ev.evolve_many(strategy, task, jax.random.split(jax.random.key(0), runs), generations)
    best = jax.tree.map(lambda rows: rows[:, -1], states.champions)
    return best.population.formulas(), np.asarray(best.losses), reports


def improved_gp():
    rng, ladle = np.random.default_rng(0), read("steel_ladle")
    short, long = np.linspace(-10, 10, 201), np.linspace(1, 101, 1001)
    for name, x, y, operators in [
        ("steel ladle", ladle.x.to_numpy(float), ladle.y.to_numpy(), ARITHMETIC),
        ("x + x²", short, short + short**2 + rng.normal(-1, 1, 201), ARITHMETIC),
        ("sin(2x)", long, np.sin(2 * long) + rng.normal(-0.1, 0.1, 1001), ARITHMETIC + " sin"),
    ]:
        print(f"1. {name}: RMSE")
        X, leaves = x[:, None], ev.Leaves(low=-np.abs(y).max(), high=np.abs(y).max())
        for make in (papers.gp, papers.improved_gp):
            formulas, _, reports = winners(make(0.6, 0.01, leaves), X, y, operators, 25, 20, 50, runs=50)
            report(make.__name__, [rmse(formula(X), y) for formula in formulas])
            solved, diversity = reports.is_solved[:, -1].sum(), reports.diversity[:, -1].mean()
            print(f"    successes {solved}, last diversity {diversity:.2f}")
        model = auto(X, y)
        report(f"auto, {model.formula_}", rmse(model.predict(X), y))
        report(f"auto, best on the front, {model.formulas_[-1]}", rmse(model.predict(X, -1), y))


GEP_VARIANTS = {
    "plain": {},
    "plain with elitism": {"elitism": True},
    "mixed": {"mixed": True},
    "dynamic": {"dynamic": True},
    "both": {"mixed": True, "dynamic": True},
}


def gep_runs(X, y, operators, population, generations, **options):
    for name, switches in GEP_VARIANTS.items():
        strategy = papers.gep(**{"elitism": False} | switches | options)
        yield name, *winners(strategy, X, y, operators, 31, population, generations, runs=50)[:2]


def mixed_dynamic_gep():
    a, plane = np.arange(1.0, 11)[:, None], np.random.default_rng(0).uniform(-5, 5, (50, 2))
    squares = np.sum(plane**2, axis=1)
    schaffer = 0.5 + (np.sin(np.sqrt(squares)) ** 2 - 0.5) / (1 + 0.001 * squares) ** 2
    for title, X, y, operators, relative in [
        ("a³ + a² + a", a, (a**3 + a**2 + a)[:, 0], ARITHMETIC, False),
        ("Schaffer F6", plane, schaffer, ARITHMETIC + " sin sqrt", True),
    ]:
        print(f"2. {title}: best fitness a row, of 100, as mean ± standard error")
        for name, _, losses in gep_runs(X, y, operators, 20, 20, relative=relative):
            print(f"  {name}: {100 - losses.mean():.1f} ± {losses.std() / 50**0.5:.1f}")
        errors = np.abs(auto(X, y).predict(X) - y) * (100 / y if relative else 1)
        report("auto", 100 - np.minimum(errors, 100).mean())
    print("2. sunspots: summed absolute error, 1860 to 1864, one year ahead")
    spots = read("sunspots").set_index("year").sunspots
    lagged = pd.concat([spots.shift(lag) for lag in range(1, 11)] + [spots], axis=1)
    (X, y), (later, truth) = (
        (t[:, :-1], t[:, -1]) for t in (lagged.loc[1756:1859].values, lagged.loc[1860:1864].values)
    )
    for name, formulas, _ in gep_runs(X, y, ARITHMETIC, 50, 100):
        report(name, [np.abs(formula(later) - truth).sum() for formula in formulas])
    for name, model in ("linear", LinearRegression().fit(X, y)), ("auto", auto(X, y)):
        report(name, np.abs(model.predict(later) - truth).sum())


def model_ga():
    print("3. Hougen-Watson: leave-one-out RMSE")
    table = read("hougen_watson").to_numpy(float)
    X, y, strategy = table[:, :-1], table[:, -1], papers.model_ga()

    def left_out(seed, train, test):
        task = ev.Task(X[train], y[train], ev.operators_named(strategy.operators), strategy.max_size)
        return ev.evolve(strategy, task, jax.random.key(seed)).champions.population.formulas()[-1](X[test])[0]

    report(
        "model-ga", [rmse([left_out(seed, *fold) for fold in LeaveOneOut().split(X)], y) for seed in range(5)]
    )
    for name, model in ("linear", LinearRegression()), ("auto", SymbolicRegressor(random_state=0)):
        report(name, rmse(cross_val_predict(model, X, y, cv=LeaveOneOut()), y))


def runoff_gp():
    for river in ("odet", "meurthe"):
        print(f"4. {river}: Nash-Sutcliffe efficiency on the last five years, with the estimator's finish")
        past, future = train_test_split(read(f"rainfall_runoff_{river}"), test_size=1826, shuffle=False)
        K = hydrology.calibrate_decay(past.rain_mm, past.runoff_mm)
        for name, estimators in {
            "runoff-gp": [SymbolicRegressor(strategy="runoff-gp", random_state=seed) for seed in range(3)],
            "linear": [LinearRegression()],
            "network": [
                make_pipeline(StandardScaler(), MLPRegressor(hidden_layer_sizes=[10], random_state=seed))
                for seed in range(3)
            ],
            "auto": [SymbolicRegressor(random_state=0, max_time=5)],
        }.items():
            models = [
                hydrology.RunoffModel(f, K, by_simulation=False).fit(past.rain_mm, past.runoff_mm)
                for f in estimators
            ]
            report(
                name, [hydrology.nash_sutcliffe(future.runoff_mm, m.forecast(future.rain_mm)) for m in models]
            )


def gmdh():
    print("5. debris flows, 20 splits of 46 rows to 14: mean relative error in percent, and correlation")
    table = read("debris_flow_longmenshan").to_numpy(float)
    X, y = table[:, 1:-1], table[:, -1]
    for name, model in {
        "lstsq": GMDHRegressor(keep_inputs=False, random_state=0),
        "saga": GMDHRegressor(solver="saga", loss="relative", keep_inputs=False, random_state=0),
        "auto": SymbolicRegressor(random_state=0, max_time=1),
    }.items():
        splits = ShuffleSplit(20, test_size=14, random_state=0).split(X)
        trials = [(model.fit(X[train], y[train]).predict(X[test]), y[test]) for train, test in splits]
        report(name, [100 * np.mean(np.abs(predicted / truth - 1)) for predicted, truth in trials])
        report(f"{name}, correlation", [np.corrcoef(*trial)[0, 1] for trial in trials])


def defaults():
    print("Defaults on a³ + a² + a over [1, 4], 5 seeds: R²")
    a = np.linspace(1, 4, 40)[:, None]
    y = (a**3 + a**2 + a)[:, 0]
    for name in STRATEGIES:
        report(
            name,
            [SymbolicRegressor(strategy=name, random_state=seed).fit(a, y).score(a, y) for seed in range(5)],
        )
    scores = []
    for path in sorted((DATA / "real").glob("*.csv")):
        train, test = train_test_split(pd.read_csv(path).to_numpy(float), random_state=0)
        models = [
            m.fit(train[:, :-1], train[:, -1]) for m in (GMDHRegressor(random_state=0), LinearRegression())
        ]
        scores.append([model.score(test[:, :-1], test[:, -1]) for model in models])
    ours, linear = np.transpose(scores)
    print(f"GMDH beats linear regression on {np.sum(ours > linear)} of {len(ours)} measured data sets")
    print(f"  mean R² {ours.mean():.3f} against {linear.mean():.3f}; least {ours.min():.3f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    jax.config.update("jax_enable_x64", True)
    for experiment in (improved_gp, mixed_dynamic_gep, model_ga, runoff_gp, gmdh, defaults):
        if experiment.__name__ in sys.argv[2:] or len(sys.argv) == 2:
            experiment()
