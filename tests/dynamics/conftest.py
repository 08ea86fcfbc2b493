import numpy as np
import pytest
from scipy.integrate import solve_ivp


@pytest.fixture(scope="session")
def solved():
    """SciPy's solution, with noise as a share of each state's spread."""

    def solved(slopes, start, t, noise=0.0, **options):
        states = solve_ivp(slopes, t[[0, -1]], start, "DOP853", t, rtol=1e-11, atol=1e-13, **options).y.T
        return states + noise * states.std(axis=0) * np.random.default_rng(0).normal(size=states.shape)

    return solved


@pytest.fixture
def brief(monkeypatch):
    """Searches end early."""
    from jaxgp.dynamics import search, settings

    monkeypatch.setattr(search, "SETTINGS", settings.Settings(most_rounds=3))
