"""Columns as CSV, with the fewest digits that give each number back."""

import re
from collections.abc import Mapping
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxgp.estimators.summary import printable


def write_columns(file: IO[bytes], columns: Mapping[str, np.ndarray]) -> None:
    """A column may also hold a few distinct labels."""
    file.write(",".join(map(_cell, columns)).encode() + b"\n")
    table = pa.table([_array(values) for values in columns.values()], list(columns))
    for batch in table.to_batches(2**16):
        texts = [column.cast(pa.string()).fill_null("NaN") for column in batch.columns]
        file.write("\n".join(pc.binary_join_element_wise(*texts, ",").to_pylist()).encode() + b"\n")


def _array(values: np.ndarray) -> pa.Array:
    if values.dtype.kind != "U":
        return pa.array(values, from_pandas=True)
    labels, codes = np.unique(values, return_inverse=True)
    return pa.array(list(map(_cell, labels.tolist()))).take(codes)


def _cell(text: str) -> str:
    """An apostrophe keeps a spreadsheet from taking the text for a formula."""
    text = "'" * bool(re.match(r"\s*(?!-[0-9.]+$)[-+=@]", text)) + printable(text)
    return '"' + text.replace('"', '""') + '"' if re.search('[",;]', text) else text
