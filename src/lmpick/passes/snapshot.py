"""A model's own columns, set apart from the data that they came in."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from lmpick.errors import DataError
from lmpick.sources.base import Column, Table, TextColumns


@dataclass(frozen=True)
class FramePart:
    frame: pl.DataFrame

    def batches(self) -> Iterator[pl.DataFrame]:
        yield self.frame


@dataclass(frozen=True)
class Snapshot:
    """A `Source` of columns that are already typed."""

    name: str
    columns: dict[str, Column]
    frame: pl.DataFrame
    files: tuple[Path, ...]
    pandas_index: Any
    row_names: str | None = None
    in_memory: bool = True
    index_names: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.columns)

    def select(
        self, names: Sequence[str], *, factors: Collection[str] = (), text: TextColumns = ()
    ) -> Table:
        if absent := [name for name in names if name not in self.columns]:
            raise DataError(f"There is no column '{absent[0]}' in {self.name}.")
        frame = self.frame[list(names)].cast({name: pl.String for name in names if name in text})
        columns = {name: Column("text") if name in text else self.columns[name] for name in names}
        return Table(columns, (FramePart(frame),))
