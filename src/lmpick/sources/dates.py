"""How dates and times are written."""

import re

import polars as pl

_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
MONTHS = {
    name[:length]: str(number)
    for number, name in enumerate(_MONTH_NAMES, 1)
    for length in (3, 4, len(name))
}
_MONTH = "|".join(MONTHS)
_PATTERN = rf"""(?x)^
    (?: (?:mon|tue|wed|thu|fri|sat|sun) [a-z]* ,?\ )?
    (?<first>[0-9]{{4}}|[0-9]{{1,2}}|{_MONTH}) (?:st|nd|rd|th)? [-/.\ ]\ ?
    (?<second>[0-9]{{1,2}}|{_MONTH}) (?:st|nd|rd|th)? [-/.,\ ]\ ?
    (?<third>[0-9]{{4}}|[0-9]{{1,2}})
    (?: (?:[t:]|,?\ +) (?<hour>[0-9]{{1,2}}) [:.] (?<minute>[0-9]{{2}})
        (?: [:.] (?<seconds>[0-9]{{2}}(?:[.,][0-9]+)?) )?
        (?: \s? (?<half>[ap])m )?
        (?<offset> \ ? (?: z|utc|gmt
            | (?<sign>[+-]) (?<zone_hours>[0-9]{{2}}) :? (?<zone>[0-9]{{2}})? ) )?
    )?$"""
# Stata and SAS write 21Apr2024, and ISO 8601 allows 20240421T093000.
_RUN_TOGETHER = {
    r"^([0-9]{1,2})([a-z]{3})([0-9]{2})": "$1 $2 $3",
    r"^([0-9]{4})([0-9]{2})([0-9]{2})t([0-9]{2})([0-9]{2})([0-9]{2})": "$1-$2-$3 $4:$5:$6",
}
_PLAINLY_TIME = re.compile(
    r"""(?xi)
    (?=.*\d:\d\d) .* (?: (?<!\d)(?:19|20)\d\d(?!\d) | \d\ days?\b )  # a clock beside a year or days
    | (?: \d{1,4}[-/.]\d\d?[-/.]\d{2,4},?[\ T_] | \d{8}T ) \d\d  # a date, then a time
    | (?:\w+,?\ )? \d\d?\.?[\ -]? (?:de\ )? [^\W\d]{3,}\.? [\ -]? (?:de\ )? (?:19|20)\d\d$
    | P(?:\d+D)?T(?:[\d.]+[HMS])+$"""
)
_LONGEST_TIME = 60


def is_plainly_time(cell: str) -> bool:
    """Whether a cell is a date or a duration, in any spelling or language."""
    return len(cell) <= _LONGEST_TIME and bool(_PLAINLY_TIME.match(cell))


def date_fields(cells: pl.Series) -> pl.DataFrame:
    """The fields of each cell as written; all null for a cell that is not shaped like a date."""
    cells = cells.str.to_lowercase()
    for pattern, parted in _RUN_TOGETHER.items():
        cells = cells.str.replace(pattern, parted)
    return cells.str.extract_groups(_PATTERN).struct.unnest()


def has_short_year() -> pl.Expr:
    return ~(pl.col("first").str.contains("^[0-9]{4}$") | (pl.col("third").str.len_bytes() == 4))


def moment(order: str) -> pl.Expr:
    """From `date_fields`, the time in UTC when read in this order; null where it is impossible."""
    field = dict(zip(order, (pl.col("first"), pl.col("second"), pl.col("third")), strict=True))
    year = field["y"].cast(pl.Int32, strict=False)
    year = (
        pl.when(field["y"].str.len_bytes() == 4)
        .then(year)
        .when(field["y"].str.len_bytes() == 2)
        .then(year + pl.when(year < 69).then(2000).otherwise(1900))
    )
    day = pl.when(field["d"].str.len_bytes() <= 2).then(field["d"])
    text = pl.concat_str(year.cast(pl.String), field["m"].replace(MONTHS), day, separator="-")
    midnight = text.str.to_date("%Y-%m-%d", strict=False).cast(pl.Datetime("us"))
    return midnight + (_seconds_after_midnight() * 1e6).round().cast(pl.Duration("us"))


def _seconds_after_midnight() -> pl.Expr:
    hour, minute, seconds, zone_hours, zone_minutes = (
        pl.col(name).str.replace(",", ".").cast(pl.Float64).fill_null(0)
        for name in ("hour", "minute", "seconds", "zone_hours", "zone")
    )
    half = pl.col("half")
    possible = (hour <= pl.when(half.is_null()).then(24).otherwise(12)) & (minute < 60)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + (half == "p") * 12)
    ahead = (zone_hours * 60 + zone_minutes) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    return pl.when(possible & (seconds < 61)).then((hour * 60 + minute - ahead) * 60 + seconds)
