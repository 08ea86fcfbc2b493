"""Text as dates, in whichever spelling a column uses."""

import warnings

import numpy as np
import pandas as pd

_FOREIGN_MONTHS = {
    "jan": "januar jänner jän janvier janv enero ene",
    "feb": "februar février févr fév febrero",
    "mar": "märz mär mrz mars marzo",
    "apr": "avril avr abril abr",
    "may": "mai mayo",
    "jun": "juni juin junio",
    "jul": "juli juillet juil julio",
    "aug": "août agosto ago",
    "sep": "septembre septiembre sept",
    "oct": "oktober okt octobre octubre",
    "nov": "novembre noviembre",
    "dec": "dezember dez décembre déc diciembre dic",
}
"""German, French and Spanish, where they differ from English."""
_IN_ENGLISH = {word: month for month, words in _FOREIGN_MONTHS.items() for word in words.split()}
_FOREIGN_MONTH = rf"(?i)(?:\bde )?\b({'|'.join(_IN_ENGLISH)})\b(?: de\b)?"
_REWRITES = {
    r"^(\d{4})\W?M(\d\d?)$": r"\1 \2",
    r"^(\d{4})\W?W(\d\d?)$": r"\1 W\2 1",
    r"^(\d{4})\W?[Qq]([1-4])$": lambda found: f"{found[1]} {3 * int(found[2]) - 2}",
    r"^[Qq]([1-4])\W?(\d{4})$": lambda found: f"{found[2]} {3 * int(found[1]) - 2}",
    r"[-/.,\s年月日]+": " ",
    r"(?i)(\d)(st|nd|rd|th)\b": r"\1",
}
"""These turn the spellings of statistics offices and of prose into fields with a space between."""
_DAY_FIRST = ["%d %m %Y", "%d %m %y", "%d %b %y"]
_MONTH_FIRST = ["%m %d %Y", "%m %d %y"]
_OTHERS = ["%Y %m %d", "%Y %m", "%m %Y", "%G W%V %u", "%b %y", "%b %d", "%b %d %y"]
_CLOCK = r"^(.*?)(?:[ T_]+(\d\d?:\d\d[\d:.]*(?:\s*[AaPp][Mm])?\s*(?:Z|UTC|GMT|[-+]\d\d:?\d\d)?))?$"
_MONTH_AND_YEAR = r"(?i)(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*\d{4}|^\d{4} ?[a-z]{3}|^\d{8}T\d"
_EPOCH, _DAY = np.datetime64(0, "s"), np.timedelta64(1, "D")
_NO_YEAR = 1900
"""The year of a date that names none."""
_EVEN = 1.2
"""The largest ratio of two steps that still count as even, as those between months do."""


def parse_dates(
    cells: pd.Series, date_format: str | None = None, for_order: bool = False
) -> pd.Series | None:
    """Times in UTC, with NaT for empty cells and words. None if most cells are no dates.

    Where day and month could be swapped, the only reading with even steps is taken. If the dates serve only
    `for_order`, readings that give the same order are as good as each other.
    """
    texts = cells.astype("string").fillna("").str.strip()
    has_digits, readings = texts.str.contains(r"\d").astype(bool), _readings(texts, date_format)
    most = max((reading.count() for reading in readings), default=0)
    if not most or 2 * most < has_digits.sum():
        return None
    readings = [reading for reading in readings if reading.count() == most]
    first, *others = readings
    is_remark = first.bfill().isna() & texts.str.contains(r"[^\W\d]{3}.*[^\W\d]{3}|^\D.*: ")
    for row, text in texts[first.isna() & has_digits & ~is_remark].items():
        raise ValueError(f"{text!r} in column {cells.name!r}, row {row}, is not a date like the others")
    if not (others := [other for other in others if not other.equals(first)]):
        return first
    if len(even := [reading for reading in (first, *others) if _unevenness(reading) < _EVEN]) == 1:
        return even[0]
    if for_order and all(other.rank().equals(first.rank()) for other in others):
        return min(readings, key=_unevenness)
    at = int(np.argmax((first != others[0]) & first.notna()))
    raise ValueError(
        f"The date {texts.iloc[at]!r} in column {cells.name!r} is ambiguous: it may be {first.iloc[at]} or "
        f"{others[0].iloc[at]}. Write it as 2024-01-31, or give a --date-format such as %d/%m/%Y"
    )


def is_date(text: str, date_format: str | None = None) -> bool:
    return any(map(str.isdigit, text)) and bool(_readings(pd.Series([text.strip()]), date_format))


def in_english(texts: pd.Series | pd.Index) -> pd.Series | pd.Index:
    """The texts with the English abbreviation for each month that is named in another language."""
    return texts.str.replace(_FOREIGN_MONTH, lambda found: _IN_ENGLISH.get(found[1].lower(), ""), regex=True)


def as_days(dates: pd.Series) -> np.ndarray:
    """Days since 1970, in UTC."""
    return (_parsed(dates, None).to_numpy() - _EPOCH) / _DAY


def _readings(texts: pd.Series, date_format: str | None) -> list[pd.Series]:
    """The dates under each spelling that fits any of the cells."""
    if date_format:
        return [dates] if (dates := _parsed(texts, date_format)).count() else []
    is_iso = texts.str.match(r"\d{4}-\d\d-\d\d")
    if is_iso.all() and (dates := _parsed(texts, "ISO8601")).notna().all():
        return [dates]
    parts = texts.str.extract(_CLOCK).fillna("")
    codes, days = pd.factorize(parts[0].mask(parts[0].str.fullmatch(r"[\d.]{1,2}\d*|\d*\.\d*"), ""))
    forms = _DAY_FIRST + _OTHERS + ([] if days.str.match(r"\d+\.").any() else _MONTH_FIRST)
    forms += ["%y %m %d"] if days.str.match(r"\d\d-").any() else []
    days = in_english(days)
    for pattern, rewritten in _REWRITES.items():
        days = days.str.replace(pattern, rewritten, regex=True)
    days = pd.Series(days.str.strip())
    readings = [_in_century(_parsed(days, form)) if "%y" in form else _parsed(days, form) for form in forms]
    # Left to itself, pandas would swap day and month from cell to cell, and take "T 1998" for a date.
    readings.append(_parsed(days.where(days.str.contains(_MONTH_AND_YEAR), ""), "mixed"))
    clock_codes, clocks = pd.factorize(parts[1])
    time_of_day = (_parsed(pd.Series("1970-01-01 " + clocks), "mixed").to_numpy() - _EPOCH)[clock_codes]
    return [pd.Series(day.to_numpy()[codes] + time_of_day, texts.index) for day in readings if day.count()]


def _parsed(cells: pd.Series, form: str | None) -> pd.Series:
    if form and "%d" in form and "%y" not in form.lower():
        cells, form = f"{_NO_YEAR} " + cells, f"%Y {form}"  # `strptime` refuses a day without a year
    with warnings.catch_warnings(action="ignore"):
        return pd.to_datetime(cells, format=form, errors="coerce", utc=True).dt.tz_localize(None)


def _in_century(dates: pd.Series) -> pd.Series:
    """Years of two digits run from 1950. The forties are left unread, as a record that has them is older."""
    dates = dates.mask(dates.dt.year >= 2050, dates - pd.DateOffset(years=100))
    return dates.mask(dates.dt.year >= 2040)


def _unevenness(dates: pd.Series) -> float:
    steps = dates.dropna().drop_duplicates().sort_values().diff()
    return steps.max() / steps.min() if len(steps) > 1 else 1.0
