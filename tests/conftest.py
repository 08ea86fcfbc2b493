import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_compile_cache(tmp_path_factory):
    os.environ["JAXGP_CACHE_DIR"] = str(tmp_path_factory.mktemp("compiled"))


@pytest.fixture
def x64():
    import jax

    with jax.enable_x64():
        yield
