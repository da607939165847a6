"""Frames, Arrow tables and dicts as stores. A column is converted only when it is asked for."""

import datetime as dt
import numbers
import sys
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from lmpick.errors import DataError, counted
from lmpick.sources.conversions import Provenance
from lmpick.sources.failures import failing_as
from lmpick.sources.names import distinct_names, row_name_column
from lmpick.sources.stores import Cells, MemoryStore, Seal
from lmpick.sources.values import as_text

COPIED_CELLS = 4_000_000
_COPIED_OF_DICT = 4  # times as many: a simulation refills its arrays, and keeps its results


def is_pandas(data: object, *classes: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, tuple(getattr(pandas, c) for c in classes))


def store_of(data: Any) -> MemoryStore:
    if isinstance(data, pl.DataFrame):
        return _store(data.columns, data.get_columns(), COPIED_CELLS)
    if isinstance(data, pl.LazyFrame):
        # Once and whole: a query may give its rows in another order each time that it runs.
        with failing_as("The lazy frame cannot be computed"):
            return store_of(data.collect())
    if is_pandas(data, "DataFrame"):
        # A Series for each column would take longer than a small fit.
        plain = data.size <= COPIED_CELLS and (data.dtypes == np.float64).all()
        arrays = list(data.to_numpy().T) if plain else [cells for _, cells in data.items()]
        levels = _index_levels(data.index, names := data.columns.tolist())
        store = _store([*names, *levels], [*arrays, *levels.values()], COPIED_CELLS)
        return replace(store, provenance=Provenance(typed=True, index_names=tuple(levels)))
    if isinstance(data, Mapping):
        names, arrays = list(data), list(data.values())
        _check_indexes({name: v.index for name, v in data.items() if is_pandas(v, "Series")})
        for name, array in data.items():
            flat = hasattr(array, "__len__") and getattr(array, "ndim", 1) == 1
            if not flat or isinstance(array, str | bytes | Mapping | set):
                raise DataError(f"Column '{name}' must be a list or a one-dimensional array.")
            if len(array) != len(arrays[0]):
                raise DataError(
                    f"Column '{name}' has {counted(len(array), 'value')}, and '{names[0]}' has "
                    f"{len(arrays[0]):,}."
                )
        return _store(names, arrays, COPIED_CELLS * _COPIED_OF_DICT)
    if hasattr(data, "column_names") and hasattr(data, "__arrow_c_stream__"):
        return _store(data.column_names, data.columns, COPIED_CELLS)
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"):
        with failing_as("The Arrow stream cannot be read"):
            return store_of(pl.DataFrame(data))
    raise DataError(
        "The data must be a path, a pandas, polars or Arrow frame, or a dict of columns, "
        f"not {type(data).__name__}."
    )


def _index_levels(index: Any, columns: Sequence[object]) -> dict[str, Any]:
    """Those that can be named. One of times that has no name is `index`, as in pandas' queries."""
    levels = {}
    for at, given in enumerate(index.names):
        if given is None and not is_pandas(index, "DatetimeIndex", "PeriodIndex"):
            continue
        name, level = "index" if given is None else str(given), index.get_level_values(at)
        if name and name not in map(str, columns) and not row_name_column([name]):
            levels[name] = level.to_timestamp() if is_pandas(level, "PeriodIndex") else level
    return levels


def _check_indexes(indexes: Mapping[str, Any]) -> None:
    for (name, index), (other, own) in pairwise(indexes.items()):
        if not index.equals(own):
            raise DataError(
                f"The Series '{name}' and '{other}' have different indexes. To pair their rows by "
                "the index, pass pd.DataFrame(data). To pair them by position, use to_numpy()."
            )


def _store(written: Sequence[object], arrays: Sequence[Any], most_copied: int) -> MemoryStore:
    """A result reads its rows long after it was made, so they are copied, or else sealed."""
    columns = dict(zip(distinct_names([str(name) for name in written]), arrays, strict=True))
    height, sealed = len(arrays[0]) if arrays else 0, {}
    if height * len(arrays) > most_copied:
        sealed = {
            n: view for n, array in columns.items() if (view := _numbers_of(array)) is not None
        }
    # Sealing takes every column that would be gathered, so a tall frame needs no such index.
    rows = pl.Series(np.arange(0 if sealed else height, dtype=np.uint32))
    # While a pandas column is referred to from here, copy-on-write spares its array.
    held = {n: array if n in sealed else _copied(array, rows) for n, array in columns.items()}
    return MemoryStore(
        tuple(held), partial(_load, held), seal=Seal(sealed, height) if sealed else None
    )


def _numbers_of(array: Any) -> Any:
    """The numbers or times in a column, in a form that can be sliced; None for anything else."""
    if hasattr(array, "null_count"):
        if not _may_lie_in_numpy(array):
            return None
        is_view = isinstance(array, pl.Series) and not array.has_nulls() and array.n_chunks() == 1
        return array.to_physical().to_numpy() if is_view else array  # a view is quicker to slice
    plain = isinstance(getattr(array, "dtype", None), np.dtype) and not np.ma.isMaskedArray(array)
    return np.asarray(array) if plain and array.dtype.kind in "biufmM" else None


def _may_lie_in_numpy(array: Any) -> bool:
    if isinstance(array, pl.Series):
        return (
            array.dtype.is_float()
            or array.dtype.is_temporal()
            or (array.dtype.is_integer() and array.dtype != pl.Int128)
        )
    return str(array.type).startswith(("double", "float", "int", "uint", "timestamp", "duration"))


