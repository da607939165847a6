"""What every result has: a record behind it, a print, and perhaps pictures."""

from typing import Any, Generic, TypeVar

import polars as pl

from lmpick.show import as_html, as_text
from lmpick.tables import Frame, deliver

Record = TypeVar("Record")


class Wrapper(Generic[Record]):
    """`record` is for lmpick's own layers, and may change in any release."""

    def __init__(self, record: Record, pandas: bool = False) -> None:
        self.record = record
        self._pandas = pandas

    def __repr__(self) -> str:
        return as_text(self.record)

    def _repr_html_(self) -> str:
        return as_html(self.record)

    def _deliver(self, frame: pl.DataFrame, index: Any = None) -> Frame:
        return deliver(frame, self._pandas, index)


class Drawn(Wrapper[Record]):
    def plot(self, kind: str | None = None, **options: Any) -> Any:
        """Draw this result, as a matplotlib figure; for the kind "plane", a plotly figure.

        Args:
            kind: the picture; by default this result's usual one. An unknown kind lists them.
            **options: those of that picture, as the manual's page on pictures has them. All take
                `title`, `panel` for one of several panels, and `ax` to draw into your own axes.

        Examples:
            >>> fit = lp.fit("hwy ~ displ + drv", "examples/mpg.csv")
            >>> len(fit.plot("diagnostics").axes)
            4
        """
        from lmpick.show.plots import plot  # matplotlib loads slowly

        return plot(self.record, kind, **options)
