"""Text files and sheets as stores. One pass checks their rows and finds the plain numbers."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from lmpick.arrays import Ints
from lmpick.errors import DataError, counted
from lmpick.sources.conversions import Provenance
from lmpick.sources.formats.text import TextSpan
from lmpick.sources.formats.workbooks import read_workbook
from lmpick.sources.layout.rows import FOOTER_ROWS, RowReport, check_report
from lmpick.sources.layout.separators import find_dialect, may_lack_corner
from lmpick.sources.layout.stacked import check_one_table
from lmpick.sources.layout.table import HEAD_ROWS, TableLayout, find_layout
from lmpick.sources.numbers import plain_numbers
from lmpick.sources.options import ReadOptions
from lmpick.sources.paths import File
from lmpick.sources.stores import FLOAT, Piece, Run, cut, memory_pieces


@dataclass(eq=False)
class FirstPass:
    """What is found in one span, whose rows are numbered from its own start."""

    rows: int = 0
    has_empty_rows: bool = False
    report: RowReport | None = None
    worded: set[int] = field(default_factory=set)  # places that hold more than plain numbers
    kept: list[dict[int, pl.Series]] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class GridPiece:
    """The rows of data in one span. A table's columns are called by their places."""

    span: TextSpan
    layout: TableLayout
    options: ReadOptions
    places: list[int]
    numbers: set[int]  # the places to read as doubles
    ends: tuple[bool, bool]  # whether the span is the first, and whether it is the last
    batch_rows: int = 0
    has_empty_rows: bool = True  # it takes all the columns to tell them
    keeps: bool = False

    def batches(self) -> Iterator[list[pl.Series]]:
        mark = self.span.dialect.decimal
        for table in self._tables(FirstPass()):
            columns = {at: table[str(at)] for at in self.places}
            columns |= {
                at: plain_numbers(columns[at], self.options, mark)[0] for at in self.numbers
            }
            for start in range(0, len(table), self.batch_rows):
                yield [cells.slice(start, self.batch_rows) for cells in columns.values()]

    def first_pass(self) -> FirstPass:
        found, amounts = FirstPass(), {self.layout.places[name] for name in self.layout.amounts}
        for table in self._tables(found):
            columns = {at: table[str(at)] for at in self.places}
            for at in amounts - found.worded:
                mark = self.span.dialect.decimal if at in self.numbers else ""
                numbers, plain = plain_numbers(columns[at], self.options, mark)
                columns[at] = numbers if plain else columns[at]
                found.worded.update(() if plain else [at])
            report = RowReport.of(table, columns, self.layout, self.options)
            found.report = found.report.followed_by(report, 0) if found.report else report
            found.kept += [columns] if self.keeps else []
        return found

    def _tables(self, count: FirstPass) -> Iterator[pl.DataFrame]:
        layout, (is_first, is_last), held = self.layout, self.ends, None
        all_places = [*layout.places.values(), *range(layout.named_fields, layout.fields)]
        places = all_places if self.has_empty_rows else self.places
        footer = (self.options.skip_footer or 0) if is_last else 0
        for grid in self.span.grids(layout.fields, places, self.numbers):
            if self.has_empty_rows and not layout.lone and len(filled := _filled(grid)) < len(grid):
                grid, count.has_empty_rows = grid[filled], True
            grid = grid.hstack([pl.Series("row", np.arange(len(grid)) + count.rows + 1)])
            count.rows += len(grid)
            if is_first and self.options.drop_rows:
                grid = grid.filter(~grid["row"].is_in(self.options.drop_rows))
            grid = grid if held is None else pl.concat([held, grid], how="vertical_relaxed")
            end = int(_filled(grid).max(initial=-1)) + 1 if layout.lone else len(grid)
            end = max(end - footer, 0)
            held = grid[end:] if end < len(grid) else None
            yield grid[:end]


