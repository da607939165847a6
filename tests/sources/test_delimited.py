"""Delimited files: the forms that give the clean fit, and those that are refused."""

import bz2
import csv
import gzip
import io
import lzma
import os
import subprocess
import sys
import tempfile
import threading
import unicodedata

import pytest

import lmpick as lp
from lmpick.sources import open_source


def with_decimal_commas(rows):
    return [[cell.replace(".", ",") for cell in row] for row in rows]


@pytest.mark.parametrize("sep", [",", ";", "\t", "|", " "])
def test_separators(rows, write, same_fit, sep):
    same_fit(write(rows, sep=sep))


@pytest.mark.parametrize("sep", [";", "\t", ","])
def test_decimal_commas(rows, write, same_fit, sep):
    same_fit(write(with_decimal_commas(rows), sep=sep))


@pytest.mark.parametrize("above", ["", "Messung, Mai 2024\n\n", "Messung;\n;\n"])
def test_decimal_commas_that_outnumber_the_semicolons(write, above):
    frame = lp.read(write(above + "y, cm;x, kg\n1,5;2,25\n3,5;4,125\n6,5;1,0\n"))
    assert frame.to_dict(as_series=False) == {"y, cm": [1.5, 3.5, 6.5], "x, kg": [2.25, 4.125, 1]}


def test_columns_lined_up_with_spaces(write):
    frame = lp.read(write('    y   x  town\n  1.5  10  "New  York"\n-12.5   2  Oslo  \n'))
    assert frame.rows() == [(1.5, 10, "New  York"), (-12.5, 2, "Oslo")]


@pytest.mark.parametrize("ends", [["\r\n"], ["\r"], ["\n", "\r\n", "\r"]])
def test_line_ends(rows, write, same_fit, ends):
    lines = write(rows).read_text("utf-8").splitlines()
    same_fit(write("".join(line + ends[at % len(ends)] for at, line in enumerate(lines)).rstrip()))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_encodings(rows, write, same_fit, encoding):
    same_fit(write(rows, encoding=encoding))


def test_first_accent_far_into_the_file(write):
    path = write("x,town\n" + "1,Oslo\n" * 40_000 + "2,Malmö\n", encoding="cp1252")
    assert lp.read(path)["town"][-1] == "Malmö"


def test_named_encoding(write, notes):
    path = write("x,town\n1,Киев\n", encoding="cp1251")
    assert lp.read(path, encoding="cp1251")["town"][0] == "Киев"
    assert "Windows-1252; if 'Êèåâ' looks wrong, pass encoding=" in notes(path)
    assert "a byte that its encoding lacks" in notes(lp.scan(path, encoding="utf-8"))


def test_accents_stored_apart(rows, write, same_fit):
    rows[1][3] = unicodedata.normalize("NFD", rows[1][3])
    same_fit(write(rows))


@pytest.mark.parametrize(("sep", "padded"), [(",", False), (",", True), (";", True), ("\t", False)])
def test_title_lines(rows, write, same_fit, sep, padded):
    titles = [["House prices, 2024"], ["Rows", "24"], []]
    titles = [row + [""] * (6 - len(row)) * padded for row in titles]
    same_fit(write(titles + rows, sep=sep))


@pytest.mark.parametrize(
    "above",
    [
        "Title\n",
        "Source:,lab\nRows:,2\n\n",
        "sep=,\n",
        "Size,Size\n",
        "Source,Lab A\n\n",
        "# a note\n",
    ],
)
def test_lines_above_a_narrow_table(write, above):
    assert lp.read(write(above + "y,x\n1,2\n3,5\n")).to_dicts()[0] == {"y": 1, "x": 2}


def test_skip_counts_lines_and_settles_the_header(write):
    assert lp.read(write("a,b\n\ny,x\n1,2\n"), skip=2).to_dicts() == [{"y": 1, "x": 2}]


@pytest.mark.parametrize("header", ["y,1,2", "0,1,2", "name,2019,2021", "y,,z"])
def test_a_header_with_numbers_or_holes_costs_no_row(write, header):
    assert lp.read(write(header + "\n1,,3\n4,5,6\n7,8,8\n9,2,1\n")).shape == (4, 3)


