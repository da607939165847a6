"""Workbooks, Parquet, Arrow and the files of other statistics packages."""

import datetime as dt
import sys
from decimal import Decimal
from itertools import zip_longest

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
import xlsxwriter
import xlwt
from odf import opendocument
from odf.table import TableCell
from pyarrow import feather, parquet

import lmpick as lp

NOTES = [["About this file"], ["Source", "land registry"], ["Rows", 24]]


@pytest.fixture
def cells(houses):
    return [houses.columns, *map(list, houses.rows())]


@pytest.fixture
def book(tmp_path):
    def book(suffix, **sheets):
        path = tmp_path / f"book.{suffix}"
        if suffix == "xls":
            workbook, day = xlwt.Workbook(), xlwt.easyxf(num_format_str="yyyy-mm-dd")
            for name, rows in sheets.items():
                sheet = workbook.add_sheet(name)
                for at, row in enumerate(rows):
                    for place, cell in enumerate(row):
                        if cell == "#DIV/0!":
                            sheet.row(at).set_cell_error(place, cell)
                        elif cell is not None:
                            sheet.write(at, place, cell, *[day] * isinstance(cell, dt.date))
            workbook.save(path)
            return path
        with pd.ExcelWriter(path, engine="odf" if suffix == "ods" else "openpyxl") as writer:
            for name, rows in sheets.items():
                frame = pd.DataFrame(list(zip_longest(*rows)), dtype=object).T
                frame.to_excel(writer, sheet_name=name, header=False, index=False)
        return path

    return book


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods"])
def test_a_workbook_with_the_usual_habits(cells, book, same_fit, suffix):
    cells[0] = [f" {name} " for name in cells[0]]
    cells[4][1], cells[2][0] = "N/A", str(cells[2][0])
    cells[9:9] = [[]]
    table = [[], ["House prices"], [], *([None, *row] for row in cells)]
    same_fit(book(suffix, notes=NOTES, blank=[], data=table), "price ~ .")


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods"])
def test_a_workbook_keeps_every_digit(book, suffix):
    numbers = [1.234567890123e-12, 0.123456789012345, 1e21, 3]
    path = book(suffix, data=[["x", "code"], *([x, f"a{at}"] for at, x in enumerate(numbers))])
    assert list(lp.read(path)["x"]) == numbers


@pytest.mark.parametrize("suffix", ["xlsx", "xls"])
def test_error_cells_are_not_missing_values(cells, book, refusal, same_fit, suffix):
    cells[4][1] = cells[12][1] = "#DIV/0!"
    path = book(suffix, notes=NOTES, data=[[], *([None, *row] for row in cells)])
    assert "'area' is numeric except for the text '#DIV/0!' in rows 4 and 12" in refusal(path)
    same_fit(lp.read(path, na="#DIV/0!"))


def test_error_cells_as_libreoffice_writes_them(cells, book, refusal):
    cells[4][1] = "#DIV/0!"
    document = opendocument.load(path := book("ods", data=cells))
    for cell in document.getElementsByType(TableCell):
        if str(cell) == "#DIV/0!":
            cell.setAttribute("stringvalue", "")
    document.save(path)
    assert "'#DIV/0!' in row 4" in refusal(path)


def test_several_sheets_with_data(cells, book, refusal, same_fit):
    path = book("xlsx", old=cells[:9], new=cells)
    assert "several sheets with data: 'old' and 'new'" in refusal(path)
    assert "Did you mean 'new'" in refusal(path, sheet="news")
    for sheet in ("new", 2, "2"):
        same_fit(lp.read(path, sheet=sheet))


def test_a_totals_row_in_a_workbook(cells, book, refusal, same_fit):
    path = book("xlsx", data=[*cells, [1e5, 2e3, 70, "Total"]])
    assert "totals row" in refusal(path)
    same_fit(lp.read(path, skip_footer=1))


def test_a_decimal_option_leaves_true_numbers_alone(book):
    path = book("xlsx", data=[["x", "k"], [1.234, 1], ["1.234", 1], ["2,5", 1]])
    assert list(lp.read(path, decimal=",")["x"]) == [1.234, 1234, 2.5]


def test_times_in_a_workbook(tmp_path):
    workbook = openpyxl.Workbook()
    moments = [dt.datetime(2024, 1, 2), dt.datetime(2024, 1, 2, 3, 4, 5)]
    for row in [["at", "x"], *([moment, 1] for moment in moments)]:
        workbook.active.append(row)
    workbook.save(path := tmp_path / "book.xlsx")
    assert list(lp.read(path)["at"]) == moments


