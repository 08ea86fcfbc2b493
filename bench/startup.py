"""Seconds for a whole `jaxgp fit` on a small table, with an empty compile cache and then a full one."""

import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

with tempfile.TemporaryDirectory() as folder:

    def seconds(*arguments):
        settings = {"env": os.environ | {"JAXGP_CACHE_DIR": folder}, "check": True, "capture_output": True}
        return timeit.timeit(lambda: subprocess.run([sys.executable, *arguments], **settings), number=1)

    table = Path(folder, "pendulum.csv")
    seconds(Path(__file__).parents[1] / "examples/make_pendulum_table.py", table)
    imports = min(seconds("-c", "import jax, pandas, sklearn.base, sympy") for _ in range(3))
    print(f"importing the libraries: {imports:.2f} s")
    print(f"jaxgp --help: {seconds('-m', 'jaxgp', '--help'):.2f} s")
    for run in ("first", "second"):
        time = seconds("-m", "jaxgp", "fit", table, "--target", "period")
        print(f"{run} fit: {time:.1f} s, {time / imports:.1f} times the imports")
