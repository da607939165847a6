"""Excel and OpenDocument workbooks: the sheet with the data, as a grid of text."""

import io
import re
import zipfile
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import polars as pl

from lmpick.errors import DataError, listing, suggestion
from lmpick.sources.failures import failing_as
from lmpick.sources.layout import HEAD_ROWS, data_rows, find_layout, without_empty_rows
from lmpick.sources.numbers import UNCALCULATED
from lmpick.sources.options import ReadOptions, option
from lmpick.sources.paths import File

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ERROR_CELL = re.compile(
    rb'<(?:\w+:)?c (?=[^>]*\bt="e")[^>]*\br="([A-Z]+)(\d+)"[^>]*(?<!/)>.*?<(?:\w+:)?v>([^<]*)<',
    re.S,
)
_FORMULA_CELL = re.compile(
    rb'<c r="([A-Z]+)(\d+)"([^>]*)><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v>([^<]*))?'
)
_ERROR_TEXTS = {"Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?"}


def read_workbook(file: File, options: ReadOptions) -> pl.DataFrame:
    import fastexcel

    with failing_as(f"{file.name} cannot be read as a workbook"):
        content = file.path.read_bytes()
        content = _with_error_texts(content) if file.path.suffix.lower() == ".ods" else content
        book = fastexcel.read_excel(content)
        sheet = _chosen_sheet(book, file.name, options.sheet)
        grid = _grid(book, sheet, content, options)[options.skip or 0 :]
    name = f"Sheet '{sheet}' of {file.name}"
    tables = list(data_rows([grid], find_layout(grid, name, options), name, options))
    if not tables:
        raise DataError(f"{name} has no rows of data.")
    return pl.concat(tables)


def _load(book: Any, sheet: str, dtype: str, rows: int | None = None) -> Any:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype, n_rows=rows)


def _chosen_sheet(book: Any, name: str, given: str | int | None) -> str:
    sheets: list[str] = book.sheet_names
    if given is not None:
        if str(given) in sheets:
            return str(given)
        if str(given).isdecimal() and 1 <= int(given) <= len(sheets):
            return sheets[int(given) - 1]
        raise DataError(f"{name} has no sheet {given!r}. {suggestion(str(given), sheets)}")
    if len(sheets) == 1:
        return sheets[0]
    ranks = {sheet: _rank(_load(book, sheet, "string", HEAD_ROWS)) for sheet in sheets}
    best = [sheet for sheet in sheets if ranks[sheet] == max(ranks.values())]
    if len(best) > 1 and any(ranks[best[0]]):
        raise DataError(
            f"{name} has several sheets with data: {listing(map(repr, best), 10)}. "
            f"Choose one, such as {option('sheet', best[0])}."
        )
    return best[0]


def _rank(sheet: Any) -> tuple[bool, bool, bool]:
    """A table with a column of numbers outranks notes, and a visible one a hidden one."""
    grid = without_empty_rows(pl.DataFrame(sheet)) if sheet.width else pl.DataFrame()
    numbers = [int(cells.str.contains(r"^\s*-?[0-9][0-9.,]*\s*$").sum()) for cells in grid]
    columns = sum(cells.count() > 1 for cells in grid)
    is_table = columns > 1 and max(numbers) >= max(2, grid.height / 3)
    return is_table, is_table and sheet.visible == "visible", grid.height > 0


def _grid(book: Any, sheet: str, content: bytes, options: ReadOptions) -> pl.DataFrame:
    loaded = _load(book, sheet, "string")
    if not loaded.width:
        return pl.DataFrame()
    # As text, fastexcel rounds numbers to nine decimals, so their values are read separately.
    pairs = zip(pl.DataFrame(loaded), pl.DataFrame(_load(book, sheet, "float")), strict=True)
    columns = [_unrounded(cells, numbers) for cells, numbers in pairs]
    for place in [place for place, cells in enumerate(columns) if _holds_durations(cells)]:
        spans = pl.DataFrame(_load(book, sheet, "duration")).to_series(place)
        columns[place] = _as_clock(spans).fill_null(columns[place])
    if options.decimal_mark == ",":
        # The option is about numbers typed as text. Only true number cells convert to Boolean.
        flags = pl.DataFrame(_load(book, sheet, "boolean"))
        columns = [
            cells.zip_with(flag.is_null(), cells.str.replace(".", ",", literal=True))
            for cells, flag in zip(columns, flags, strict=True)
        ]
    errors: dict[int, dict[int, str]] = {}
    for row, place, text in _error_cells(loaded, content):
        if row < loaded.height and 0 <= place < len(columns):
            errors.setdefault(place, {})[row] = text
    for place, texts in errors.items():
        columns[place] = columns[place].scatter(list(texts), list(texts.values()))
    return pl.DataFrame(columns).fill_null("")


