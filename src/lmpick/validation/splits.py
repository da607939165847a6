"""Which rows are held out: a function of the seed and a row's position, cluster or time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lmpick.arrays import Bools, Floats, Ints
from lmpick.design.design import Block, Design
from lmpick.errors import DataError
from lmpick.passes.dataset import check_column
from lmpick.passes.rows import PlacedPart, Rows
from lmpick.passes.times import Timeline

TRAINING = -1  # the fold of a row that is never held out
RUN = 2**14  # rows are shuffled within runs this long, so no pass needs a number for every row
BATCHES = 1024  # a test set's standard errors come from its rows, pooled into this many at most

# Each use of a seed has a stream of its own, so that none echoes a user's `default_rng(seed)`.
STREAMS = ("folds", "subsample", "bootstrap", "noise", "sphere")


def generator(seed: int, stream: str, *place: int) -> np.random.Generator:
    key = (STREAMS.index(stream), *place)
    return np.random.default_rng(np.random.SeedSequence(int(seed), spawn_key=key))


@dataclass(frozen=True)
class Clusters:
    column: str
    values: pl.Series  # as they first occur, so that renaming them changes no fold

    def of(self, column: pl.Series) -> Ints:
        """Each row's cluster by number; -1 if no usable row is in it."""
        numbers = np.arange(len(self.values))
        return column.replace_strict(
            self.values, numbers, default=-1, return_dtype=pl.Int64
        ).to_numpy()


@dataclass(frozen=True)
class TimeBlocks:
    """Consecutive spans of time. What comes before the first is never held out."""

    timeline: Timeline
    starts: Floats

    def of(self, times: Floats) -> Ints:
        """Each time's block, or TRAINING. A missing time counts as the last, so it never trains."""
        return np.searchsorted(self.starts, times, side="right") + TRAINING


