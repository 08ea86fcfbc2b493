"""Seconds and peak memory to read a table, beside plain pandas and pyarrow. Each has its own process."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from jaxgp import read_table

READERS = {
    "clean.csv": {"pandas": pd.read_csv, "pyarrow": pyarrow.csv.read_csv},
    "messy.csv": {
        "pandas": lambda path: pd.read_csv(path, sep=";", decimal=","),
        "pyarrow": lambda path: pyarrow.csv.read_csv(
            path,
            parse_options=pyarrow.csv.ParseOptions(delimiter=";"),
            convert_options=pyarrow.csv.ConvertOptions(decimal_point=","),
        ),
    },
    "table.parquet": {"pandas": pd.read_parquet, "pyarrow": pyarrow.parquet.read_table},
}
BYTES_PER_CELL = 19.6


def write_tables(folder, rows, columns):
    """The messy table has semicolons, decimal commas, a column of text and a few gaps."""
    rng, names = np.random.default_rng(0), ["y", *(f"x{at}" for at in range(columns - 1))]
    step = max(2**10, 2**23 // columns)
    with (
        (folder / "clean.csv").open("wb") as clean,
        (folder / "messy.csv").open("wb") as messy,
        pyarrow.parquet.ParquetWriter(
            folder / "table.parquet", pa.schema(dict.fromkeys(names, pa.float64()))
        ) as parquet,
    ):
        for first in range(0, rows, step):
            count = min(step, rows - first)
            table = pa.table(list(rng.normal(size=(columns, count))), names)
            parquet.write_table(table)
            pyarrow.csv.write_csv(table, clean, pyarrow.csv.WriteOptions(include_header=not first))
            texts = [pc.replace_substring(column.cast(pa.string()), ".", ",") for column in table.columns]
            texts = [pc.if_else(rng.random(count) < 1e-3 / columns, "n/a", text) for text in texts]
            table = pa.table([*texts, rng.choice(["north", "south"], count)], [*names, "site"])
            options = pyarrow.csv.WriteOptions(include_header=not first, delimiter=";", quoting_style="none")
            pyarrow.csv.write_csv(table, messy, options)


def measure(reader, path):
    warnings.simplefilter("ignore")
    read = READERS[path.name].get(reader, lambda path: read_table(path, "y"))
    start = time.perf_counter()
    read(path)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{path.name:14} {reader:8} {seconds:6.2f} s {peak:7,.0f} MiB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=100, help="the size of the clean CSV")
    parser.add_argument("--columns", type=int, default=9)
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    rows = round(options.megabytes * 1e6 / BYTES_PER_CELL / options.columns)
    if not options.child:
        size = 8 * rows * options.columns / 2**20
        print(f"{rows:,} rows by {options.columns:,} columns, {size:,.0f} MiB as float64", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            # A child inherits its parent's peak, so the writing is a child's job too.
            reads = [(reader, Path(folder, name)) for name in READERS for reader in ("jaxgp", *READERS[name])]
            for job in [("write", folder), *reads]:
                subprocess.run([sys.executable, *sys.argv, "--child", *job], check=True)
    elif options.child[0] == "write":
        write_tables(Path(options.child[1]), rows, options.columns)
    else:
        measure(options.child[0], Path(options.child[1]))
