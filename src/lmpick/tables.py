"""Result tables: built with polars, and handed over as pandas when pandas came in."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from lmpick.arrays import Floats
from lmpick.errors import listing, rows_named

Frame = Any  # a polars or a pandas DataFrame; pandas is never imported unless it came in


def table(columns: Mapping[str, Any]) -> pl.DataFrame:
    """A frame in which an undefined number is null."""
    return pl.DataFrame([_series(name, values) for name, values in columns.items()])


def _series(name: str, values: Any) -> pl.Series:
    series = pl.Series(name, values, nan_to_null=True, strict=False)
    if series.dtype == pl.Null:
        return series.cast(pl.Float64)
    has_nan = series.dtype == pl.Float64 and np.isnan(series.to_numpy()).any()
    return series.fill_nan(None) if has_nan else series


def beside(labels: list[pl.Series], results: pl.DataFrame) -> pl.DataFrame:
    """A column of the data that is called as one of the results is gets a prime."""
    taken = [label.name in results.columns for label in labels]
    renamed = [
        s.alias(s.name + "'") if clash else s for s, clash in zip(labels, taken, strict=True)
    ]
    return pl.DataFrame([*renamed, *results])


def deliver(frame: pl.DataFrame, pandas: bool, index: Any = None) -> Frame:
    if not pandas:
        return frame
    import pandas as pd

    # polars' own conversion takes four times as long on a small table, and makes lists arrays.
    columns = {
        column.name: column.to_numpy(writable=True)
        if column.dtype.is_numeric()
        else np.fromiter(column.to_list(), object, len(column))
        for column in frame
    }
    return pd.DataFrame(columns, index=index).infer_objects()


def float_table(names: tuple[str, ...], columns: Floats, pandas: bool = False) -> Frame:
    """As `table` and `deliver` would give these lines, in a tenth of the time for a short one."""
    if pandas:
        import pandas as pd

        return pd.DataFrame(columns.T, columns=_pandas_names(names).view())
    if columns.shape[1] == 1 and not np.isnan(columns).any():
        return pl.from_dicts([dict(zip(names, columns[:, 0].tolist(), strict=True))])
    pairs = zip(names, columns, strict=True)
    return pl.DataFrame([pl.Series(name, line, nan_to_null=True) for name, line in pairs])


@cache
def _pandas_names(names: tuple[str, ...]) -> Any:
    import pandas as pd

    return pd.Index(names)


def defined(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def rows_at(positions: Sequence[int], index: Any, total: int | None = None, kind: str = "") -> str:
    """Some rows in words: by their number from 1, or where pandas came in, by its index."""
    first = list(positions[:5])
    if index is None:
        return kind + rows_named([position + 1 for position in first], total or len(positions))
    return rows_indexed(list(index[first]), total or len(positions), kind)


def rows_indexed(labels: Sequence[object], total: int, kind: str = "") -> str:
    return f"the {kind}{'row' if total == 1 else 'rows'} with index {listing(labels, total=total)}"
