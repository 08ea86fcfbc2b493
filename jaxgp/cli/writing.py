"""Columns of numbers as CSV, with the fewest digits that give each number back."""

from collections.abc import Mapping
from typing import IO

import numpy as np
import pyarrow as pa
from pyarrow import csv


def write_columns(file: IO[bytes], columns: Mapping[str, np.ndarray]) -> None:
    """The names are plain words."""
    file.write(",".join(columns).encode() + b"\n")
    table = pa.table({name: pa.array(values, from_pandas=True) for name, values in columns.items()})
    options = csv.WriteOptions(include_header=False, quoting_style="none")
    for batch in table.to_batches(2**16):
        texts = [column.cast(pa.string()).fill_null("NaN") for column in batch.columns]
        csv.write_csv(pa.table(texts, list(columns)), file, options)
