"""Where the table lies in a grid of text cells, for delimited files and sheets alike.

In a grid, "" is an empty cell and null is a cell past the end of its line.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from lmpick.arrays import Ints
from lmpick.errors import DataError, counted, rows_named
from lmpick.sources.footers import FOOTER_ROWS, Footer
from lmpick.sources.headers import Row, header_row
from lmpick.sources.names import distinct_names
from lmpick.sources.numbers import decimal_mark_shown
from lmpick.sources.options import ReadOptions, option

HEAD_ROWS = 200


@dataclass(frozen=True)
class Layout:
    above: int  # rows with content above the data: titles and the header
    places: dict[str, int]  # each column's place in the grid
    fields: int  # cells in a row of data
    named_fields: int  # cells that the header covers
    has_rows: bool
    decimal: str  # the decimal mark that the first rows show, if any


def filled_rows(grid: pl.DataFrame) -> Ints:
    """The places of the rows that hold anything."""
    empty = np.arange(grid.height)
    for cells in grid.iter_columns():
        if len(empty):
            empty = empty[_is_empty(cells.gather(empty)).to_numpy()]
    return np.delete(np.arange(grid.height), empty)


def without_empty_rows(grid: pl.DataFrame) -> pl.DataFrame:
    filled = filled_rows(grid)
    return grid if len(filled) == grid.height else grid[filled]


def find_layout(
    grid: pl.DataFrame, source: str, options: ReadOptions, *, short_header: bool = False
) -> Layout:
    """`short_header` allows for R's write.table, whose header has no cell above the row names."""
    filled = filled_rows(grid)[:HEAD_ROWS]
    rows = [[cell and cell.strip() for cell in grid.row(int(line))] for line in filled]
    after_gap = (np.flatnonzero(np.diff(filled) > 1) + 1).tolist()
    if not rows:
        raise DataError(f"{source} is empty{' below the skipped lines' if options.skip else ''}.")
    at = 0 if options.skip is not None else header_row(rows, after_gap, source)
    header, data = [cell for cell in rows[at] if cell is not None], rows[at + 1 :]
    lengths = Counter(sum(cell is not None for cell in row) for row in data)
    fields = max([len(header), *lengths], key=lambda length: lengths[length])
    if any(header[fields:]):
        fields = len(header)
    elif short_header and fields == len(header) + 1 and _has_row_names(data, fields):
        header = ["", *header]
    used = [
        place
        for place, name in enumerate(header[:fields])
        if name or any(row[place] for row in data)
    ]
    written = [unicodedata.normalize("NFC", header[place]) for place in used]
    names = distinct_names(written, rename_repeats=options.rename_repeats)
    places = dict(zip(names, used, strict=True))
    shown = decimal_mark_shown(pl.Series([cell for row in data for cell in row], dtype=pl.String))
    return Layout(at + 1, places, fields, len(header), bool(data), shown)


def data_rows(
    grids: Iterable[pl.DataFrame], layout: Layout, source: str, options: ReadOptions
) -> Iterator[pl.DataFrame]:
    """The named columns of the rows of data. The last rows are held back until they are judged."""
    decimal = options.decimal_mark or layout.decimal or "."
    footer = Footer(source, decimal, options) if options.skip_footer is None else None
    keep_back = options.skip_footer or FOOTER_ROWS
    next_row = 1 - layout.above
    held = None
    for block in grids:
        grid = without_empty_rows(block)
        grid = grid.with_columns(row=pl.int_range(next_row, next_row + grid.height))
        next_row += grid.height
        grid = grid.filter((pl.col("row") > 0) & ~pl.col("row").is_in(options.drop_rows))
        held = grid if held is None else pl.concat([held, grid])
        if held.height > keep_back:
            ready, held = held[:-keep_back], held[-keep_back:]
            _check_lengths(ready, layout, source)
            table = _named(ready, layout)
            if footer:
                footer.note(table)
            yield table
    if (beyond := max(options.drop_rows, default=0)) >= max(next_row, 1):
        raise DataError(
            f"{source} has {counted(next_row - 1, 'row')} of data, so "
            f"{option('drop_rows', beyond)} names none of them."
        )
    if held is not None and held.height and not options.skip_footer:
        if footer:
            footer.check(_named(held, layout), held["row"].to_list(), next_row - 1)
        _check_lengths(held, layout, source)
        yield _named(held, layout)


def _named(grid: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    columns = grid.get_columns()
    return pl.DataFrame([columns[place].alias(name) for name, place in layout.places.items()])


def _is_empty(cells: pl.Series) -> pl.Series:
    return (cells.str.strip_chars() == "").fill_null(True)


def _has_row_names(data: Sequence[Row], fields: int) -> bool:
    firsts = [row[0] for row in data]
    return any(row[fields - 1] for row in data) and len(set(firsts)) == len(firsts)


def _check_lengths(grid: pl.DataFrame, layout: Layout, source: str) -> None:
    cells = grid.get_columns()[:-1]
    ragged = cells[layout.fields - 1].is_null()
    for beyond in cells[layout.fields : layout.fields + 1]:
        ragged |= beyond.is_not_null()
    for unnamed in cells[layout.named_fields : layout.fields]:
        ragged |= ~_is_empty(unnamed)
    if not ragged.any():
        return
    bad = grid.filter(ragged)
    *first, row = bad.row(0)
    length = sum(cell is not None for cell in first)
    expected = layout.named_fields if length == layout.fields else layout.fields
    others = f" Also ragged: {rows_named(bad['row'][1:6].to_list())}." if len(bad) > 1 else ""
    if length == layout.fields == layout.named_fields + 1:
        others += " If each row begins with its name, begin the header with a separator."
    raise DataError(
        f"{source} is ragged: row {row} has {counted(length, 'field')} where {expected} "
        f"{'is' if expected == 1 else 'are'} expected.{others} Correct it, leave it out with "
        f"{option('drop_rows', row)}, or give the separator with sep= (--sep)."
    )
