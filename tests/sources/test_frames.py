"""Frames, Arrow tables and dicts."""

import datetime as dt
import pickle
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lmpick as lp
from lmpick.sources import Column, open_source


def pandas_of(houses):
    return pd.DataFrame(houses.to_dict(as_series=False))


FORMS = {
    "lazy": lambda houses: houses.lazy(),
    "nan": lambda houses: houses.with_columns(pl.col("area").fill_null(np.nan)),
    "categorical": lambda houses: houses.cast({"town": pl.Categorical, "rooms": pl.UInt8}),
    "arrow": lambda houses: houses.to_arrow(),
    "lists": lambda houses: houses.to_dict(as_series=False),
    "arrays": lambda houses: {cells.name: cells.to_numpy() for cells in houses},
    "pandas": pandas_of,
    "objects": lambda houses: pandas_of(houses).astype(object),
    "nullable": lambda houses: pandas_of(houses).convert_dtypes(),
    "category": lambda houses: pandas_of(houses).astype({"town": "category"}),
    "pyarrow": lambda houses: houses.to_pandas(use_pyarrow_extension_array=True),
    "repeated index": lambda houses: pandas_of(houses).set_axis([9, 4, 4] * 8),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_fit_of_the_file(houses, same_fit, form):
    same_fit(FORMS[form](houses))


def test_the_callers_frame_is_not_changed(houses):
    frame = pandas_of(houses).assign(town=[" a", "NA", "b"] * 8).astype({"town": object})
    before = frame.copy(deep=True)
    lp.fit("price ~ .", frame)
    pd.testing.assert_frame_equal(frame, before)


def test_later_edits_do_not_reach_a_table():
    for frame in (pd.DataFrame({"x": [1.0, 2.0]}), pl.DataFrame({"x": [1.0, 2.0]})):
        (part,) = open_source(frame).select(["x"]).parts
        (frame.loc if isinstance(frame, pd.DataFrame) else frame)[0, "x"] = 9.0
        assert list(next(part.batches())["x"]) == [1, 2]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, dict])
def test_doubles_are_not_copied(make):
    rows = 8_000_001 if make is dict else 50  # a small dict's arrays are copied
    frame = make({"x": np.zeros(rows), "y": np.zeros(rows)})
    batch = next(open_source(frame).select(["x", "y"]).parts[0].batches())
    assert np.shares_memory(batch["x"].to_numpy(), np.asarray(frame["x"]))


def test_a_part_of_a_large_frame_carries_only_its_own_rows():
    frame = pd.DataFrame(np.zeros((180_000, 50)))
    *_, last = parts = open_source(frame).select([str(name) for name in frame]).parts
    heights = [batch.height for part in parts for batch in part.batches()]
    assert (len(parts), sum(heights), max(heights)) == (2, 180_000, 20_000)
    assert len(pickle.dumps(last)) < 20_000 * 50 * 8 * 1.1


def test_integer_column_names():
    frame = pd.DataFrame([[1.0, 0], [3, 1], [5, 2], [7, 3]])
    assert list(lp.fit("`0` ~ .", frame).coefficients()["estimate"]) == pytest.approx([1, 2])


def test_declared_orders_are_kept(typed):
    order = pd.Categorical(["9", None, "10"], ["9", "unused", "10"], ordered=True)
    frame = pd.DataFrame({"g": order})
    enum = pl.DataFrame({"g": pl.Series(["9", None, "10"], dtype=pl.Enum(list(order.categories)))})
    for data in (frame, pa.table(frame), enum, {"g": order}):
        assert open_source(data).select(["g"]).columns["g"] == Column("text", ("9", "unused", "10"))
        assert list(typed(data)["g"]) == ["9", None, "10"]


def test_a_categorical_of_numbers_is_levels(typed):
    frame = pd.DataFrame({"g": pd.Categorical([8, 4, 8])})
    assert list(typed(frame)["g"]) == list(typed(pa.table(frame))["g"]) == ["8", "4", "8"]


def test_text_in_a_frame(typed):
    found = typed({"cast": ["4", "6"], "decimals": ["1.5", "2"], "gappy": ["1", "N/A"]})
    assert found.rows() == [("4", 1.5, 1), ("6", 2, None)]
    with pytest.raises(lp.LmpickError, match=r"'x' is numeric except for the text '\?' in row 2"):
        typed(pd.DataFrame({"x": [1, "?", 3]}))


def test_numbers_mixed_with_digits_as_text_are_numbers(typed):
    assert list(typed(pd.DataFrame({"x": [1, "2", 3]}))["x"]) == [1, 2, 3]


def test_times_and_other_types(typed):
    frame = pd.DataFrame(
        {
            "zoned": pd.to_datetime(["2024-01-01 09:00", None]).tz_localize("Asia/Tokyo"),
            "naive": pd.to_datetime(["2024-01-01", None]).as_unit("s"),
            "span": pd.to_timedelta([1.5, None], unit="s"),
            "money": [Decimal("0.1"), None],
            "flag": pd.array([True, None]),
        }
    )
    new_year = dt.datetime(2024, 1, 1)
    for data in (frame, pa.table(frame)):
        assert typed(data).rows() == [(new_year, new_year, 1.5, 0.1, True), (None,) * 5]


def test_unusable_columns_stop_only_the_formula_that_uses_them(houses, same_fit):
    frame = pandas_of(houses).assign(tags=[["a"]] * 24, wave=1j)
    frame = pd.concat([frame, frame[["wave"]]], axis=1)
    same_fit(frame)
    for name, cause in [("tags", "collections"), ("wave", "repeated")]:
        with pytest.raises(lp.LmpickError, match=cause):
            lp.fit(f"price ~ {name}", frame)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (np.ones((3, 2)), "not ndarray"),
        (None, "not NoneType"),
        ({}, "no columns"),
        ({"a": [1, 2], "b": [1]}, "'b' has 1 value"),
        ({"a": 1}, "one-dimensional"),
        (pl.DataFrame({"a": [[1]]}), "cannot use"),
        (pl.LazyFrame({"a": ["x"]}).cast(pl.Int8), "cannot be computed"),
    ],
)
def test_data_that_are_no_table(typed, data, cause):
    with pytest.raises(lp.LmpickError, match=cause):
        typed(data)


def test_neither_pandas_nor_pyarrow_is_needed(rows, write, houses, tmp_path):
    houses.write_excel(tmp_path / "data.xlsx")
    script = """
import sys
sys.modules["pyarrow"] = None
from lmpick.sources import open_source, read
assert read(sys.argv[1]).equals(read(sys.argv[2]))
assert "pandas" not in sys.modules
import pandas as pd
frame = pd.read_csv(sys.argv[1], parse_dates=["sold"]).convert_dtypes()
source = open_source(frame.assign(g=frame["town"].astype("category")))
print(*next(source.select(source.names).parts[0].batches()).row(1)[2:])
"""
    command = [sys.executable, "-c", script, write(rows), tmp_path / "data.xlsx"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "New York 2024-01-14 00:00:00" in done.stdout, done.stderr
