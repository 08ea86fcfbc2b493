import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxgp
from jaxgp import TableWarning
from jaxgp.tables import splitting
from jaxgp.tables.reading import read_for_predicting
from jaxgp.tables.scanning import _CODES_FOR_GAPS

ROWS = [[1.5, 2, 3], [2.25, -3, -6.75], [4, 1.5, 6], [1200.5, 0.25, 300.125], [7, 3.5, 24.5], [0.5, 9, 4.5]]
BODY = "".join(",".join(map(str, row)) + "\n" for row in ROWS)
CLEAN = "a,b,y\n" + BODY
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
NAMED = "site,a,b,y\n" + "".join(f"north,{line}\n" for line in BODY.split())
SITE = "Skipped the column 'site': it holds text, such as 'north'"


@pytest.fixture(autouse=True, params=[2**20, 16], ids=["one block", "many blocks"])
def block_size(request, monkeypatch):
    monkeypatch.setattr(splitting, "BLOCK_BYTES", request.param)
    monkeypatch.setattr(splitting, "BYTES_PER_COLUMN", 1)


SAME = {
    "clean": CLEAN,
    "decimal commas": EUROPEAN,
    "grouping dots": EUROPEAN.replace("1200,5", "1.200,5"),
    "grouping spaces": EUROPEAN.replace("1200,5", "1\u202f200,5"),
    "grouping commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "spaces before a quote": CLEAN.replace(",0.25", ',  "0.25"'),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "padded": CLEAN.replace(",", " , "),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "capitals": CLEAN.upper(),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "empty rows": CLEAN.replace("\n", "\n\n") + ",,\n  \n",
    "closing separators": CLEAN.replace("\n", ",\n"),
    "closing separators under the header": "a,b,y\n" + BODY.replace("\n", ",\n"),
    "NumPy": "# " + CLEAN.replace(",", " "),
    "a name on two lines": CLEAN.replace("a", '"a\n(m)"'),
}


@pytest.mark.parametrize("table", SAME.values(), ids=SAME)
def test_a_file_as_people_save_it_gives_the_clean_numbers(read, table):
    assert read(table) == (ROWS, [])


REPORTED = {
    "title": ("Plots, by y\ny\n\n" + CLEAN, ["Skipped 2 rows above the header, which is row 4"]),
    "settings": ("Réponse,y\nRun,5\n\n" + CLEAN, ["Skipped 2 rows above the header, which is row 4"]),
    "sums": (CLEAN + ",".join(map(str, np.sum(ROWS, 0))), ["Skipped 1 row of totals, first at row 8"]),
    "labelled sums over a remark": (
        NAMED + "Total,1,1,1\nMean,2,2,2\n\nSource: a survey of 2020\n",
        [
            SITE,
            "Skipped 2 rows of totals, first at row 8",
            *(
                f"Skipped 1 row with NaN, text or an empty cell in column '{c}', first at row 11"
                for c in "yab"
            ),
        ],
    ),
    "a subtotal": (
        NAMED.replace("north,4", "Subtotal,9,9,9\nnorth,4"),
        [SITE, "Skipped 1 row of totals, first at row 4"],
    ),
    "a grade": (NAMED.replace("north,7", "average,7").replace("north,0.5", "average,0.5"), [SITE]),
    "text on several lines": (NAMED.replace("north,4", '"up\n\nnorth, ""far""\nand away",4'), [SITE]),
    "an inch sign": (NAMED.replace("north,4", '5" north,4'), [SITE]),
}


@pytest.mark.parametrize(("table", "notes"), REPORTED.values(), ids=REPORTED)
def test_what_is_not_data_is_reported(read, table, notes):
    assert read(table) == (ROWS, notes)


