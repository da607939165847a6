"""The rows that pictures of raw columns draw."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from lmpick.arrays import Bools, Floats, Ints
from lmpick.design.evaluate import Evaluator, Schema
from lmpick.design.values import as_labels
from lmpick.explore.columns import numbers
from lmpick.formula.syntax import Name, Place
from lmpick.passes.dataset import Dataset
from lmpick.progress import tracked
from lmpick.show.plots.sampler import Kept, both_ends

EXTREMES = 5  # rows at each end of each numeric column


@dataclass(frozen=True)
class Excerpt:
    frame: pl.DataFrame
    random: Bools
    note: str
    schema: Schema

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
    table = dataset.source.select(names, factors=dataset.factors.keys() & set(names))
    measured = [name for name in names if table.columns[name].kind not in ("text", "logical")]

    def extremes(frame: pl.DataFrame) -> Iterator[Ints]:
        return (both_ends(numbers(frame[name]), EXTREMES) for name in measured)

    kept = Kept.of(pl.DataFrame(), np.arange(0), size, extremes)
    for part in tracked(table.parts, len(table.parts), "Choosing rows to draw"):
        for batch in part.batches():
            own = Kept.of(batch, kept.total + np.arange(len(batch)), size, extremes)
            kept = kept + own if kept.total else own
    return Excerpt(kept.frame, kept.random, kept.note, Schema(table.columns, dataset.factors))
