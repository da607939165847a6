"""Rows as they are stored, before any column's kind is decided."""

import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import numpy as np
import polars as pl

from lmpick.arrays import Floats
from lmpick.errors import DataError
from lmpick.limits import usable_cores
from lmpick.sources.conversions import Provenance

PART_CELLS = 8_000_000
_BATCH_CELLS = 1_000_000
_VIEWED_CELLS = 4_000_000  # a batch of doubles in memory is only a view, but each column has a cost
_FEWEST_BATCH_ROWS = 2_048
_BATCHES_IN_FORCED_PART = 4
_WORDS = 1_057  # to a line of a checksum's table; an odd number, or negating all would cancel
_SEALED_ROWS = 31 * _WORDS
_THREADED_CELLS = 50_000_000  # on fewer, threads save little time and cost some

# Doubles stay in the caller's array, which may be strided, until a batch of them is needed.
Cells = pl.Series | Floats
FLOAT = pl.Float64()
# Does a job on each piece, with these words of progress, and gives the results in order.
Run = Callable[[Callable[[Any], Any], Sequence[Any], str], Iterator[Any]]


class Piece(Protocol):
    """Consecutive rows of chosen columns. It pickles."""

    def batches(self) -> Iterator[list[pl.Series]]: ...


class Store(Protocol):
    @property
    def names(self) -> tuple[str, ...]: ...

    @property
    def provenance(self) -> Provenance: ...

    def dtypes(self, names: Sequence[str]) -> list[pl.DataType]: ...

    def pieces(
        self, names: Sequence[str], written: Collection[str], batch_rows: int | None
    ) -> list[Piece]:
        """In a format without types, the numbers in `written` columns stay text."""


