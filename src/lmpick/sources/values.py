"""From a column as it is stored to the values of its kind."""

from dataclasses import replace

import polars as pl

from lmpick.errors import DataError
from lmpick.sources.census import EXACT_WHOLE, missing_codes, tidy
from lmpick.sources.conversions import TEXT, Conversion
from lmpick.sources.dates import date_fields, moment
from lmpick.sources.numbers import to_number
from lmpick.sources.options import ReadOptions

NUMBER = Conversion("number")


def stored_conversion(
    name: str, dtype: pl.DataType, *, factor: bool, text: bool
) -> Conversion | None:
    """The conversion that a column's type settles; None for text, whose cells must be seen."""
    if isinstance(dtype, pl.Float64) and not text:
        return NUMBER
    if isinstance(dtype, pl.Enum):
        return Conversion("text", levels=tuple(dtype.categories))
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        raise DataError(f"Column '{name}' holds {dtype} values, which a model cannot use.")
    if text or dtype == pl.Categorical or (factor and dtype == pl.Int128):
        return TEXT
    if dtype == pl.String:
        return None
    if dtype == pl.Boolean:
        return Conversion("logical")
    if dtype in (pl.Date, pl.Datetime):
        zoned = isinstance(dtype, pl.Datetime) and dtype.time_zone is not None
        if factor:
            return Conversion("text", date_order="ymd")
        return Conversion("date" if dtype == pl.Date else "datetime", zoned=zoned)
    if dtype.is_numeric() or dtype in (pl.Duration, pl.Time, pl.Null):
        return Conversion("number", exact=factor and dtype.is_integer())
    raise DataError(f"Column '{name}' holds {dtype} values, which a model cannot use.")


def values(stored: pl.Series, how: Conversion, options: ReadOptions) -> pl.Series:
    if how.spelling_of:
        return as_text(values(stored, how.spelling_of, options))
    if isinstance(stored.dtype, pl.String):
        options = replace(options, units=how.units) if how.units else options
        return _from_text(stored, how, options).alias(stored.name)
    stored = without_missing_codes(stored, options)
    if how.kind == "text":
        return as_text(stored)
    if how.kind == "number":
        return _as_float(stored, how)
    if how.kind == "datetime":
        return stored.dt.convert_time_zone("UTC").dt.replace_time_zone(None).dt.cast_time_unit("us")
    return stored


def without_missing_codes(stored: pl.Series, options: ReadOptions) -> pl.Series:
    """A typed column, with null for the values named in `na`."""
    if not options.na:
        return stored
    if stored.dtype.is_numeric():
        missing = pl.first().cast(pl.Float64).is_in(missing_codes(options))
    elif stored.dtype in (pl.Enum, pl.Categorical):
        missing = pl.first().cast(pl.String).is_in(options.na)
    else:
        return stored
    return stored.to_frame().select(pl.when(~missing).then(pl.first())).to_series()


def as_text(stored: pl.Series) -> pl.Series:
    if stored.dtype.is_float():
        return stored.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if stored.dtype == pl.Duration:
        return stored.dt.to_string()
    if stored.dtype == pl.Datetime:
        return stored.dt.to_string("%Y-%m-%d %H:%M:%S%.f").str.strip_suffix(" 00:00:00")
    return stored.cast(pl.String)


def respelt_dates(cells: pl.Series, order: str) -> pl.Series:
    """Dates in this order, or else year first, as their levels are spelt. Other text stays."""
    distinct = cells.unique()
    moments = date_fields(distinct).select(pl.coalesce(moment(order), moment("ymd"))).to_series()
    return cells.replace(distinct, as_text(moments).fill_null(distinct))


def _as_float(stored: pl.Series, how: Conversion) -> pl.Series:
    dtype = stored.dtype
    if isinstance(dtype, pl.Float64):
        return stored
    if dtype == pl.Duration:
        return stored.dt.total_seconds(fractional=True)
    if dtype == pl.Time:
        return stored.to_physical() / 1e9
    floats = (stored.cast(pl.String) if dtype == pl.Decimal else stored).cast(pl.Float64)
    if how.exact and (floats.abs() >= EXACT_WHOLE).any():
        raise DataError(
            f"Column '{stored.name}' has whole numbers too long to tell apart as levels. "
            "Cast it to text."
        )
    return floats


def _from_text(cells: pl.Series, how: Conversion, options: ReadOptions) -> pl.Series:
    cells = cells if how.tidy else tidy(cells, options)
    if how.kind == "text":
        return cells if how.keeps_na else cells.replace("NA", None)
    if how.kind == "logical":
        truth = {"true": True, "false": False}
        return cells.str.to_lowercase().replace_strict(truth, default=None, return_dtype=pl.Boolean)
    if how.kind != "number":
        moments = date_fields(cells).select(moment(how.order)).to_series()
        return moments.cast(pl.Date) if how.kind == "date" else moments
    return cells.to_frame().select(to_number(pl.first(), how.decimal, options)).to_series()
