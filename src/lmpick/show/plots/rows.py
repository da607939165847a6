"""The rows that pictures of a fit draw, with their residuals and influence."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from lmpick.arrays import Bools, Floats, Ints
from lmpick.design.design import Block
from lmpick.diagnostics.influence import influence_measurer
from lmpick.diagnostics.row_residuals import residual_measurer
from lmpick.model.record import Model
from lmpick.passes.rows import Rows
from lmpick.show.plots.marks import largest
from lmpick.show.plots.sampler import Kept, both_ends

Measurer = Callable[[Block], pl.DataFrame]

MOST_ROWS = 10_000
MOST_CELLS = 10_000_000  # of the design matrix, which is kept for the sampled rows
TAIL = 100  # the largest and the smallest residuals are all kept, so their ranks are exact
LEADING = 25  # rows kept for each other way of being extreme
RANGED_COLUMNS = 200  # design columns whose least and greatest rows are kept


@dataclass(frozen=True)
class DrawnRows:
    """Reads the rows when they are first needed, and once for any number of pictures."""

    model: Model

    def __getitem__(self, measure: str) -> Floats:
        """A column of `influence_measurer` or of `residual_measurer`."""
        return self._kept.frame[measure].to_numpy()

    @property
    def rows(self) -> Ints:
        return self._kept.frame["row"].to_numpy()

    @property
    def random(self) -> Bools:
        return self._kept.random

    @cached_property
    def matrix(self) -> Floats:
        return self["matrix"]

    @property
    def whole(self) -> bool:
        return len(self.rows) == self.model.stats.n

    @property
    def note(self) -> str:
        return self._kept.note

    @cached_property
    def columns(self) -> pl.DataFrame:
        """These rows as the data have them, before any transformation."""
        return self._kept.frame["columns"].struct.unnest()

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
    def _kept(self) -> Kept:
        model = self.model
        size = min(MOST_ROWS, MOST_CELLS // (model.design.width + 1))
        names = list(model.design.trimmed().schema.columns)
        measurers = [influence_measurer(model), residual_measurer(model)]
        return model.total(partial(_kept, measurers, size, names), "This picture")


def _kept(measurers: list[Measurer], size: int, names: list[str], block: Block) -> Kept:
    frame = pl.DataFrame(column for measure in measurers for column in measure(block)).with_columns(
        matrix=pl.Series(np.ascontiguousarray(block.matrix)),
        columns=pl.DataFrame(map(block.column, names)).to_struct(),
    )
    return Kept.of(frame, block.rows, size, _extremes)


def _extremes(frame: pl.DataFrame) -> Iterator[Ints]:
    for names, count in [(("std_residual", "quantile"), TAIL), (("residual", "fitted"), LEADING)]:
        yield from (both_ends(frame[name].to_numpy(), count) for name in names)
    yield from (largest(frame[name].to_numpy(), LEADING) for name in ("leverage", "cooks_distance"))
    ranged = frame["matrix"].to_numpy()[:, :RANGED_COLUMNS]
    yield from (ranged.argmin(axis=0), ranged.argmax(axis=0))
