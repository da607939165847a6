"""Folds in time, and when `validate` turns to them by itself."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from resampling.plain import numbers, pooled, simulated
from scipy.signal import lfilter

import lmpick as lp
from lmpick.passes import ordering

FORMULA = "y ~ a + b + c + f"


def with_days(frame, rows_a_day=3):
    """Unsorted, and with ties."""
    day = np.random.default_rng(0).permutation(len(frame)) // rows_a_day
    return frame.with_columns(day=pl.Series(day + 19_000).cast(pl.Date))


def drifting(days=200, rows_a_day=1, seed=1):
    rng = np.random.default_rng(seed)
    day = np.repeat(np.arange(days), rows_a_day)
    x, z, noise = rng.normal(size=(3, len(day)))
    y = x + lfilter([1], [1, -0.9], rng.normal(size=days))[day] + 0.5 * noise
    return pl.DataFrame({"day": pl.Series(day + 19_000).cast(pl.Date), "x": x, "z": z, "y": y})


def plain_loop(formula, data, result, models, **options):
    found = []
    for _, fold in result.held_out().sort("fold").group_by("fold", maintain_order=True):
        held = data[fold["row"]]
        past = data.filter(pl.col("day") < held["day"].min())
        fits = models(lp.select(formula, past, **options))
        errors = [held["y"] - fit.predict(held)["fit"] for fit in fits]
        found.append((fold["row"].to_numpy(), np.array(errors)))
    return pooled(found, data["w"] if "weights" in options else None)


@pytest.mark.parametrize(
    ("formula", "search", "scheme"),
    [
        (FORMULA, {}, {"order": "day"}),
        (FORMULA, {"weights": "w", "order": "day"}, {"folds": 3}),
        (FORMULA, {"order": "day"}, {"test": 0.3}),
        (FORMULA, {"order": "day", "criterion": "cv", "folds": 3}, {"folds": 2}),
        (FORMULA, {"method": "backward", "criterion": "p", "missing": "regain"}, {"order": "day"}),
        ("y ~ a + day + I(scale(b)^2)", {}, {"order": "day", "folds": 2}),
    ],
)
def test_folds_in_time_equal_a_plain_loop(formula, search, scheme):
    data = with_days(simulated(150, gaps=True))
    result = lp.select(formula, data, **search).validate(**scheme)
    rmse, mae = plain_loop(formula, data, result, lambda s: [s.fit, s.full], **search)
    assert result.order == "day"
    assert_allclose(result["rmse", "mae"][:2].to_numpy().T, [rmse, mae], rtol=1e-10)


def test_sizes_and_the_criterion_cv_equal_a_plain_loop():
    data, formula = with_days(simulated(120)), "y ~ a + b + c"
    result = lp.select(formula, data).validate(4, order="day")
    rmse, _ = plain_loop(formula, data, result, lambda s: [s.at(size) for size in range(4)])
    chosen = lp.select(formula, data, criterion="cv", folds=4, order="day")
    assert_allclose(result.by_size["rmse"], rmse, rtol=1e-10)
    assert_allclose(chosen.curve["rmse"], rmse, rtol=1e-10)
    assert "held out the future" in " ".join(str(chosen).split())


@pytest.mark.parametrize(
    ("sizes", "folds", "expected"),
    [
        ([1] * 100, None, [10] * 5),
        ([20] * 6, None, [20] * 3),
        ([20] * 6, 5, [20] * 5),
        ([5, 5, 90, 5, 5], 3, [90, 5, 5]),
        ([3, 97], None, [97]),
    ],
)
def test_stretches_follow_each_other_and_split_no_time(sizes, folds, expected):
    data = simulated(sum(sizes)).with_columns(t=np.repeat(np.arange(len(sizes)), sizes)[::-1])
    held = lp.select("y ~ a", data).validate(folds, order="t").held_out()
    times = held.with_columns(t=data["t"].gather(held["row"])).sort("t")
    assert times["fold"].is_sorted()
    assert times.unique("t").height == times.unique(["t", "fold"]).height
    assert times["fold"].unique_counts().to_list() == expected


@pytest.mark.parametrize("most_times", [ordering.MOST_TIMES, 20])
def test_streamed_folds_are_those_in_memory(tmp_path, monkeypatch, most_times):
    monkeypatch.setattr(ordering, "MOST_TIMES", most_times)
    data = drifting(100, 3).sample(fraction=1, shuffle=True, seed=0)
    data.write_csv(tmp_path / "days.csv")
    held, streamed = (
        lp.select("y ~ x + z", source).validate()
        for source in (data, lp.scan(tmp_path / "days.csv", batch_rows=37))
    )
    assert (streamed.order, streamed.note) == ("day", held.note)
    assert_allclose(numbers(streamed), numbers(held), rtol=1e-10, atol=1e-12)


def as_months(frame):
    month = pl.int_range(pl.len())
    return frame.with_columns(day=pl.format("{}-{}", 2000 + month // 12, month % 12 + 1))


@pytest.mark.parametrize(
    "data",
    [
        drifting(),
        drifting().reverse(),
        drifting().sort("y"),
        drifting(60, 15).sort("day", "y"),
        drifting(60, 15).sort("z"),
        as_months(drifting()).sort("y"),
        drifting().cast({"day": pl.String}).to_pandas(),
        drifting().to_pandas().set_index("day"),
        drifting().with_columns(tags=[1, 2], born=pl.col("day").shuffle(1)),
    ],
    ids=[
        "sorted",
        "newest",
        "by_response",
        "panel",
        "mixed",
        "months",
        "pandas_text",
        "pandas_index",
        "others",
    ],
)
def test_a_date_with_correlated_residuals_holds_out_the_future(data):
    selection = lp.select("y ~ x + z", data)
    result, random = selection.validate(), selection.validate(order=False)
    assert (result.order, random.order, random.note) == ("day", None, "")
    assert "the future was held out" in result.note
    assert_allclose(numbers(result), numbers(selection.validate(order="day")), rtol=1e-12)


@pytest.mark.parametrize(
    "arrange",
    [
        lambda frame: frame,
        lambda frame: frame.sort("y"),
        lambda frame: frame.sort("f", "y"),
        lambda frame: frame.sort("day", "y"),
    ],
)
def test_independent_rows_keep_random_folds_however_sorted(arrange):
    selection = lp.select(FORMULA, arrange(with_days(simulated(600), 30)))
    result = selection.validate()
    assert (result.order, result.note) == (None, "")
    assert result.held_out().equals(selection.validate(order=False).held_out())


def test_random_folds_that_may_flatter_say_so():
    data = drifting()
    undated = lp.select("y ~ x", data.drop("day")).validate()
    assert undated.order is None
    assert all(words in undated.note for words in ("may flatter", "order=", "by="))
    holed = data.with_columns(day=pl.when(pl.col("z") < 2).then("day"))
    for result in (
        lp.select("y ~ x", data).validate(repeats=2),
        lp.select("y ~ x", holed).validate(),
    ):
        assert result.order is None
        assert 'order="day"' in result.note


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": "c"}, "c is missing in"),
        ({"order": "f"}, "no order in time"),
        ({"order": "one"}, "the same in every row"),
        ({"order": "dya"}, "not a column"),
        ({"order": "vague"}, "day first or month first"),
        ({"order": "day", "by": "site"}, "not both"),
        ({"order": "day", "repeats": 2}, "fixes the folds"),
        ({"order": "day", "folds": 30}, "only 30 different times"),
        ({"order": "day", "test": [True, False] * 45}, "fixes the rows"),
    ],
)
def test_what_gives_no_folds_in_time_is_refused(options, message):
    data = with_days(simulated(gaps=True)).with_columns(
        y=pl.col("a") + pl.col("w"), one=1, vague=pl.format("{}/1/2020", pl.col("site") + 1)
    )
    with pytest.raises(lp.LmpickError, match=message):
        lp.select("y ~ a", data).validate(**options)


def test_an_index_of_periods_orders_the_rows():
    data = drifting().drop("day").to_pandas()
    data.index = pd.period_range("2000Q1", periods=len(data), freq="Q")
    held = lp.select("y ~ x", data[::-1]).validate().held_out()
    assert sorted(held["row"]) == list(range(100))
