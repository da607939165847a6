import bz2
import gzip
import json
import lzma
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import lmpick as lp


@pytest.mark.parametrize("name", ["d.ipc", "d.parq", "d.data", "d.json", "d.html", "d"])
@pytest.mark.parametrize("verb", ["save", "report"])
def test_data_under_any_name_are_not_replaced(rows, tmp_path, name, verb):
    path = tmp_path / name
    {".ipc": rows.write_ipc, ".parq": rows.write_parquet}.get(path.suffix, rows.write_csv)(path)
    before = path.read_bytes()
    with pytest.raises(lp.OptionError, match="would be lost"):
        getattr(lp.fit("y ~ a", lp.read(path)), verb)(path)
    assert path.read_bytes() == before


def test_a_model_replaces_a_model_or_an_empty_file_whatever_its_name(rows, tmp_path):
    (path := tmp_path / "model.txt").touch()
    for formula in ("y ~ a", "y ~ b"):
        lp.fit(formula, rows).save(path)
        assert lp.load(path).formula == formula
    with pytest.raises(lp.OptionError, match="not an HTML page"):
        lp.load(path).report(path)


def test_a_report_replaces_a_report_and_a_model_does_not(command, rows):
    lp.fit("y ~ a", rows).save("m.json")
    for title in ("First", "Second"):
        lp.load("m.json").report("r.html", title=title)
    assert "not a saved model" in command("fit", "d.csv", "y ~ a", "--save", "r.html", status=2)
    assert "<h1>Second" in Path("r.html").read_text(encoding="utf-8")


def test_a_read_only_file_stays(command):
    saving = ["fit", "d.csv", "y ~ a", "--save", "m.json"]
    for arguments in (saving, ["predict", "m.json", "d.csv", "-o", "out.csv"]):
        command(*arguments)
        Path(arguments[-1]).chmod(0o444)
        assert "read-only" in command(*arguments, status=2)


def test_the_test_set_is_an_input(command, rows):
    rows.write_csv("t.data")
    arguments = ["select", "d.csv", "y ~ .", "--test", "t.data", "--save", "t.data"]
    assert "is an input" in command(*arguments, status=2)


def test_predictions_replace_no_model(command):
    for name in ("m.json", "other.json"):
        command("fit", "d.csv", "y ~ a", "--save", name)
    for name in ("m.json", "other.json"):
        assert "be lost" in command("predict", "m.json", "d.csv", "-o", name, status=2)


@pytest.mark.parametrize("name", ["p.png", "p.svg", "p.pdf"])
def test_a_picture_replaces_only_its_like(command, rows, name):
    arguments = ["report", "d.csv", "y ~ a", "--no-search", "--plot", "coefficients", "-o", name]
    command(*arguments)
    command(*arguments)
    rows.write_csv(name)
    assert "would be lost" in command(*arguments, status=2)


def unpacked(module):
    return lambda name: pl.read_csv(module.decompress(Path(name).read_bytes()))


READERS = {
    "p.tsv": lambda name: pl.read_csv(name, separator="\t"),
    "p.PARQUET": pl.read_parquet,
    "p.arrow": pl.read_ipc,
    "p.json": lambda name: pl.DataFrame(json.loads(Path(name).read_text())["predictions"]),
    "p.jsonl": pl.read_ndjson,
    "p.csv.gz": unpacked(gzip),
    "p.csv.bz2": unpacked(bz2),
    "p.csv.xz": unpacked(lzma),
}


@pytest.mark.parametrize("name", READERS)
def test_predictions_take_the_format_of_their_name(command, rows, name):
    lp.fit("y ~ a", rows).save("m.json")
    Path("new").mkdir()
    for number, part in enumerate(rows.iter_slices(25)):
        part.write_parquet(f"new/{number}.parquet")
    command("predict", "m.json", "new", "-o", name)
    assert_frame_equal(READERS[name](name), lp.load("m.json").predict(rows), rel_tol=1e-12)


def test_a_format_that_is_not_written_is_refused(command):
    command("fit", "d.csv", "y ~ a", "--save", "m.json")
    for name in ("p.xlsx", "p.parquet.gz", "p.csv.zip"):
        assert "does not write" in command("predict", "m.json", "d.csv", "-o", name, status=2)
    assert "contradicts" in command("predict", "m.json", "d.csv", "--json", "-o", "p.csv", status=2)
    assert "HTML" in command("report", "d.csv", "y ~ a", "-o", "p.docx", status=2)
    assert not list(Path().glob("p.*"))


def test_a_late_mistake_leaves_the_old_parquet_whole(command, rows):
    grouped = rows.with_columns(g=pl.Series(["u", "v"] * 30))
    lp.fit("y ~ g", grouped).save("m.json")
    pl.DataFrame({"g": ["u"] * 1_000_000 + ["w"]}).write_parquet("new.parquet")
    rows.write_parquet("p.parquet")
    assert "level 'w'" in command("predict", "m.json", "new.parquet", "-o", "p.parquet", status=2)
    assert_frame_equal(pl.read_parquet("p.parquet"), rows)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fit d.csv y~a >/dev/full", "No space left"),
        ("--help >/dev/full", "No space left"),
        ("predict m.json d.csv >&-", "closed"),
        ("predict m.json d.csv -o full.parquet", "No space left"),
    ],
)
def test_an_output_that_takes_nothing_gives_one_line(command, line, words):
    command("fit", "d.csv", "y ~ a", "--save", "m.json")
    Path("full.parquet").symlink_to("/dev/full")
    shell = ["sh", "-c", f'"$0" -m lmpick {line}', sys.executable]
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    done = subprocess.run(shell, capture_output=True, text=True, env=buffered)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert words in done.stderr


def test_running_out_of_memory_gives_one_line(command, monkeypatch):
    def exhausted(*_, **__):
        raise MemoryError

    monkeypatch.setattr(lp, "fit", exhausted)
    assert command("fit", "d.csv", "y ~ a", status=2).startswith("error: Out of memory.")


def test_click_expands_no_pattern_on_windows(command, monkeypatch):
    import click

    class Windows:
        name, environ = "nt", os.environ

    monkeypatch.setattr(click.core, "os", Windows)
    Path("y ~ a + c + b").touch()
    assert "a:b" in command("fit", "d.csv", "y ~ a * b")
