from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from numpy.testing import assert_allclose
from textbook import three_predictors

import lmpick as lp


def test_zoned_and_unzoned_times_do_not_mix():
    times = [datetime(2024, 1, 1) + timedelta(hours=hour) for hour in range(60)]
    naive = three_predictors().with_columns(t=pl.Series(times))
    zoned = naive.with_columns(pl.col("t").dt.replace_time_zone("America/Chicago"))
    for old, new in [(zoned, naive), (naive, zoned)]:
        with pytest.raises(lp.DataError, match="time zone"):
            lp.fit("y ~ t", old).predict(new)
    fit = lp.fit("y ~ t", zoned)
    assert_allclose(fit.predict({"t": zoned["t"][0].astimezone(UTC)})["fit"], fit.fitted()[0])


def test_a_test_set_takes_the_dates_that_predict_takes():
    days = [datetime(2024, 1, 1) + timedelta(days=day) for day in range(60)]
    data = three_predictors().with_columns(t=pl.Series(days))
    chosen = lp.select("y ~ a + t", data, include="t")
    errors = data["y"] - chosen.fit.fitted()
    found = chosen.validate(test=data.with_columns(pl.col("t").dt.date()))
    assert found["rmse"][0] == pytest.approx((errors**2).mean() ** 0.5)


def test_every_missing_column_is_listed_and_no_used_one_suggested():
    fit = lp.fit("y ~ x1 + x2 + x3", three_predictors().rename({"a": "x1", "b": "x2", "c": "x3"}))
    with pytest.raises(lp.DataError, match="'x2' and 'x3' are needed") as error:
        fit.predict({"x1": 1.0})
    assert "x1" not in str(error.value)
