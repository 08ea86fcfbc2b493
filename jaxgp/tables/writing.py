"""A column of numbers as CSV, each spelt as Python's `repr` spells it."""

from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_ROWS_AT_ONCE = 2**16
_LOWEST = -9
_POWERS = np.array([float(f"1e{power}") for power in range(_LOWEST, 17)])


def write_column(file: TextIO, name: str, values: np.ndarray) -> None:
    file.write(f"{name}\n")
    for first in range(0, len(values), _ROWS_AT_ONCE):
        lines = _spelt(values[first : first + _ROWS_AT_ONCE])
        file.write(pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_py() + "\n")


def _spelt(values: np.ndarray) -> pa.Array:
    """Arrow finds the same shortest digits, but lays out whole numbers and some decades in another way."""
    text = pa.array(values, from_pandas=True).cast(pa.string()).fill_null("NaN")
    sizes = np.abs(values)
    is_alike = (sizes >= 1e-4) & (sizes < 1e10) & (sizes != np.floor(sizes))
    differs = ~is_alike & (sizes < _POWERS[-1]) & ((sizes >= _POWERS[0]) | (sizes == 0))
    powers = np.zeros(len(values), int)
    powers[differs] = _POWERS.searchsorted(np.where(sizes == 0, 1, sizes)[differs], "right") - 1 + _LOWEST
    for power in np.unique(powers[differs]).tolist():
        chosen = differs & (powers == power)
        signs = pc.if_else(np.signbit(values[chosen]), "-", "")
        laid_out = pc.binary_join_element_wise(signs, _laid_out(text.filter(chosen), power), "")
        text = pc.replace_with_mask(text, chosen, laid_out)
    return text


def _laid_out(text: pa.Array, power: int) -> pa.Array:
    mantissas = pc.list_element(pc.split_pattern(text, "e"), 0)
    digits = pc.ascii_ltrim(pc.replace_substring(mantissas, ".", ""), "-0")
    if power >= 0:
        return pc.binary_replace_slice(pc.ascii_rpad(digits, power + 2, "0"), power + 1, power + 1, ".")
    mantissas = pc.ascii_rtrim(pc.binary_replace_slice(digits, 1, 1, "."), ".")
    return pc.binary_join_element_wise(mantissas, f"e{power:03}", "")
