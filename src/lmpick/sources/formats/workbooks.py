"""Excel and OpenDocument workbooks: the sheet with the data."""

import csv
import datetime as dt
import io
import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from xml.etree import ElementTree

from lmpick.errors import DataError, listing, suggestion
from lmpick.sources.formats.text import TextSpan
from lmpick.sources.numbers import UNCALCULATED, is_amount
from lmpick.sources.options import ReadOptions, advised, option
from lmpick.sources.paths import File

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ROWS_RANKED = 200
_TITLES = 10  # rows, among which the names are looked for
_EPOCHS = {
    1899: dt.datetime(1899, 12, 31),
    1900: dt.datetime(1899, 12, 31),
    1904: dt.datetime(1904, 1, 1),
}
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"

Corner = tuple[int, int]  # a row and a place, from 0


@dataclass
class SheetMarkup:
    """What calamine does not report, and the sheet's XML does."""

    hidden: set[int] = field(default_factory=set)
    errors: dict[Corner, str] = field(default_factory=dict)
    merged: list[tuple[Corner, Corner]] = field(default_factory=list)


def read_workbook(file: File, options: ReadOptions) -> tuple[TextSpan, str, list[int]]:
    """The sheet as text, which then takes a text file's path; its name; and its hidden rows."""
    from python_calamine import load_workbook

    # The contents tell the format, since programs often save one under another's extension.
    with file.reading(" as a workbook"), load_workbook(io.BytesIO(file.path.read_bytes())) as book:
        name, markup = _chosen_sheet(book, file.name, options.sheet), SheetMarkup()
        is_ods = False
        if zipfile.is_zipfile(file.path):
            with zipfile.ZipFile(file.path) as archive:
                if is_ods := "content.xml" in archive.namelist():
                    markup = _ods_markup(archive, name)
                elif "xl/workbook.xml" in archive.namelist():
                    markup = _xlsx_markup(archive, name)
        sheet = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
        rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        merged = markup.merged if is_ods else sheet.merged_cell_ranges
    for (row, place), error in markup.errors.items():
        if row < len(rows) and place < len(rows[row]):
            rows[row][place] = error
    _fill_merged(rows, merged)
    decimal = options.decimal_mark or "."  # the option is about numbers that were typed as text
    rows, text = rows[(skip := options.skip or 0) :], io.StringIO()
    columns = (_texts(cells, decimal) for cells in zip(*rows, strict=True))
    csv.writer(text).writerows(zip(*columns, strict=True))
    hidden = [
        at for at, row in enumerate(rows) if at + skip in markup.hidden and any(map(str, row))
    ]
    return TextSpan(text.getvalue().encode(), f"Sheet '{name}' of {file.name}"), name, hidden


def _chosen_sheet(book: Any, name: str, given: str | int | None) -> str:
    from python_calamine import SheetVisibleEnum

    sheets: list[str] = book.sheet_names
    if given is not None:
        if str(given) in sheets:
            return str(given)
        if str(given).isdecimal() and 1 <= int(given) <= len(sheets):
            return sheets[int(given) - 1]
        raise DataError(f"{name} has no sheet {given!r}. {suggestion(str(given), sheets)}")
    if len(sheets) == 1:
        return sheets[0]
    every = [
        _Sheet.of(book, about.name, about.visible == SheetVisibleEnum.Visible)
        for about in book.sheets_metadata
    ]
    best = max(every, key=lambda sheet: sheet.rank)
    rivals = [sheet.name for sheet in every if sheet.height and sheet.rivals(best)]
    if rivals[1:]:
        longest = max((s for s in every if s.name in rivals), key=lambda sheet: sheet.height)
        raise DataError(
            f"{name} has several sheets with data: {listing(map(repr, rivals), 10)}. "
            + advised(f"Choose one, such as {option('sheet', longest.name)}.")
        )
    return best.name


@dataclass(frozen=True)
class _Sheet:
    """What its first rows show."""

    name: str
    visible: bool
    height: int
    has_numbers: bool  # it is a table with a column of them, with or without units
    has_levels: bool  # it has several columns of a few words that repeat
    headers: list[set[str]]  # the rows that could be its names

    @staticmethod
    def of(book: Any, name: str, visible: bool) -> "_Sheet":
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        rows = [[str(cell).strip() for cell in row] for row in sheet.to_python(nrows=_ROWS_RANKED)]
        rows = list(filter(any, rows))
        columns = [list(filter(None, cells)) for cells in zip(*rows, strict=True)]
        columns = [cells for cells in columns if cells[1:]]
        numbers = max((sum(map(is_amount, cells)) for cells in columns), default=0)
        levels = sum(len(set(cells)) * 4 <= len(cells) for cells in columns)
        words = ({c.casefold() for c in row if c and not is_amount(c)} for row in rows[:_TITLES])
        return _Sheet(
            name,
            visible,
            sheet.height if rows else 0,
            len(columns) > 1 and numbers >= max(2, len(rows) / 3),
            levels > 1,
            [row for row in words if len(row) > 1],
        )

    @property
    def rank(self) -> tuple[bool, ...]:
        """A table with numbers outranks notes, and a visible one a hidden one."""
        return self.has_numbers, self.has_numbers and self.visible, self.height > 0

    def rivals(self, best: "_Sheet") -> bool:
        """Whether this one may be the sheet that is meant, however the two rank."""
        longer = self.height > best.height
        names = max(best.headers, key=len, default=set())
        alike = any(
            len(names & row) * 2 > max(min(len(names), len(row)), 2) for row in self.headers
        )
        if self.visible:
            return self.rank == best.rank or alike or (longer and self.has_levels)
        return self.rank == best.rank or (longer and alike)


