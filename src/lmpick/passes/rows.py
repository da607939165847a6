"""The rows behind a model: the first pass that reduces them, and the later ones."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import accumulate
from operator import add
from typing import Any, TypeVar

import numpy as np
import polars as pl

from lmpick.arrays import Ints
from lmpick.design.absorption import Absorption
from lmpick.design.codec import from_json, to_json
from lmpick.design.design import Block, Design
from lmpick.design.row_counts import RowCounts
from lmpick.errors import DataError, listing
from lmpick.linalg.root import Root
from lmpick.linalg.triangle import Triangle
from lmpick.merging import merged
from lmpick.passes.snapshot import Snapshot
from lmpick.passes.workers import Workers
from lmpick.sources.base import Column, Part, Source, Table
from lmpick.tables import rows_indexed

Result = TypeVar("Result")

BLOCK_CELLS = 2**20
CHANGED = "The data have changed since the model was fitted. Fit it again."


@dataclass(frozen=True)
class PlacedPart:
    """A part whose place among all rows is known."""

    part: Part
    read_before: int
    used_before: int
    used: int

    def batches(self) -> Iterator[pl.DataFrame]:
        return self.part.batches()

    def blocks(self, design: Design, *, dense: bool = True) -> Iterator[Block]:
        """One for each batch, even if it has no usable row."""
        read, used = self.read_before, self.used_before
        for batch in slices(self.part, design, dense=dense):
            block, row_counts = design.encode(batch)
            yield _placed_block(block, batch, read, used)
            read, used = read + row_counts.read, used + row_counts.used
        if used != self.used_before + self.used:
            raise DataError(CHANGED)


@dataclass(frozen=True)
class _Encoded:
    """A part whose batches are the blocks of a design."""

    part: PlacedPart
    portable: "Portable"
    dense: bool

    def batches(self) -> Iterator[Block]:
        return filter(len, self.part.blocks(self.portable.design, dense=self.dense))


@dataclass(frozen=True)
class Rows:
    """A source as one model sees it. Any submodel's design can be run over it."""

    source: Source
    columns: dict[str, Column]  # those that the parts hold
    parts: tuple[PlacedPart, ...]
    row_counts: RowCounts
    workers: Workers
    label: str | None
    notes: tuple[str, ...] = ()  # what reading left out or decided
    label_given: bool = False  # by the user
    numbered: bool = False  # a pandas index does not name the rows
    at_hand: tuple[Design, list[Block]] | None = None  # its blocks, for the rest of one call

    def total(
        self, design: Design, work: Callable[[Block], Result], doing: str, *, dense: bool = True
    ) -> Result:
        """The results of all blocks, merged in order by `+`. `work` must pickle.

        Work that is not `dense` never writes a block's dummies out, and gets larger blocks.
        """
        if self.at_hand is not None and self.at_hand[0] is design and not dense:
            return reduce(add, self.workers.map(work, self.at_hand[1], doing, design.width))
        found = self.workers.total(work, self._encoded(design, dense), doing, design.width)
        assert found is not None  # a model has rows
        return found

    def blocks(self, design: Design, dense: bool = True) -> Iterator[Block]:
        return (block for part in self._encoded(design, dense) for block in part.batches())

    def carrying(self, design: Design, *names: str) -> "Rows":
        """The same rows, whose blocks also have these columns of the data."""
        if not (extra := set(names) - self.columns.keys()):
            return self
        wanted = [*self.columns, *sorted(extra)]
        factors = design.factor_columns | (set(wanted) - design.schema.columns.keys())
        factors |= {name for name, column in self.columns.items() if column.kind == "text"}
        table = self.source.select(wanted, factors=factors)
        job = partial(_row_counts_of, Portable(design))
        placed, row_counts = _placed(
            table.parts, self.workers.map(job, table.parts, "Counting rows")
        )
        if row_counts.used != self.row_counts.used:
            raise DataError(CHANGED)
        return replace(self, columns=table.columns, parts=placed)

    @property
    def anonymous(self) -> "Rows":
        """For what goes to other people: named by number, unless the user gave a label."""
        return self if self.label_given else replace(self, label=None, numbered=True)

    def __getstate__(self) -> dict[str, Any]:
        """The user's whole table never enters a pickle. To keep some rows, see `discreet`."""
        if not self.source.in_memory or isinstance(self.source, Snapshot):
            return vars(replace(self))
        return vars(replace(self, source=Snapshot(self.source.name, {}, ()), columns={}, parts=()))

    def _encoded(self, design: Design, dense: bool = True) -> list[_Encoded]:
        held = {label for term in design.formula.terms for label in term}
        if len(held) < len(design.formula.variables) and not self.row_counts.incomplete:
            design = design.trimmed()  # the other variables cost no row, so they need no look
        return [_Encoded(part, Portable(design), dense) for part in self.parts if part.used]

    def whole(self, design: Design, purpose: str) -> Block:
        """All usable rows at once."""
        self.require_memory(purpose)
        return Block.stacked(list(self.blocks(design)))

    def require_memory(self, purpose: str) -> None:
        require_memory(self.source, purpose)

    @property
    def by_index(self) -> bool:
        """Whether a pandas index names the rows."""
        return self.label is None and not self.numbered and self.source.pandas_index is not None

    def in_words(self, labels: Sequence[str]) -> str:
        """`rows 3 and 7`, or `the rows with index 3 and 7`."""
        if self.by_index:
            return rows_indexed(labels, len(labels))
        return f"{'row' if len(labels) == 1 else 'rows'} {listing(labels)}"

    def labels(self, rows: Ints) -> pl.Series:
        """What to call these rows: by the label column, a pandas index, or their number from 1."""
        index = None if self.numbered else self.source.pandas_index
        numbers = pl.Series(map(str, rows + 1 if index is None else index[rows]), dtype=pl.String)
        if self.label is None:
            return numbers
        order, (parts, starts) = np.argsort(rows), self._label_parts
        wanted = np.split(rows[order], np.searchsorted(rows[order], starts[1:]))
        asks = [_Picked(p, own - at) for p, own, at in zip(parts, wanted, starts, strict=True)]
        found = self.workers.map(_values, [ask for ask in asks if len(ask.rows)], "Finding labels")
        labels = pl.concat([pl.Series(self.label, dtype=pl.String), *found])
        return labels.gather(np.argsort(order)).fill_null(numbers)

    @cached_property
    def _label_parts(self) -> tuple[tuple[Part, ...], list[int]]:
        """The parts of the label column, and the rows before each."""
        assert self.label is not None
        parts = self.source.select([self.label], text=[self.label]).parts
        return parts, [0, *accumulate(self.workers.map(height_of, parts[:-1], "Counting labels"))]


