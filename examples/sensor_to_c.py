"""Calibrates a thermistor from a log with glitches, and writes the formula as C for the firmware."""

from pathlib import Path

import numpy as np
import pandas as pd

from jaxgp import SymbolicRegressor

rng = np.random.default_rng(0)
log = pd.DataFrame({"ohms": np.geomspace(600, 90_000, 300)})
true_kelvin = 1 / (1 / 298.15 + np.log(log.ohms / 10_000) / 3950)
kelvin = true_kelvin + rng.normal(0, 0.02, 300) + 40 * (rng.random(300) < 0.03)

model = SymbolicRegressor(operators="+ - * / log", loss="absolute", max_size=15, random_state=0).fit(
    log, kelvin
)
print(model.formula_)
Path("thermistor.c").write_text(model.export("c"))