def test_a_short_row_is_reported_even_if_it_lacks_only_a_dropped_column(read):
    rows, notes = read("a,y,b\n1,2,3\n4,5\n6,8\n", drop=["b"])
    assert rows == [[1, 2], [4, 5], [6, 8]]
    assert len(notes) == 1 and "Row 3 is the first with fewer cells" in notes[0]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (CLEAN + "1,2,3,4\n", "Row 8 of .* does not match its header"),
        ("a,y\n1,5,2\n2,5,3\n", "Row 2 of .* does not match its header"),
        (NAMED.replace("north,7", '"north,7'), "quote in row 6 .* never closed"),
        ('a,y,site\n1,2,x\n3,4,"x\n5,6,x\n', "quote in row 3 .* never closed"),
        ('a,y,site\n1,2,north\n3,4,"\n5,7,"\n', "stray quote in row 3"),
        (CLEAN + "1,2%,3\n", "'2%' in column 'b', row 8, is not a plain number"),
        (EUROPEAN + "1.5;1;1\n", "'1.5' in column 'a', row 8, has another decimal mark"),
        ("a;y\n1;2\n1.234;5\n", r"1.234 \(column 'a', row 3\) may be for decimals or thousands"),
        ("site;a;y\nx;1.234;5\n1.2;2;7\nx;3;1\n", "may be for decimals or thousands"),
        ((NAMED + "é,1,2,3\n").encode("latin-1"), "not a table in UTF-8"),
        ("a,y\n\n,\n", "no rows under its header"),
    ],
    ids=range(11),
)
def test_what_could_be_misread_is_refused(read, table, cause):
    with pytest.raises(ValueError, match=cause):
        read(table)


def test_a_late_or_unused_cell_settles_an_earlier_doubt(read):
    assert read("a;y\n" + "1.234;1\n" * 40 + "2,5;1\n")[0] == [[1234, 1]] * 40 + [[2.5, 1]]
    assert read("a;y\n" + "1.234;1\n" * 40 + "2.5;1\n")[0] == [[1.234, 1]] * 40 + [[2.5, 1]]
    assert read("a;b;y\n1,234;0.5;1\n", drop=["b"])[0] == [[1234, 1]]


def test_true_and_false_are_numbers(read):
    assert read("a,y\nTRUE,1\nfalse,2\n")[0] == [[1, 1], [0, 2]]


def is_no_gap(value):
    return round(value, 2) not in _CODES_FOR_GAPS


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False).filter(is_no_gap), min_size=1, max_size=8),
    st.sampled_from(["{!r}", "{:+.25E}", "{:,.2f}"]),
    st.booleans(),
)
def test_numbers_are_rounded_as_python_rounds_them(read, values, form, has_commas):
    texts = [form.format(value) for value in [*values, 0.5]]
    table = "a;y\n" + "".join(f"{text};1\n" for text in texts)
    rows, _ = read(table.translate(str.maketrans(".,", ",.")) if has_commas else table)
    assert [row[0] for row in rows] == [float(text.replace(",", "")) for text in texts]


def test_predicting_keeps_a_place_for_a_row_that_has_only_other_cells(saved):
    with pytest.warns(TableWarning, match="No prediction for 3 rows .* first at row 3"):
        X, is_complete = read_for_predicting(saved("a,b\n\n,x\n1,x\n\n,x\n\n"), ["a"], ["a"])
    assert (X.a.tolist(), is_complete.tolist()) == ([1], [False, True, False, False])


def test_one_of_a_models_columns_never_stands_in_for_another(saved):
    with pytest.raises(ValueError, match="no column 'T'"):
        read_for_predicting(saved("t,b\n1,2\n"), ["T"], ["T", "t"])


@pytest.mark.parametrize("footer", ["Mean,3,5\nSD,1.6,3.2\nn,6,6\n", f"Mittelwert,{22 / 6},{31 / 6}\n"])
def test_rows_of_statistics_are_not_data(saved, footer):
    body = "".join(f"s{x},{x},{y}\n" for x, y in [(1, 2), (2, 3), (3, 9), (4, 4), (5, 6), (7, 7)])
    with pytest.warns(jaxgp.TableWarning):
        assert jaxgp.read_table(saved(f"id,x,y\n{body}{footer}"), "y")[1].tolist() == [2, 3, 9, 4, 6, 7]
        assert len(jaxgp.read_table(saved(f"id,x,y\n{body}SD,1,1\n"), "y")[1]) == 7
