"""Result tables: built with polars, and handed over as pandas when pandas came in."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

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