@pytest.mark.parametrize("first", ["1.5,7,a", "?,7,a", "Title\n\n1.5,7,a"])
def test_a_file_without_names(write, notes, first):
    path = write(f"{first}\n2.5,3,b\n4.5,1,a\n")
    frame = lp.read(path, na="?")
    assert (frame.columns, list(frame["V2"])) == (["V1", "V2", "V3"], [7, 3, 1])
    assert "no header, so the columns are called V1 to V3" in notes(frame)


def test_a_file_of_levels_alone_without_names(write):
    rows = [[a, b, c] for a in "pe" for b in "xbs" for c in "yn"]
    assert lp.read(write(rows)).shape == (12, 3)


def test_header_settles_the_first_row(write, notes):
    path = write("1,2,3\n4,5,7\n9,2,1\n")
    assert "pass header=False (--no-header)" in notes(path)
    assert lp.read(path, header=False).row(0, named=True) == {"V1": 1, "V2": 2, "V3": 3}
    path = write("1.5,7\n2.5,3\n")
    assert lp.read(path, header=True).columns == lp.read(path, skip=0).columns == ["1.5", "7"]
    assert lp.read(path, header=False, skip=1).rows() == [(2.5, 3)]


def test_a_table_above_a_wider_one_is_not_a_title(write, refusal):
    assert "two tables" in refusal(write("y,x\n1,2\n2,3\n\ny,x,z\n" + "3,4,5\n" * 4))


@pytest.mark.parametrize("cells", [["New York", "Los Angeles"], ["2024-01-01 10:00"] * 2])
def test_blanks_do_not_split_a_lone_column(write, cells):
    assert lp.read(write("\n".join(["the place", *cells]))).shape == (2, 1)


def test_in_a_lone_column_an_empty_line_is_a_missing_value(write):
    assert list(lp.read(write('x\n1\n\n""\n4\n\n'))["x"]) == [1, None, None, 4]
    assert list(lp.read(write('x\n1\n""\n'))["x"]) == [1, None]


def test_empty_rows_and_trailing_columns(rows, write, same_fit):
    rows = [[*row, "", ""] for row in rows]
    rows[5:5] = [[], ["  "], [""] * 8]
    path = write([*rows, [""] * 8, []])
    same_fit(path, "price ~ .")
    assert lp.read(path).shape == (24, 6)


def test_a_separator_after_every_row_but_the_header(rows, write, same_fit):
    same_fit(write([rows[0], *([*row, ""] for row in rows[1:])], sep="\t"), "price ~ .")


def test_spaces_around_names_and_values(rows, write, same_fit):
    same_fit(write([[f" {cell}  " for cell in row] for row in rows]))


@pytest.mark.parametrize(("corner", "sep"), [([""], ","), ([], " "), ([], "\t"), ([], ",")])
def test_row_names_of_r_are_the_label(rows, write, same_fit, corner, sep):
    named = [corner + rows[0], *([str(100 + at), *row] for at, row in enumerate(rows[1:]))]
    path = write(named, sep=sep, quoting=csv.QUOTE_ALL)
    for data in (path, lp.read(path)):
        same_fit(data, "price ~ .")
        assert lp.fit("price ~ .", data).influence()["label"][0] == "100"


def test_unquoted_thousands_are_not_taken_for_row_names(write, refusal):
    assert "ragged" in refusal(write("id,pay\n1,1,200\n2,3,400\n3,2,900\n"))


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed(rows, write, same_fit, tmp_path, suffix, module):
    path = tmp_path / f"data.csv.{suffix}"
    path.write_bytes(module.compress(write(rows, sep=";", encoding="cp1252").read_bytes()))
    same_fit(path)


def test_standard_input(rows, write, same_fit, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(write(rows).read_bytes())))
    same_fit("-")


def test_a_named_pipe(rows, write, same_fit, tmp_path, need):
    need(hasattr(os, "mkfifo"), "named pipes")
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[write(rows).read_bytes()], daemon=True).start()
    same_fit(pipe)


@pytest.mark.parametrize(("row", "change"), [(1, -1), (1, 1), (9, -1), (24, 1)])
def test_a_ragged_row(rows, write, refusal, row, change):
    rows[row] = [*rows[row], "7"][: 6 + change]
    path = write(rows)
    assert f"row {row} has {6 + change} fields where 6" in refusal(path)
    assert lp.read(path, drop_rows=row).height == 23


