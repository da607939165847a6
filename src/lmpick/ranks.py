"""Exact order statistics of more values than fit in memory.

A pass thins the sorted values to a sketch that knows its own error. That confines each wanted
rank to a narrow window, and the next pass looks inside the windows alone.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from lmpick.arrays import Floats, Ints

SKETCH_POINTS = 2**18  # shared by all the windows of a pass
FEWEST_POINTS = 512
KEPT_VALUES = 2**22  # shared likewise, by windows that are small enough to keep whole


@dataclass(frozen=True)
class Window:
    """Bounds on the values that have these ranks, which count from 0."""

    low: float = -math.inf
    high: float = math.inf
    ranks: tuple[int, ...] = ()
    most_inside: float = math.inf

    def points(self, windows: int) -> int:
        """How large this window's sketch may be, in a pass that looks into so many."""
        if self.most_inside * windows <= KEPT_VALUES:
            return int(self.most_inside) + 1
        return max(SKETCH_POINTS // windows, FEWEST_POINTS)


@dataclass(frozen=True)
class Sketch:
    """The values strictly inside a window. Thinning moves some up to the next that is kept."""

    before: int  # how many values are at or below the window's lower bound
    values: Floats  # sorted and distinct
    reached: Ints  # how many values are at or below each; too few by at most `slack`
    slack: int
    points: int

    @staticmethod
    def of(values: Floats, window: Window, points: int) -> "Sketch":
        """NaN is missing."""
        early = values <= window.low
        inside = np.sort(values[(values < window.high) & ~early])
        return _thinned(int(np.count_nonzero(early)), inside, np.arange(len(inside)) + 1, 0, points)

    def __add__(self, other: "Sketch") -> "Sketch":
        values = np.concatenate([self.values, other.values])
        counts = np.concatenate([self.reached, other.reached])
        counts[1 : len(self.reached)] -= self.reached[:-1]
        counts[len(self.reached) + 1 :] -= other.reached[:-1]
        order = np.argsort(values, kind="stable")  # merges the two sorted runs in linear time
        before, slack = self.before + other.before, self.slack + other.slack
        return _thinned(before, values[order], counts[order].cumsum(), slack, self.points)

    def narrowed(self, window: Window) -> Iterator[Window]:
        """Where the window's ranks can still be. Bounds that meet are the value itself."""
        runs: list[Window] = []
        for rank in window.ranks:
            low, high = self._bounds(rank - self.before, window)
            if runs and runs[-1].ranks == (rank - 1,) and low < high and runs[-1].low < high:
                runs[-1] = Window(runs[-1].low, high, (rank - 1, rank), 2 * self.slack)
            else:
                runs.append(Window(low, high, (rank,), 2 * self.slack))
        yield from runs

    def _bounds(self, rank: int, window: Window) -> tuple[float, float]:
        if rank < 0:
            return window.low, window.low
        if not len(self.reached) or rank >= self.reached[-1]:
            return window.high, window.high
        low, high = self.values[np.searchsorted(self.reached, [rank - self.slack, rank], "right")]
        return (window.low if rank < self.slack else float(low)), float(high)


def _thinned(before: int, values: Floats, reached: Ints, slack: int, points: int) -> Sketch:
    if (repeats := values[1:] == values[:-1]).any():
        last = np.append(~repeats, True)
        values, reached = values[last], reached[last]
    if len(values) > points:
        step = -(-int(reached[-1]) // points)
        steps = reached // step
        kept = np.ones(len(values), dtype=np.bool_)  # the ends, and the first to reach each step
        kept[1:-1] = steps[1:-1] > steps[:-2]
        places = np.flatnonzero(kept)
        values, reached, slack = values[places], reached[places], slack + step - 1
    return Sketch(before, values, reached, slack, points)


def _place(share: float, n: int) -> float:
    return (1 + share * (n - 1)) - 1  # R counts from 1, and that rounding can decide a cut


def ranks_for(shares: Sequence[float], n: int) -> tuple[int, ...]:
    """The ranks that R's quantiles of type 7 lie between."""
    places = [_place(share, n) for share in shares] if n else []
    return tuple(sorted({side(place) for place in places for side in (math.floor, math.ceil)}))


def quantile(share: float, n: int, by_rank: dict[int, float]) -> float:
    if not n:
        return math.nan
    place = _place(share, n)
    low, high, part = by_rank[math.floor(place)], by_rank[math.ceil(place)], place % 1
    return low if low == high else (1 - part) * low + part * high


@dataclass(frozen=True)
class Inquiry:
    """What the passes so far have shown of one column's quantiles, and where to look next."""

    shares: tuple[float, ...]
    sharing: int = 1  # how many columns share the memory of a pass
    n: int | None = None  # how many values there are; None before the first pass
    windows: tuple[Window, ...] = (Window(),)
    by_rank: dict[int, float] = field(default_factory=dict)

    def look(self, values: Floats) -> "Sightings":
        """One batch's part in the next pass. NaN is missing."""
        count = len(self.windows) * self.sharing
        sketches = tuple(Sketch.of(values, w, w.points(count)) for w in self.windows)
        return Sightings(self, int(np.count_nonzero(~np.isnan(values))), sketches)

    def quantiles(self) -> list[float]:
        """R's type 7, once no window is left. NaN if there are no values."""
        return [quantile(share, self.n or 0, self.by_rank) for share in self.shares]


@dataclass(frozen=True)
class Sightings:
    """What one pass saw inside the windows of an inquiry."""

    inquiry: Inquiry
    n: int
    sketches: tuple[Sketch, ...]

    def __add__(self, later: "Sightings") -> "Sightings":
        sketches = tuple(a + b for a, b in zip(self.sketches, later.sketches, strict=True))
        return Sightings(self.inquiry, self.n + later.n, sketches)

    def narrowed(self) -> Inquiry:
        inquiry, outer = self.inquiry, self.inquiry.windows
        if inquiry.n is None:
            outer = (Window(ranks=ranks_for(inquiry.shares, self.n)),)
        by_rank, in_doubt = dict(inquiry.by_rank), []
        for sketch, searched in zip(self.sketches, outer, strict=True):
            for window in sketch.narrowed(searched):
                if window.low < window.high:
                    in_doubt.append(window)
                else:
                    by_rank |= dict.fromkeys(window.ranks, window.low)
        return replace(inquiry, n=self.n, windows=tuple(in_doubt), by_rank=by_rank)
