"""Where the table lies in a grid of text cells, for delimited files and sheets alike.

In a grid, "" is an empty cell and null is a cell past the end of its line.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from lmpick.errors import DataError, counted, rows_named
from lmpick.sources.footers import FOOTER_ROWS, Footer
from lmpick.sources.names import distinct_names
from lmpick.sources.numbers import looks_numeric
from lmpick.sources.options import ReadOptions, option

HEAD_ROWS = 200

Row = Sequence[str | None]


@dataclass(frozen=True)
class Layout:
    above: int  # rows with content above the data: titles and the header
    places: dict[str, int]  # each column's place in the grid
    fields: int  # cells in a row of data
    named_fields: int  # cells that the header covers
    has_rows: bool


def without_empty_rows(grid: pl.DataFrame) -> pl.DataFrame:
    empty = pl.int_range(grid.height, eager=True)
    for cells in grid.iter_columns():
        empty = empty.filter(_is_empty(cells.gather(empty)))
        if empty.is_empty():
            return grid
    return grid.filter(~pl.int_range(pl.len()).is_in(empty.implode()))


def find_layout(
    grid: pl.DataFrame, source: str, options: ReadOptions, *, short_header: bool = False
) -> Layout:
    """`short_header` allows for R's write.table, whose header has no cell above the row names."""
    rows = [
        [cell if cell is None else cell.strip() for cell in row]
        for row in without_empty_rows(grid).head(HEAD_ROWS).iter_rows()
    ]
    if not rows:
        raise DataError(f"{source} is empty{' below the skipped lines' if options.skip else ''}.")
    at = 0 if options.skip is not None else _header_row(rows, source)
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
    return Layout(at + 1, dict(zip(names, used, strict=True)), fields, len(header), bool(data))


def data_rows(
    grids: Iterable[pl.DataFrame], layout: Layout, source: str, options: ReadOptions
) -> Iterator[pl.DataFrame]:
    """The named columns of the rows of data. The last rows are held back until they are judged."""
    footer = Footer(source) if options.skip_footer is None else None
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


def _header_row(rows: list[list[str | None]], source: str) -> int:
    """The first row as wide as the table; if it holds values, the fullest row of words above."""
    first = min(next(place for place, cell in enumerate(row) if cell) for row in rows)
    # R leaves the first name empty, so that cell always counts.
    widths = [1 + sum(map(bool, row[first + 1 :])) for row in rows]
    ranked = sorted(widths)
    wide = next(at for at, width in enumerate(widths) if width >= ranked[len(rows) * 3 // 4])
    while _is_caption(rows[wide]) and wide + 1 < len(rows):
        wide += 1
    if not _numbers_in(rows[wide]):
        return wide + _heads_groups(rows[wide : wide + 3])
    above = [at for at in range(wide) if not (_numbers_in(rows[at]) or _is_caption(rows[at]))]
    best = max(above, key=lambda at: widths[at], default=None)
    if best is not None and widths[best] * 2 > ranked[len(rows) // 2]:
        return best
    if _names_with_numbers(rows[wide], rows[wide + 1 :]):
        return wide
    raise DataError(
        f"{source} has no row of column names above its values. Add one, or give the number of "
        f"lines above the names, such as {option('skip', 0)}."
    )


def _numbers_in(row: Row) -> list[str]:
    return [cell for cell in row if cell and looks_numeric(cell)]


def _is_caption(row: Row) -> bool:
    """`Source:` and a value, which in a narrow table is as wide as the header."""
    cells = [cell for cell in row if cell]
    return len(cells) <= 2 and cells[0].endswith(":") and not cells[-1].endswith(":")


def _heads_groups(rows: Sequence[Row]) -> bool:
    """Whether the first row repeats group names over a second row of distinct names."""
    if len(rows) < 3 or _numbers_in(rows[1]) or not _numbers_in(rows[2]):
        return False
    groups, names = ([cell for cell in row if cell] for row in rows[:2])
    return len(set(groups)) < len(groups) <= len(names) == len(set(names))


def _names_with_numbers(row: Row, below: Sequence[Row]) -> bool:
    """Numbers such as years are names if they rise, or if a word heads a numeric column."""
    for place, cell in enumerate(row):
        numeric = len(_numbers_in([other[place] for other in below[:20]])) * 2 > len(below[:20])
        if numeric and cell and cell != "NA" and not looks_numeric(cell):
            return True
    numbers = _numbers_in(row)
    if len(numbers) < 2 or not all(number.isdecimal() for number in numbers):
        return False
    years = all(1800 < int(number) < 2200 for number in numbers)
    return years or all(int(later) == int(number) + 1 for number, later in pairwise(numbers))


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
    raise DataError(
        f"{source} is ragged: row {row} has {counted(length, 'field')} where {expected} "
        f"{'is' if expected == 1 else 'are'} expected.{others} Correct it, leave it out with "
        f"{option('drop_rows', row)}, or give the separator with sep= (--sep)."
    )
