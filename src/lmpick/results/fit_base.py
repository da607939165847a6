"""What the parts of `Fit` share."""

from typing import Any

import polars as pl

from lmpick.arrays import Ints
from lmpick.model.record import Model
from lmpick.results.frames import printed
from lmpick.results.wrapper import Drawn
from lmpick.show.printed import PrintedTable
from lmpick.show.views.model import SEARCHED, errors_phrase
from lmpick.tables import Frame

UNIDENTIFIED = "NA: the data cannot identify it, or its error."
NO_WALD = (
    "A term with an infinite estimate has no robust or clustered test. Its likelihood-ratio test, "
    "from a fit without those errors, takes the rows as independent."
)


class FitBase(Drawn[Model]):
    def __init__(self, record: Model) -> None:
        super().__init__(record, record.pandas)

    def _tested(
        self, frame: pl.DataFrame, caption: str, model: Model | None = None, **look: Any
    ) -> Frame:
        """A table with p-values or intervals. After a search it prints with a warning."""
        model = model or self.record
        notes = [UNIDENTIFIED] if "null" not in look and frame["p"].has_nulls() else []
        if model.separation and model.covariance and frame["p"].has_nulls():
            notes.append(NO_WALD)
        notes += [SEARCHED] * model.searched
        table = PrintedTable(frame, caption + errors_phrase(model), notes, **look)
        return printed(table, self._pandas)

    def _by_row(self, frame: pl.DataFrame, rows: Ints, caption: str = "") -> Frame:
        index = self.record.data("A table of rows").rows.source.pandas_index
        index = None if index is None else index[rows]
        if caption:
            return printed(PrintedTable(frame, caption), self._pandas, index)
        return self._deliver(frame, index)

    def _series(self, frame: pl.DataFrame, name: str) -> Any:
        return self._by_row(frame[[name]], frame["row"].to_numpy())[name]
