import warnings

import pytest

from jaxgp import TableWarning, read_table


@pytest.fixture
def saved(tmp_path):
    def saved(text):
        (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "t.csv"

    return saved


@pytest.fixture
def read(saved):
    """The rows of X with y last, and the notes, from a path or from a file's contents."""

    def read(table, target="y", **options):
        with warnings.catch_warnings(record=True, action="always", category=TableWarning) as notes:
            X, y, _ = read_table(saved(table) if isinstance(table, str | bytes) else table, target, **options)
        return X.join(y).to_numpy().tolist(), [str(note.message) for note in notes]

    return read
