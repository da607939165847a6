"""Streams give the rows, kinds and refusals of the same data in memory."""

import gzip
import pickle

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import lmpick as lp
from lmpick.sources import open_source, opening
from lmpick.sources.formats import columnar, text

LINES = "1,2\n\n3,4\n" * 9 + "é"


def save(frame, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".csv":
        frame.write_csv(path)
    else:
        frame.write_parquet(path, row_group_size=7)
    return path


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_glob_is_its_files_in_sorted_order(houses, tmp_path, typed, same_fit, suffix):
    save(houses[16:].select(reversed(houses.columns)), tmp_path / f"c.{suffix}")
    save(houses[:8], tmp_path / f"a.{suffix}")
    save(houses[8:16], tmp_path / f"b.{suffix}")
    save(houses[:0], tmp_path / f"d.{suffix}")
    pattern = tmp_path / f"*.{suffix}"
    stream = lp.scan(pattern, batch_rows=3)
    assert (stream.in_memory, len(stream.files)) == (False, 4)
    assert_frame_equal(typed(stream), typed(houses))
    same_fit(stream)
    same_fit(pattern)


def test_a_folder_of_parquet_with_columns_in_its_folder_names(houses, tmp_path, same_fit):
    houses.write_parquet(tmp_path / "set", partition_by="rooms")
    for path in tmp_path.glob("set/*/*.parquet"):
        pl.read_parquet(path, hive_partitioning=False).drop("rooms").write_parquet(path)
    save(houses, tmp_path / "set/_temporary/part.parquet")
    same_fit(tmp_path / "set")
    same_fit(lp.scan(tmp_path / "set", batch_rows=2))
    same_fit(tmp_path / "set/*=*/*.parquet")


@pytest.mark.parametrize("size", [1, 40, 333])
def test_blocks_may_end_anywhere(rows, write, typed, monkeypatch, size):
    rows[5][3] = "three\nshort\nlines"
    path = write([["Title"], [], *rows[:9], ["Source: a survey"], ["End"]])
    whole = typed(open_source(path, skip_footer=2, drop_rows=[2]))
    monkeypatch.setattr(text, "BLOCK_BYTES", size)
    assert whole.height == 7
    assert_frame_equal(typed(lp.scan(path, skip_footer=2, drop_rows=[2])), whole)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_missing_values_of_a_lone_column_survive_the_ends_of_blocks(
    write, typed, monkeypatch, size
):
    monkeypatch.setattr(text, "BLOCK_BYTES", size)
    assert list(typed(lp.scan(write("x\n1\n\n\n4\n\n5\n\n\n")))["x"]) == [1, None, None, 4, None, 5]


def test_totals_are_seen_across_blocks(write, refusal, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 60)
    assert "totals row" in refusal(write("x,y\n" + "1,2\n" * 50 + "50,100\n"))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_last_file_has_a_say_in_the_kind(tmp_path, typed, refusal, suffix):
    first = {"g": [4, 4, 4], "x": [1, 2, 3], "late": [None] * 3, "odd": [1, 2, 3]}
    last = {"g": ["f", "r"], "x": [2.5, 1.0], "late": ["a", "b"], "odd": ["4", "?"]}
    save(pl.DataFrame(first), tmp_path / f"1.{suffix}")
    save(pl.DataFrame(last), tmp_path / f"2.{suffix}")
    pattern = tmp_path / f"*.{suffix}"
    for data in (pattern, lp.scan(pattern, batch_rows=2)):
        found = typed(data, ["g", "x", "late"])
        assert found.rows()[2:4] == [("4", 3, None), ("f", 2.5, "a")]
    assert "'?' in row 5" in refusal(pattern)


def test_numbers_in_one_file_and_digits_in_another_are_numbers(tmp_path, typed):
    save(pl.DataFrame({"x": [1, 2]}), tmp_path / "1.parquet")
    save(pl.DataFrame({"x": ["3"]}), tmp_path / "2.parquet")
    for data in (tmp_path, lp.scan(tmp_path), lp.read(tmp_path)):
        assert list(typed(data)["x"]) == [1, 2, 3]


def test_a_late_batch_settles_dates_and_marks(write, typed):
    path = write([("on", "x"), *[("03/04/2024", "1,234")] * 9, ("13/04/2024", "1,234.5")])
    assert typed(lp.scan(path, batch_rows=2)).cast(pl.String).row(0) == ("2024-04-03", "1234.0")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_files_whose_columns_differ(houses, tmp_path, refusal, suffix):
    save(houses, tmp_path / f"a.{suffix}")
    save(houses.rename({"area": "size"}), tmp_path / f"b.{suffix}")
    message = refusal(tmp_path / f"*.{suffix}")
    assert f"b.{suffix} differ" in message
    assert "lacks 'area' and adds 'size'" in message


def test_files_whose_types_differ(houses, tmp_path, same_fit):
    save(houses[:12], tmp_path / "a.parquet")
    save(houses[12:].cast({"sold": pl.Int32}), tmp_path / "b.parquet")
    same_fit(tmp_path, "price ~ area")
    with pytest.raises(lp.LmpickError, match=r"'sold' differs.*Int32 in .*b\.parquet"):
        lp.fit("price ~ sold", tmp_path)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_parts_travel_without_rows(tmp_path, monkeypatch, suffix):
    frame = pl.DataFrame({"x": np.random.default_rng(0).random(20_000), "g": ["a", "b"] * 10_000})
    save(frame, tmp_path / f"data.{suffix}")
    monkeypatch.chdir(tmp_path)
    parts = lp.scan(f"data.{suffix}", batch_rows=1000).select(["g", "x"]).parts
    pickles = [pickle.dumps(part) for part in parts]
    monkeypatch.chdir(tmp_path.parent)
    batches = [batch for sent in pickles for batch in pickle.loads(sent).batches()]
    assert max(map(len, pickles)) < 2000
    assert max(batch.height for batch in batches) == 1000
    assert_frame_equal(pl.concat(batches), frame.select("g", "x"))


def test_kinds_take_one_pass_and_typed_columns_none(houses, tmp_path, monkeypatch):
    passes, batches = [], columnar.ColumnarPiece.batches
    monkeypatch.setattr(
        columnar.ColumnarPiece,
        "batches",
        lambda piece: passes.append(piece.places) or batches(piece),
    )
    stream = lp.scan(save(houses, tmp_path / "data.parquet"))
    for names in (["price", "sold"], houses.columns, houses.columns):
        stream.select(names)
    assert passes == [{"town": 3}]


def test_large_files_stream_by_themselves(houses, tmp_path, monkeypatch, same_fit):
    for path in (save(houses, tmp_path / "a.csv"), save(houses, tmp_path / "a.parquet")):
        assert open_source(path).in_memory
        with monkeypatch.context() as patch:
            patch.setattr(opening, "LARGEST_IN_MEMORY", 1000)
            assert not open_source(path).in_memory
            same_fit(path)


def test_truncated_files(houses, tmp_path, refusal):
    whole = save(houses, tmp_path / "a.parquet").read_bytes()
    (tmp_path / "b.parquet").write_bytes(whole[:-20])
    assert "b.parquet is damaged or cut short" in refusal(tmp_path)
    packed = gzip.compress(houses.write_csv().encode())
    (tmp_path / "a.csv.gz").write_bytes(packed[:-20])
    assert "a.csv.gz cannot be read" in refusal(tmp_path / "a.csv.gz")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_file_that_changes_or_vanishes_between_passes(houses, tmp_path, suffix):
    path = save(houses, tmp_path / f"data.{suffix}")
    (part,) = lp.scan(path).select(["price"]).parts
    save(houses[:20], path)
    with pytest.raises(lp.LmpickError, match="has changed"):
        list(part.batches())
    path.unlink()
    with pytest.raises(lp.LmpickError, match="no longer"):
        list(part.batches())


@pytest.fixture
def long_rows(monkeypatch):
    """Rows enough for several spans."""
    monkeypatch.setattr(text, "BLOCK_BYTES", 2_000)
    random = np.random.default_rng(0)
    values = zip(random.integers(0, 99, 1_500), random.normal(size=1_500).round(4), strict=True)
    return [["k", "x", "g"], *([k, x, "ab"[k % 2]] for k, x in values)]


@pytest.mark.parametrize(
    ("encoding", "cell"),
    [("cp1252", 'é "b", c'), ("utf-8", LINES), ("utf-16", LINES)],
    ids=["quotes", "lines", "utf-16"],
)
def test_one_file_is_cut_between_rows_only(long_rows, write, typed, encoding, cell):
    for row in long_rows[1::37]:
        row[2] = cell
    path = write([["Title"], *long_rows[:700], [], *long_rows[700:], ["End"]], encoding=encoding)
    expected = [tuple(row) for row in long_rows[2:]]
    for data in (open_source, lp.scan):
        assert typed(data(path, skip_footer=1, drop_rows=1)).rows() == expected
    parts = lp.scan(path, skip_footer=1).select(["x"]).parts
    assert (len(parts) > 2) == (encoding != "utf-16")
    assert typed(lp.scan(path, skip_footer=1, drop_rows=900)).height == 1_499


def test_rows_and_lines_are_counted_across_parts(long_rows, write, refusal):
    lines = write(long_rows).read_text().splitlines(keepends=True)
    for line, cause in [
        ("1,2\n", "row 1200 has 2 fields"),
        ("1,?,a\n", "'?' in row 1200"),
        ('1,2,"a\n', "quote in or near line 1202"),
    ]:
        assert cause in refusal(
            write("".join([*lines[:9], "\n", *lines[9:1200], line, *lines[1200:]]))
        )
    total = ["", sum(row[1] for row in long_rows[1:]), "Total"]
    assert "from row 1501" in refusal(write([*long_rows, total]))


def test_numbers_that_a_late_row_shows_to_be_codes_stay_as_written(long_rows, write, typed):
    for row in long_rows[1:]:
        row[0] = "007"
    long_rows[1400][0] = "A1"
    assert set(typed(write(long_rows), factors=["k"])["k"]) == {"007", "A1"}


def test_a_small_file_may_vanish_after_the_fit(rows, write):
    fit = lp.fit("price ~ area", path := write(rows), label="rooms")
    path.unlink()
    assert fit.influence()["label"][0] == rows[1][2]


def test_keys_that_are_equal_as_numbers_stay_apart(tmp_path, typed):
    for key in ("01", "1", "2"):
        save(pl.DataFrame({"x": [1.5]}), tmp_path / f"k={key}/part.parquet")
    assert list(typed(tmp_path)["k"]) == ["01", "1", "2"]


@pytest.mark.parametrize("given", ["", "*/*.parquet", "k=1"])
def test_a_delta_table_is_refused(houses, tmp_path, refusal, given):
    save(houses, tmp_path / "k=1/part.parquet")
    (tmp_path / "_delta_log").mkdir()
    assert "pl.read_delta" in refusal(tmp_path / given)


def test_decimal_commas_and_a_late_mark_for_thousands(long_rows, write, typed, refusal):
    rows = [[str(cell).replace(".", ",") for cell in row] for row in long_rows]
    rows[1400][1], long_rows[1400][1] = "1.234,5", 1234.5
    for opened in (open_source, lp.scan):
        assert typed(opened(write(rows, sep=";"))).rows() == list(map(tuple, long_rows[1:]))
    rows[1400][0] = "1.234"
    assert "two ways" in refusal(write(rows, sep=";"))


def test_a_folder_gives_every_row_once(tmp_path, typed, notes, refusal):
    for year, name in enumerate(["set/k=0/a.parquet", "set/k=1/000000_0", "old/a.parquet"]):
        save(pl.DataFrame({"x": [year + 0.5]}), tmp_path / name)
    (tmp_path / "set/k=2").symlink_to(tmp_path / "old")
    (tmp_path / "set/k=0/latest.parquet").symlink_to(tmp_path / "set/k=0/a.parquet")
    for data in (tmp_path / "set", tmp_path / "set/k=*", tmp_path / "set/*/*", tmp_path / "set/**"):
        assert typed(lp.scan(data)).rows() == [(0.5, 0), (1.5, 1), (2.5, 2)]
    (tmp_path / "set/k=1/more.csv").write_text("x\n7\n")
    assert "more.csv, which is not Parquet" in notes(tmp_path / "set")
    (tmp_path / "old").rename(tmp_path / "moved")
    assert "k=2 is a link to" in refusal(tmp_path / "set")
