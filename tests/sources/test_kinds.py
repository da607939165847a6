"""How a column of text becomes numbers, logicals, dates or levels."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

import lmpick as lp
from lmpick.sources import open_source


@pytest.fixture
def column(write):
    """A file with these cells in its column `x`."""
    return lambda cells, **how: write([("x", "k"), *((cell, 1) for cell in cells)], **how)


@pytest.mark.parametrize("missing", ["NA", "N/A", "n/a", "NaN", "NULL", "#N/A", "."])
def test_missing_values_among_numbers(rows, write, same_fit, missing):
    same_fit(write([[cell or missing for cell in row] for row in rows]))


def test_a_no_break_space_makes_no_new_level(column, typed):
    assert set(typed(column(["San José", "San\u00a0José", "Lima", "Lima"]))["x"]) == {
        "San José",
        "Lima",
    }


def test_in_text_only_nothing_and_na_are_missing_values(column, typed):
    found = typed(column(["None", "null", "N/A", ".", "NaN", "NA", "", "a"]))
    assert list(found["x"]) == ["None", "null", "N/A", ".", "NaN", None, None, "a"]


def test_na_adds_codes(column):
    frame = lp.read(column(["1.5", "?", "-99.0", "2"]), na=["?", -99])
    assert list(frame["x"]) == [1.5, None, None, 2]


@pytest.mark.parametrize("last", ["2.6", "?"])
def test_row_300_000_counts_as_much_as_the_first(write, typed, last):
    path = write("x,k\n" + "1,1\n2,1\n" * 149_999 + f"3,1\n{last},1\n")
    for data in (path, lp.scan(path)):
        if last == "2.6":
            assert typed(data)["x"][-1] == 2.6
        else:
            with pytest.raises(lp.LmpickError, match=r"'\?' in row 300000"):
                typed(data)


@pytest.mark.parametrize("mark", ".,")
def test_decimals_are_correctly_rounded(column, typed, mark):
    random = np.random.default_rng(0)
    cells = [
        f"{value:.24e}" for value in random.normal(size=300) * 10.0 ** random.integers(-30, 30)
    ]
    cells += [".11019", "-.5", "5.", "+1e-320", "9007199254740993", "0.1"]
    found = typed(column([cell.replace(".", mark) for cell in cells]))
    assert list(found["x"]) == [float(cell) for cell in cells]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "12", "1,234"], [1234.5, 12, 1234]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["1\u00a0234,5", "0,125"], [1234.5, 0.125]),
        (["1'234.5", "\u22123"], [1234.5, -3]),
        (["1.234", "12"], [1.234, 12]),
        (["Inf", "-inf", "1E3"], [np.inf, -np.inf, 1000]),
    ],
)
def test_numbers_that_can_be_read_one_way(column, typed, cells, expected):
    assert list(typed(column(cells))["x"]) == expected


def test_a_comma_that_can_be_read_two_ways(column, refusal):
    path = column(["950", "1,234"])
    message = refusal(path)
    assert "'1,234' in row 2" in message
    assert "thousands=',' (--thousands ',') or decimal=','" in message
    assert list(lp.read(path, thousands=",")["x"]) == [950, 1234]
    assert list(lp.read(path, decimal=",")["x"]) == [950, 1.234]


def test_other_columns_settle_a_comma_among_semicolons(write):
    assert lp.read(write("x;y\n1,234;0,5\n2,500;7\n")).rows() == [(1.234, 0.5), (2.5, 7)]


def test_other_columns_settle_a_point_among_semicolons(write):
    assert lp.read(write("x;y\n1.234;0.5\n2.500;7\n")).rows() == [(1.234, 0.5), (2.5, 7)]


def test_a_code_does_not_settle_a_comma_beside_whole_numbers(write, refusal):
    assert "two ways" in refusal(write("opts\tprice\n1,2\t1,250\n3\t980\n2\t2,400\n"))


@pytest.mark.parametrize(
    "text",
    [
        "x;y\n1.234;0,5\n2.500;7\n",
        "x;y\n1.234;5\n980;7\n",
        "x;y\n1.234;80\n310.500;95\n",
        "x\ty\n1.234\t1.250.000\n95.500\t310.500\n",
    ],
)
def test_a_point_that_may_mark_thousands(write, refusal, text):
    path = write(text)
    assert "two ways" in refusal(path)
    assert lp.read(path, thousands=".")["x"][0] == 1234


def test_mixed_decimal_marks(column, refusal):
    assert "'3,5' in row 3" in refusal(column(["1.5", "2.5", "3,5"]))


@pytest.mark.parametrize("stray", ["?", "#DIV/0!", "<0.1", "None"])
def test_stray_text(rows, write, refusal, same_fit, stray):
    rows[4][1] = rows[12][1] = stray
    path = write(rows)
    assert f"'area' is numeric except for the text {stray!r} in rows 4 and 12" in refusal(path)
    same_fit(path, "price ~ rooms + town")
    same_fit(lp.read(path, na=stray))


def test_a_marker_may_outnumber_the_numbers(column, refusal):
    assert "numeric except" in refusal(column(["-"] * 9 + ["1.5", "2.5", "4"]))


def test_a_row_of_units(rows, write, refusal, same_fit):
    path = write([rows[0], ["EUR", "m2", "", "", "", ""], *rows[1:]])
    assert "drop_rows=1" in refusal(path)
    same_fit(lp.read(path, drop_rows=1))


@pytest.mark.parametrize(
    ("form", "unit"),
    [("${}", "$"), ("{} €", "€"), ("{}%", "%"), ("{} kg", "kg"), ("USD {}", "USD")],
)
def test_currency_signs_and_units(rows, write, refusal, same_fit, notes, form, unit):
    rows = [rows[0], *([form.format(row[0]), *row[1:]] for row in rows[1:])]
    for data in (write(rows), lp.read(write(rows)), lp.scan(write(rows), batch_rows=5)):
        same_fit(data)
        assert f"price is read as numbers, without the {unit!r} on each" in notes(data)
    rows[7][0] = rows[7][0].replace(unit, "").strip()
    path = write(rows)
    assert f"rows 1, 2, 3, 4, 5 and more. Pass units={unit!r}" in refusal(path)
    same_fit(lp.read(path, units=unit))


def test_a_unit_leaves_other_doubts_standing(column, refusal):
    assert "different units, '$' and '€'" in refusal(column(["$12", "$15", "€17"]))
    path = column(["$950", "$1,234"])
    assert "'$1,234' in row 2. Pass thousands" in refusal(path)
    assert list(lp.read(path, thousands=",")["x"]) == [950, 1234]


def test_numbers_that_all_have_some_dress_are_no_factor(column, refusal):
    assert lp.read(column([f"{size}.5 m2" for size in range(12)]))["x"][3] == 3.5
    assert "(1.5)" in refusal(column(["0.5", *(f"({size}.5)" for size in range(1, 12))]))
    assert "times of day" in refusal(column([f"{hour}:30" for hour in range(12)]))


@pytest.mark.parametrize(
    "cells",
    [
        ["4", "4", "4", "f", "r"],
        ["F", "F", "T"],
        ["1Story", "2Story", "1.5Fin", "1Story", "2Story"],
        ["10mg", "20mg"] * 3,
        [f"id{number}" for number in range(20)],
        [f"Site {number}" for number in range(20)],
        [f"#{number}" for number in range(20)],
        [f"{year} {month}" for year in range(2001, 2013) for month in ("JAN", "FEB")],
        [f"{year} Spring" for year in range(2001, 2013)] + ["2013 Fall"],
        [f"{day} {month}" for day in range(1, 13) for month in ("Jan", "Feb")],
        [f"{row}{seat}" for row in range(1, 13) for seat in "ABCDEF"],
        ["A/5 21171", "PC 17599", "STON/O2. 3101282", *map(str, range(113_800, 113_820))],
        [f"{plot}.{land}" for plot in range(1, 5) for land in ("NL", "SP", "SW")],
        ["85123A", "84406C", *map(str, range(71_050, 71_070))],
        [f"{n} {name} St" for n in range(1, 11) for name in map("{}ley".format, "ABCDEFGHIJ")],
        [f"Ann {first}{second}" for first in "aAbB" for second in "xyz"] + ["Ann ax"],
        ["-", "0", "+"],
        ["true", "false", "maybe"],
        ["a4", "tt", "100", "200", "a6"],
        ["<b>", "=1+1", "$x$", "[red]"],
    ],
)
def test_levels_that_resemble_something_else(column, typed, cells):
    assert list(typed(column(cells))["x"]) == cells


def test_levels_that_differ_only_in_case(column, refusal, typed):
    path = column(["Oslo", "Bern", "oslo"])
    assert "differ only in case, 'Oslo' and 'oslo': 'oslo' in row 3" in refusal(path)
    assert list(typed(path, factors=["x"])["x"]) == ["Oslo", "Bern", "oslo"]


def test_factors_and_text_are_taken_without_complaint(column, typed):
    assert list(typed(column(["10", "9", "N/A"]), factors=["x"])["x"]) == [10, 9, None]
    assert list(typed(column(["1", "2", "3+"]), factors=["x"])["x"]) == ["1", "2", "3+"]
    assert list(typed(column(["007", "1.50"]), text=["x"])["x"]) == ["007", "1.50"]


def test_a_factor_of_dates_has_the_same_levels_by_way_of_read(column, typed):
    path = column(["31/01/2024", "1/2/2024"])
    for data in (path, lp.read(path)):
        assert list(typed(data, factors=["x"])["x"]) == ["2024-01-31", "2024-02-01"]


def test_identifiers_may_differ_only_in_case(column, typed):
    cells = [first + second for first in "aAbB" for second in "xyz"]
    assert list(typed(column(cells))["x"]) == cells


def test_the_order_of_dates_is_for_the_columns_in_doubt(write):
    frame = lp.read(write("a,b,c\n03/04/2024,2024-03-04,Mar 4 2024\n"), dates="dmy")
    assert frame.row(0) == (dt.date(2024, 4, 3), dt.date(2024, 3, 4), dt.date(2024, 3, 4))


def test_long_identifiers_stay_apart(column, typed):
    path = column(cells := ["9007199254740992", "9007199254740993"])
    for data in (path, lp.read(path)):
        assert list(typed(data, factors=["x"])["x"]) == cells


@pytest.mark.parametrize("spell", [str.upper, str.title])
def test_logicals(rows, write, same_fit, spell):
    same_fit(write([rows[0], rows[1], *([*row[:5], spell(row[5])] for row in rows[2:])]))


@pytest.mark.parametrize(
    "form",
    ["%d%b%Y", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%d-%b-%Y"],
)
def test_dates_that_can_be_read_one_way(rows, write, same_fit, form):
    for row in rows[1:]:
        row[4] = dt.date.fromisoformat(row[4]).strftime(form)
    same_fit(write(rows))


def test_times_are_in_utc(column, typed):
    cells = ["2024-03-01 14:30 UTC", "2024-03-01T14:30:00Z", "2024-03-01T20:00:00+05:30"]
    cells += ["2024-03-01 09:30:00-05", "2024-03-01 2:30 PM Z", "2024-03-01 12:00:00.25 AM Z"]
    expected = [dt.datetime(2024, 3, 1, 14, 30)] * 5 + [dt.datetime(2024, 3, 1, 0, 0, 0, 250_000)]
    assert list(typed(column(cells))["x"]) == expected


@pytest.mark.parametrize("year", ["2024", "24"])
def test_dates_that_can_be_read_two_ways(column, refusal, year):
    path = column([f"03/04/{year}", f"05/06/{year}"])
    message = refusal(path)
    assert f"'03/04/{year}'" in message
    assert "dates='dmy'" in message
    assert lp.read(path, dates="dmy")["x"][0] == dt.date(2024, 4, 3)
    assert lp.read(path, dates="mdy")["x"][0] == dt.date(2024, 3, 4)


@pytest.mark.parametrize("odd", ["soon", "2024-02-30", "01/31/2024", "45000"])
def test_a_stray_among_dates(column, refusal, odd):
    assert f"{odd!r} in row 3" in refusal(column(["30/01/2024", "31/01/2024", odd]))


def test_a_marker_may_outnumber_the_dates(column, refusal):
    assert "holds dates except" in refusal(column(["open"] * 9 + ["2024-01-02", "2024-01-03"]))


def test_the_real_files_agree_with_python(shared, typed):
    paths = sorted([*shared.glob("data/**/*.csv"), *shared.glob("cases/*.csv")])
    assert len(paths) > 40
    for path in paths:
        if path.stem == "stray_text_in_numbers":
            with pytest.raises(lp.LmpickError, match=r"'power'.*'\?' in rows 7 and 18"):
                typed(path)
            continue
        written = pl.read_csv(path, infer_schema=False, null_values="NA")
        source = open_source(path)
        assert list(source.names) == written.columns
        for found, cells in zip(typed(source), written, strict=True):
            if found.dtype == pl.Float64:
                assert list(found) == [cell and float(cell) for cell in cells]
            else:
                assert list(found.cast(pl.String)) == list(cells.str.strip_chars())
                assert cells.cast(pl.Float64, strict=False).count() * 2 < cells.count()


@pytest.mark.parametrize(
    ("form", "units"),
    [
        ("EUR {}", "EUR"),
        ("kr {},00", "kr"),
        ("Fr. {}.00", "Fr."),
        ("Rs. {}", "Rs."),
        ("CHF {}.-", ["CHF", ".-"]),
        ("'{}", "'"),
        ('="{}"', ['="', '"']),
    ],
)
def test_amounts_behind_a_prefix(column, refusal, form, units):
    path = column([form.format(amount) for amount in range(120, 140)])
    if form[0] in "'=":  # a spreadsheet's marks for text
        assert f"Pass units={units!r}" in refusal(path)
    else:
        assert list(lp.read(path)["x"]) == list(range(120, 140))
    assert list(lp.read(path, units=units)["x"]) == list(range(120, 140))


def test_invisible_marks_are_padding(column):
    assert list(lp.read(column(["\u200e120", "7\u200b"]))["x"]) == [120, 7]


@pytest.mark.parametrize("cell", ["27Feb2024:09:30:00", "20240227T093000", "27.02.2024 09.30"])
def test_other_spellings_of_a_moment(column, cell):
    assert list(lp.read(column([cell] * 3))["x"]) == [dt.datetime(2024, 2, 27, 9, 30)] * 3


@pytest.mark.parametrize(
    "form",
    [
        "2024-02-{} 00:00:00 CET",
        "Sun Apr {} 00:00:00 2024",
        "0 days 00:{}:40",
        "{}. März 2024",
        "2024-02-{}_0930",
        "2024-02-{}T09",
        "PT{}M",
    ],
)
def test_unread_dates_and_durations_are_no_factor(column, refusal, form):
    assert "dates or durations" in refusal(column([form.format(n) for n in (14, 21) * 9]))


@pytest.mark.parametrize("mark", ["?", "#DIV/0!", "-"])
def test_a_mark_among_logicals(column, refusal, mark):
    path = column(["True", mark, "False"])
    assert f"is logical except for the text {mark!r} in row 2" in refusal(path)
    assert list(lp.read(path, na=mark)["x"]) == [True, None, False]


def test_marks_do_not_make_a_short_scale_a_factor(column, refusal):
    assert "numeric except" in refusal(column(["1", "2", "3", "-", "n.a.", *"????"]))


def test_na_is_a_level_where_the_format_has_nulls(column, typed, tmp_path):
    frame = pl.DataFrame({"x": ["EU", "NA", None], "k": ["1", "NA", "2"]})
    frame.write_parquet(path := tmp_path / "data.parquet")
    for data in (frame, path, lp.read(path)):
        assert typed(data).rows() == [("EU", 1), ("NA", None), (None, 2)]
        for how in ("factors", "text"):
            assert list(typed(data, **{how: ["x"]})["x"]) == ["EU", "NA", None]
    path = column(["Na", "NA", "K"])
    for data in (path, lp.read(path)):
        for how in ({}, {"factors": ["x"]}, {"text": ["x"]}):
            assert list(typed(data, **how)["x"]) == ["Na", None, "K"]


@pytest.mark.filterwarnings("ignore::lmpick.LmpickWarning")
def test_the_level_na_is_predicted_from_a_text_file(write):
    frame = {"y": [1, 2, 11, 12], "g": ["EU", "EU", "NA", "NA"]}
    path = write("g,k\nNA,1\nEU,1\n,1\n")
    for formula in ("y ~ g", "y ~ factor(g)"):
        assert list(lp.fit(formula, frame).predict(path)["fit"]) == pytest.approx([11.5, 1.5, None])
    without = lp.fit("y ~ g", frame | {"g": ["EU", "EU", "AS", "AS"]})
    assert list(without.predict(path)["fit"]) == pytest.approx([None, 1.5, None])


def test_a_name_may_differ_in_case_from_one_column():
    source = open_source({"Age": [1.0], "kg": [2.0], "KG": [3.0]})
    table = source.select(["age", "Age", "KG"])
    assert next(table.parts[0].batches()).to_dicts() == [{"age": 1, "Age": 1, "KG": 3}]
    assert table.notes == ("age is read from the column Age, whose name differs only in case.",)
    with pytest.raises(lp.DataError, match="no column 'Kg'"):
        source.select(["Kg"])


@pytest.mark.parametrize(("ending", "zoned"), [("", False), ("Z", True), ("-05:00", True)])
def test_times_remember_that_they_had_a_zone(column, ending, zoned):
    path = column([f"2024-03-01T14:30:00{ending}"])
    for data in (path, lp.read(path), lp.read(path).to_pandas(), lp.read(path).to_arrow()):
        assert open_source(data).select(["x"]).columns["x"].zoned == zoned


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ factor(x)"])
def test_codes_that_are_equal_as_numbers_stay_apart(write, formula):
    frame = pl.DataFrame({"x": ["345.1", "345.10", "250.0", "250.00"] * 2, "y": range(8)})
    assert lp.fit(formula, frame).stats.rank == 4
    assert lp.fit("y ~ factor(x)", write(frame.write_csv())).stats.rank == 4


def test_a_whole_number_written_with_a_point_is_the_same_level(column, typed):
    assert list(typed(column(["1", "1.0", "2"]), factors=["x"])["x"]) == [1, 1, 2]


def test_many_whole_numbers_left_as_text(typed, notes):
    ages = [str(age) for age in range(20, 45)] * 2
    with pytest.raises(lp.DataError, match="many whole numbers as text"):
        typed({"x": ages})
    with pytest.raises(lp.DataError, match="many whole numbers as text"):
        typed({"x": [*ages[:10] * 2, None]})
    assert typed({"x": ages}, factors=["x"])["x"].n_unique() == 25
    for levels in (ages[:12] * 2, [f"0{age}" for age in ages]):
        assert "x holds whole numbers as text, so it is a factor" in notes({"x": levels})


@pytest.mark.parametrize("sep", [",", "\t"])
@pytest.mark.parametrize("answers", [["1", "1,3", "2"], ["3,1", "1,2", "2,3"], ["1,2,3", "2", "1"]])
def test_lists_of_codes_are_no_decimals(write, typed, notes, sep, answers):
    path = write([("y", "x"), *zip([1.5, 2.25, 3.5], answers, strict=True)], sep=sep)
    for data in (path, lp.read(path)):
        assert list(typed(data)["x"]) == answers
        assert "x holds lists of codes" in notes(data)


def test_lists_of_codes_among_whole_numbers_can_be_read_two_ways(column, typed):
    path = column(["1", "1,3", "2"])
    with pytest.raises(
        lp.DataError, match=r"decimals or lists of codes: '1,3'.*decimal=.*factors="
    ):
        typed(path)
    assert list(typed(path, factors=["x"])["x"]) == ["1", "1,3", "2"]
    assert list(lp.read(path, decimal=",")["x"]) == [1, 1.3, 2]


@pytest.mark.parametrize("word", ["rotary", "5more"])
def test_a_few_whole_numbers_and_a_word_are_levels(column, typed, notes, word):
    path = column(cells := [*"34568" * 4, word])
    assert list(typed(path)["x"]) == cells
    assert f"whole numbers and {word!r}, so it is a factor" in notes(path)
    for data in (column(cells[::-1]), {"x": cells[::-1], "k": range(21)}):
        assert list(typed(data)["x"]) == cells[::-1]


@pytest.mark.parametrize("word", ["missing", "Don't know", "DK", "not asked", "four", "#REF!", "x"])
def test_unless_the_word_may_mark_a_missing_value_or_an_error(column, refusal, word):
    assert "numeric except" in refusal(column([*"34568" * 4, word, "3"]))


def test_a_unit_above_a_short_scale_is_no_level(write, refusal):
    scale = [(answer, 1) for answer in "12345" * 4]
    assert "row of units" in refusal(write([("x", "k"), ("points", ""), *scale]))


def test_dates_run_together_are_numbers_with_a_note(column, notes):
    path = column(["20240131", "20240201", "NA"])
    assert list(lp.read(path)["x"]) == [20240131, 20240201, None]
    assert "x looks like dates" in notes(path) == notes(lp.read(path))


@pytest.mark.parametrize("twin", ["Oslo.", "Ｏｓｌｏ"])
def test_a_level_typed_two_ways_is_refused_unless_it_is_declared(twin):
    data = {"y": [1.0, 2, 4, 3, 6, 5], "g": ["Oslo", "Rome", twin] * 2}
    with pytest.raises(lp.DataError, match=f"width or a period, 'Oslo' and '{twin}'"):
        lp.fit("y ~ g", data)
    assert lp.fit("y ~ factor(g)", data).stats.rank == 3


@pytest.mark.parametrize("others", [1, 3, 12])
@pytest.mark.parametrize(("usual", "odd"), [("{} kg", "{} lbs"), ("${}", "{} €"), ("{}K", "{}M")])
def test_two_units_are_never_advised_to_be_taken_off(column, refusal, usual, odd, others):
    path = column([*map(usual.format, range(50, 70)), *map(odd.format, range(110, 110 + others))])
    units = [form.format("").strip() for form in (usual, odd)]
    for options in ({}, {"units": units[0]}):
        message = refusal(path, **options) if not options else refused(lp.scan(path, **options))
        assert odd.format(110) in message
        assert not any(name in message for name in ("units=", "na="))
    assert all(repr(unit) in refusal(path) for unit in units)


def refused(source):
    with pytest.raises(lp.DataError) as caught:
        source.select(["x"])
    return str(caught.value)


@pytest.mark.parametrize("others", [1, 12])
def test_a_unit_on_a_few_numbers_may_mark_the_exceptions(column, refusal, others):
    message = refusal(column([*range(50, 70), *(f"{n} lbs" for n in range(110, 110 + others))]))
    assert "in the unit of the others" in message and "units=" not in message


def test_two_units_that_are_both_taken_off_get_a_line(column, notes):
    frame = lp.read(column(["5 kg", "7 kg", "9 lb"]), units=["kg", "lb"])
    assert "as if 'kg' and 'lb' were one unit" in notes(frame)


@pytest.mark.parametrize("by_read", [False, True])
def test_a_model_remembers_its_unit(write, tmp_path, by_read):
    path = write([("y", "w"), *((2 * w + 1, f"{w} kg") for w in range(50, 70))])
    lp.fit("y ~ w", lp.read(path) if by_read else path).save(tmp_path / "model.json")
    fit = lp.load(tmp_path / "model.json")
    for count in (1, 15):
        weights = range(52, 52 + count)
        for cells in (list(weights), [f"{w} kg" for w in weights]):
            assert list(fit.predict({"w": cells})["fit"]) == pytest.approx(
                [2 * w + 1 for w in weights]
            )
        pounds = write([("w", "k"), *((f"{w} lb", 1) for w in weights)], "new.csv")
        for new in (pounds, lp.read(pounds), lp.scan(pounds, units="lb")):
            with pytest.raises(lp.DataError, match=r"numbers in 'kg'.*lb'"):
                fit.predict(new)


@pytest.mark.parametrize("odd", ["about {}", "ca. {}", ">{}"])
def test_rough_measurements_are_no_codes(column, refusal, odd):
    cells = [*range(1200, 1240), *map(odd.format, range(1300, 1312))]
    assert "numeric except" in refusal(column(cells))
    assert "na=" not in refusal(column([*range(1200, 1240), ">1300"]))


def test_times_with_and_without_an_offset_do_not_mix(column, refusal, tmp_path):
    path = column(["2024-03-01 14:30+09:00", "2024-03-02 14:30", "2024-03-03 14:30+09:00"])
    assert "times without one: '2024-03-02 14:30' in row 2" in refusal(path)
    local = pl.DataFrame({"x": [dt.datetime(2024, 3, 1, 14, 30)]})
    local.write_parquet(tmp_path / "a.parquet")
    local.select(pl.all().dt.replace_time_zone("Asia/Tokyo")).write_parquet(tmp_path / "b.parquet")
    assert "has a time zone in" in refusal(tmp_path / "*.parquet")


def test_na_as_a_level_of_a_text_file(column, typed, notes):
    path = column(cells := ["EU", "NA", "APAC", "EU", ""])
    assert "pass keep_na='x' (--keep-na 'x')" in notes(path)
    for data in (lp.read(path, keep_na="x"), lp.scan(path, keep_na="x")):
        assert (list(typed(data)["x"]), notes(data)) == ([*cells[:4], None], "")
    fit = lp.fit("k ~ 0 + x", path, factors={"x": ["NA"]})
    assert list(fit.coefficients()["term"]) == ["xNA", "xAPAC", "xEU"]
    assert notes(column(["F", "NA", "M"])) == ""
    with pytest.raises(lp.OptionError, match="keep_na names 'z'"):
        lp.read(path, keep_na="z")


def test_a_mark_in_a_frame_is_settled_as_in_a_file(typed, tmp_path):
    frame = pl.DataFrame({"x": ["1", "2", "?", "3"]})
    frame.write_parquet(path := tmp_path / "data.parquet")
    for data in (lp.read(frame, na="?"), lp.read(path, na="?"), lp.scan(path, na="?")):
        assert list(typed(data)["x"]) == [1, 2, None, 3]