def test_a_shifted_row_that_ends_in_a_missing_value(write, refusal):
    assert "row 2 has 4 fields" in refusal(write("y,x,z\n1,2,3\n4,1,200,\n5,6,\n"))


def test_a_long_row_far_down(write, refusal):
    assert "row 601 has 21 fields" in refusal(
        write("y,x\n" + "1,2\n" * 600 + "1," * 20 + "\n3,4\n")
    )


@pytest.mark.parametrize(
    "body", ['"a,2,3\nb,4,5\nc,6,7\n', '"a,2,3\n"b",4,5\n', '",2,3\nb,4,5\n",6,7\n']
)
def test_stray_quotes_never_swallow_rows(write, refusal, body):
    assert "quote in or near line 4" in refusal(write("g,x,y\nz,1,1\nz,0,2\n" + body))


def test_quotes_that_are_in_order(write):
    path = write('g,x\n"two\nlines",1\n5" nail,2\n"say ""a""",3\n\'tis,4\nboys\',5\n#1,6\n')
    assert list(lp.read(path)["g"]) == ["two\nlines", '5" nail', 'say "a"', "'tis", "boys'", "#1"]


@pytest.mark.parametrize(
    ("footer", "named"),
    [
        ([["61000", "2200", "70", "Total", "", ""]], "a totals row ('Total'"),
        ([["Mean", "99", "3", "", "", ""], ["SD", "20", "1", "", "", ""]], "a totals row"),
        ([["Source: land registry"]], "a footer ('Source: land registry')"),
        ([["Provisional", "", "", "", "", ""], ["(c) 2024", "", "", "", "", ""]], "a footer"),
    ],
)
def test_footers(rows, write, refusal, same_fit, footer, named):
    path = write([*rows, [], *footer])
    message = refusal(path)
    assert named in message
    assert f"from row 25. Leave it out with skip_footer={len(footer)}" in message
    same_fit(lp.read(path, skip_footer=len(footer)))


def test_a_totals_row_above_the_data(write, refusal):
    path = write("g,y,x\nAll,15,30\n" + "".join(f"g{n},{n},{2 * n}\n" for n in range(1, 6)))
    assert "begins with a totals row" in refusal(path)
    assert lp.read(path, drop_rows=1).height == 5


def test_a_totals_row_without_a_label(rows, houses, write, refusal):
    path = write([*rows, [*(round(houses[name].sum(), 2) for name in rows[0][:3]), "", "", ""]])
    assert "the sums of the rows above" in refusal(path)
    assert lp.read(path, skip_footer=0).height == 25


@pytest.mark.parametrize(
    "text",
    [
        "firm,x\nTotal,1\nShell,2\nTotal,4\n",
        "a,b\n0,1\n1,0\n0,0\n0,0\n1,1\n",
        "name,x,y\nAda,1,2\nBo,2,5\nCy,,\n",
    ],
)
def test_last_rows_that_are_data(write, text):
    assert lp.read(write(text)).height == text.count("\n") - 1


def test_repeated_names_stop_only_the_formula_that_uses_them(rows, write, refusal, same_fit):
    path = write([[*rows[0], "note", "note"], *([*row, "1", "2"] for row in rows[1:])])
    same_fit(path)
    assert "'note' is repeated" in refusal(path)
    assert lp.read(path, rename_repeats=True).columns[-2:] == ["note_1", "note_2"]


@pytest.mark.parametrize(
    ("text", "cause"), [("", "is empty"), ("\n \n,,\n", "is empty"), ("y,x\n", "no rows")]
)
def test_a_file_without_data(write, refusal, text, cause):
    assert cause in refusal(write(text))


def test_bytes_that_are_not_text(houses, tmp_path, refusal):
    houses.write_ipc(path := tmp_path / "data.csv", compression="zstd")
    assert "is not text" in refusal(path)