@dataclass(frozen=True, eq=False)
class GridStore:
    spans: Sequence[TextSpan]
    layout: TableLayout
    provenance: Provenance
    options: ReadOptions
    size: float  # bytes that the rows would take in memory; 0 if they are there already
    keeps: bool = False
    is_sheet: bool = False
    _empty_rows: list[bool] = field(default_factory=list, init=False)  # by span, once checked
    _numbers: set[str] = field(default_factory=set, init=False)
    _kept: dict[str, pl.Series] = field(default_factory=dict, init=False)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.layout.places)

    def loaded(self) -> "GridStore":
        content = self.spans[0].held_content()
        return replace(self, spans=[replace(s, content=content) for s in self.spans], keeps=True)

    def dtypes(self, names: Sequence[str]) -> list[pl.DataType]:
        return [FLOAT if name in self._numbers else pl.String() for name in names]

    def pieces(
        self, names: Sequence[str], written: Collection[str], batch_rows: int | None
    ) -> list[Piece]:
        if self._kept.keys() >= set(names) and self._numbers.isdisjoint(written):
            return memory_pieces({name: self._kept[name] for name in names}, batch_rows)
        pieces = self._pieces(names, self._numbers.intersection(names).difference(written))
        batch = cut(0, len(names), batch_rows)[1]
        pairs = zip(pieces, self._empty_rows, strict=True)
        return [replace(piece, batch_rows=batch, has_empty_rows=empty) for piece, empty in pairs]

    def unchecked(self) -> list[GridPiece]:
        """The pieces for the first pass, unless it has been made."""
        doubts_points = self.options.decimal_mark == "," or self.provenance.points_may_group
        numbers = () if doubts_points else self.layout.amounts
        if self.spans[0].dialect.decimal == ",":
            numbers = self.layout.with_commas
        return [] if self._empty_rows else self._pieces(self.names, numbers)

    def accept(self, passes: Sequence[FirstPass]) -> None:
        """Take in what the first pass has found, or refuse the rows."""
        rows, report, places = 0, None, self.layout.places
        for found in passes:
            if found.report:
                report = report.followed_by(found.report, rows) if report else found.report
            rows += found.rows
        if report:
            table = rows, self.layout, self.spans[0].name, self.options
            if report.headers and self.options.skip_footer != 0:
                check_one_table(self._records(), report.headers, *table)
            check_report(report, *table)
        worded = set().union(*(found.worded for found in passes))
        self._numbers.update(name for name in self.layout.amounts if places[name] not in worded)
        for name, at in places.items():
            blocks = [block[at] for found in passes for block in found.kept]
            # Numbers that a later word shows to be text are read again, as they were written.
            all_text = all(b.dtype == pl.String for b in blocks) and not self.options.skip_footer
            if blocks and (all_text or at not in worded):
                self._kept[name] = pl.concat(blocks, rechunk=False)
        self._empty_rows.extend(found.has_empty_rows for found in passes)

    def _records(self) -> Iterator[tuple[list[str], int]]:
        """The rows below the names, each with the `skip` that would make it the header."""
        text, lines = replace(self.spans[0], stop=None), 0
        above = (self.options.skip or 0) + self.layout.above
        for at, (cells, end) in enumerate(text.records()):
            yield cells, above + at if self.is_sheet else text.skip + lines
            lines = end

    def _pieces(self, names: Sequence[str], numbers: Collection[str]) -> list[GridPiece]:
        places, last = self.layout.places, len(self.spans) - 1
        chosen = [places[name] for name in names], {places[name] for name in numbers}
        return [
            GridPiece(
                span, self.layout, self.options, *chosen, (at == 0, at == last), keeps=self.keeps
            )
            for at, span in enumerate(self.spans)
        ]


def check_rows(stores: Sequence[GridStore], run: Run) -> None:
    """The first pass over these stores, with the spans of all of them side by side."""
    waiting = {store: pieces for store in stores if (pieces := store.unchecked())}
    if every := [piece for pieces in waiting.values() for piece in pieces]:
        passes = iter(list(run(GridPiece.first_pass, every, "Checking rows, parts")))
        for store, pieces in waiting.items():
            store.accept([next(passes) for _ in pieces])


def open_text(content: File | bytes, name: str, options: ReadOptions) -> GridStore:
    text = TextSpan(content, name, options.encoding or "utf-8", skip=options.skip or 0)
    text = text if options.encoding else text.with_encoding()
    head = text.head(2 * HEAD_ROWS)
    text = replace(text, dialect=find_dialect(head, options))
    text, layout = _below_header(
        text, options, lacks_corner=may_lack_corner(head, text.dialect.sep)
    )
    guessed = "1252" in text.encoding and not options.encoding
    provenance = Provenance(
        marks=layout.marks,
        sep=text.dialect.sep,
        guessed_encoding=guessed,
        notes=layout.notes,
        column_notes=layout.column_notes,
        passed_over=layout.passed_over,
    )
    if provenance.decimal_commas and options.decimal_mark != ".":
        text = replace(text, dialect=replace(text.dialect, decimal=","))
    # Rows far from either end can be left out only by one reader that counts them all.
    counts_all = layout.lone or max([*options.drop_rows, options.skip_footer or 0]) > FOOTER_ROWS
    spans = [text] if counts_all else text.cut(layout.fields)
    height = text.size * head.count("\n") / len(head)
    return GridStore(spans, layout, provenance, options, height * layout.row_bytes)


def open_sheet(file: File, options: ReadOptions) -> GridStore:
    text, sheet, hidden = read_workbook(file, options)
    text, layout = _below_header(text, options, is_sheet=True)
    if not layout.has_rows:
        raise DataError(f"{text.name} has no rows of data.")
    notes = (f"The rows are from the sheet {sheet!r}.", *layout.notes)
    if count := sum(row >= layout.above for row in hidden):
        notes += (f"The sheet has {counted(count, 'hidden row')}, read like the others.",)
    # True numbers have points, whatever those typed as text may have.
    provenance = Provenance(
        marks=layout.marks.replace(",", ""),
        notes=notes,
        column_notes=layout.column_notes,
        passed_over=layout.passed_over,
    )
    return GridStore([text], layout, provenance, options, 0, is_sheet=True)


def _below_header(
    text: TextSpan, options: ReadOptions, *, lacks_corner: bool = False, is_sheet: bool = False
) -> tuple[TextSpan, TableLayout]:
    rows, lines = text.first_rows(HEAD_ROWS)
    skips = range(len(rows)) if is_sheet else lines  # a cell may hold several lines
    layout = find_layout(rows, skips, text.name, options, lacks_corner=lacks_corner)
    return replace(text, skip=text.skip + lines[layout.above]), layout


def _filled(grid: pl.DataFrame) -> Ints:
    """The places of the rows that hold anything. A block with doubles has no others."""
    empty = np.arange(0 if FLOAT in grid.dtypes else len(grid))
    for cells in grid.iter_columns():
        if len(empty) and cells.dtype == pl.String:
            empty = empty[(cells.gather(empty).str.strip_chars() == "").to_numpy()]
    return np.delete(np.arange(len(grid)), empty)
