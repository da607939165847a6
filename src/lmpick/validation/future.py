"""Cutting time into the blocks that validation holds out."""

import numpy as np

from lmpick.arrays import Floats
from lmpick.errors import DataError, OptionError, counted
from lmpick.passes.ordering import OrderedRows
from lmpick.validation.splits import TimeBlocks

PAST = 0.5  # the share of the rows that only train, since a search on a few says little of all
BLOCKS = 5  # by default; each is then a tenth of the rows, as a random fold is
ROWS_PER_COLUMN = 2  # that the first fold trains on, if need be from a larger share
LARGEST_PAST = 0.9


def blocks_for_folds(rows: OrderedRows, folds: int | None) -> TimeBlocks:
    times = len(rows.statistics.times)
    if folds is not None and folds >= times > 1:
        raise OptionError(
            f"folds is {folds:,}, but there are only {counted(times, 'different time')}, and the "
            "first can only train."
        )
    needed = ROWS_PER_COLUMN * (rows.design.width + 1) / rows.rows.row_counts.used
    needed *= not rows.design.penalised  # a penalty copes with any number of columns
    return _cut(rows, min(max(PAST, needed), LARGEST_PAST), folds)


def blocks_for_test(rows: OrderedRows, share: float) -> TimeBlocks:
    """The last share of the rows. Its blocks serve only for standard errors."""
    return _cut(rows, 1 - share, None)


def _cut(rows: OrderedRows, past: float, count: int | None) -> TimeBlocks:
    """After the `past` share of the rows, blocks as equal as whole times allow."""
    assert rows.timeline is not None
    times, counts = rows.statistics.times, rows.statistics.counts
    if len(times) < 2:
        raise DataError(f"{rows.timeline.name} is the same in every row used, so none is later.")
    before = np.cumsum(counts) - counts
    first = max(_nearest(before, past * counts.sum()), 1)
    count = count or min(BLOCKS, len(times) - first)
    targets = np.linspace(before[first], counts.sum(), count, endpoint=False)
    # Each start follows the one before, and leaves a time for each that is to come.
    steps = np.arange(count)
    places = np.maximum.accumulate([_nearest(before, target) for target in targets] - steps)
    return TimeBlocks(rows.timeline, times[np.minimum(places, len(times) - count) + steps])


def _nearest(values: Floats, target: float) -> int:
    return int(np.argmin(np.abs(values - target)))
