import runpy
from pathlib import Path


def test_a_strategy_of_ones_own_finds_its_law():
    names = runpy.run_path(str(Path(__file__).parents[1] / "examples/own_strategy.py"))
    assert names["report"].best_loss < 1e-9
