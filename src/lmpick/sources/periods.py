"""Months, quarters, half-years and weeks, written with their year."""

from collections.abc import Sequence

import polars as pl

from lmpick.sources.dates import MONTHS

_MONTH_NAME, _MONTH_NUMBER = "|".join(MONTHS), "0?[1-9]|1[0-2]"
_YEAR = "[12][0-9]{3}"
_OUTER_YEAR = f"(^{_YEAR}|{_YEAR}$)"
_LETTERED = rf"{_MONTH_NAME}|q[1-4]|[1-4]q|[hs][12]|w[0-5]?[0-9]|m(?:{_MONTH_NUMBER})"
_PARTED = "[-/ :_.,]{0,3}"
_PERIOD = (
    rf"^(?:{_YEAR}(?:{_PARTED}(?:{_LETTERED})\.?|[-/ :_](?:{_MONTH_NUMBER}))"
    rf"|(?:(?:{_LETTERED}){_PARTED}|(?:{_MONTH_NUMBER})[-/ ]){_YEAR})$"
)
_IN_A_YEAR = {"": 12, "m": 12, "q": 4, "h": 2, "s": 2, "w": 54}  # weeks may count from 0


def are_periods(cells: pl.Series | Sequence[str]) -> bool:
    """Whether there are cells, and each is like `2024-03`, `Dec 2017`, `Q4 2013` or `2024-W09`."""
    text = pl.Series(cells, dtype=pl.String).drop_nulls()
    return len(text) > 0 and bool(text.str.to_lowercase().str.contains(_PERIOD).all())


def fractional_years(cells: pl.Series) -> pl.Series:
    """When each period begins."""
    text = cells.str.to_lowercase()
    year = text.str.extract(_OUTER_YEAR).cast(pl.Float64)
    part = text.str.replace(_OUTER_YEAR, "").str.strip_chars("-/ :_.,").replace(MONTHS)
    number = part.str.extract("([0-9]+)").cast(pl.Float64)
    in_year = part.str.replace("[0-9]+", "").replace_strict(_IN_A_YEAR, return_dtype=pl.Float64)
    return year + (number - 1) / in_year