def _fill_merged(rows: list[list[Any]], merged: list[tuple[Corner, Corner]]) -> None:
    """A merged range holds its value in every cell, unless it is a title or a wide column."""
    used = {at for at, cells in enumerate(zip(*rows, strict=True)) if cells.count("") < len(cells)}
    for (top, left), (bottom, right) in sorted(merged, reverse=True):
        if top >= len(rows) or (left < right and len(rows[top]) - rows[top].count("") < 2):
            continue
        for row in rows[top : bottom + 1] if left in used else ():
            if row is not rows[top] and row[left] != "":
                break  # pandas writes OpenDocument ranges that reach too far
            for place in used.intersection(range(left, right + 1)):
                row[place] = rows[top][left] if row[place] == "" else row[place]


def _texts(cells: Sequence[Any], decimal: str) -> list[str]:
    """Past 24 hours, a time of day comes as a moment in the calendar's first month."""
    days = [cell for cell in cells if isinstance(cell, dt.date)]
    early = all(day.year in _EPOCHS and day.month in (1, 12) for day in days)
    spans = days and early and any(isinstance(cell, dt.time | dt.datetime) for cell in cells)

    def text(cell: Any) -> str:
        if isinstance(cell, float):
            return repr(cell).removesuffix(".0").replace(".", decimal)
        if spans and isinstance(cell, dt.date):
            cell = dt.datetime(*cell.timetuple()[:6]) - _EPOCHS[cell.year]
        if isinstance(cell, dt.timedelta):
            minutes, seconds = divmod(round(abs(cell).total_seconds()), 60)
            return (
                f"{'-' if cell.days < 0 else ''}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
            )
        if isinstance(cell, bool):
            return str(cell).lower()
        written = str(getattr(cell, "value", cell))  # an error cell has its text as its value
        return written.removesuffix(" 00:00:00")

    return list(map(text, cells))


def _xlsx_markup(archive: zipfile.ZipFile, name: str) -> SheetMarkup:
    """Libraries save a formula with no value, or all with 0 and a request to calculate them."""
    book, links = (
        ElementTree.fromstring(archive.read(f"xl/{part}"))
        for part in ("workbook.xml", "_rels/workbook.xml.rels")
    )
    entry = next(sheet for sheet in book.iterfind(".//{*}sheet") if sheet.get("name") == name)
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    part, found = target[1:] if target.startswith("/") else f"xl/{target}", SheetMarkup()
    if not re.search(rb'hidden="[1t]|</(?:\w+:)?f>', archive.read(part)):
        return found
    formulas, row = {}, -1
    for _, element in ElementTree.iterparse(archive.open(part)):
        if element.tag.endswith("}row"):
            row = int(element.get("r", row + 2)) - 1
            if element.get("hidden") in ("1", "true"):
                found.hidden.add(row)
            for cell in element.iterfind("{*}c[@r]/{*}f/.."):
                letters = cell.attrib["r"].rstrip("0123456789")[::-1]
                place = sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters))
                formulas[row, place - 1] = cell.findtext("{*}v") or (
                    "''" if cell.get("t") == "str" else ""
                )
            element.clear()
    zeros = (
        set(formulas.values()) == {"0"} and book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
    )
    found.errors = {
        corner: UNCALCULATED for corner, value in formulas.items() if zeros or not value
    }
    return found


def _ods_markup(archive: zipfile.ZipFile, name: str) -> SheetMarkup:
    xml, found, row = archive.read("content.xml"), SheetMarkup(), 0
    if not re.search(rb'-spanned=|:visibility=|:string-value=""', xml):
        return found
    tables = ElementTree.fromstring(xml).iter(f"{_TABLE}table")
    for line in next(t for t in tables if t.get(f"{_TABLE}name") == name).iter(
        f"{_TABLE}table-row"
    ):
        place, repeats = 0, int(line.get(f"{_TABLE}number-rows-repeated", 1))
        if line.get(f"{_TABLE}visibility", "visible") != "visible":
            found.hidden.update(range(row, row + repeats))
        for cell in line:
            down, across = (
                int(cell.get(f"{_TABLE}number-{way}-spanned", 1)) or 1
                for way in ("rows", "columns")
            )
            if down * across > 1:
                found.merged.append(((row, place), (row + down - 1, place + across - 1)))
            if cell.get(f"{_OFFICE}string-value") == "":  # an error shows a text, and has no value
                found.errors[row, place] = "".join(cell.itertext())
            place += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        row += repeats
    return found