@dataclass(frozen=True)
class _Picked:
    """Some rows of a part, by their sorted places in it."""

    part: Part
    rows: Ints

    def batches(self) -> Iterator[pl.DataFrame]:
        before = 0
        for batch in self.part.batches():
            low, high = np.searchsorted(self.rows, [before, before + len(batch)])
            yield batch[self.rows[low:high] - before]
            before += len(batch)
            if high == len(self.rows):
                return


def _values(part: Part) -> pl.Series:
    return pl.concat(batch.to_series() for batch in part.batches())


def height_of(part: Part) -> int:
    return sum(map(len, part.batches()))


def require_memory(source: Source, purpose: str) -> None:
    if not source.in_memory:
        raise DataError(
            f"{purpose} needs all rows in memory, and {source.name} is streamed. "
            "If it fits, load it with lp.read() first."
        )


def reduce_rows(
    design: Design, source: Source, table: Table, workers: Workers, label: str | None
) -> tuple[Triangle, Rows]:
    job = partial(_reduce_part, Portable(design))
    found = merged(workers.map(job, table.parts, "Reading parts", design.width))
    found = found or _Reduction(None, ())
    rows = _counted(source, table, workers, label, found.part_counts)
    assert found.root is not None  # there are rows, and no faults
    return _finished(found.root, design, workers), rows


def reduce_blocks(blocks: Sequence[Block], design: Design, workers: Workers) -> Triangle:
    with np.errstate(all="ignore"):
        root = reduce(add, workers.map(_root_of, blocks, "Reading parts", design.width))
    return _finished(root, design, workers)


