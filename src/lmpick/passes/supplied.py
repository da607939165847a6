"""Values that came beside the data, one for each row: an array of weights, or a mask."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lmpick.errors import DataError, OptionError, counted
from lmpick.passes.rows import height_of
from lmpick.passes.workers import Workers
from lmpick.sources import open_source
from lmpick.sources.base import Column, Kind, Part, Source, Table, TextColumns


@dataclass(frozen=True, eq=False)
class _Joined:
    part: Part
    beside: pl.DataFrame

    def batches(self) -> Iterator[pl.DataFrame]:
        before = 0
        for batch in self.part.batches():
            yield batch.hstack(self.beside.slice(before, len(batch)))
            before += len(batch)


@dataclass(frozen=True, eq=False)
class Supplemented:
    """A `Source` with one more column, which is held in memory."""

    inner: Source
    values: pl.Series
    kind: Kind
    workers: Workers
    _heights: dict[tuple[str, ...], list[int]] = field(default_factory=dict, repr=False)

    @property
    def name(self) -> str:
        return self.inner.name

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.inner.names, self.values.name)

    @property
    def row_names(self) -> str | None:
        return self.inner.row_names

    @property
    def index_names(self) -> tuple[str, ...]:
        return self.inner.index_names

    @property
    def files(self) -> tuple[Path, ...]:
        return self.inner.files

    @property
    def in_memory(self) -> bool:
        return self.inner.in_memory

    @property
    def pandas_index(self) -> Any:
        return self.inner.pandas_index

    def select(
        self, names: Sequence[str], *, factors: Collection[str] = (), text: TextColumns = ()
    ) -> Table:
        own = self.values.name
        others = tuple(name for name in names if name != own)
        if own not in names:
            return self.inner.select(others, factors=factors, text=text)
        if not others:  # one column must carry the rows
            first = self.inner.names[:1]
            table = replace(self.inner.select(first, text=first), columns={})
        else:
            table = self.inner.select(others, factors=factors, text=text)
        if others not in self._heights:
            self._heights[others] = list(self.workers.map(height_of, table.parts, "Counting rows"))
        heights = self._heights[others]
        if sum(heights) != len(self.values):
            raise OptionError(
                f"{own.strip('()')} has {counted(len(self.values), 'value')}, and {self.name} has "
                f"{counted(sum(heights), 'row')}, counting any with missing values."
            )
        beside, starts = self.values.to_frame(), accumulate(heights, initial=0)
        parts = tuple(
            _Joined(part, beside.slice(start, height))
            for part, start, height in zip(table.parts, starts, heights, strict=False)
        )
        return Table(table.columns | {own: Column(self.kind)}, parts, table.notes)


def supplemented(source: Source, name: str, given: Any, kind: Kind, workers: Workers) -> Source:
    """`name` is the option's, in brackets, as R's model frames have it."""
    option, wanted = name.strip("()"), "True or False" if kind == "logical" else "a number"
    refusal = OptionError(f"{option} is an expression as text, or {wanted} for each row.")
    if not hasattr(given, "__len__") or isinstance(given, dict | set) or np.ndim(given) != 1:
        raise refusal
    if name in source.names:
        raise OptionError(f"{source.name} has a column called {name}. Rename it first.")
    index, own = source.pandas_index, getattr(given, "index", None)
    if index is not None and hasattr(own, "equals") and not index.equals(own):
        raise OptionError(f"{option} has another index than the data. Reindex it first.")
    try:
        table = open_source({name: given}).select([name])
    except DataError:
        raise refusal from None
    if table.columns[name].kind not in (kind, "logical"):
        raise refusal
    pieces = [batch[name] for part in table.parts for batch in part.batches()]
    values = pl.concat(pieces) if pieces else pl.Series(name, dtype=pl.Float64)
    values = values.gather(np.arange(len(values)))  # a copy, which later edits cannot reach
    return Supplemented(source, values, table.columns[name].kind, workers)


def unsupplemented(source: Source) -> Source:
    return unsupplemented(source.inner) if isinstance(source, Supplemented) else source
