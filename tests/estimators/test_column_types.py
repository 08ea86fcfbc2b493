import numpy as np
import pandas as pd
import polars as pl
import pytest

from jaxgp import FormulaRegressor, GMDHRegressor

X, CODES = np.arange(1.0, 7), [1, 2, 3] * 2
DAYS = pd.date_range("1970-01-02", periods=6)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"x": X, "lot": pd.Categorical(CODES)}),
        pd.DataFrame({"x": X, "lot": pd.Categorical(np.array(CODES, float), ordered=True)}),
        pl.DataFrame({"x": X, "lot": pl.Series(map(str, CODES), dtype=pl.Categorical)}),
        pl.DataFrame({"x": X, "lot": pl.Series(map(str, CODES), dtype=pl.Enum(["1", "2", "3"]))}),
    ],
    ids=range(4),
)
def test_a_category_is_not_a_number(frame):
    fitted = FormulaRegressor("a*lot", {"a": 1}).fit(pd.DataFrame({"lot": CODES}), X)
    for call in (
        lambda: GMDHRegressor().fit(frame, X),
        lambda: GMDHRegressor().fit(frame[["x"]], frame["lot"]),
        lambda: FormulaRegressor("a*x").fit(frame["lot"], X),
        lambda: fitted.predict(frame),
    ):
        with pytest.raises(ValueError, match="There are categories in"):
            call()


@pytest.mark.parametrize(
    "frame",
    [
        *(
            pd.DataFrame({"day": days})
            for days in (DAYS, DAYS.date, DAYS.to_period(), DAYS.strftime("%d %b %Y"))
        ),
        pd.DataFrame({"day": DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo")}),
        pl.DataFrame({"day": DAYS.date.tolist()}),
    ],
    ids=range(6),
)
def test_a_lone_column_of_dates_is_days_since_1970(frame):
    model = FormulaRegressor("a*day", {"a": 1}).fit(frame, 2 * X)
    assert model.params_ == pytest.approx({"a": 2})
    assert model.predict(pd.DataFrame({"other": "a", "day": DAYS})) == pytest.approx(2 * X)
