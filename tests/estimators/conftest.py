import pickle

import matplotlib.pyplot as plt
import pytest

import jaxgp


@pytest.fixture
def copies(tmp_path):
    """A model after saving and loading, and after pickling."""

    def copies(model):
        model.save(tmp_path / "model.json")
        return jaxgp.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))

    yield copies
    plt.close("all")
