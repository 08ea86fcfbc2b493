"""How much sooner the default search ends on all cores than on one, with no budget. Linux only.

    python bench/cores.py DATA/real/airfoil.csv DATA/real/yacht.csv

Each fit has a new process that has compiled already, so the time includes the start of the workers.
"""

import json
import os
import subprocess
import sys
import time


def measure(path, cores):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    import pandas as pd

    from jaxgp import SymbolicRegressor

    table = pd.read_csv(path).to_numpy(float)
    SymbolicRegressor(generations=2).fit(table[:, :-1], table[:, -1])
    started = time.perf_counter()
    model = SymbolicRegressor(random_state=0).fit(table[:, :-1], table[:, -1])
    print(json.dumps([time.perf_counter() - started, str(model.formula_)]))


def main(paths):
    for path in paths:
        counts = 1, len(os.sched_getaffinity(0))
        runs = [
            subprocess.check_output([sys.executable, __file__, "--", path, str(count)]) for count in counts
        ]
        (alone, formula), (together, other) = map(json.loads, runs)
        print(f"{path}: {alone:.1f} s, {together:.1f} s, {alone / together:.2f}x, same: {formula == other}")


if __name__ == "__main__":
    measure(sys.argv[2], int(sys.argv[3])) if sys.argv[1] == "--" else main(sys.argv[1:])
