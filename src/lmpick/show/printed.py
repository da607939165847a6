"""A table of results, with its caption and notes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from lmpick.errors import listing
from lmpick.show.document import Element, TableView, paragraph
from lmpick.show.views.base import view

MOST_ROWS, FIRST_ROWS = 100, 20  # a longer table prints only its first rows


@dataclass(frozen=True)
class PrintedTable:
    frame: pl.DataFrame
    caption: str  # with no closing mark
    notes: Sequence[str] = ()
    null: str = "NA"  # for an undefined value; empty where a cell has no meaning
    columns: Sequence[str] | None = None  # those that print, where the frame has them

    @property
    def shown(self) -> pl.DataFrame:
        if self.columns is None:
            return self.frame
        return self.frame[[name for name in self.columns if name in self.frame.columns]]


def whole_view(table: PrintedTable) -> list[Element]:
    return [TableView(table.shown, f"{table.caption}:", table.null), paragraph(*table.notes)]


@view.register
def _(table: PrintedTable) -> list[Element]:
    frame, notes = table.frame, [*table.notes]
    if len(frame) > MOST_ROWS:
        notes.append(f"These are the first {FIRST_ROWS} of {len(frame):,} rows.")
        frame = frame.head(FIRST_ROWS)
    if others := [name for name in frame.columns if name not in table.shown.columns]:
        notes.append(f"The frame also has {listing(others, len(others))}.")
    return whole_view(replace(table, frame=frame, notes=notes))
