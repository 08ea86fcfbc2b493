import subprocess
import sys
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from jaxgp import TableWarning, read_table
from jaxgp.tables import parquet, storage

TABLE = "a,y,b,w\n1,2,,1\n3,5,7,0\n4,6,8,2\n"


def test_columns_come_in_the_chosen_order_with_their_weights(saved):
    X, y, weights = read_table(saved(TABLE), "Y", columns=["w", "A", "a"], weight="w")
    assert X.to_dict("list") == {"w": [1, 0, 2], "a": [1, 3, 4]} and list(X) == ["w", "a"]
    assert (y.name, y.to_dict(), weights.tolist()) == ("y", {2: 2, 3: 5, 4: 6}, [1, 0, 2])
    assert list(read_table(saved(TABLE), "y", drop="b", weight="w")[0]) == ["a"]
    assert read_table(saved(TABLE), "y", drop=["b"])[2] is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"columns": ["y"]}, "both the target and a column"),
        ({"drop": ["Y"]}, "both the target and dropped"),
        ({"weight": "y"}, "both the target and the weight"),
        ({"weight": "w", "drop": ["w"]}, "both the weight and dropped"),
        ({"weight": "ww"}, "Did you mean 'w'"),
        ({"weight": "w", "columns": ["a"]}, "column 'w', row 5, is negative"),
        ({"columns": []}, "columns is empty"),
        ({"columns": [0]}, "which are text, not 0"),
        ({"decimal": ";"}, "decimal must be"),
    ],
    ids=str,
)
def test_bad_options_are_refused(saved, options, cause):
    with pytest.raises(ValueError, match=cause):
        read_table(saved(TABLE + "1,1,1,-1\n"), "y", **options)


def test_warnings_point_at_the_caller(saved):
    with pytest.warns(TableWarning) as notes:
        read_table(saved("A title\n" + TABLE), "y")
    assert [note.filename for note in notes] == [__file__] * 2


def test_a_chosen_column_is_never_skipped(read):
    table = "a,site,y\n1,x,2\n,x,3\n,x,4\n"
    assert read(table, columns=["a"])[0] == [[1, 2]]
    with pytest.raises(ValueError, match="'site' has no numbers: it holds text"):
        read(table, columns=["site"])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("shape", [(3000, 4), (12, 2000)], ids=["long", "wide"])
@pytest.mark.parametrize("memory", [2**40, 0], ids=["in memory", "mapped"])
def test_the_frame_is_one_block_of_the_complete_rows(tmp_path, monkeypatch, suffix, shape, memory):
    monkeypatch.setattr(storage, "free_memory", lambda: memory)
    monkeypatch.setattr(storage, "_ROWS_AT_ONCE", 700)
    monkeypatch.setattr(parquet, "BATCH_CELLS", 1)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=shape)).add_prefix("x")
    frame.iloc[5, 2] = frame.iloc[-1, 0] = np.nan
    frame.iloc[: shape[0] // 2 - 1, 3] = np.nan
    frame.insert(1, "site", "north")
    getattr(frame, f"to_{suffix}")(path := tmp_path / f"t.{suffix}", index=False)
    with pytest.warns(TableWarning):
        X, y, _ = read_table(path, "x1")
    expected = frame.drop(columns="site").dropna()
    expected.index += 2 if suffix == "csv" else 1
    pd.testing.assert_frame_equal(X, expected.drop(columns="x1"), check_exact=True, check_names=False)
    assert y.equals(expected.x1)
    assert np.shares_memory(np.asarray(X), np.asarray(X)) and np.asarray(X).flags.f_contiguous


@pytest.mark.parametrize(("memory", "share"), [(2**40, 1.5), (0, 0.5)])
def test_numpy_never_holds_a_second_copy(tmp_path, monkeypatch, memory, share):
    monkeypatch.setattr(storage, "free_memory", lambda: memory)
    monkeypatch.setattr(parquet, "BATCH_CELLS", 2**16)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100_000, 20))).add_prefix("x")
    frame.iloc[7, 7] = np.nan
    frame.to_parquet(tmp_path / "t.parquet")
    tracemalloc.start()
    with pytest.warns(TableWarning):
        read_table(tmp_path / "t.parquet", "x0")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < share * 8 * frame.size


def test_a_table_too_large_for_the_disk_is_refused(saved, monkeypatch):
    monkeypatch.setattr(storage, "free_memory", lambda: 0)
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=0))
    with pytest.raises(ValueError, match="set TMPDIR"):
        read_table(saved(TABLE), "y")


def test_reading_imports_neither_jax_nor_the_layers_above(saved):
    above = {"jax", "sklearn", "jaxgp.estimators", "jaxgp.cli"}
    script = (
        f"import sys, jaxgp; jaxgp.read_table(sys.argv[1], 'y', drop='b'); print({above} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, saved(TABLE)], text=True) == "set()\n"
