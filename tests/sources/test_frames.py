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
from lmpick.sources.formats import frames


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


OVER_NUMPY = {
    "polars": lambda a: pl.DataFrame({"y": a[0], "x": a[1], "z": a[2]}),
    "pandas": lambda a: pd.DataFrame(a.T, columns=list("yxz"), copy=False),
    "arrow": lambda a: pa.table({"y": a[0], "x": a[1], "z": a[2]}),
    "dict": lambda a: {"y": a[0], "x": a[1], "z": a[2]},
}


@pytest.mark.parametrize("form", OVER_NUMPY)
def test_later_edits_do_not_reach_a_small_fit(form):
    arrays = np.random.default_rng(0).normal(size=(3, 40))
    expected = lp.fit("y ~ x + z", OVER_NUMPY[form](arrays.copy())).press()
    fit = lp.fit("y ~ x", OVER_NUMPY[form](arrays))
    arrays[:] = arrays[:, ::-1] ** 2
    assert fit.update(". ~ . + z").press() == pytest.approx(expected)


@pytest.mark.parametrize("form", OVER_NUMPY)
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "edit", [np.negative, np.flip, lambda x: np.append(x[:-1], 0), lambda x: np.r_[x[1::-1], x[2:]]]
)
def test_a_large_fit_shares_its_doubles_and_refuses_edits(form, order, edit, monkeypatch):
    monkeypatch.setattr(frames, "COPIED_CELLS", 10)
    arrays = np.array(np.random.default_rng(0).normal(size=(3, 20_000)), order=order)
    data = OVER_NUMPY[form](arrays)
    if order == "F" and not np.shares_memory(np.asarray(data["x"]), arrays):
        return  # the library has made a copy of its own
    batch = next(open_source(data).select(["x"]).parts[0].batches())
    assert order == "F" or np.shares_memory(batch["x"].to_numpy(), arrays)
    fit = lp.fit("y ~ x", data)
    arrays[2] = edit(arrays[2])
    assert fit.press() > 0
    with pytest.raises(lp.DataError, match="'z' has been edited"):
        fit.update(". ~ . + z")
    arrays[1] = edit(arrays[1])
    with pytest.raises(lp.DataError, match="'x' has been edited"):
        fit.influence(top=1)


@pytest.mark.parametrize("method", ["forward", "lasso"])
def test_a_logistic_search_never_answers_from_edited_rows(method, monkeypatch):
    monkeypatch.setattr(frames, "COPIED_CELLS", 10)
    x, z, noise = np.random.default_rng(0).normal(size=(3, 2000))
    data = {"y": 1.0 * (x > noise), "x": x, "z": z}
    chosen = lp.select("y ~ x + z", data, family="binomial", method=method)
    x[:] = 0.0
    with pytest.raises(lp.DataError, match="'x' has been edited"):
        chosen.validate()


@pytest.mark.parametrize("copied", [10, 10_000])
def test_edits_by_way_of_the_frame_never_reach_a_fit(houses, monkeypatch, copied):
    monkeypatch.setattr(frames, "COPIED_CELLS", copied)
    frame, lists = pandas_of(houses), houses.to_dict(as_series=False)
    expected = lp.fit("price ~ rooms + town", houses).press()
    fits = [lp.fit("price ~ rooms", data) for data in (frame, lists)]
    frame.loc[0, "town"] = lists["town"][0] = "New York"
    lists["rooms"][0] = 99
    for fit in fits:
        assert fit.update(". ~ . + town").press() == pytest.approx(expected)


def test_a_part_of_a_large_frame_carries_only_its_own_rows():
    frame = pd.DataFrame(np.zeros((180_000, 50)))
    *_, last = parts = open_source(frame).select([str(name) for name in frame]).parts
    heights = [batch.height for part in parts for batch in part.batches()]
    assert (len(parts), sum(heights), max(heights)) == (2, 180_000, 80_000)
    assert len(pickle.dumps(last)) < 20_000 * 50 * 8 * 1.1


def test_series_are_not_paired_by_position_against_their_index():
    x = pd.Series([1.0, 2, 4, 7])
    assert lp.fit("y ~ x", {"x": x, "y": 2 * x}).coefficients()["estimate"][1] == pytest.approx(2)
    with pytest.raises(lp.DataError, match="'x' and 'y' have different indexes"):
        lp.fit("y ~ x", {"x": x, "y": 2 * x[::-1]})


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


def test_reading_imports_no_pandas(rows, write, houses, tmp_path):
    houses.write_excel(tmp_path / "data.xlsx")
    houses.write_parquet(tmp_path / "data.parquet")
    script = """
import sys
from lmpick.sources import read
assert all(read(path).equals(read(sys.argv[1])) for path in sys.argv[2:])
assert "pandas" not in sys.modules
"""
    paths = [write(rows), tmp_path / "data.xlsx", tmp_path / "data.parquet"]
    subprocess.run([sys.executable, "-c", script, *paths], check=True)


def test_a_forked_child_is_told_of_the_start_method(rows, write, need):
    need(sys.platform == "linux", "fork")
    script = """
import multiprocessing, sys
import lmpick as lp
from lmpick.sources import failures

def job():
    failures._PATIENCE = 2
    try:
        print(lp.select("price ~ .", sys.argv[1], method="forward").fit.coefficients().height)
    except lp.LmpickError as error:
        print(error)

for _ in range(2):
    child = multiprocessing.get_context("fork").Process(target=job, daemon=True)
    child.start()
    child.join(60)
    repr(lp.fit("price ~ .", sys.argv[1]))
"""
    command = [sys.executable, "-c", script, write(rows)]
    before, after = subprocess.check_output(command, text=True, timeout=200).splitlines()
    assert before.isdecimal()  # the parent had started no threads
    assert "start method 'spawn'" in after


def test_a_name_that_polars_takes_for_a_pattern_is_read_and_refused_in_a_model(tmp_path):
    (path := tmp_path / "d.csv").write_text("y,x,^a.*$\n1,1,u\n3,2,v\n2,3,u\n5,4,v\n")
    assert lp.read(path).get_column("^a.*$").to_list() == ["u", "v", "u", "v"]
    assert lp.fit("y ~ x", path).stats.n == 4
    with pytest.raises(lp.DataError, match="for a pattern"):
        lp.fit("y ~ .", path)


def test_a_pandas_index_can_be_named_like_a_column(houses):
    frame = pandas_of(houses).astype({"sold": "datetime64[s]"}).sample(frac=1, random_state=0)
    panel, series = frame.set_index(["town", "sold"]), frame.set_index("sold").rename_axis(None)
    in_order = {"robust": "HAC", "lags": 2, "order": "sold"}
    for data, options, as_column in [
        (panel, {"cluster": "town"}, {}),
        (panel, in_order, {}),
        (series, in_order | {"order": "index"}, {"order": "sold"}),
        (series.to_period("D"), in_order | {"order": "index"}, {"order": "sold"}),
    ]:
        expected = lp.fit("price ~ area", frame, **options | as_column).coefficients()
        pd.testing.assert_frame_equal(
            lp.fit("price ~ area", data, **options).coefficients(), expected
        )
    assert lp.fit("price ~ .", panel).terms == ["area", "rooms", "garden"]
    assert "town" not in str(lp.describe(panel))
