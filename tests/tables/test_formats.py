import datetime
import decimal
import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ROWS = [[1.234, 2], [0.1, -3e-9], [1200.5, 4], [7, 1e22]]


@pytest.fixture
def workbook(tmp_path):
    def workbook(hidden=(), **sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name in hidden else "visible"
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "t.xlsx")
        return tmp_path / "t.xlsx"

    return workbook


def test_a_sheet_as_people_lay_it_out(read, workbook):
    day = datetime.date(2020, 1, 1)
    body = [[day, 1.234, 2], [], [day, "0,1", -3e-9], [day, " 1.200,5", 4], [day, 7, 1e22], [day, "#N/A", 1]]
    rows = [["Trial 5"], [], ["day", " a ", "Y"], *body, ["Total", 1, 1]]
    assert read(workbook(Data=[[None, *row] for row in rows])) == (
        ROWS,
        [
            "Skipped 1 row above the header, which is row 3",
            "Skipped the column 'day': it holds dates",
            "Skipped 1 row of totals, first at row 10",
            "Skipped 1 row with NaN, text or an empty cell in column 'a', first at row 9",
        ],
    )


def test_a_date_among_numbers_and_a_doubtful_text_are_refused(read, workbook):
    with pytest.raises(ValueError, match="'2020-05-01' in column 'a', row 6"):
        read(workbook(Data=[["a", "y"], *ROWS, [datetime.date(2020, 5, 1), 1]]))
    with pytest.raises(ValueError, match="decimals or thousands"):
        read(workbook(Data=[["a", "y"], *ROWS, ["1,500", 1]]))


def test_the_sheet_is_the_only_visible_one_with_the_columns(read, workbook):
    table = [["a", "y"], *ROWS]
    path = workbook(Notes=[["About"], ["a trial"]], Data=table, Old=table[:3], hidden=["Old"])
    assert read(path) == (ROWS, ["Read the sheet 'Data', and skipped the others, which lack the columns"])
    assert read(path, sheet="old") == (ROWS[:2], [])
    with pytest.raises(ValueError, match=r"no sheet 'Dta'\. Did you mean 'Data'"):
        read(path, sheet="Dta")
    with pytest.raises(ValueError, match="Did you mean 'y'"):
        read(path, "yy")
    with pytest.raises(ValueError, match="several sheets that could be meant: 'Data', 'Old'"):
        read(workbook(Data=table, Old=table))
    for rows in [], table[:1]:
        with pytest.raises(ValueError, match="is empty"):
            read(workbook(Data=rows))


def test_parquet_columns_of_every_type(read, tmp_path):
    columns = {
        "whole": pa.array([2**60 + 1, 2, None]),
        "half": np.array([0.5, 2, 1], np.float16),
        "flag": [True, False, True],
        "price": [decimal.Decimal(text) for text in ("1.234", "0.300", "1.000")],
        "as.text": pa.array(["1,5", "2", "3"], pa.large_string()),
        "coded": pa.array(["7", "8", "7"]).dictionary_encode(),
        "day": [datetime.datetime(2020, 1, 1)] * 3,
        "list": [[1], [2], None],
        "void": [None] * 3,
        " y": [1.0, 2.0, 3.0],
    }
    pq.write_table(pa.table(columns), tmp_path / "t.parquet", row_group_size=2)
    assert read(tmp_path / "t.parquet") == (
        [[2.0**60, 0.5, 1, 1.234, 1.5, 7, 1], [2, 2, 0, 0.3, 2, 8, 2]],
        [
            "Skipped the column 'day': it holds dates",
            "Skipped the column 'list': it holds text, such as 'a list'",
            "Skipped the column 'void': it is mostly empty",
            "Skipped 1 row with NaN, text or an empty cell in column 'whole', first at row 3",
        ],
    )


@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, lambda f, to: f.to_excel(to, index=False)])
def test_a_format_is_known_by_its_contents_and_refused_when_cut_off(read, write, monkeypatch):
    write(pd.DataFrame(ROWS, [5, 3, 9, 1], ["a", "y"]), file := io.BytesIO())
    assert read(file.getvalue()) == (ROWS, [])
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(file.getvalue())))
    assert read(Path("-")) == (ROWS, [])
    with pytest.raises(ValueError, match="cannot be read as"):
        read(file.getvalue()[:-50])


def test_parquet_keeps_its_categories_and_dates(read, tmp_path):
    days = pd.date_range("1970-01-02", periods=2, tz="Europe/Paris")
    pd.DataFrame({"lot": pd.Categorical([1, 2]), "day": days, "y": [5, 6]}).to_parquet(tmp_path / "t.pq")
    rows, notes = read(tmp_path / "t.pq")
    assert rows == [[23 / 24, 5], [47 / 24, 6]] and "'lot': it holds categories" in notes[0]


def test_dates_beyond_pythons_range_are_skipped_like_any_others(read, tmp_path):
    never = pa.array([2**62] * 4, pa.timestamp("us"))
    pq.write_table(pa.Table.from_arrays([never, *np.transpose(ROWS)], ["end", "a", "y"]), tmp_path / "t.pq")
    assert read(tmp_path / "t.pq")[0] == ROWS
