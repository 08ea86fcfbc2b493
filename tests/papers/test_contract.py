"""What holds for every strategy."""

import numpy as np
import pytest

import jaxgp
import reference
from jaxgp.estimators.symbolic import STRATEGIES
from jaxgp_kernels.operators import Operator

X = reference.table(60, 1, 4)
y = X[:, 0] ** 3 + X[:, 0] ** 2 + X[:, 0] + np.random.default_rng(0).normal(0, 0.1, 60)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_strategy_fits_obeys_repeats_reports_and_saves(strategy, tmp_path):
    def fit(**arguments):
        options = {"operators": "+ - * square", "max_size": 22, "population_size": 100, "generations": 15}
        return jaxgp.SymbolicRegressor(strategy=strategy, random_state=1, **options).fit(X, y, **arguments)

    model = fit()
    assert model.score(X, y) > 0.9
    assert fit().formulas_ == model.formulas_
    for formula in model.formulas_:
        assert formula.size <= 22
        assert {node.name for node in formula.nodes if isinstance(node, Operator)} <= {
            "+",
            "-",
            "*",
            "square",
        }
    np.testing.assert_allclose(reference.values(str(model.formula_), X), model.predict(X))

    history = model.history_
    assert history.index.tolist() == list(range(1, 16))
    assert np.isfinite(history.to_numpy()).all()
    assert history.diversity.between(0.001, 1).all()
    assert len(fit(callback=lambda generation, *_: generation == 3).history_) == 3

    model.save(tmp_path / "model.json")
    np.testing.assert_array_equal(jaxgp.load(tmp_path / "model.json").predict(X), model.predict(X))
