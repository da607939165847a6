"""The passes behind a description: mergeable summaries of each column, then exact quartiles."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from lmpick.arrays import Floats
from lmpick.design.row_counts import RowCounts
from lmpick.explore.columns import numbers, weights_in
from lmpick.explore.groups import Grouping, GroupSummaries
from lmpick.explore.levels import Levels
from lmpick.explore.moments import Moments
from lmpick.merging import ByKey
from lmpick.passes.workers import Workers
from lmpick.ranks import Sketch, Window, quantile, ranks_for
from lmpick.sources.base import Part

QUARTILES = (0.25, 0.5, 0.75)
USUAL_GROUPS = 8  # that share the memory of the first pass's sketches

Group = tuple[str | None, ...]  # its level; all rows together have none
GroupColumn = tuple[Group, str]


@dataclass(frozen=True)
class Spread:
    """One numeric column."""

    n: int
    low: float
    high: float
    moments: Moments
    squared_weight: float
    sketch: Sketch

    @staticmethod
    def of(values: Floats, weights: Floats | None, points: int) -> "Spread":
        present = ~np.isnan(values)
        if not present.all():
            values, weights = values[present], None if weights is None else weights[present]
        weights = np.ones(len(values)) if weights is None else weights
        return Spread(
            len(values),
            float(values.min(initial=np.inf)),
            float(values.max(initial=-np.inf)),
            Moments.of(values, weights)[0],
            float(weights @ weights),
            Sketch.of(values, Window(), points),
        )

    @np.errstate(all="ignore")  # an infinite value leaves its mean undefined
    def __add__(self, other: "Spread") -> "Spread":
        return Spread(
            self.n + other.n,
            min(self.low, other.low),
            max(self.high, other.high),
            self.moments + other.moments,
            self.squared_weight + other.squared_weight,
            self.sketch + other.sketch,
        )

    @property
    def mean(self) -> float:
        if self.n and np.isinf([self.low, self.high]).any():
            return self.low + self.high  # undefined only if there are both infinities
        return float(self.moments.mean) if self.moments.weight else np.nan

    @property
    def sd(self) -> float:
        """As R's `cov.wt` has it, so that the scale of the weights is immaterial."""
        weight = float(self.moments.weight)
        df = weight - self.squared_weight / weight if weight else 0.0
        return float(np.sqrt(self.moments.squares / df)) if df > 1e-14 * weight else np.nan


@dataclass(frozen=True)
class Summariser:
    """The first pass's question to every batch. The counts of rows go by the key None."""

    numeric: tuple[str, ...]
    categorical: tuple[str, ...]
    weights: str | None
    grouping: Grouping | None

    def __call__(self, batch: pl.DataFrame) -> GroupSummaries:
        if self.grouping is None:
            return GroupSummaries("", {None: self._summaries(batch, 1)})
        parts = self.grouping.split(batch).items()
        found = {level: self._summaries(part, USUAL_GROUPS) for level, part in parts}
        return GroupSummaries(self.grouping.by, found)

    def _summaries(self, batch: pl.DataFrame, sharers: int) -> ByKey[Any, Any]:
        weights = weights_in(batch, self.weights)
        points = Window().points(sharers * len(self.numeric) or 1)
        found: dict[str | None, Any] = {name: Levels.of(batch[name]) for name in self.categorical}
        with np.errstate(all="ignore"):
            for name in self.numeric:
                own = None if name == self.weights else weights
                found[name] = Spread.of(numbers(batch[name]), own, points)
        return ByKey({**found, None: _row_counts(batch)})


def _row_counts(batch: pl.DataFrame) -> RowCounts:
    lacking = {
        column.name: np.isnan(column.to_numpy())
        if column.dtype.is_float()
        else column.is_null().to_numpy()
        for column in batch
    }
    lacking = {name: rows for name, rows in lacking.items() if rows.any()}
    in_row = sum(lacking.values(), np.zeros(len(batch), dtype=np.int32))
    return RowCounts(
        read=len(batch),
        used=int(np.count_nonzero(in_row == 0)),
        missing=Counter({name: int(rows.sum()) for name, rows in lacking.items()}),
        only=Counter({name: int(np.sum(in_row[rows] == 1)) for name, rows in lacking.items()}),
    )


def quartiles(
    spreads: dict[GroupColumn, Spread],
    parts: Callable[[list[str]], tuple[Part, ...]],
    workers: Workers,
    grouping: Grouping | None,
) -> dict[GroupColumn, list[float]]:
    """R's type 7. A further pass reads only the columns whose quartiles are still in doubt."""
    by_rank: dict[GroupColumn, dict[int, float]] = {key: {} for key in spreads}
    sketches = {
        (key, replace(Window(), ranks=ranks_for(QUARTILES, spread.n))): spread.sketch
        for key, spread in spreads.items()
    }
    while sketches:
        in_doubt = []
        for (key, outer), sketch in sketches.items():
            for window in sketch.narrowed(outer):
                if window.low < window.high:
                    in_doubt.append((key, window))
                else:
                    by_rank[key] |= dict.fromkeys(window.ranks, window.low)
        if not in_doubt:
            break
        doubted = parts(list(dict.fromkeys(name for (_, name), _ in in_doubt)))
        look = partial(_look, in_doubt, grouping)
        found = workers.total(look, doubted, "Finding quartiles, parts")
        sketches = found.items if found else {}
    return {
        key: [quantile(share, spread.n, by_rank[key]) for share in QUARTILES]
        for key, spread in spreads.items()
    }


def _look(
    windows: list[tuple[GroupColumn, Window]], grouping: Grouping | None, batch: pl.DataFrame
) -> ByKey[Any, Any]:
    parts: dict[Group, pl.DataFrame] = {(): batch}
    if grouping is not None:
        parts |= {(level,): part for level, part in grouping.split(batch).items()}
    keys = {(group, name) for (group, name), _ in windows if group in parts}
    columns = {(group, name): numbers(parts[group][name]) for group, name in keys}
    return ByKey(
        {
            (key, window): Sketch.of(columns[key], window, window.points(len(windows)))
            for key, window in windows
            if key in columns
        }
    )