def test_an_empty_workbook(book, refusal):
    assert "is empty" in refusal(book("xlsx", one=[], two=[]))


@pytest.mark.parametrize("suffix", ["xlsx", "ods", "parquet", "arrow", "sav", "dta", "csv.gz"])
def test_a_damaged_file(write, refusal, suffix):
    assert f"data.{suffix}" in refusal(write("y,x\n1,2\n" * 9, f"data.{suffix}"))


@pytest.mark.parametrize(
    ("suffix", "writer"),
    [("parquet", "write_parquet"), ("feather", "write_ipc"), ("arrows", "write_ipc_stream")],
)
def test_columnar_files(houses, tmp_path, same_fit, suffix, writer):
    getattr(houses, writer)(path := tmp_path / f"data.{suffix}")
    same_fit(path)
    same_fit(lp.scan(path, batch_rows=5))


def test_an_index_that_pandas_wrote_is_no_predictor(houses, tmp_path, same_fit):
    frame = houses.to_pandas().set_axis([row**2 for row in range(24)])
    frame.assign(sold=frame["sold"].dt.date).to_parquet(path := tmp_path / "data.parquet")
    same_fit(path, "price ~ .")


def test_na_applies_to_typed_columns(tmp_path):
    pl.DataFrame({"x": [1, -99]}).write_parquet(path := tmp_path / "data.parquet")
    assert list(lp.read(path, na=-99)["x"]) == [1, None]


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels_are_levels_in_the_order_of_their_codes(tmp_path, suffix):
    frame = pd.DataFrame({"y": [1.0, 2, 4, 3, 7, 5], "dose": [1, 2, 3, 1, 2, 3]})
    labels = {"dose": {1: "low", 2: "mid", 3: "high"}}
    path = tmp_path / f"data.{suffix}"
    getattr(pyreadstat, f"write_{suffix}")(frame, str(path), variable_value_labels=labels)
    assert lp.read(path)["dose"].dtype == pl.Enum(["low", "mid", "high"])
    terms = lp.fit("y ~ dose", path).coefficients()["term"]
    assert list(terms) == ["(Intercept)", "dosemid", "dosehigh"]


def test_a_label_on_a_measurement_makes_no_factor(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"age": [*range(20, 40), 89, 99]}),
        str(path := tmp_path / "data.sav"),
        variable_value_labels={"age": {89: "89 or older", 99: "refused"}},
        missing_ranges={"age": [99]},
    )
    assert list(lp.read(path)["age"]) == [*range(20, 40), 89, None]


def test_a_sas_transport_file(houses, tmp_path, same_fit):
    frame = houses.select("price", "area", "rooms").to_pandas()
    pyreadstat.write_xport(frame, str(path := tmp_path / "data.xpt"))
    same_fit(path, "price ~ area + rooms")


