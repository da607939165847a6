"""What the parts of `Fit` share."""

from typing import Any

import polars as pl

from lmpick.arrays import Ints
from lmpick.model.record import Model
from lmpick.results.frames import noted
from lmpick.results.wrapper import Drawn
from lmpick.show.views.model import SEARCHED
from lmpick.tables import Frame


class FitBase(Drawn[Model]):
    def __init__(self, record: Model) -> None:
        super().__init__(record, record.pandas)

    def _tested(self, frame: pl.DataFrame) -> Frame:
        """A table with p-values or intervals. After a search it prints with a warning."""
        return noted(frame, SEARCHED if self.record.searched else "", self._pandas)

    def _by_row(self, frame: pl.DataFrame, rows: Ints) -> Frame:
        index = self.record.data("A table of rows").rows.source.pandas_index
        return self._deliver(frame, None if index is None else index[rows])

    def _series(self, frame: pl.DataFrame, name: str) -> Any:
        return self._by_row(frame[[name]], frame["row"].to_numpy())[name]
