"""Finds the drag on a sphere from wind-tunnel runs, and writes it up: units, errors, LaTeX and a figure."""

import numpy as np
import pandas as pd

from jaxgp import SymbolicRegressor

rng = np.random.default_rng(0)
spans = {"density": (0.6, 1.3), "speed": (5, 40), "diameter": (0.05, 0.3), "mass": (0.1, 2)}
runs = pd.DataFrame({name: rng.uniform(*span, 150) for name, span in spans.items()})
drag = (0.185 * runs.density * runs.speed**2 * runs.diameter**2 * rng.normal(1, 0.03, 150)).rename("drag")

model = SymbolicRegressor(loss="log", random_state=0)
model.fit(runs, drag, X_units=["kg/m**3", "m/s", "m", "kg"], y_units="N")
print(model.summary(), model.constants(), model.latex(), sep="\n\n")
model.plot(runs, drag).savefig("drag.png")