@pytest.mark.parametrize("name", ["a[1].csv", "it's (new).CSV", "[x]/*.csv", "a[1].parquet"])
def test_a_path_opens_that_very_file(houses, rows, write, same_fit, name):
    write("y\n1\n", "a1.csv")
    path = write(rows, name)
    if name.endswith("parquet"):
        houses.write_parquet(path)
    same_fit(path)


def test_paths_that_name_no_file(write, tmp_path, refusal):
    write("y\n1\n", "sales.csv")
    assert "Did you mean 'sales.csv'" in refusal(tmp_path / "sale.csv")
    assert "No file matches" in refusal(tmp_path / "*.tsv")
    assert "without Parquet files" in refusal(tmp_path)
    assert "~nobody-here" in refusal("~nobody-here/data.csv")
    assert "is a URL" in refusal(tmp_path.as_uri())


@pytest.mark.parametrize(
    "options",
    [
        {"sep": ";;"},
        {"decimal": ",", "thousands": ","},
        {"skip": -1},
        {"dates": "dym"},
        {"encoding": "klingon"},
        {"sheet": 2},
        {"separator": ";"},
        {"drop_rows": ["1"]},
    ],
)
def test_impossible_options(write, options):
    with pytest.raises(lp.LmpickError, match=next(iter(options))):
        open_source(write("y,x\n1,2\n"), **options)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Heights, weights, ages\n\nx,y,z\n1,2,3\n4,5,7\n", "x y z"),
        ("My data for 2024\ng x z y\na 1 2 3\nb 4 5 7\n", "g x z y"),
        ("Date;01.02.2024\nUser;Bob\nx;y\n1;2\n4;3\n", "x y"),
        ("Table 1,GDP,in USD,\nname,2019,2020,2021\na,1,2,3\nb,4,5,7\n", "name 2019 2020 2021"),
        ("# a, b, c, d, e, f\nx,y,z\n1,2,3\n4,5,7\n", "x y z"),
        ("country,2020\na,0.5\nb,0.7\n", "country 2020"),
        ("dose,10,20,50\na,0.5,1.5,2.5\nb,0.1,0.2,0.4\n", "dose 10 20 50"),
        ("size,m;y\n1,5;1,2\n2,5;3,1\n", "size,m y"),
    ],
)
def test_the_header_among_its_lookalikes(write, text, names):
    frame = lp.read(write(text))
    assert (frame.columns, frame.height) == (names.split(), 2)


@pytest.mark.parametrize(
    "text",
    [
        '"g" "x" "y"\n"1" "a" 1,5 2\n"2" "b" 3,25 4,5\n',
        "g x y\n1 a 1,5 2\n2 b 3,25 4,5\n",
        "g,x,y\n1,a,1.5,2\n2,b,3.25,4.5\n",
        '"x"\n1,5\n3,25\n',
        "x\n1,5\n3,25\n",
    ],
)
def test_tables_as_r_writes_them(write, text):
    assert list(lp.read(write(text))["x"]) == [1.5, 3.25]


@pytest.mark.parametrize("text", ["id,x\n1,2,5\n2,3,75\n", "id,name\n1,Doe, J\n2,Roe, R\n"])
def test_an_extra_comma_in_every_row_may_split_a_value(write, refusal, text):
    assert "begin the header with a separator" in refusal(write(text))


def test_decimal_commas_that_resemble_row_numbers(write, refusal):
    assert list(lp.read(write("x y\n1,5 2,5\n2,25 3,1\n"))["x"]) == [1.5, 2.25]
    path = write("x\n1,5\n2,25\n3,5\n")
    assert "ragged" in refusal(path, skip=0)
    assert list(lp.read(path, decimal=",")["x"]) == [1.5, 2.25, 3.5]


def test_a_backslash_before_a_quote_is_named(write, refusal):
    assert "qmethod" in refusal(write('"g"\t"x"\n"1"\t"say \\"a\\" now"\t1\n"2"\t"b"\t2\n'))


def test_a_row_to_drop_must_exist(rows, write, refusal):
    assert "24 rows of data, so drop_rows=25" in refusal(write(rows), drop_rows=[24, 25])


