"""A new strategy from the parts: tree GP that fits its constants, run one generation at a time."""

import jax
import numpy as np

from jaxgp import Formula
from jaxgp import evolution as ev

strategy = ev.generational(
    create=ev.half_and_half(1, 3), select=ev.tournament(4), survive=ev.keep_elite(5),
    vary=ev.one_of((0.6, ev.subtree_crossover(1.0)), (0.4, ev.subtree_mutation(1.0))),
    score=ev.with_refined_constants(steps=5), population_size=300,
)  # fmt: skip
X = np.random.default_rng(0).uniform(1, 3, (100, 2))
state = strategy.init(
    jax.random.key(0), ev.Task(X, 2.5 * X[:, 0] / (0.7 + X[:, 1]), ev.operators_named("+ - * /"), max_size=9)
)
for key in jax.random.split(jax.random.key(1), 20):
    state, report = strategy.step(key, state)
print(Formula(tuple(strategy.best(state)[-1]), ("a", "b")), float(report.best_loss))
