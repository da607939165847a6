"""The rows that pictures of a fit draw: all of them, or a random sample and the extreme ones."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from lmpick.arrays import Bools, Floats, Ints
from lmpick.design.design import Block
from lmpick.diagnostics.influence import influence_measurer
from lmpick.model.record import Model
from lmpick.passes.rows import Rows
from lmpick.passes.sampling import sampled
from lmpick.show.plots.marks import largest, sample_note

MOST_ROWS = 10_000
MOST_CELLS = 10_000_000  # of the design matrix, which is kept for the sampled rows
TAIL = 100  # the largest and the smallest residuals are all kept, so their ranks are exact
LEADING = 25  # rows kept for each other way of being extreme
RANGED_COLUMNS = 200  # design columns whose least and greatest rows are kept


@dataclass(frozen=True)
class _Kept:
    measures: pl.DataFrame  # as `influence` gives them, with `weight`, `response` and `random`
    matrix: Floats
    columns: pl.DataFrame

    def thinned(self) -> "_Kept":
        keep = self.measures["random"].to_numpy(writable=True)
        if keep.all():
            return self
        for name, count in [
            ("std_residual", TAIL),
            *((name, LEADING) for name in ("residual", "fitted")),
        ]:
            values = self.measures[name].to_numpy()
            keep[largest(values, count)] = keep[largest(-values, count)] = True
        for name in ("leverage", "cooks_distance"):
            keep[largest(self.measures[name].to_numpy(), LEADING)] = True
        ranged = self.matrix[:, :RANGED_COLUMNS]
        keep[ranged.argmin(axis=0)] = keep[ranged.argmax(axis=0)] = True
        return _Kept(self.measures.filter(keep), self.matrix[keep], self.columns.filter(keep))

    def __add__(self, other: "_Kept") -> "_Kept":
        measures = pl.concat([self.measures, other.measures])
        columns = pl.concat([self.columns, other.columns])
        return _Kept(measures, np.vstack([self.matrix, other.matrix]), columns).thinned()


@dataclass(frozen=True)
class DrawnRows:
    """Reads the rows when they are first needed, and once for any number of pictures."""

    model: Model

    def __getitem__(self, measure: str) -> Floats:
        return self._kept.measures[measure].to_numpy()

    @property
    def rows(self) -> Ints:
        return self._kept.measures["row"].to_numpy()

    @property
    def random(self) -> Bools:
        return self._kept.measures["random"].to_numpy()

    @property
    def matrix(self) -> Floats:
        return self._kept.matrix

    @property
    def whole(self) -> bool:
        return len(self.rows) == self.model.stats.n

    @property
    def note(self) -> str:
        return sample_note(self.random, self.model.stats.n)

    @property
    def columns(self) -> pl.DataFrame:
        """These rows as the data have them, before any transformation."""
        return self._kept.columns

    @property
    def numbered(self) -> bool:
        return self._source.anonymous.numbered

    def labels(self, positions: Ints) -> list[str]:
        return self._labels.gather(positions).to_list()

    @cached_property
    def _labels(self) -> pl.Series:
        return self._source.anonymous.labels(self.rows)

    @property
    def _source(self) -> Rows:
        return self.model.data("This picture").rows

    @cached_property
    def _kept(self) -> _Kept:
        model = self.model
        size = min(MOST_ROWS, MOST_CELLS // (model.design.width + 1))
        names = list(model.design.trimmed().schema.columns)
        work = partial(_kept, influence_measurer(model), model.stats.n, size, names)
        return model.total(work, "This picture")


def _kept(
    measure: Callable[[Block], pl.DataFrame], n: int, size: int, names: list[str], block: Block
) -> _Kept:
    measures = measure(block).with_columns(
        weight=pl.lit(1.0) if block.weights is None else pl.Series(block.weights),
        response=pl.Series(block.y),
        random=pl.Series(sampled(block.rows, size, n)),
    )
    return _Kept(measures, block.matrix, pl.DataFrame(map(block.column, names))).thinned()
