"""Fits a known curve to an assay with no starting values, and gives the half-way dose with its error."""

import numpy as np
import pandas as pd

from jaxgp import FormulaRegressor

assay = pd.DataFrame({"dose": np.repeat(np.geomspace(1e-9, 1e-4, 11), 3)})
response = 4 + 92 / (1 + (3e-7 / assay.dose) ** 1.2) + np.random.default_rng(0).normal(0, 2, len(assay))

curve = "bottom + (top - bottom)/(1 + (ec50/dose)**hill)"
model = FormulaRegressor(curve, bounds={"ec50": (0, None), "hill": (0, 10)}).fit(assay, response)
print(model.summary())
print("A new well at 1 µM:", *model.predict_interval(pd.DataFrame({"dose": [1e-6]})))
