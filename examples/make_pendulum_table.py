"""Writes 200 simulated timings of pendulums on different planets, with 0.5% error and an idle column."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

rng = np.random.default_rng(0)
table = pd.DataFrame(
    {
        name: rng.uniform(*span, 200)
        for name, span in {"length": (0.2, 3), "gravity": (1.6, 25), "mass": (0.1, 5)}.items()
    }
)
table["period"] = 2 * np.pi * np.sqrt(table.length / table.gravity) * rng.normal(1, 0.005, 200)

path = Path(sys.argv[1])
path.parent.mkdir(parents=True, exist_ok=True)
table.round(4).to_csv(path, index=False)