def _unrounded(cells: pl.Series, numbers: pl.Series) -> pl.Series:
    rounded = (cells.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    cells = numbers.cast(pl.String).zip_with(rounded, cells)
    # A time of day or a duration comes as a moment near the start of the spreadsheet calendar.
    return cells.str.strip_suffix(" 00:00:00").str.replace(r"^1899-12-3[01] ", "")


def _holds_durations(cells: pl.Series) -> bool:
    """Past 24 hours, a duration comes as a moment in the calendar's first year."""
    early = cells.str.starts_with("1900-")
    if not early.any() or not cells.filter(early).str.contains(":", literal=True).any():
        return False
    return not cells.filter(~early).str.contains(r"^[0-9]{4}-[0-9]{2}-").any()


def _as_clock(spans: pl.Series) -> pl.Series:
    seconds = spans.dt.total_seconds()
    fields = (seconds // 3600, seconds // 60 % 60, seconds % 60)
    hours, minutes, rest = (field.cast(pl.String).str.zfill(2) for field in fields)
    return hours + ":" + minutes + ":" + rest


def _error_cells(sheet: Any, content: bytes) -> Iterator[tuple[int, int, str]]:
    """Row, place and text of cells such as #DIV/0!, which fastexcel passes off as empty."""
    if (xml := _sheet_xml(content, sheet.name)) is not None:
        first = sheet.selected_columns[0].absolute_index
        failed = _ERROR_CELL.findall(xml) if b't="e"' in xml else []
        for letters, row, text in failed + _uncalculated(xml, content):
            column = sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1]))
            yield int(row) - 1, column - 1 - first, text.decode()
    elif find_spec("pyarrow"):
        found = sheet.to_arrow_with_errors()[1]
        for error in found.errors if found else ():
            kind = error.detail.rpartition("(")[2].rstrip(")'")
            row, place = error.offset_position
            yield row, place, _ERROR_TEXTS.get(kind, f"#{kind.upper()}!")


def _uncalculated(xml: bytes, content: bytes) -> list[tuple[bytes, bytes, bytes]]:
    """Libraries save a formula with no value, or all with 0 and a request to calculate them."""
    formulas = _FORMULA_CELL.findall(xml) if b"</f>" in xml else []
    zeros = bool(formulas) and all(value == b"0" for *_, value in formulas)
    if zeros:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            zeros = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
    return [
        (letters, row, UNCALCULATED.encode())
        for letters, row, attributes, value in formulas
        if zeros or not (value or b't="str"' in attributes)
    ]


def _with_error_texts(ods: bytes) -> bytes:
    """An OpenDocument error cell has an empty value, which hides the text that it displays."""
    empty_value = b' office:string-value=""'
    with zipfile.ZipFile(io.BytesIO(ods)) as archive:
        if empty_value not in archive.read("content.xml"):
            return ods
        with zipfile.ZipFile(shown := io.BytesIO(), "w") as copy:
            for name in archive.namelist():
                copy.writestr(name, archive.read(name).replace(empty_value, b""))
    return shown.getvalue()


def _sheet_xml(content: bytes, sheet: str) -> bytes | None:
    if not content.startswith(b"PK"):
        return None
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return None
        sheets = _elements(archive.read("xl/workbook.xml"), "sheet")
        links = _elements(archive.read("xl/_rels/workbook.xml.rels"), "Relationship")
        link = next(entry["id"] for entry in sheets if entry["name"] == sheet)
        target = next(entry["Target"] for entry in links if entry["Id"] == link)
        return archive.read(target[1:] if target.startswith("/") else f"xl/{target}")


def _elements(xml: bytes, tag: str) -> list[dict[str, str]]:
    """The attributes of each element of that name, without their namespaces."""
    from xml.etree import ElementTree

    return [
        {key.rpartition("}")[2]: value for key, value in element.attrib.items()}
        for element in ElementTree.fromstring(xml).iterfind(f".//{{*}}{tag}")
    ]