def cut(
    height: int, width: int, batch_rows: int | None, cells: int = _BATCH_CELLS
) -> tuple[list[range], int]:
    """The rows of each part, and the rows in a batch. No rows still make one part."""
    batch = batch_rows or max(cells // max(width, 1), _FEWEST_BATCH_ROWS)
    if not batch_rows and batch < height <= batch * 5 // 4:
        batch = height  # a short last batch would cost as much to set up as a full one
    part = batch * (_BATCHES_IN_FORCED_PART if batch_rows else PART_CELLS // cells)
    return [range(start, min(start + part, height)) for start in range(0, height or 1, part)], batch


_CALLS: list[object] = []  # in progress; a context variable would not reach their threads


@contextmanager
def one_call() -> Iterator[None]:
    """For several passes between which the caller can edit nothing. A seal is checked once."""
    _CALLS.append(call := object())
    try:
        yield
    finally:
        _CALLS.remove(call)


class Seal:
    """Checksums of arrays that are too large to copy, and that their owner could edit."""

    def __init__(self, arrays: Mapping[str, Any], height: int) -> None:
        self._arrays, starts = arrays, range(0, height, _SEALED_ROWS)
        self._unread = {start: min(_SEALED_ROWS, height - start) for start in starts}
        # By which call each run was last checked, and in which columns.
        self._checked = dict.fromkeys(starts, (_CALLS[-1:], set(arrays)))
        checksums = partial(self._checksums, arrays)
        if height * len(arrays) < _THREADED_CELLS:
            self._sums = list(map(checksums, starts))
        else:
            with ThreadPoolExecutor(usable_cores()) as pool:
                self._sums = list(pool.map(checksums, starts))

    def check(self, names: Collection[str], rows: range) -> None:
        sealed, call = {name for name in names if name in self._arrays}, _CALLS[-1:]
        for start in range(rows.start - rows.start % _SEALED_ROWS, rows.stop, _SEALED_ROWS):
            if self._unread[start] > 0:  # the first pass is part of the call that made the seal
                self._unread[start] -= min(rows.stop, start + _SEALED_ROWS) - max(rows.start, start)
                self._checked[start] = call, set(self._arrays)
                continue
            before, columns = self._checked[start]
            if call and before == call and sealed <= columns:
                continue
            for name, checksum in self._checksums(sorted(sealed), start).items():
                if checksum != self._sums[start // _SEALED_ROWS][name]:
                    raise DataError(
                        f"Column '{name}' has been edited since the model was fitted. Fit it "
                        "again, or fit a copy of the data before you edit them."
                    )
            self._checked[start] = call, sealed

    def _checksums(self, names: Collection[str], start: int) -> dict[str, int]:
        return {name: _checksum(self._arrays[name][start : start + _SEALED_ROWS]) for name in names}


def _checksum(run: Any) -> int:
    """The CRC of the margins of its words, laid out as a table. That of all takes twice as long.

    An edit goes unseen only if it cancels in every line and in every column of the table.
    """
    data = np.ascontiguousarray(run).view(np.uint8)
    whole = len(data) - len(data) % (8 * _WORDS)
    table = data[:whole].view(np.uint64).reshape(-1, _WORDS)
    return zlib.crc32(b"".join([table.sum(axis=1).data, table.sum(axis=0).data, data[whole:].data]))


@dataclass(frozen=True, eq=False)
class MemoryPiece:
    columns: dict[str, Cells]
    rows: range
    batch_rows: int
    seal: Seal | None = None

    def batches(self) -> Iterator[list[pl.Series]]:
        self._check()
        for start in range(0, len(self.rows), self.batch_rows):
            runs = _runs(self.columns, start, start + self.batch_rows).values()
            yield [run if isinstance(run, pl.Series) else pl.Series(run) for run in runs]

    def __reduce__(self) -> tuple[Any, ...]:
        self._check()
        return MemoryPiece, (self.columns, self.rows, self.batch_rows)

    def _check(self) -> None:
        if self.seal:
            self.seal.check(self.columns, self.rows)


@dataclass(frozen=True, eq=False)
class MemoryStore:
    """Columns in memory. `load` is called once for each column that is needed."""

    names: tuple[str, ...]
    load: Callable[[str], Cells]
    provenance: Provenance = field(default_factory=lambda: Provenance(typed=True))
    seal: Seal | None = None
    size: int = 0  # what loading would add
    _loaded: dict[str, Cells] = field(default_factory=dict)

    @staticmethod
    def of(columns: Mapping[str, pl.Series], provenance: Provenance) -> "MemoryStore":
        return MemoryStore(tuple(columns), columns.__getitem__, provenance)

    def loaded(self) -> "MemoryStore":
        return self

    def dtypes(self, names: Sequence[str]) -> list[pl.DataType]:
        columns = self._columns(names).values()
        return [cells.dtype if isinstance(cells, pl.Series) else FLOAT for cells in columns]

    def pieces(
        self, names: Sequence[str], written: Collection[str], batch_rows: int | None
    ) -> list[Piece]:
        return memory_pieces(self._columns(names), batch_rows, self.seal)

    def _columns(self, names: Sequence[str]) -> dict[str, Cells]:
        self._loaded.update((n, _as_series(self.load(n))) for n in names if n not in self._loaded)
        return {name: self._loaded[name] for name in names}


def _as_series(cells: Cells) -> Cells:
    """Where that copies nothing. A series is much quicker to slice than to make."""
    return pl.Series(cells) if isinstance(cells, np.ndarray) and cells.flags.c_contiguous else cells


def _runs(columns: Mapping[str, Cells], start: int, stop: int) -> dict[str, Cells]:
    """Slicing takes longer than all else that is done to a short column."""
    if not start and stop >= len(next(iter(columns.values()))):
        return dict(columns)
    return {name: cells[start:stop] for name, cells in columns.items()}


def memory_pieces(
    columns: Mapping[str, Cells], batch_rows: int | None, seal: Seal | None = None
) -> list[Piece]:
    columns = {name: _as_series(own) for name, own in columns.items()}
    copied = sum(not isinstance(c, pl.Series) or c.dtype != FLOAT for c in columns.values())
    cells = _VIEWED_CELLS if 4 * copied <= len(columns) else _BATCH_CELLS
    parts, batch = cut(len(next(iter(columns.values()))), len(columns), batch_rows, cells)
    return [
        MemoryPiece(
            _runs(columns, rows.start, rows.stop),
            rows,
            batch,
            seal,
        )
        for rows in parts
    ]
