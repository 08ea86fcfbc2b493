import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield lambda name: runpy.run_path(str(Path(__file__).parents[1] / "examples" / name))
    plt.close("all")


def test_a_strategy_of_ones_own_finds_its_law(run):
    assert run("own_strategy.py")["report"].best_loss < 1e-9


def test_the_law_of_drag_has_a_constant_without_a_unit(run):
    model = run("law_with_units.py")["model"]
    assert re.fullmatch(r"0\.18\d*\*density\*speed\*\*2\*diameter\*\*2", str(model.formula_))
    assert model.constants().unit.tolist() == [""]
    assert Path("drag.png").read_bytes().startswith(b"\x89PNG")


def test_the_half_way_dose_is_within_its_error(run):
    model = run("dose_response.py")["model"]
    assert abs(model.params_["ec50"] - 3e-7) < 3 * model.stderr_["ec50"] < 1e-7


def test_the_thermistor_is_calibrated_despite_the_glitches(run):
    names = run("sensor_to_c.py")
    np.testing.assert_allclose(names["model"].predict(names["log"]), names["true_kelvin"], atol=0.02)
    assert "double predict(" in Path("thermistor.c").read_text()


def test_the_fifth_enzyme_gets_its_own_top_rate(run):
    model = run("enzymes.py")["model"]
    assert model.formula(group="E")(S=1e9) == pytest.approx(14, rel=0.01)