def _root_of(block: Block) -> Root:
    with np.errstate(all="ignore"):  # overflow is reported from the merged triangle
        return replace(block, x=replace(block.x)).root()  # a copy keeps what it caches to itself


def _finished(root: Root, design: Design, workers: Workers) -> Triangle:
    with workers.blas(design.width), np.errstate(all="ignore"):
        triangle = root.triangle
    check_squares(triangle)
    return design.effects.finished(triangle) if design.effects else triangle


def encode_rows(
    design: Design, source: Source, table: Table, workers: Workers, label: str | None
) -> tuple[list[Block], Rows]:
    """In place of `reduce_rows`, for rows in memory whose blocks are wanted again."""
    blocks, part_counts, total = [], [], RowCounts()
    for part in table.parts:
        part_counts.append(RowCounts())
        for batch in slices(part, design, dense=False):
            block, row_counts = design.encode(batch)
            blocks.append(_placed_block(block, batch, total.read, total.used))
            total, part_counts[-1] = total + row_counts, part_counts[-1] + row_counts
    return list(filter(len, blocks)), _counted(source, table, workers, label, part_counts)


def check_squares(triangle: Triangle) -> None:
    if not np.abs(triangle.r).max() < 1e150:
        raise DataError("A term's values are too large to square. Rescale its columns.")


def _counted(
    source: Source,
    table: Table,
    workers: Workers,
    label: str | None,
    part_counts: Iterable[RowCounts],
) -> Rows:
    parts, row_counts = _placed(table.parts, part_counts)
    row_counts.check(source.pandas_index)
    return Rows(source, table.columns, parts, row_counts, workers, label, table.notes)


def _placed_block(block: Block, batch: pl.DataFrame, read: int, used: int) -> Block:
    return replace(block, rows=block.rows + read, used_before=used, batch=batch, read_before=read)


@dataclass(frozen=True)
class _Reduction:
    root: Root | None
    part_counts: tuple[RowCounts, ...]  # of each part

    def __add__(self, later: "_Reduction") -> "_Reduction":
        with np.errstate(all="ignore"):
            return _Reduction(merged([self.root, later.root]), self.part_counts + later.part_counts)


def _placed(
    parts: Sequence[Part], part_counts: Iterable[RowCounts]
) -> tuple[tuple[PlacedPart, ...], RowCounts]:
    total, placed = RowCounts(), []
    for part, row_counts in zip(parts, part_counts, strict=True):
        placed.append(PlacedPart(part, total.read, total.used, row_counts.used))
        total += row_counts
    return tuple(placed), total


def slices(part: Part, design: Design, *, dense: bool = True) -> Iterator[pl.DataFrame]:
    """Batches cut so that their matrices stay small: with dummies if `dense`, and else codes."""
    width = (design.width if dense else design.stored_width) + 2
    step = max(BLOCK_CELLS * (1 if dense else 4) // width, min(4 * width, 8192))
    for batch in part.batches():
        yield from batch.iter_slices(step) if len(batch) > step * 5 // 4 else [batch]


@dataclass(frozen=True)
class Portable:
    """A design that travels to other processes as its JSON values."""

    design: Design

    def __reduce__(self) -> tuple[object, ...]:
        return _arrive, (to_json(self.design), self.design.trimmed().absorption)


def _arrive(data: dict[str, object], absorption: Absorption | None) -> Portable:
    return Portable(replace(from_json(data), absorption=absorption))


def _reduce_part(portable: Portable, part: Part) -> _Reduction:
    design, root, total = portable.design, None, RowCounts()
    for batch in slices(part, design, dense=False):
        block, row_counts = design.encode(batch)
        total += row_counts
        if row_counts.used and not total.faults:
            with np.errstate(all="ignore"):
                root = merged([root, _root_of(block)])
    return _Reduction(root, (total,))


def _row_counts_of(portable: Portable, part: Part) -> RowCounts:
    design = portable.design.with_terms([])
    return sum((design.encode(batch)[1] for batch in part.batches()), RowCounts())
