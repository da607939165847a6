"""What the cells of a text column show, in a form that adds up across batches."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from lmpick.sources.dates import date_fields, has_short_year, moment
from lmpick.sources.numbers import TWO_WAYS, is_gap_word, is_number, without_units
from lmpick.sources.options import DATE_ORDERS, ReadOptions

EXACT_WHOLE = 2**53
_MOST_WORDS = 20_000
_MOST_NUMBERS = 1_000


@dataclass(frozen=True)
class Survey:
    """How many cells have each trait, and the first distinct values in order of appearance."""

    counts: Counter[str] = field(default_factory=Counter)
    numbers: tuple[str, ...] = ()
    words: tuple[str, ...] = ()

    def __add__(self, later: "Survey") -> "Survey":
        return Survey(
            self.counts + later.counts,
            tuple(dict.fromkeys(self.numbers + later.numbers))[:_MOST_NUMBERS],
            tuple(dict.fromkeys(self.words + later.words))[:_MOST_WORDS],
        )

    def every(self, trait: str) -> bool:
        return self.counts[trait] == self.counts["filled"]


def tidy(cells: pl.Series, options: ReadOptions) -> pl.Series:
    """Text without its padding, in one Unicode form, and null for the gaps of any column."""
    text = pl.first().str.strip_chars().str.strip_chars("\0").str.normalize("NFC")
    gap = text.is_in(["", "NA", *options.na])
    if numbers := gap_numbers(options):
        gap = gap | text.cast(pl.Float64, strict=False).is_in(numbers).fill_null(False)
    return cells.to_frame().select(pl.when(~gap).then(text)).to_series().alias(cells.name)


def gap_numbers(options: ReadOptions) -> list[float]:
    """The codes in `na`, so that -99 also matches -99.0."""
    if not options.na:
        return []
    return pl.Series(options.na).cast(pl.Float64, strict=False).drop_nulls().to_list()


def survey(cells: pl.Series, options: ReadOptions) -> Survey:
    cells = cells.alias("cell")
    return _survey_of_plain_numbers(cells, options) or _survey_of_anything(cells, options)


def traits(cells: pl.Series, options: ReadOptions) -> pl.DataFrame:
    """For each tidy cell, one Boolean per trait. A gap has none."""
    cell = pl.col("cell")
    bare = without_units(cell, options)
    filled = ~is_gap_word(cell)
    point, comma = is_number(cell, ".", options), is_number(cell, ",", options)
    value = cell.cast(pl.Float64, strict=False)
    found = pl.DataFrame({"cell": cells}).select(
        filled=filled,
        number=point | comma,
        point=point,
        comma=comma,
        plain=filled & value.is_not_null(),
        digits=cell.str.contains(r"^[+-]?[0-9]+$"),
        huge=value.abs() >= EXACT_WHOLE,
        two_way_point=bare.str.contains(TWO_WAYS["."]),
        has_point=bare.str.contains(".", literal=True) & filled,
        has_comma=bare.str.contains(",", literal=True),
        logical=cell.str.to_lowercase().is_in(["true", "false"]),
    )
    written = date_fields(cells)
    if written["first"].null_count() < len(cells):
        dated = written.select(
            *(moment(order).is_not_null().alias(order) for order in DATE_ORDERS),
            timed=pl.col("hour").is_not_null(),
            short_year=has_short_year(),
            day_is_not_month=moment("dmy") != moment("mdy"),
        )
        found = found.hstack(dated).with_columns(date=pl.any_horizontal(DATE_ORDERS))
    return found.fill_null(False)


def _survey_of_anything(cells: pl.Series, options: ReadOptions) -> Survey:
    cells = tidy(cells, options).drop_nulls()
    distinct = cells.unique(maintain_order=True)
    found = traits(distinct, options)
    totals = cells.unique_counts().to_numpy() @ found.to_numpy().astype("int64")
    return Survey(
        Counter(dict(zip(found.columns, totals.tolist(), strict=True))),
        tuple(distinct.filter(found["number"]).head(_MOST_NUMBERS)),
        tuple(distinct.filter(~found["number"]).head(_MOST_WORDS)),
    )


def _survey_of_plain_numbers(cells: pl.Series, options: ReadOptions) -> Survey | None:
    """The common case, quickly. Columns that this cannot vouch for go the long way."""
    if options.na or options.units or options.thousands or options.decimal == ",":
        return None
    values = cells.cast(pl.Float64, strict=False)
    if values.has_nulls():
        if not cells.filter(values.is_null()).is_in(["", "NA"]).all():
            return None
        cells, values = cells.filter(values.is_not_null()), values.drop_nulls()
    if not (abs(values.to_numpy()) < EXACT_WHOLE).all():
        return None
    size = len(cells)
    pointed = int(cells.str.contains(".", literal=True).sum())
    two_way = int(cells.str.contains(TWO_WAYS["."]).sum()) if pointed else 0
    counts = Counter(dict.fromkeys(("filled", "number", "point", "plain"), size))
    counts.update(
        comma=size - pointed + two_way,
        digits=size - cells.cast(pl.Int64, strict=False).null_count(),
        two_way_point=two_way,
        has_point=pointed,
    )
    first = cells.head(2 * _MOST_NUMBERS).unique(maintain_order=True)
    if len(first) < _MOST_NUMBERS and size > 2 * _MOST_NUMBERS:
        first = cells.unique(maintain_order=True)
    return Survey(counts, tuple(first.head(_MOST_NUMBERS).to_list()))
