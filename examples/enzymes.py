"""Finds one rate law for four enzymes, says which of its numbers they share, and then takes in a fifth."""

import numpy as np
import pandas as pd

from jaxgp import SymbolicRegressor

assays = pd.DataFrame({"S": np.tile(np.geomspace(0.2, 30, 16), 5), "enzyme": np.repeat(list("ABCDE"), 16)})
rate = np.repeat([2, 5, 3, 9, 14], 16) * assays.S / (2 + assays.S)
rate += np.random.default_rng(0).normal(0, 0.03, len(rate))
is_known = assays.enzyme != "E"

model = SymbolicRegressor(group_by="enzyme", generations=10, random_state=0).fit(
    assays[is_known], rate[is_known]
)
model.fit_groups(assays[~is_known], rate[~is_known])
print(model.summary())
model.plot(assays, rate).savefig("enzymes.png")
