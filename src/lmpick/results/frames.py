"""Results that are frames as well: polars frames, or pandas frames when pandas came in.

Such a result has a public class, and under it one for each library, as `PolarsValidation`.
"""

from importlib import import_module
from typing import Any, ClassVar, Self

import polars as pl

from lmpick.results.paper import Tabled
from lmpick.results.wrapper import Drawn, Record
from lmpick.show.printed import PrintedTable
from lmpick.tables import Frame, deliver


class ResultFrame(Drawn[Record], Tabled[Record]):
    _plain: ClassVar[Any]  # the library's own class

    def __new__(cls, *arguments: Any, **keywords: Any) -> Any:
        """The libraries call this for a frame derived from the result, which is an ordinary one."""
        return cls._plain(*arguments, **keywords)

    @classmethod
    def of(cls, frame: pl.DataFrame, record: Record, pandas: bool, index: Any = None) -> Self:
        home = import_module("lmpick.results.pandas_frames" if pandas else cls.__module__)
        kind = getattr(home, ("Pandas" if pandas else "Polars") + cls.__name__)
        result: Self = kind.holding(deliver(frame, pandas, index), record, pandas)
        return result

    @classmethod
    def holding(cls, frame: Frame, record: Record, pandas: bool) -> Self:
        result = object.__new__(cls)
        cls._plain.__init__(result, frame)
        vars(result).update(record=record, _pandas=pandas)
        return result

    def __str__(self) -> str:
        return repr(self)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.holding, (self._plain(self), self.record, self._pandas)


class PolarsResult(pl.DataFrame):
    _plain: ClassVar[Any] = pl.DataFrame


class PrintedFrame(ResultFrame[PrintedTable]):
    """A table that prints with its caption and notes, unless it has been changed in place."""

    @property
    def plot(self) -> Any:
        return self._plain(self).plot

    def __repr__(self) -> str:
        return super().__repr__() if self._unchanged() else repr(self._plain(self))

    def _repr_html_(self) -> str:
        return super()._repr_html_() if self._unchanged() else self._plain(self)._repr_html_()

    def _unchanged(self) -> bool:
        frame = self._plain(self)
        index = frame.index if self._pandas else None
        return len(frame) == len(self.record.frame) and bool(
            frame.equals(self._deliver(self.record.frame, index))
        )


class PolarsPrintedFrame(PrintedFrame, PolarsResult):  # type: ignore[misc]
    pass


def printed(table: PrintedTable, pandas: bool, index: Any = None) -> Frame:
    return PrintedFrame.of(table.frame, table, pandas, index)
