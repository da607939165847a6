"""`describe`: what each column holds, and which columns cost complete rows."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import polars as pl

from lmpick.design.evaluate import Schema
from lmpick.design.row_counts import RowCounts
from lmpick.design.values import EPOCH, TIME_UNITS
from lmpick.errors import DataError, OptionError
from lmpick.explore.columns import Names, Readable, chosen_names, readable
from lmpick.explore.groups import Grouping, labels_of
from lmpick.explore.levels import Levels
from lmpick.explore.summaries import Group, Spread, Summariser, quartiles
from lmpick.merging import merged
from lmpick.passes.dataset import Dataset, check_column
from lmpick.passes.discreet import without_rows
from lmpick.sources.base import Table
from lmpick.tables import beside

CENTRES = ("min", "q1", "median", "q3", "max", "mean")
COUNTS = {"n": pl.Int64, "missing": pl.Int64}
NUMERIC = {"name": pl.String, **dict.fromkeys([*CENTRES, "sd"], pl.Float64), **COUNTS}
DATES = {"name": pl.String, **dict.fromkeys(CENTRES, pl.Datetime("us")), **COUNTS}
CATEGORICAL = {
    "name": pl.String,
    "levels": pl.Int64,
    **COUNTS,
    "counts": pl.Map(pl.String, pl.Int64) if hasattr(pl, "Map") else pl.Object,  # new in polars 2
    "estimated": pl.Boolean,
}
GAPS = {"column": pl.String, "missing": pl.Int64, "regained": pl.Int64}


@dataclass(frozen=True, eq=False)
class ColumnSummaries:
    n_rows: int
    n_complete: int  # rows with no missing value in any column described
    troubles: dict[str, str]  # the columns that could not be read, and why
    numeric: pl.DataFrame
    dates: pl.DataFrame
    categorical: pl.DataFrame
    gaps: pl.DataFrame
    dataset: Dataset
    notes: tuple[str, ...]
    names: tuple[str, ...]  # those described, in order
    by: str | None = None
    groups: dict[str | None, "ColumnSummaries"] = field(default_factory=dict)

    def stacked(self, table: str) -> pl.DataFrame:
        """One of the tables; with groups, those of each in turn, after a column of its level."""
        if self.by is None:
            return pl.DataFrame(getattr(self, table))
        tables = {level: getattr(group, table) for level, group in self.groups.items()}
        levels = [level for level, own in tables.items() for _ in range(len(own))]
        return beside([pl.Series(self.by, levels, pl.String)], pl.concat(tables.values()))

    @property
    def sizes(self) -> pl.DataFrame:
        return pl.DataFrame({"n_rows": [self.n_rows], "n_complete": [self.n_complete]})

    def __getstate__(self) -> dict[str, Any]:
        """A pickle may go to others, so it takes no rows."""
        return vars(replace(self, dataset=without_rows(self.dataset, self.names)))


def summarise(dataset: Dataset, columns: Names, by: str | None = None) -> ColumnSummaries:
    names, extra = chosen_names(dataset, columns), []
    if by is not None:
        check_column(dataset.source, by, "by")
        if by == dataset.options.weights:
            raise OptionError(f"{by} cannot be both the weights and the groups.")
        names, extra = [name for name in names if name != by], [by]
        dataset = replace(dataset, factors={by: (), **dataset.factors})
    found = readable(dataset, names, extra)
    table = found.table
    levelled = [
        name
        for name in found.names
        if table.columns[name].kind in ("text", "logical") or name in dataset.factors
    ]
    measured = [name for name in found.names if name not in set(levelled)]
    grouping = None if by is None else Grouping(by, Schema(table.columns, dataset.factors))
    summariser = Summariser(tuple(measured), tuple(levelled), dataset.options.weights, grouping)
    totals = dataset.workers.total(summariser, table.parts, "Describing, parts")
    if totals is None or (overall := merged(totals.groups.values())) is None:
        raise DataError(f"There are no rows in {dataset.source.name}.")
    levels = [] if grouping is None else grouping.in_order(set(totals.groups))
    summaries: dict[Group, dict[Any, Any]] = {(): overall.items}
    summaries |= {(level,): totals.groups[level].items for level in levels}
    middles = quartiles(
        {(group, name): own[name] for group, own in summaries.items() for name in measured},
        lambda names: dataset.source.select([*names, *extra], factors=extra).parts,
        dataset.workers,
        grouping,
    )
    described = {
        group: _described(dataset, found, own, {name: middles[group, name] for name in measured})
        for group, own in summaries.items()
    }
    return replace(described[()], by=by, groups={level: described[level,] for level in levels})


def _described(
    dataset: Dataset, found: Readable, summaries: dict[Any, Any], middles: dict[str, list[float]]
) -> ColumnSummaries:
    table = found.table
    kinds = {name: table.columns[name].kind for name in found.names}
    row_counts: RowCounts = summaries[None]
    spreads: dict[str, Spread] = {name: summaries[name] for name in middles}
    numeric, dates, categorical = [], [], []
    for name, kind in kinds.items():
        counts = row_counts.read - row_counts.missing[name], row_counts.missing[name]
        if name not in spreads:
            levels: Levels = summaries[name]
            by_level = _in_order(levels, name, table, dataset)
            number = min(levels.number, counts[0])
            categorical.append((name, number, *counts, by_level, levels.estimated))
        elif kind == "number":
            numeric.append(
                (name, *_centres(spreads[name], middles[name]), spreads[name].sd, *counts)
            )
        else:
            centres = _centres(spreads[name], middles[name])
            dates.append((name, *(_moment(centre, kind) for centre in centres), *counts))
    gaps = [
        (n, row_counts.missing[n], row_counts.only[n])
        for n in table.columns
        if row_counts.missing[n]
    ]
    return ColumnSummaries(
        row_counts.read,
        row_counts.used,
        found.troubles,
        _table(numeric, NUMERIC).fill_nan(None),
        _table(dates, DATES),
        _table(categorical, CATEGORICAL),
        _table(sorted(gaps, key=lambda row: -row[1]), GAPS),
        dataset,
        table.notes,
        found.names,
    )


def _table(rows: list[Any], schema: dict[str, Any]) -> pl.DataFrame:
    return pl.DataFrame(
        pl.Series(name, [row[place] for row in rows], dtype=dtype)
        for place, (name, dtype) in enumerate(schema.items())
    )


def _centres(spread: Spread, middles: list[float]) -> list[float | None]:
    return [spread.low, *middles, spread.high, spread.mean] if spread.n else [None] * len(CENTRES)


def _moment(number: float | None, kind: str) -> datetime | None:
    return None if number is None or number != number else EPOCH + number * TIME_UNITS[kind]


def _in_order(levels: Levels, name: str, table: Table, dataset: Dataset) -> dict[str, int] | None:
    """The counts, with levels spelt and ordered as a model would have them."""
    if levels.counts is None:
        return None
    distinct = levels.counts["level"].alias(name).to_frame()
    labels = labels_of(Schema(table.columns, dataset.factors), distinct, name)
    counts = dict[str, int]()
    for level, count in zip(labels.values, levels.counts["count"], strict=True):
        counts[level] = counts.get(level, 0) + count
    return {level: counts[level] for level in labels.in_order(counts)}