@dataclass(frozen=True)
class Strata:
    """Which usable rows are events, at one bit a row. Each fold gets its share of them."""

    bits: NDArray[np.uint8]
    before: Ints  # the events before each run, and last in all

    @staticmethod
    def of(rows: Rows, design: Design) -> "Strata":
        events = np.concatenate(rows.total(design.with_terms([]), _events, "Finding events"))
        by_run = np.add.reduceat(events, range(0, len(events), RUN), dtype=np.int64)
        return Strata(np.packbits(events), np.r_[0, by_run.cumsum()])

    def ranks(self, first: int, shuffled: Ints) -> Ints:
        """For one run. All events come before all other rows, each kind in the shuffled order."""
        events = np.unpackbits(self.bits[first // 8 :][: RUN // 8], count=len(shuffled)) > 0
        order, earlier = np.argsort(shuffled), self.before[first // RUN]
        own, ranks = events[order], np.empty_like(shuffled)
        others = self.before[-1] + first - earlier + np.cumsum(~own)
        ranks[order] = np.where(own, earlier + np.cumsum(own), others) - 1
        return ranks


def _events(block: Block) -> list[Bools]:
    return [block.y > 0]


@dataclass(frozen=True)
class Split:
    """`count` rows or clusters in `folds` balanced folds, or else a test set, which is fold 0.

    With `times` each block is a fold, or together they are the test set.
    """

    count: int
    folds: int = 1
    repeats: int = 1
    seed: int = 0
    tested: int | None = None  # the size of a random test set
    mask: Bools | None = None  # a given test set, over all rows read
    clusters: Clusters | None = None
    times: TimeBlocks | None = None
    strata: Strata | None = None  # of single rows

    @property
    def batches(self) -> int:
        """How many independent groups of errors there are, for standard errors."""
        if self.times is not None:
            return len(self.times.starts)
        return self.folds if self.folds > 1 else min(self.count, BATCHES)

    def assign(self, block: Block, repeat: int) -> tuple[Ints, Ints]:
        """Each row's fold, and the group in which its error is summed."""
        if self.times is not None:
            own = self.times.of(self.times.timeline.of(block))
            return np.minimum(own, self.folds - 1), own
        if self.clusters is not None:
            own = self.clusters.of(block.column(self.clusters.column))
            ranks = self._ranks(0, self.count, repeat)[own]
        else:
            ranks = self._ranks(block.used_before, block.used_before + len(block.rows), repeat)
        if self.mask is not None:
            return np.where(self.mask[block.rows], 0, TRAINING), ranks % BATCHES
        folds = self._folds(ranks)
        return folds, folds if self.folds > 1 else ranks % BATCHES

    def trains(self, folds: Ints, fold: int) -> Bools:
        """Whether rows of these folds are among the training rows of one."""
        return np.asarray(folds != fold if self.times is None else folds < fold)

    def of_clusters(self, repeat: int) -> Ints:
        return self._folds(self._ranks(0, self.count, repeat))

    def _folds(self, ranks: Ints) -> Ints:
        if self.tested is None:
            return ranks % self.folds
        # Evenly spaced ranks give every run its share of the test set.
        return np.where(ranks * self.tested % self.count < self.tested, 0, TRAINING)

    def _ranks(self, start: int, stop: int, repeat: int) -> Ints:
        """A slice of a random permutation of all positions."""
        runs = []
        for first in range(start - start % RUN, stop, RUN):
            shuffled = generator(self.seed, "folds", repeat, first).permutation(
                min(RUN, self.count - first)
            )
            runs.append(
                first + shuffled if self.strata is None else self.strata.ranks(first, shuffled)
            )
        return np.concatenate(runs)[start % RUN :][: stop - start]


@dataclass(frozen=True)
class TrainingPart:
    """The rows of a part that train one fold. Those that the design cannot use are in no fold."""

    placed: PlacedPart
    design: Design
    split: Split
    repeat: int
    fold: int

    def batches(self) -> Iterator[pl.DataFrame]:
        split = self.split
        for block in self.placed.blocks(self.design):
            batch, read = block.batch, block.read_before
            assert batch is not None
            if split.mask is not None:
                held = split.mask[read : read + len(batch)]
            elif (times := split.times) is not None:
                held = times.of(times.timeline.of_batch(block)) >= self.fold
            elif split.clusters is not None:
                folds = np.append(split.of_clusters(self.repeat), TRAINING)
                held = folds[split.clusters.of(batch[split.clusters.column])] == self.fold
            else:
                held = np.zeros(len(batch), dtype=np.bool_)
                if len(block.rows):
                    held[block.rows - read] = split.assign(block, self.repeat)[0] == self.fold
            if not held.all():
                yield batch.filter(~held)


def grouped(folds: Ints) -> Iterator[tuple[int, Ints]]:
    """Each fold that occurs, with the positions of its rows."""
    counts = np.bincount(folds - TRAINING)
    # Narrow integers are sorted by radix, several times faster.
    order = np.argsort((folds - TRAINING).astype(np.min_scalar_type(len(counts))), kind="stable")
    ends = np.cumsum(counts)
    for index in np.flatnonzero(counts).tolist():
        yield index + TRAINING, order[ends[index] - counts[index] : ends[index]]


def by_fold(block: Block, folds: Ints) -> Iterator[tuple[int, Ints, Block]]:
    """As `grouped`, with each fold's rows. They are gathered once, which spares the cache."""
    members = dict(grouped(folds))
    gathered, start = block.subset(np.concatenate(list(members.values()))), 0
    for fold, rows in members.items():
        yield fold, rows, gathered.subset(slice(start, start + len(rows)))
        start += len(rows)


def clustered(rows: Rows, design: Design, by: str) -> tuple[Rows, Clusters]:
    """The same rows with the column `by` read too, and its values among the usable rows."""
    check_column(rows.source, by, "by")
    rows = rows.carrying(design, by)
    values = rows.total(design.with_terms([]), partial(_Values.of, by), "Finding clusters").values
    if values.has_nulls() or (values.dtype.is_float() and values.is_nan().any()):
        raise DataError(
            f"{by} has missing values in rows that the model uses, so they are in no cluster."
        )
    return rows, Clusters(by, values)


@dataclass(frozen=True)
class _Values:
    values: pl.Series

    @staticmethod
    def of(name: str, block: Block) -> "_Values":
        return _Values(block.column(name).unique(maintain_order=True))

    def __add__(self, other: "_Values") -> "_Values":
        return _Values(pl.concat([self.values, other.values]).unique(maintain_order=True))
