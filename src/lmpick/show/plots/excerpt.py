"""The rows that pictures of raw columns draw: all, or a random sample and the extreme ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from lmpick.arrays import Bools, Floats
from lmpick.design.evaluate import Evaluator, Schema
from lmpick.design.values import as_labels
from lmpick.explore.columns import numbers
from lmpick.formula.syntax import Name, Place
from lmpick.passes.dataset import Dataset
from lmpick.passes.sampling import uniform
from lmpick.progress import tracked
from lmpick.show.plots.marks import largest, sample_note

EXTREMES = 5  # rows at each end of each numeric column


@dataclass(frozen=True)
class Excerpt:
    frame: pl.DataFrame
    random: Bools
    total: int
    schema: Schema

    @property
    def note(self) -> str:
        return sample_note(self.random, self.total)

    def is_factor(self, name: str) -> bool:
        return name in self.schema.factors or self.schema.columns[name].kind in ("text", "logical")

    def numbers(self, name: str) -> Floats:
        """NaN for a missing value, and for an infinite value, which no axis can show."""
        values = numbers(self.frame[name])
        return np.where(np.isfinite(values), values, np.nan)

    def levels(self, name: str, most: int) -> dict[str, Bools]:
        """The rows of the commonest levels, in a model's order."""
        labels = as_labels(Evaluator(self.schema, self.frame)(Name(Place("", 0, 0), name)), name)
        counts = labels.values.drop_nulls().alias("level").value_counts()
        common = counts.sort("count", "level", descending=[True, False])["level"].head(most)
        return {
            level: labels.values.eq_missing(level).to_numpy()
            for level in labels.in_order(common.to_list())
        }


def excerpt(dataset: Dataset, names: Sequence[str], size: int) -> Excerpt:
    """One pass, which keeps the rows with the smallest lots so far."""
    table = dataset.source.select(names, factors=dataset.factors.keys() & set(names))
    measured = [name for name in names if table.columns[name].kind not in ("text", "logical")]
    frame, lots, total = pl.DataFrame(), np.empty(0), 0
    for part in tracked(table.parts, len(table.parts), "Choosing rows to draw"):
        for batch in part.batches():
            frame = pl.concat([frame, batch]) if total else batch
            lots = np.r_[lots, uniform(np.arange(total, total + len(batch)))]
            total += len(batch)
            if total > size:
                keep = _smallest(lots, size)
                for name in measured:
                    values = numbers(frame[name])
                    keep[largest(values, EXTREMES)] = keep[largest(-values, EXTREMES)] = True
                frame, lots = frame.filter(keep), lots[keep]
    return Excerpt(frame, _smallest(lots, size), total, Schema(table.columns, dataset.factors))


def _smallest(lots: Floats, size: int) -> Bools:
    chosen = np.zeros(len(lots), dtype=np.bool_)
    chosen[largest(-lots, size)] = True
    return chosen
