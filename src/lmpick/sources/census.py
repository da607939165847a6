"""What the cells of a text column show, in a form that adds up across batches."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from lmpick.sources.dates import date_fields, has_short_year, moment
from lmpick.sources.numbers import is_missing_word, is_number, unit_patterns, without_units
from lmpick.sources.options import DATE_ORDERS, ReadOptions

EXACT_WHOLE = 2**53
FEW_LEVELS = 8
MOSTLY_DISTINCT = 0.75  # of the rows; a few duplicates leave an identifier what it is
MOST_WORDS = 20_000
MOST_NUMBERS = 1_000
_LIKE_A_NUMBER = r"^[^a-zA-Z]*(?:[0-9][.,]?(?:[eE].*)?|[iI][nN][fF].*)$"
_LIKE_A_DATE = r"[0-9].*[-/., ][0-9]{1,4}(?:$|[tT ,:])|^[0-9]{1,2}[a-zA-Z]{3}[0-9]{2}|^[0-9]{8}T"
_INVISIBLE = "\0\u200b\u200e\u200f\u202a\u202c\ufeff"  # as pasted from web pages


@dataclass(frozen=True)
class CellCensus:
    """How many cells have each trait, and the first distinct values in order of appearance."""

    counts: Counter[str] = field(default_factory=Counter)
    numbers: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    first: str | None = None

    def __add__(self, later: "CellCensus") -> "CellCensus":
        return CellCensus(
            self.counts + later.counts,
            tuple(dict.fromkeys(self.numbers + later.numbers))[:MOST_NUMBERS],
            tuple(dict.fromkeys(self.words + later.words))[:MOST_WORDS],
            self.first or later.first,
        )

    def every(self, trait: str) -> bool:
        return self.counts[trait] == self.counts["filled"]

    def varies(self, distinct: int) -> bool:
        """Whether so many values change from row to row as measurements do, and levels do not."""
        return distinct > FEW_LEVELS or (distinct > 2 and distinct * 2 > self.counts["filled"])


def tidy(cells: pl.Series, options: ReadOptions) -> pl.Series:
    """Text without its padding, in one Unicode form, and null where a value is missing."""
    text = cells.str.strip_chars().str.strip_chars(_INVISIBLE)
    if text.str.contains(r"[^\x00-\x7f]").any():
        text = text.str.normalize("NFC").str.replace_all("[\u00a0\u202f]", " ")
    missing = text.is_in(["", *options.na])
    if numbers := missing_codes(options):
        missing |= text.cast(pl.Float64, strict=False).is_in(numbers)
    return text.set(missing.fill_null(False), None) if missing.any() else text


def missing_codes(options: ReadOptions) -> list[float]:
    """The codes in `na`, so that -99 also matches -99.0."""
    if not options.na:
        return []
    return pl.Series(options.na).cast(pl.Float64, strict=False).drop_nulls().to_list()


def traits(cells: pl.Series, options: ReadOptions) -> pl.DataFrame:
    """For each tidy cell, one Boolean per trait. Traits that no cell can have may be left out."""
    cell = pl.col("cell")
    found = {
        "filled": ~is_missing_word(cell),
        "logical": cell.str.to_lowercase().is_in(["true", "false"]),
        "number": pl.lit(False),
    }
    # Compiling the patterns takes longer than reading a small column, and most levels need none.
    could_be_numbers = without_units(cell, options).str.contains(_LIKE_A_NUMBER).any()
    frame = pl.DataFrame({"cell": cells})
    if frame.select(could_be_numbers).item():
        found |= _number_traits(cell, options)
    table = frame.select(**found)
    if cells.str.contains(_LIKE_A_DATE).any():
        table = table.hstack(_date_traits(cells))
    return table.fill_null(False)


def _number_traits(cell: pl.Expr, options: ReadOptions) -> dict[str, pl.Expr]:
    bare, value = without_units(cell, options), cell.cast(pl.Float64, strict=False)
    point, comma = is_number(cell, ".", options), is_number(cell, ",", options)
    ends = [cell.str.extract(pattern, 2) for pattern in unit_patterns(options)]
    units = {
        f"unit {unit}": (point | comma) & pl.any_horizontal(end == unit for end in ends)
        for unit in options.units
    }
    units |= {"has_unit": (point | comma) & (bare != cell)} if units else {}
    return units | {
        "number": point | comma,
        "point": point,
        "comma": comma,
        "digits": cell.str.contains(r"^[+-]?[0-9]{1,38}$"),
        "huge": value.is_finite() & (value.abs() >= EXACT_WHOLE),
        "has_point": point & bare.str.contains(".", literal=True),
        "has_comma": comma & bare.str.contains(",", literal=True),
    }


def _date_traits(cells: pl.Series) -> pl.DataFrame:
    fields = date_fields(cells)
    # A year that comes first rules out the other orders, which saves most of the work.
    orders = ("ymd",) if fields["first"].str.contains("^[0-9]{4}").all() else DATE_ORDERS
    read = fields.with_columns(moment(order).alias(order) for order in orders)
    return read.select(
        pl.col(orders).is_not_null(),
        date=pl.any_horizontal(pl.col(orders).is_not_null()),
        timed=pl.col("hour").is_not_null(),
        zoned=pl.col("offset").is_not_null(),
        short_year=has_short_year(),
        day_is_not_month=pl.col("dmy") != pl.col("mdy") if len(orders) > 1 else pl.lit(False),
    )


def census(cells: pl.Series, options: ReadOptions) -> CellCensus:
    written = cells.unique(maintain_order=True)
    tidied = tidy(written, options)
    present = tidied.is_not_null()
    distinct, times = tidied.filter(present), cells.unique_counts().filter(present)
    found = traits(distinct, options)
    totals = times.to_numpy() @ found.to_numpy().astype("int64")
    counts = Counter(dict(zip(found.columns, totals.tolist(), strict=True)))
    counts["untidy"] = int(tidied.ne_missing(written).any())
    numbers, words = (
        distinct.filter(chosen).unique(maintain_order=True)
        for chosen in (found["number"], ~found["number"])
    )
    counts["missing"] = len(cells) - int(times.sum())
    first = distinct[0] if len(distinct) else None
    return CellCensus(counts, tuple(numbers[:MOST_NUMBERS]), tuple(words[:MOST_WORDS]), first)
