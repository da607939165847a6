"""Each row's time, from a column of dates, numbers or periods, and the search for such a column."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from lmpick.arrays import Floats
from lmpick.design.design import Block, Design
from lmpick.errors import DataError
from lmpick.passes.dataset import check_column
from lmpick.passes.rows import Rows
from lmpick.sources.base import Source
from lmpick.sources.dates import date_fields
from lmpick.sources.periods import are_periods, fractional_years

CELLS_JUDGED = 50  # of each column, to tell whether it may hold dates


@dataclass(frozen=True)
class Timeline:
    """Where the times are: in the column `name`, or else `given` for every row."""

    name: str
    given: pl.Series | None = None

    def as_read(self, block: Block) -> pl.Series:
        """For every row of the block's batch, usable or not."""
        assert block.batch is not None
        if self.given is not None:
            return self.given.slice(block.read_before, len(block.batch))
        column = block.batch[self.name]
        return _from_text(column) if column.dtype == pl.String else column

    def of_batch(self, block: Block) -> Floats:
        """Numbers in the order of the times, and NaN for a missing one."""
        times = self.as_read(block)
        times = times.cast(pl.Datetime("us")) if times.dtype == pl.Date else times  # as from text
        return times.to_physical().cast(pl.Float64).to_numpy()

    def of(self, block: Block) -> Floats:
        """The same for the usable rows."""
        return self.of_batch(block)[block.rows - block.read_before]


def timed(rows: Rows, design: Design, name: str) -> tuple[Rows, Timeline]:
    """The same rows with their times read too."""
    source = rows.source
    check_column(source, name, "order")
    if name in rows.columns:
        return rows, Timeline(name)
    parts = source.select([name]).parts  # refuses dates that can be read two ways
    if source.in_memory:  # parsing text anew in each pass would take longer than all the rest
        column = pl.concat(batch[name] for part in parts for batch in part.batches())
        return rows, Timeline(name, _from_text(column) if column.dtype == pl.String else column)
    return rows.carrying(design, name), Timeline(name)


def date_columns(rows: Rows) -> Iterator[str]:
    """Those of the data, whether or not the model uses them."""
    source = rows.source
    kinds = {name: column.kind for name, column in rows.columns.items()}
    unknown = [name for name in source.names if kinds.get(name, "text") == "text"]
    yield from (name for name, kind in kinds.items() if kind in ("date", "datetime"))
    for cells in _first_cells(source, unknown):
        dated = cells.str.contains(r"[0-9]{4}").any() and date_fields(cells)["first"].count()
        if dated or are_periods(cells):
            yield cells.name


def _first_cells(source: Source, names: Sequence[str]) -> list[pl.Series]:
    """As text, leaving out any column that cannot be read."""
    try:
        parts = source.select(names, text=names).parts if names else ()
        first = next((batch for part in parts for batch in part.batches()), pl.DataFrame())
    except DataError:
        half = len(names) // 2
        halves = [names[:half], names[half:]] if half else []
        return [cells for some in halves for cells in _first_cells(source, some)]
    return [column.drop_nulls().head(CELLS_JUDGED) for column in first]


def _from_text(cells: pl.Series) -> pl.Series:
    """Dates that are read as levels have their standard spelling. A period is a fractional year."""
    if are_periods(cells):
        return fractional_years(cells)
    times = cells.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)
    if times.null_count() > cells.null_count():
        clocked = cells.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
        times = times.fill_null(clocked)
    if len(unread := cells.filter(times.is_null()).drop_nulls()):
        raise DataError(
            f"{cells.name} holds text such as {unread[0][:40]!r}, which has no order in time. "
            "order takes dates, numbers, or periods such as 2024-03, Mar 2024 and 2024Q1."
        )
    return times