def _copied(array: Any, rows: pl.Series) -> Any:
    if hasattr(array, "null_count"):  # polars and Arrow change nothing, but NumPy beneath them may
        if not _may_lie_in_numpy(array):
            return array[:]
        return array[rows] if isinstance(array, pl.Series) else array.take(rows.to_numpy())
    return array.copy() if hasattr(array, "copy") else copy(array)


def _load(columns: Mapping[str, Any], name: str) -> Cells:
    array = columns[name]
    with failing_as(f"Column '{name}' cannot be read"):
        if isinstance(array, pl.Series):
            return array
        if is_pandas(array, "Series"):
            return _from_pandas(array)
        if is_pandas(array, "Index", "Categorical"):
            return _from_pandas(sys.modules["pandas"].Series(array))
        if hasattr(array, "__arrow_c_stream__") or hasattr(array, "__arrow_c_array__"):
            return from_arrow(array)
        if (
            not isinstance(array, np.ndarray)
            or array.dtype.kind == "O"
            or np.ma.isMaskedArray(array)
        ):
            return _from_objects(array.tolist() if hasattr(array, "tolist") else list(array))
        return _from_numpy(array)


def _from_numpy(array: Any) -> Cells:
    kind = array.dtype.kind
    if kind == "f":
        return np.asarray(array, dtype=np.float64)
    if kind == "c":
        raise ValueError("it holds complex numbers")
    if kind in "mM" and array.dtype != "datetime64[D]":
        return pl.Series(array.astype(f"{kind}8[us]"))
    if kind in "SUT":
        return pl.Series((array.astype(str) if kind == "S" else array).tolist(), dtype=pl.String)
    return pl.Series(array.astype(array.dtype.newbyteorder("=")))


def _from_pandas(column: Any) -> Cells:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _from_numpy(column.to_numpy())
    if dtype.name == "category":
        labels = pl.Series(_from_pandas(dtype.categories.to_series()))
        return _levels(labels, pl.Series(column.cat.codes.to_numpy()).replace(-1, None))
    if getattr(dtype, "tz", None) is not None:
        return pl.Series(_from_pandas(column.dt.tz_convert(None))).dt.replace_time_zone("UTC")
    in_arrow = hasattr(dtype, "pyarrow_dtype") or getattr(dtype, "storage", None) == "pyarrow"
    if in_arrow or (hasattr(column.array, "__arrow_array__") and dtype.kind in "biuf"):
        return from_arrow(column.array.__arrow_array__())
    objects = column.to_numpy(dtype=object, copy=True)
    objects[column.isna().to_numpy()] = None
    return _from_objects(objects.tolist())


def is_foreign(arrow_type: Any) -> bool:
    """Whether polars lacks this Arrow type: a zone that is an offset, or a very wide decimal."""
    return str(arrow_type).startswith("decimal256") or ":" in (getattr(arrow_type, "tz", "") or "")


def from_arrow(array: Any, *, declared: bool = False) -> pl.Series:
    import pyarrow as pa

    kind = getattr(array, "type", None)
    if is_foreign(kind):
        is_time = pa.types.is_timestamp(kind)
        array = (
            array.cast(pa.timestamp("us", "UTC"), safe=False)
            if is_time
            else array.cast("str").cast("f8")
        )
    if (ordered := getattr(kind, "ordered", None)) is None:
        return pl.Series(array)
    array = array.combine_chunks() if hasattr(array, "chunks") else array
    levels = _levels(pl.Series(array.dictionary), pl.Series(array.indices))
    # An unordered dictionary lists its values as they were met, which is nobody's choice.
    return levels if ordered or declared else levels.cast(pl.String).cast(pl.Categorical)


def _levels(labels: pl.Series, codes: pl.Series) -> pl.Series:
    """The levels that `codes` point at, keeping the order of `labels`."""
    levels = as_text(labels)
    return levels.cast(pl.Enum(levels.drop_nulls().unique(maintain_order=True))).gather(codes)


def _from_objects(items: list[Any]) -> pl.Series:
    if set(map(type, items)) <= {str, type(None)}:
        return pl.Series(items, dtype=pl.String)
    items = [None if _is_missing(item) else item for item in items]
    types = set(map(type, items)) - {type(None)}

    def all_are(*classes: type) -> bool:
        return all(issubclass(each, classes) for each in types)

    def column(convert: Callable[[Any], Any], dtype: Any) -> pl.Series:
        return pl.Series([None if item is None else convert(item) for item in items], dtype=dtype)

    if types and all_are(bool, np.bool_):
        return column(bool, pl.Boolean)
    if types and types <= {int, np.int64}:
        return column(int, pl.Int64 if max(abs(item or 0) for item in items) < 2**63 else pl.Int128)
    if all_are(dt.timedelta, np.timedelta64) and types:
        return pl.Series(np.array(items, dtype="timedelta64[us]"))
    if all_are(numbers.Real, Decimal):
        return column(float, pl.Float64)
    if any(issubclass(each, list | tuple | dict | set | np.ndarray) for each in types):
        raise ValueError("it holds collections, not single values")
    # Dates and mixtures are judged as a file's cells are, so a stray word is refused alike.
    cells = column(str, pl.String)
    floats = cells.cast(pl.Float64, strict=False)
    has_numbers = any(issubclass(each, numbers.Real) for each in types)
    return floats if has_numbers and floats.count() == cells.count() else cells


def _is_missing(item: object) -> bool:
    if isinstance(item, float | np.floating | np.datetime64 | Decimal):
        return bool(item != item)
    return type(item).__name__ in ("NAType", "NaTType")
