"""A model's own columns, set apart from the data that they came in."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from lmpick.errors import DataError
from lmpick.sources.base import Column, Part, Table, TextColumns


@dataclass(frozen=True)
class FramePart:
    frame: pl.DataFrame

    def batches(self) -> Iterator[pl.DataFrame]:
        yield self.frame


@dataclass(frozen=True)
class _Chosen:
    part: Part
    names: tuple[str, ...]
    text: tuple[str, ...]

    def batches(self) -> Iterator[pl.DataFrame]:
        for batch in self.part.batches():
            yield batch[list(self.names)].cast(dict.fromkeys(self.text, pl.String))


@dataclass(frozen=True)
class Snapshot:
    """A `Source` of columns that are already typed."""

    name: str
    columns: dict[str, Column]
    parts: tuple[Part, ...]  # none, if the rows were left behind
    files: tuple[Path, ...] = ()
    index: Any = None  # pandas', or where that was left behind, the number of its rows
    row_names: str | None = None
    in_memory: bool = True
    index_names: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.columns)

    @cached_property
    def pandas_index(self) -> Any:
        if not isinstance(self.index, int):
            return self.index
        import pandas as pd

        # As text, so that pandas cannot align them with the wrong rows of the original frame.
        return pd.RangeIndex(1, self.index + 1, name="row").astype(str)

    def select(
        self, names: Sequence[str], *, factors: Collection[str] = (), text: TextColumns = ()
    ) -> Table:
        if not self.parts:
            raise DataError("That needs the rows, and this result was pickled without them.")
        if absent := [name for name in names if name not in self.columns]:
            raise DataError(f"There is no column '{absent[0]}' in {self.name}.")
        columns = {name: Column("text") if name in text else self.columns[name] for name in names}
        as_text = tuple(name for name in names if name in text)
        return Table(columns, tuple(_Chosen(part, tuple(names), as_text) for part in self.parts))

    def __getstate__(self) -> dict[str, Any]:
        return vars(replace(self))
