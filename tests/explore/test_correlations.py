import math
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import lmpick as lp

COLUMNS = ["predictor", "r", "t", "df", "p", "conf_low", "conf_high", "n", "against"]


def exact_r(x, y, w):
    rows = [
        list(map(Fraction, row)) for row in zip(x, y, w, strict=True) if not np.isnan(row).any()
    ]
    total = sum(row[2] for row in rows)
    means = [sum(row[side] * row[2] for row in rows) / total for side in (0, 1)]
    xx, xy, yy = (
        sum(row[2] * (row[a] - means[a]) * (row[b] - means[b]) for row in rows)
        for a, b in [(0, 0), (0, 1), (1, 1)]
    )
    return (math.copysign(math.sqrt(xy**2 / xx / yy), xy) if xx and yy else None), len(rows)


@pytest.mark.parametrize("batch_rows", [7, 1_000])
@pytest.mark.parametrize("weights", [None, "w"])
def test_pairs_are_exact_despite_offsets_and_gaps(tmp_path, batch_rows, weights):
    rng, n = np.random.default_rng(0), 90
    base, late = rng.normal(size=n), np.arange(n) >= 40
    columns = {
        "clock": 1.7e15 + np.round(20 * np.sort(base)),
        "zero_if_unset": np.where(late, 1.7e9 + base, 0.0),
        "late": np.where(late, base + rng.normal(size=n), np.nan),
        "flat_when_late": np.where(late, 0.1, base),
        "gappy": np.where(rng.random(n) < 0.3, np.nan, base**2),
    }
    w = rng.exponential(size=n) if weights else np.ones(n)
    pl.DataFrame(columns | {"w": w}).write_parquet(tmp_path / "d.parquet")
    data = lp.scan(tmp_path / "d.parquet", batch_rows=batch_rows)
    for target, count in [(None, 10), ("late", 4)]:
        found = lp.correlations(data, target, columns=list(columns), weights=weights)
        assert (found.columns, len(found), found["r"].null_count()) == (COLUMNS, count, 1)
        for pair in found.to_dicts():
            r, rows = exact_r(columns[pair["predictor"]], columns[pair["against"]], w)
            assert (pair["r"], pair["n"]) == (pytest.approx(r, abs=1e-13), rows)


def test_a_weighted_test_is_that_of_the_weighted_regression():
    x, noise, w = np.random.default_rng(1).random((3, 40))
    data = {"y": x + noise, "x": x, "w": w * (np.arange(40) > 4)}
    (found,) = lp.correlations(data, "y", weights="w").to_dicts()
    slope = lp.fit("y ~ x", data, weights="w").coefficients().to_dicts()[1]
    assert (found["n"], found["df"]) == (35, 33)
    assert (found["t"], found["p"]) == pytest.approx((slope["t"], slope["p"]), rel=1e-10)


def test_pandas_gets_a_pandas_table_that_names_the_collinear():
    a, b, c = np.random.default_rng(2).normal(size=(3, 60))
    frame = pd.DataFrame({"a": a, "b": b, "twin": c / 10 - b, "high": a > 1, "g": ["u", "v"] * 30})
    found = lp.correlations(frame, level=0.9)
    assert isinstance(found, pd.DataFrame)
    expected = stats.pearsonr(a, b).confidence_interval(0.9)
    assert tuple(found.loc[0, ["conf_low", "conf_high"]]) == pytest.approx(expected, rel=1e-10)
    pd.testing.assert_frame_equal(found.matrix, frame.drop(columns="g").corr(), rtol=1e-12)
    assert found.collinear[["against", "predictor"]].to_numpy().tolist() == [["b", "twin"]]
    assert "or more): b with twin." in repr(found)
    assert "levels or text: g." in repr(found)


def test_what_few_rows_or_wild_values_leave_undefined_is_null():
    gap = np.nan
    found = lp.correlations(
        {
            "y": [1, 2, 3, 5],
            "same": [2, 4, 6, 10],
            "three": [1, 3, 2, gap],
            "two": [2, 1, gap, gap],
            "none": [gap] * 4,
            "wild": [1, 2, 3, np.inf],
        },
        "y",
    )
    defined = [sum(value is not None for value in row[1:7]) for row in found.rows()]
    assert defined == [6, 4, 1, 0, 0]
    assert found["n"].to_list() == [4, 3, 2, 0, 4]
    assert "Infinite values leave r undefined for wild." in repr(found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "sped"}, "Did you mean 'speed'"),
        ({"target": "make"}, "make holds levels or text"),
        ({"columns": ["speed", "make"]}, "needs two numeric columns.* only speed"),
        ({"level": 95}, "level is a share"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(lp.LmpickError, match=message):
        lp.correlations({"speed": [1, 2, 4], "cost": [3, 1, 2], "make": list("aab")}, **options)
