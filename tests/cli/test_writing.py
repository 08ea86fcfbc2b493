import io

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jaxgp.cli.writing import write_columns


@given(st.lists(st.floats(allow_infinity=False), min_size=1))
def test_every_number_reads_back_exactly(values):
    write_columns(file := io.BytesIO(), {"y": np.array(values), "z": -np.array(values)})
    header, *lines = file.getvalue().decode().splitlines()
    assert header == "y,z"
    np.testing.assert_array_equal(
        [list(map(float, line.split(","))) for line in lines], [[x, -x] for x in values]
    )
