"""Result tables: built with polars, and handed over as pandas when pandas came in."""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import Any, SupportsIndex

import numpy as np
import polars as pl

from lmpick.shown import Shown

Frame = Any  # a polars or a pandas DataFrame; pandas is never imported unless it came in


def table(columns: Mapping[str, Any]) -> pl.DataFrame:
    """A frame in which an undefined number is null."""
    return pl.DataFrame([_series(name, values) for name, values in columns.items()])


def _series(name: str, values: Any) -> pl.Series:
    series = pl.Series(name, values, nan_to_null=True, strict=False)
    if series.dtype == pl.Null:
        return series.cast(pl.Float64)
    return series.fill_nan(None) if series.dtype == pl.Float64 else series


def deliver(frame: pl.DataFrame, pandas: bool, index: Any = None) -> Frame:
    if not pandas:
        return frame
    import pandas as pd

    # Column by column, since polars' own conversion needs pyarrow.
    columns = {
        column.name: column.to_numpy(writable=True)
        if column.dtype.is_numeric()
        else np.fromiter(column.to_list(), object, len(column))
        for column in frame
    }
    return pd.DataFrame(columns, index=index).infer_objects()


def defined(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def annotated(frame: pl.DataFrame, details: Shown, pandas: bool) -> Frame:
    """A real frame that prints and plots as `details` does, and lends its other attributes.

    Whatever is derived from it, by filtering or the like, is an ordinary table.
    """
    result = _annotated_type(pandas)(deliver(frame, pandas))
    result.__dict__["_details"] = details
    return result


class _Annotated:
    """Mixed in ahead of a frame class. A copy that polars makes has no details, and acts plain."""

    def _front(self) -> Any:
        return self.__dict__.get("_details", super())

    def __getattr__(self, name: str) -> Any:
        details = self.__dict__.get("_details")
        if details is not None and not name.startswith("_") and name in dir(details):
            return getattr(details, name)
        return getattr(super(), "__getattr__", self.__getattribute__)(name)

    @property
    def plot(self) -> Any:
        return self._front().plot

    def __repr__(self) -> str:
        return str(self._front().__repr__())

    def __str__(self) -> str:
        return repr(self) if "_details" in self.__dict__ else super().__str__()

    def _repr_html_(self) -> Any:
        return self._front()._repr_html_()

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        plain = type(self).__bases__[1]
        return plain, (plain(self),)


@cache
def _annotated_type(pandas: bool) -> type:
    return type(
        "DataFrame", (_Annotated, import_module("pandas" if pandas else "polars").DataFrame), {}
    )
