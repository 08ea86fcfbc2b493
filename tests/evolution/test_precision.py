import jax
import numpy as np
import pytest

import reference
from jaxgp import SymbolicRegressor
from jaxgp import evolution as ev
from jaxgp.evolution.precision import needs_float64

X = reference.table(12_000, 1, 3)
Y = X[:, 0] * X[:, 1] + X[:, 2]


@pytest.mark.parametrize(
    ("X", "y", "is_needed"),
    [
        (X, Y, False),
        (X * [1, 0, 1], Y, False),
        (X[:500], Y[:500], True),
        (X * [1, 1e-20, 1], Y, True),
        (X, 1e12 * Y, True),
        (X + np.array([0, 0, 1e6]), Y, True),
    ],
    ids=["plain", "zeros", "short", "tiny column", "huge target", "large offset"],
)
def test_float64_is_kept_where_float32_would_lose_the_table(X, y, is_needed):
    with jax.enable_x64():
        assert needs_float64(ev.Task(X, y, (), 15)) == is_needed


def test_a_long_table_is_searched_in_float32_and_finished_in_float64():
    seen = set()
    model = SymbolicRegressor(strategy="gp", operators="+ *", max_size=15, generations=50, random_state=0)
    model.fit(X, Y, callback=lambda _, state, __: seen.add(state.current.losses.dtype.name))
    assert seen == {"float32"}
    assert len(model.history_) < 50, "an exact formula ends the search, though its loss is not 0"
    np.testing.assert_allclose(model.predict(X), Y, rtol=1e-13)