def test_the_extra_is_named_when_it_is_missing(write, refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    assert "lmpick[stats-files]" in refusal(write("x", "data.sav"))


def test_a_count_with_one_label_stays_numeric(tmp_path):
    frame, path = pd.DataFrame({"kids": range(8)}), tmp_path / "data.dta"
    pyreadstat.write_dta(frame, str(path), variable_value_labels={"kids": {0: "none"}})
    assert list(lp.read(path)["kids"]) == list(range(8))


def test_a_named_index_is_the_label(houses, tmp_path, same_fit):
    frame = pd.DataFrame(houses.to_dict(as_series=False)).rename_axis("id")
    frame.sample(frac=1, random_state=1).to_parquet(path := tmp_path / "data.parquet")
    for data in (path, lp.read(path), lp.scan(path)):
        same_fit(data, "price ~ .")
    assert lp.fit("price ~ id", path).stats.n == 24


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_an_index_that_only_some_files_store(houses, tmp_path, same_fit, names):
    frame = pd.DataFrame(houses.to_dict(as_series=False))
    frame[:12].to_parquet(tmp_path / f"{names[0]}.parquet")
    frame[12:].sample(frac=1, random_state=1).to_parquet(tmp_path / f"{names[1]}.parquet")
    same_fit(tmp_path, "price ~ .")


def test_indexes_left_by_round_trips_are_no_predictors(rows, write, same_fit):
    path = write(rows)
    for _ in range(3):
        pd.read_csv(path).to_csv(path)
        for data in (path, lp.read(path), pd.read_csv(path)):
            same_fit(data, "price ~ .")


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_formulas_that_were_never_calculated(tmp_path, refusal, engine):
    frame = pd.DataFrame({"x": [1, 2, 4], "y": [3, "=A3*2", "=A4*2"]})
    frame.to_excel(path := tmp_path / "book.xlsx", engine=engine, index=False)
    assert "never calculated: '#UNCALCULATED!' in rows 2 and 3" in refusal(path)


def test_formulas_that_were_saved_with_their_values(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["x", "y"])
        for x in (0, 1):
            sheet.write(x + 1, 0, x)
            sheet.write_formula(x + 1, 1, f"=A{x + 2}*2", value=2 * x)
    assert list(lp.read(path)["y"]) == [0, 2]


def test_long_durations_are_not_dates(tmp_path, refusal):
    workbook = openpyxl.Workbook()
    for row in [["span", "x"], *([dt.timedelta(hours=n), 1] for n in (30, 48, 3000))]:
        workbook.active.append(row)
    workbook.save(path := tmp_path / "book.xlsx")
    assert "durations: '30:00:00', '48:00:00' and '3000:00:00'" in refusal(path)


@pytest.mark.parametrize("date_1904", [False, True])
def test_times_of_day_are_not_dates_in_either_calendar(tmp_path, typed, date_1904):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx", {"date_1904": date_1904}) as workbook:
        sheet, clock = workbook.add_worksheet(), workbook.add_format({"num_format": "hh:mm"})
        sheet.write_row(0, 0, ["at", "x"])
        for row, days in enumerate([0.25, 0.5, 1.25], 1):
            sheet.write(row, 0, days, clock)
            sheet.write(row, 1, 7)
    assert list(typed(path, factors=["at"])["at"]) == ["06:00:00", "12:00:00", "30:00:00"]


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_groups_that_pandas_merged(tmp_path, suffix):
    frame = pd.DataFrame({"g": list("aabbcdd"), "k": list("uvuvwuv"), "x": [1, 5, 2, 7, 3, 9, 4]})
    path, engine = tmp_path / f"book.{suffix}", "odf" if suffix == "ods" else "openpyxl"
    frame.set_index(["g", "k"]).to_excel(path, engine=engine, merge_cells=True)
    assert lp.read(path).to_dict(as_series=False) == frame.to_dict("list")


def test_merged_titles_names_and_values_in_xls(tmp_path):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("data")
    for *corners, value in [(0, 0, 0, 2, "Title"), (1, 2, 0, 0, "g"), (1, 1, 1, 2, "Size")]:
        sheet.write_merge(*corners, value)
    sheet.write_merge(3, 4, 0, 0, "a")
    for row, cells in enumerate([("x", "y"), (1, 2), (4, 3)], 2):
        sheet.write(row, 1, cells[0])
        sheet.write(row, 2, cells[1])
    workbook.save(path := tmp_path / "book.xls")
    assert lp.read(path).to_dict(as_series=False) == {"g": ["a", "a"], "x": [1, 4], "y": [2, 3]}


def test_hidden_rows_are_read_and_counted(cells, book, same_fit, notes):
    workbook = openpyxl.load_workbook(path := book("xlsx", data=cells))
    for row in (3, 4, 40):
        workbook.active.row_dimensions[row].hidden = True
    workbook.save(path)
    same_fit(path)
    assert "2 hidden rows" in notes(lp.read(path))


@pytest.mark.parametrize(("suffix", "form"), [("sav", "TIME8"), ("sav", "DTIME"), ("xpt", "TIME")])
def test_durations_past_a_day(tmp_path, typed, suffix, form):
    write = pyreadstat.write_sav if suffix == "sav" else pyreadstat.write_xport
    frame, path = pd.DataFrame({"t": [93_600, 60.5, None]}), tmp_path / f"data.{suffix}"
    write(frame.assign(x=1.0), str(path), variable_format={"t": form})
    assert list(typed(path)["t"]) == [93_600, 60.5, None]


@pytest.mark.parametrize("suffix", ["parquet", "feather"])
def test_types_that_polars_lacks(houses, tmp_path, same_fit, typed, suffix):
    table = houses.to_arrow()
    table = table.append_column("at", pa.array([0] * 24, pa.timestamp("ms", "+05:30")))
    table = table.append_column("big", pa.array([Decimal("0.1")] * 24, pa.decimal256(50, 2)))
    write = parquet.write_table if suffix == "parquet" else feather.write_feather
    write(table, path := tmp_path / f"data.{suffix}")
    same_fit(path)
    for data in (path, table):
        assert typed(data, ["at", "big"]).row(0) == (dt.datetime(1970, 1, 1), 0.1)


def test_a_type_that_pyarrow_lacks(tmp_path):
    pl.DataFrame({"x": pl.Series([7], dtype=pl.Int128)}).write_parquet(tmp_path / "data.parquet")
    assert lp.read(tmp_path / "data.parquet").item() == 7


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_feather_version_1(houses, tmp_path, same_fit):
    table = pa.table(houses.to_dict(as_series=False))
    feather.write_feather(table, path := tmp_path / "data.feather", version=1)
    same_fit(path)


@pytest.mark.parametrize("suffix", ["parquet", "feather"])
def test_the_order_of_a_pandas_categorical_is_kept(tmp_path, suffix):
    dose = pd.Categorical(["high", "low", "mid"] * 2, ["low", "mid", "high"])
    frame = pd.DataFrame({"y": [1.0, 2, 4, 3, 7, 5], "dose": dose})
    getattr(frame, f"to_{suffix}")(path := tmp_path / f"data.{suffix}")
    for data in (path, lp.scan(path)):
        assert list(lp.fit("y ~ dose", data).coefficients()["term"])[1:] == ["dosemid", "dosehigh"]


def test_a_workbook_under_another_workbooks_extension(cells, book, same_fit):
    path = book("xlsx", data=cells)
    same_fit(path.rename(path.with_suffix(".xls")))


@pytest.mark.parametrize("form", ["${}", "{} kg", "level {}"])
def test_an_example_sheet_is_not_taken_for_the_data(book, refusal, form):
    data = [["x", "y"], *([form.format(n % 7), form.format(n)] for n in range(30))]
    path = book("xlsx", Example=[["x", "y"], [1, 2], [3, 5], [4, 4]], Data=data)
    assert "'Example' and 'Data'. Choose one, such as sheet='Data'" in refusal(path)


def test_a_hidden_sheet_is_a_rival_only_if_it_has_more_of_the_rows(cells, book, refusal, notes):
    workbook = openpyxl.load_workbook(path := book("xlsx", part=cells[:9], whole=cells))
    workbook["part"].sheet_state, workbook.active = "hidden", 1
    workbook.save(path)
    assert notes(path) == "The rows are from the sheet 'whole'."
    workbook["part"].sheet_state, workbook["whole"].sheet_state = "visible", "hidden"
    workbook.active = 0
    workbook.save(path)
    assert "'part' and 'whole'" in refusal(path)


@pytest.mark.parametrize("suffix", ["sav", "dta"])
@pytest.mark.parametrize(
    ("code", "label", "read", "said"),
    [
        (-9, "Refused", None, "-9 ('Refused') read as missing"),
        (25, "Don't know", None, "read as missing"),
        (998, "Ei osaa sanoa", None, "read as missing"),
        (-1, "Filter", None, "read as missing"),
        (99, "99 or more", 99, "keeps 99 ('99 or more') as numbers"),
        (0, "Does no sport", 0, "pass na='0'"),
        (40, "Full time", 40, ""),
    ],
)
def test_labelled_codes_among_measurements(tmp_path, typed, notes, suffix, code, label, read, said):
    frame, path = (
        pd.DataFrame({"hours": [code, *range(10, 40, 2), 39]}),
        tmp_path / f"data.{suffix}",
    )
    write = getattr(pyreadstat, f"write_{suffix}")
    write(frame, str(path), variable_value_labels={"hours": {code: label}})
    for data in (path, lp.read(path)):
        assert list(typed(data)["hours"]) == [read, *range(10, 40, 2), 39]
        assert said in notes(data) if said else not notes(data)


def test_many_kinds_of_refusal_make_no_factor_of_a_count(tmp_path):
    frame, path = pd.DataFrame({"kids": [-9, -8, -7, 0, 1, 2]}), tmp_path / "data.dta"
    labels = {"kids": {-9: "Refused", -8: "Don't know", -7: "Not asked"}}
    pyreadstat.write_dta(frame, str(path), variable_value_labels=labels)
    assert list(lp.read(path)["kids"]) == [None, None, None, 0, 1, 2]
