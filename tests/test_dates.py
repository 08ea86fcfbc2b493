import datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxgp.dates import as_days, parse_dates

DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d.%m.%y", "%m/%d/%y", "%d-%b-%y"]
DAYS += ["%d %B %Y", "%b %d, %Y", "%A, %d %B %Y", "%d%b%Y", "%Y年%m月%d日", "%Y.%m.%d", "%Y-%b-%d"]
TIMES = ["%Y-%m-%dT%H:%M:%SZ", "%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M", "%a %b %d %H:%M:%S %Y", "%Y%m%dT%H%M%S"]
MONTHS = ["%Y-%m", "%YM%m", "%b %Y", "%B %Y", "%b-%y", "%m/%Y", "%Y %b", "%m/%d/%Y", "%d/%m/%Y", "%Y-M%m"]
SPELLINGS = [(form, "D") for form in DAYS] + [(form, "7h") for form in TIMES] + [(f, "MS") for f in MONTHS]


@pytest.mark.parametrize(("form", "step"), [*SPELLINGS, ("%G-W%V", "W-MON"), ("%b-%y", "24MS")])
def test_every_spelling_gives_the_dates(form, step):
    dates = pd.date_range("1958-12-01", periods=40, freq=step)[::-1]
    assert parse_dates(pd.Series(dates.strftime(form))).tolist() == dates.tolist()


@pytest.mark.parametrize("form", ["{}Q{}", "{} Q{}", "{}-Q{}", "Q{1} {0}"])
def test_quarters(form):
    dates = pd.date_range("2019-01-01", periods=6, freq="QS")
    assert parse_dates(pd.Series([form.format(d.year, d.quarter) for d in dates])).tolist() == dates.tolist()


@pytest.mark.parametrize(
    "cells",
    [
        ["1. März 2024", "1. Mai 2024", "1. August 2024", "1. Dezember 2024"],
        ["mars 2024", "mai 2024", "août 2024", "déc. 2024"],
        ["1 de marzo de 2024", "1 de mayo de 2024", "1 de agosto de 2024", "1 de diciembre de 2024"],
    ],
    ids=["German", "French", "Spanish"],
)
def test_months_in_other_languages(cells):
    assert parse_dates(pd.Series(cells)).tolist() == [pd.Timestamp(2024, month, 1) for month in (3, 5, 8, 12)]


@given(st.lists(st.dates(datetime.date(1700, 1, 1), datetime.date(2200, 1, 1)), min_size=1, max_size=5))
def test_a_date_is_right_or_refused(dates):
    try:
        parsed = parse_dates(pd.Series([f"{date:%d/%m/%Y}" for date in dates]))
    except ValueError:
        assert all(date.day <= 12 for date in dates)
    else:
        assert as_days(parsed).tolist() == [(date - datetime.date(1970, 1, 1)).days for date in dates]


def test_time_zones_meet_in_utc():
    assert as_days(parse_dates(pd.Series(["1970-01-02T06:00+06:00", "1970-01-02T00:00-06:00"]))).tolist() == [
        1,
        1.25,
    ]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["01/02/2024", "03/01/2024", "02/05/2024"], "ambiguous"),
        (["13/01/2024", "02/01/2024", "01/14/2024"], "is not a date like the others"),
        (["2024-02-28", "2024-02-30", "2024-03-01"], "'2024-02-30'"),
        (["Jan-49", "Jan-50", "Jan-51"], "'Jan-49'"),
    ],
)
def test_what_could_be_misread_is_refused(cells, cause):
    with pytest.raises(ValueError, match=cause):
        parse_dates(pd.Series(cells))


@pytest.mark.parametrize(
    "cells", [["north", "May"], ["T 1998", "T 1999"], ["1.5", "2020"], ["12:30"], ["5-10"]]
)
def test_other_text_is_no_date(cells):
    assert parse_dates(pd.Series(cells)) is None


def test_days_without_a_year_fall_in_one_year():
    dates = parse_dates(pd.Series(["30/01", "31/01", "01/02"]), "%d/%m")
    assert dates.tolist() == list(pd.date_range("1900-01-30", periods=3))
