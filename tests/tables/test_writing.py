import io

import numpy as np

from jaxgp.tables.writing import write_column


def test_numbers_are_spelt_as_python_spells_them():
    rng = np.random.default_rng(0)
    powers = np.array([float(f"1e{power}") for power in range(-25, 25)])
    values = np.concatenate(
        [
            [0, np.nan, np.inf, 5e-324, 1.7e308],
            *(np.nextafter(powers, towards) for towards in (0, powers, np.inf)),
            *(np.outer(rng.uniform(1, 10, 200).round(digits), powers).ravel() for digits in (0, 2, 17)),
            rng.integers(2**62, size=5000).view(np.float64),
        ]
    )
    values = np.concatenate([values, -values])
    write_column(file := io.StringIO(), "y", values)
    assert file.getvalue().split("\n") == ["y", *(repr(v).replace("nan", "NaN") for v in values.tolist()), ""]
