"""A model whose levels are dates predicts the table that it was fitted to, however it is spelt."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import lmpick as lp

DAYS = np.arange(100) % 20 + 1
SPELLINGS = ["2020-01-{:02d} 00:00:00", "1/{}/2020", "{} Jan 2020", "2020-01-{:02d}T10:00:00Z"]
MODELS = [
    lambda data: lp.fit("y ~ x + factor(day)", data),
    lambda data: lp.fit("y ~ x | day", data),
    lambda data: lp.select("y ~ x + factor(day)", data, method="ridge").fit,
    lambda data: lp.select("y ~ x | day", data, method="ridge").fit,
]


def table(days):
    x, noise = np.random.default_rng(0).normal(size=(2, 100))
    return pd.DataFrame({"day": days, "x": x, "y": x + DAYS + noise})


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_as_text(model, spelling, tmp_path):
    fit = model(data := table([*map(spelling.format, DAYS)]))
    fit.save(tmp_path / "model.json")
    loaded, second = lp.load(tmp_path / "model.json"), data.iloc[1]  # whose day could be a month
    assert_allclose(loaded.predict(data)["fit"], fit.fitted())
    assert_allclose(loaded.predict({"day": second.day, "x": second.x})["fit"], fit.fitted()[1])
    beside = loaded.predict({"day": [second.day, "tbd"], "x": second.x}, unseen="average")
    assert beside["fit"][0] == pytest.approx(fit.fitted()[1])


@pytest.mark.parametrize("model", MODELS)
def test_midnights_in_sql(model):
    fit = model(data := table(pd.Timestamp("2020-01-01") + pd.to_timedelta(DAYS, "D")))
    data.to_sql("rows", database := sqlite3.connect(":memory:"))
    found = database.execute(f"SELECT {fit.equation('sql')} FROM rows").fetchall()
    assert_allclose(np.array(found, dtype=float)[:, 0], fit.fitted())
