"""A pass over the rows in time order, whatever their order in the source."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Generic, TypeVar

import numpy as np

from lmpick.arrays import Bools, Floats
from lmpick.design.design import Block, Design
from lmpick.errors import DataError, counted
from lmpick.merging import merged
from lmpick.passes.rows import BLOCK_CELLS, Rows
from lmpick.passes.sampling import sampled, uniform
from lmpick.passes.times import Timeline, timed

Summary = TypeVar("Summary")

SORTED_CELLS = 2**23  # sorted at once; more rows take a pass for each range of times
SAMPLED_KEYS = 2**15  # from which those ranges are cut
MOST_TIMES = 2**16  # distinct times that are counted; of more, a sample stands for all


@dataclass(frozen=True)
class Windows(Generic[Summary]):
    """The sum of a measure over every run of `reach + 1` consecutive rows.

    The rows at both ends are kept, for the windows that straddle two summaries.
    """

    measure: Callable[[Floats], Summary]  # of all the whole windows in some rows
    reach: int
    head: Floats
    tail: Floats
    total: Summary | None

    @staticmethod
    def of(measure: Callable[[Floats], Summary], reach: int, rows: Floats) -> "Windows[Summary]":
        head, tail = rows[:reach].copy(), rows[max(len(rows) - reach, 0) :].copy()
        return Windows(measure, reach, head, tail, measure(rows) if len(rows) > reach else None)

    def __add__(self, later: "Windows[Summary]") -> "Windows[Summary]":
        seam = Windows.of(self.measure, self.reach, np.vstack([self.tail, later.head]))
        return replace(
            self,
            head=self.head if len(self.head) == self.reach else seam.head,
            tail=later.tail if len(later.tail) == self.reach else seam.tail,
            total=merged([self.total, seam.total, later.total]),
        )

    def between(self, before: Floats, after: Floats) -> Summary:
        """The total with these rows added at the two ends."""
        first, last = (Windows.of(self.measure, self.reach, rows) for rows in (before, after))
        total = (first + self + last).total
        assert total is not None
        return total


@dataclass(frozen=True)
class TimeStatistics:
    """What the times of a run of rows are like."""

    first: float
    last: float
    rising: bool  # never falling
    falling: bool  # strictly
    tied: bool  # two neighbours have the same time
    missing: int
    times: Floats  # distinct and sorted
    counts: Floats
    keys: Floats  # the time and the position of sampled rows

    @staticmethod
    def of(timeline: Timeline, n: int, block: Block) -> "TimeStatistics":
        times = timeline.of(block)
        missing, steps = np.isnan(times), np.diff(times)
        picked = sampled(block.rows, SAMPLED_KEYS, n)
        return TimeStatistics(
            times[0],
            times[-1],
            bool((steps >= 0).all()),
            bool((steps < 0).all()),
            bool((steps == 0).any()),
            int(missing.sum()),
            *_counted_times(times[~missing], np.ones(len(times) - missing.sum())),
            np.column_stack([times[picked], block.rows[picked]]),
        )

    @property
    def repeats(self) -> bool:
        """Whether most rows share their time with another, as in a panel."""
        return bool(2 * self.counts[self.counts > 1].sum() > self.counts.sum())

    def __add__(self, later: "TimeStatistics") -> "TimeStatistics":
        return TimeStatistics(
            self.first,
            later.last,
            self.rising and later.rising and self.last <= later.first,
            self.falling and later.falling and self.last > later.first,
            self.tied or later.tied or self.last == later.first,
            self.missing + later.missing,
            *_counted_times(np.r_[self.times, later.times], np.r_[self.counts, later.counts]),
            np.vstack([self.keys, later.keys]),
        )


def _counted_times(times: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """The times kept depend on their values alone, and so not on the batches or the row order."""
    distinct, which = np.unique(times + 0.0, return_inverse=True)
    totals = np.bincount(which, counts, len(distinct)).astype(np.float64)
    if len(distinct) <= MOST_TIMES:
        return distinct, totals
    kept = np.sort(np.argpartition(uniform(distinct.view(np.int64)), MOST_TIMES)[:MOST_TIMES])
    return distinct[kept], totals[kept]


@dataclass(frozen=True)
class OrderedRows:
    """A design's rows by their times, or with no timeline as they come. Undated rows come last."""

    rows: Rows
    design: Design
    timeline: Timeline | None = None

    @staticmethod
    def by(rows: Rows, design: Design, name: str | None) -> "OrderedRows":
        if name is None:
            return OrderedRows(rows, design)
        rows, timeline = timed(rows, design, name)
        return OrderedRows(rows, design, timeline)

    @cached_property
    def statistics(self) -> TimeStatistics:
        assert self.timeline is not None
        work = partial(TimeStatistics.of, self.timeline, self.rows.row_counts.used)
        return self.rows.total(self.design.with_terms([]), work, "Reading times")

    def fully_timed(self) -> "OrderedRows":
        if self.timeline is not None and self.statistics.missing:
            raise DataError(
                f"{self.timeline.name} is missing in {counted(self.statistics.missing, 'row')} "
                "that the model uses, so they have no place in time. Fill them, or leave those "
                "rows out."
            )
        return self

    def windows(
        self,
        values: Callable[[Block], Floats],
        width: int,
        measure: Callable[[Floats], Summary],
        reach: int,
        *,
        shuffle_ties: bool = False,
    ) -> Windows[Summary]:
        """A measure of neighbouring rows, each of which has `width` values.

        It must be the same backwards, since rows that come newest first are not turned round.
        Rows of one time keep their order, unless they are to be shuffled.
        """
        summarise = partial(Windows.of, measure, reach)
        if self._in_order(shuffle_ties):
            work: Callable[[Block], Windows[Summary]] = partial(_of, summarise, values)
            return self.rows.total(self.design, work, "Rows in order")
        found = merged(map(summarise, self._sorted(values, width, shuffle_ties)))
        assert found is not None
        return found

    def _in_order(self, shuffle_ties: bool) -> bool:
        if self.timeline is None:
            return True
        statistics = self.statistics
        return statistics.falling or (statistics.rising and not (shuffle_ties and statistics.tied))

    def _sorted(
        self, values: Callable[[Block], Floats], width: int, shuffle_ties: bool
    ) -> Iterator[Floats]:
        """One pass for each range of keys, which takes a bounded number of rows."""
        assert self.timeline is not None
        sample = _keys(self.statistics.keys[:, 0], self.statistics.keys[:, 1], shuffle_ties)
        sample = sample[np.lexsort(sample.T[::-1])]
        ranges = min(-(-self.rows.row_counts.used * (width + 2) // SORTED_CELLS), len(sample))
        cuts = [sample[len(sample) * index // ranges] for index in range(1, ranges)]
        for low, high in pairwise([np.full(2, -np.inf), *cuts, np.full(2, np.inf)]):
            work = partial(_within, self.timeline, shuffle_ties, values, low, high)
            found = np.vstack(
                [np.empty((0, width + 2)), *self.rows.total(self.design, work, "Sorting by time")]
            )
            order, step = np.lexsort((found[:, 1], found[:, 0])), BLOCK_CELLS // (width + 2) + 1
            for start in range(0, len(order), step):
                yield found[order[start : start + step], 2:]


def _of(summarise: Callable[[Floats], Any], values: Callable[[Block], Floats], block: Block) -> Any:
    return summarise(values(block))


def _keys(times: Floats, positions: Any, shuffle_ties: bool) -> Floats:
    """What rows are sorted by: the time, then the position or a random stand-in for it."""
    within = uniform(positions.astype(np.int64), seed=2**40) if shuffle_ties else positions
    return np.column_stack([np.where(np.isnan(times), np.inf, times), within])


def _before(keys: Floats, cut: Floats) -> Bools:
    return np.asarray((keys[:, 0] < cut[0]) | ((keys[:, 0] == cut[0]) & (keys[:, 1] < cut[1])))


def _within(
    timeline: Timeline,
    shuffle_ties: bool,
    values: Callable[[Block], Floats],
    low: Floats,
    high: Floats,
    block: Block,
) -> list[Floats]:
    """The keys and the values of the rows in a range, as a list so that blocks add."""
    keys = _keys(timeline.of(block), block.rows, shuffle_ties)
    inside = np.flatnonzero(_before(keys, high) & ~_before(keys, low))
    if not len(inside):
        return []
    return [np.column_stack([keys[inside], values(block.subset(inside))])]