def test_a_file_on_standard_input_is_never_overwritten(rows, write, need):
    need(os.name == "posix", "/dev/stdin")
    before = (path := write(rows)).read_bytes()
    script = "import sys, lmpick; lmpick.fit('price ~ area', '-').save(sys.argv[1])"
    with path.open("rb") as stream:
        command = [sys.executable, "-c", script, path]
        done = subprocess.run(command, stdin=stream, capture_output=True, text=True, check=False)
    assert "is an input" in done.stderr
    assert path.read_bytes() == before


def test_a_year_names_a_column_of_words(write):
    assert lp.read(write("state,2018\nAL,R+27\nAK,R+15\n")).columns == ["state", "2018"]


@pytest.mark.parametrize(
    "header", ["g,Inputs,,y\n,a,b,\n", "g,Inputs,,Result\n,a,b,y\n", "g,In,In,y\ng,a,b,y\n"]
)
def test_a_header_of_two_rows(write, header):
    frame = lp.read(write(header + "n,1,2,4\ns,3,1,5\nn,2,2,9\n"))
    assert (frame.columns, frame.height) == (["g", "a", "b", "y"], 3)


def test_names_that_repeat_take_their_groups(write):
    frame = lp.read(write("Before,Before,After,After\nx,y,x,y\n1,2,3,4\n2,1,5,3\n"))
    assert frame.columns == ["Before x", "Before y", "After x", "After y"]


@pytest.mark.parametrize("ids", [0, 1])
def test_a_surveys_rows_of_questions(rows, write, same_fit, notes, ids):
    asked = [["What did you pay?", "Area", "Rooms", "Town", "Sold", "Garden"]]
    asked += [[f'{{"ImportId":"QID{at}"}}' for at in range(6)]] * ids
    path = write([rows[0], *asked, *rows[1:]])
    same_fit(path)
    assert "of question text" in notes(path)
    same_fit(lp.read(path, drop_rows=range(1, 2 + ids)))


@pytest.mark.parametrize("header", ["y x  town\n", "y  x\ttown\n", ""])
def test_spaces_and_then_a_tab(write, header):
    frame = lp.read(write(header + '18.5   130\t"New York"\n9.0    65\t"Oslo"\n7.5    5\t"Rome"\n'))
    assert frame.rows() == [(18.5, 130, "New York"), (9, 65, "Oslo"), (7.5, 5, "Rome")]


def test_a_space_before_each_quote(write):
    assert lp.read(write('x, "g"\n1, "a, b"\n2, "c"\n')).to_dicts()[0] == {"x": 1, "g": "a, b"}


def test_a_stray_quote_leaves_later_cells_alone(write):
    assert list(lp.read(write('g,x\n5" nail,1\n"a\n\nb",2\n'))["g"]) == ['5" nail', "a\n\nb"]


def test_a_row_of_missing_values_is_a_row(write):
    assert lp.read(write("y,x\n1,2\nNA,NA\n,\n3,5\n")).rows() == [(1, 2), (None, None), (3, 5)]


def test_bytes_that_the_encoding_lacks_stay_apart(tmp_path, notes):
    (path := tmp_path / "data.csv").write_bytes(b"x,g\n1,a\x81\n2,a\x8d\n3,a\x81\n")
    assert list(lp.read(path)["g"]) == ["a\\x81", "a\\x8d", "a\\x81"]
    assert "g has a byte that its encoding lacks" in notes(path)
    assert open_source(path).select(["x"]).notes == ()


def test_a_key_in_the_path_is_no_column(rows, write, same_fit, monkeypatch):
    path = write(rows, "run=1/data.csv")
    monkeypatch.setattr(tempfile, "tempdir", str(path.parent))
    same_fit(path, "price ~ .")


@pytest.mark.parametrize("missing", [[], [""]])
def test_notes_beside_the_table(rows, write, same_fit, notes, missing):
    rows = [[*row, *missing, "see ledger" if at in (2, 5) else ""] for at, row in enumerate(rows)]
    path = write([*rows, [*[""] * 6, *missing, "and below it"]])
    for data in (path, lp.read(path)):
        same_fit(data, "price ~ .")
        assert "such as 'see ledger', are left out" in notes(data)


def test_a_line_end_in_a_cell_is_the_same_on_any_system(write):
    assert list(lp.read(write('g,x\r\n"a\r\nb",1\r\n"a\nb",2\r\n'))["g"]) == ["a\nb"] * 2
