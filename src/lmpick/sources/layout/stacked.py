"""Further headers among the rows of data: a second table, or the same one begun again."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from lmpick.errors import DataError, rows_named
from lmpick.sources.layout.headers import is_year
from lmpick.sources.layout.sums import TOTAL
from lmpick.sources.layout.table import TableLayout
from lmpick.sources.numbers import MEANS_MISSING, MISSING_WORDS, is_amount
from lmpick.sources.options import ReadOptions, advised, dropping, option

_FEWEST_ROWS = 3  # of a table that somebody might want
_MOST_TITLES = 20


def possible_headers(
    columns: Mapping[int, pl.Series], layout: TableLayout, options: ReadOptions
) -> pl.Series | None:
    """Which rows have words and no number where numbers belong, or a column's own name."""
    amounts = [columns[layout.places[name]] for name in layout.amounts]
    texts = {at: cells for at, cells in columns.items() if cells.dtype == pl.String}
    tests = [cells == layout.header[at] for at, cells in texts.items() if layout.header[at]]
    tests = [named for named in tests if named.sum() * 5 <= max(len(named), 10)]  # else a level
    if worded := [cells.str.strip_chars() for cells in amounts if cells.dtype == pl.String]:
        words = [
            cells.str.contains(r"^\p{L}")
            & ~cells.str.contains(r"^[A-Z]{3} [-\d]")
            & ~cells.str.to_lowercase().is_in(MISSING_WORDS)
            & ~cells.is_in(options.na)
            for cells in worded
        ]
        others = [
            word | ~cells.str.contains(r"\d") for word, cells in zip(words, worded, strict=True)
        ]
        others += [cells.is_null() for cells in amounts if cells.dtype != pl.String]
        tests.append(pl.select(pl.any_horizontal(words) & pl.all_horizontal(others)).to_series())
    return pl.select(pl.any_horizontal(tests)).to_series() if tests else None


@dataclass(frozen=True)
class _Line:
    row: int  # as messages count it
    skip: int  # the value of that option which makes it the header
    cells: list[str]
    after_empty: bool

    @property
    def filled(self) -> list[str]:
        return list(filter(None, self.cells))


def check_one_table(
    records: Iterable[tuple[list[str], int]],
    suspects: Collection[int],
    rows: int,
    layout: TableLayout,
    source: str,
    options: ReadOptions,
) -> None:
    """`records` are the cells of each line below the names, with the lines above it."""
    breaks = list(_breaks(_lines(records, layout, options), set(suspects), layout))
    if not breaks:
        return
    header, between = breaks[0]
    start = next(line for line in between if line is header or _ends_table(line))
    starts = [*(own.row for own, _ in breaks), rows + 1]
    lengths = [later - own for own, later in pairwise(starts)]
    longest = breaks[lengths.index(max(lengths))][0]
    choices = [f"To read the table from row {longest.row}, pass {option('skip', longest.skip)}."]
    if start.row > _FEWEST_ROWS:
        footer = option("skip_footer", rows - start.row + 1)
        choices.insert(0, f"To keep the first table, pass {footer}.")
    title = f", under the title {start.filled[0][:40]!r}" if start is not header else ""
    if not title and all(_repeats_names(own, layout) for own, _ in breaks):
        extra = [line.row for own, run in breaks for line in run if line.row >= own.row]
        drop = dropping(extra, options, layout.passed_over)
        choices.append(f"If all the rows belong together, pass {drop}.")
    raise DataError(
        f"{source} has another header in {rows_named(starts[:-1])}{title}, as if it held "
        f"{'several' if breaks[1:] else 'two'} tables. {advised(' '.join(choices))}"
    )


def _lines(
    records: Iterable[tuple[list[str], int]], layout: TableLayout, options: ReadOptions
) -> Iterator[_Line]:
    counted = [*layout.places.values(), *range(layout.named_fields, layout.fields)]
    row, after_empty = 0, False
    for written, skip in records:
        cells = [cell.strip() for cell in written] + [""] * (layout.fields - len(written))
        empty = not any(cells[at] for at in counted)
        row += layout.lone or not empty
        if not empty and row not in options.drop_rows:
            yield _Line(row, skip, cells, after_empty)
        after_empty = empty


def _breaks(
    lines: Iterable[_Line], suspects: set[int], layout: TableLayout
) -> Iterator[tuple[_Line, list[_Line]]]:
    """Each header, with all the lines between the values above it and those below."""
    between: list[_Line] = []
    below_values, last = False, max(suspects)
    for line in lines:
        header = _header_among(between, suspects, layout)
        if not _holds_values(line, layout, line.row in suspects, header is None, between):
            between = [*between[-_MOST_TITLES:], line]
            continue
        if header and below_values:
            yield header, between
        if line.row > last:
            return
        between, below_values = [], True


def _holds_values(
    line: _Line, layout: TableLayout, suspect: bool, may_be_title: bool, between: Sequence[_Line]
) -> bool:
    numbers, width = list(filter(is_amount, line.filled)), len(layout.places)
    if not numbers or len(line.filled) < min(2, width) or any(map(TOTAL.match, line.filled)):
        return False
    parted = any(one.after_empty for one in (*between, line))
    if suspect and (_repeats_names(line, layout) or (parted and all(map(is_year, numbers)))):
        return False
    return not (may_be_title and parted and len(line.filled) < width)  # as in `Year, 2023`


def _header_among(
    between: Sequence[_Line], suspects: Collection[int], layout: TableLayout
) -> _Line | None:
    likely = []
    for at, line in enumerate(between):
        names = line.filled
        if line.row not in suspects:
            continue
        if _repeats_names(line, layout):
            return line
        words = [line.cells[layout.places[name]] for name in layout.amounts]
        words = [word for word in words if word and not MEANS_MISSING.search(word)]
        parted = line.after_empty or any(map(_ends_table, between[:at]))
        if len(set(names)) == len(names) > 1 and len(words) >= (1 if parted else 2):
            likely.append(line)
    return max(likely, key=lambda line: len(line.filled), default=None)


def _repeats_names(line: _Line, layout: TableLayout) -> bool:
    named = [(line.cells[at], name) for at, name in enumerate(layout.header) if name]
    return 2 * sum(cell == name for cell, name in named) > len(named)


def _ends_table(line: _Line) -> bool:
    return line.after_empty or len(set(line.filled)) == 1 or any(map(TOTAL.match, line.filled))
