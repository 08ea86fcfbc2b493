import os
import re
import signal

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=1")  # tests mostly wait for compiles
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
MOSTLY_COMPILING = re.compile(
    r"tests/(papers|evolution)/(?!.*model.ga)|test_accelerators|research\.md|strategy_of_ones_own|evolved_losses"
)


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a real GPU, and is skipped without one")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import jax

        if jax.default_backend() != "gpu":
            pytest.skip("JAX finds no GPU")


@pytest.fixture(scope="session", autouse=True)
def private_compile_cache(tmp_path_factory):
    os.environ["JAXGP_CACHE_DIR"] = str(tmp_path_factory.mktemp("compiled"))


@pytest.fixture
def x64():
    import jax

    with jax.enable_x64():
        yield


@pytest.fixture(autouse=True)
def quick_compiles(request):
    """Evolution on small tables spends its time compiling, so XLA is told not to optimize it."""
    import jax

    jax.config.update("jax_disable_most_optimizations", bool(MOSTLY_COMPILING.search(request.node.nodeid)))


@pytest.fixture
def computing():
    """The settings under which a fit runs its parts."""
    import numpy as np

    from jaxgp_kernels.session import computing

    with computing("cpu"), np.errstate(all="ignore"):
        yield


@pytest.fixture(autouse=True)
def no_search_workers(request, monkeypatch):
    """Tests already run on every core, so a search's own workers would only cost their start."""
    if request.path.name != "test_workers.py":
        monkeypatch.setattr("jaxgp.search.workers.Workers.wake", lambda *_: None)


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_interrupts():
    """A shell starts a background job with Ctrl-C ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
