"""Whether a column of text holds numbers, logicals, dates or levels. All formats decide here."""

import re
from collections.abc import Callable
from dataclasses import replace

import polars as pl

from lmpick.errors import listing
from lmpick.sources.census import FEW_LEVELS, MOST_NUMBERS, MOST_WORDS, MOSTLY_DISTINCT, CellCensus
from lmpick.sources.conversions import Conversion, Provenance, Trouble
from lmpick.sources.dates import date_fields, is_plainly_time
from lmpick.sources.numbers import MISSING_MARK, MISSING_WORDS, NEARLY_A_NUMBER, UNCALCULATED
from lmpick.sources.options import DATE_ORDERS, ReadOptions, advised, option
from lmpick.sources.periods import are_periods
from lmpick.sources.units import (
    TEXT_MARKS,
    common_affixes,
    has_unit,
    left_on,
    merged_units,
    mixed_units,
    taken_off,
)

Look = Callable[[ReadOptions], CellCensus]

_CLOCK = re.compile(r"(?i)\d+:\d\d(?::\d\d)?(?:\.\d+)?(?: ?[ap]m)?")
# Letters and several digits, as in `PC 17599`, `ab123` or `85123A`, and no word such as `about`.
_CODE = re.compile(r"(?!.*[a-z]{3}\W)(?:[A-Z].*|[a-z]+[-_]?)[0-9]{3}\w*|[0-9]{4,}[AC-FH-JLN-SU-Z]")
# A word among whole numbers is no level if it may be a missing value, an error or a number.
_NO_LEVEL = re.compile(
    r"""(?ix) ^.{0,2}$ | [^\w\ -] | \d$ | \b(?: no[nt]?e? | nil+ | null | n/?a | nan | dont | un\w+
    | miss\w* | refus\w* | declin\w* | skip\w* | blank | empty | void | err\w* | invalid | fail\w*
    | bad | lost | absent | pending | tb[acd] | dn[afks] | ref | b[dq]l | lo[dq] | trace | x+ | dead
    | died | omit\w* | withh\w* | withdr\w* | suppress\w* | censor\w* | confidential | inapp\w*
    | niu | kein\w* | fehl\w* | nicht | nsp | sans | manq\w* | sin | falta\w* | (?:sub)?total | sum
    | mean | zero | one | two | three | four | five | six | seven | eight | nine | ten )\b"""
)
_LIKE_NA = re.compile("[A-Z]{2,5}")
_CHOICES = re.compile(r"[1-9][0-9]?(?:, ?[1-9][0-9]?)*")
_FINAL_PERIOD = re.compile(r"(?<=[^\W\d]{2})\.$")
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # from full-width letters
_MONTHS = 12
_MARKS_ADVISED = 5
_MOST_DOSES = 30  # amounts that repeat, and so may be meant as levels
_WORDS_JUDGED = 999  # fewer than the distinct numbers that a census keeps


def decide(
    name: str,
    look: Look,
    headed: Callable[[], bool],
    provenance: Provenance,
    options: ReadOptions,
    *,
    factor: bool = False,
) -> Conversion | Trouble:
    """`look` gives the column's census under some options.

    `headed` tells whether it begins with a row of units or labels.
    """
    seen = look(options)
    text = Conversion("text", tidy=not seen.counts["untidy"], keeps_na=provenance.typed)
    if not provenance.typed:
        text = replace(text, note=_encoding_note(seen, provenance) or _na_note(name, seen, options))
    if not seen.counts["filled"]:
        return text if factor else Conversion("number")
    if seen.every("logical"):
        return Conversion("logical")
    if _equal_codes(seen, provenance, factor):
        return replace(text, note="holds codes that are equal as numbers, and keeps them apart.")
    may_list = options.decimal_mark != "," and provenance.sep != ";"
    if may_list and (choices := _choices(seen, provenance, text)):
        return text if factor else choices
    if factor:
        return _levels(seen, provenance, options) or text
    blanked = options.na and seen.counts["untidy"]  # a mark in `na` had made it text
    if provenance.typed and seen.every("digits") and not (seen.words or blanked):
        return _digits(seen, text)
    if seen.every("number"):
        return _numbers(seen, provenance, options)
    words = [word for word in seen.words[:_WORDS_JUDGED] if word.lower() not in MISSING_WORDS]
    if UNCALCULATED in words:
        remedy = "Recalculate the workbook in a spreadsheet program, and save it."
        return Trouble(
            "has formulas that were never calculated:", pl.col("cell") == UNCALCULATED, remedy
        )
    if _mostly_dates(seen, words):
        return _dates(seen, options)
    if are_periods(words) and not seen.numbers:
        return text
    if found := _unread_times(words) or _with_units(seen, words, look, provenance, options):
        return found
    if _are_codes(seen, words):
        return replace(text, note="holds codes of which some are all digits, so it is a factor.")
    trouble = _stray(seen, words, (provenance.read_with or options).na)
    if trouble and _are_named_levels(name, seen, words) and not (seen.first in words and headed()):
        return replace(text, note=f"holds whole numbers and {words[0]!r}, so it is a factor.")
    return trouble or _clock_times(seen, words) or _spelling_clash(seen) or text


def _na_note(name: str, seen: CellCensus, options: ReadOptions) -> str:
    """Beside codes such as EU, NA may well be one more."""
    others = [word for word in seen.words if word != "NA"]
    codes = len(list(filter(_LIKE_NA.fullmatch, others))) if len(others) < len(seen.words) else 0
    if codes * 2 <= len(others):
        return ""
    keep = option("keep_na", *options.keep_na, name)
    return advised(f"has NA, which is read as missing. If it is a level, pass {keep}.")


def _encoding_note(seen: CellCensus, provenance: Provenance) -> str:
    words = "\n".join(seen.words)
    if odd := re.search(r"\w{0,12}\\x[89a-f][0-9a-f]\w{0,12}", words):
        return f"has a byte that its encoding lacks, spelt out in '{odd[0]}'; see encoding=."
    if provenance.guessed_encoding and (odd := re.search(r"\w{0,12}[^\0-\x7f]\w{0,12}", words)):
        return f"is read as Windows-1252; if {odd[0]!r} looks wrong, pass encoding=."
    return ""


def _equal_codes(seen: CellCensus, provenance: Provenance, factor: bool) -> bool:
    """Whether codes such as 345.1 and 345.10 would merge as numbers."""
    repeated = len(seen.numbers) * 4 <= seen.counts["filled"] or not seen.varies(len(seen.numbers))
    if not seen.every("point") or not (factor or (provenance.typed and repeated)):
        return False
    # A program that meets a missing value writes 1.0 for 1 in a file, which is no other code.
    spellings = pl.Series(seen.numbers).str.strip_suffix("" if provenance.typed else ".0").unique()
    numbers = spellings.cast(pl.Float64, strict=False).drop_nulls()
    return numbers.n_unique() < len(numbers) and not seen.counts["huge"]


def _choices(
    seen: CellCensus, provenance: Provenance, text: Conversion
) -> Conversion | Trouble | None:
    """Answers such as 1,3 to a question that lets one tick several boxes."""
    cells = [cell for cell in (*seen.numbers, *seen.words) if cell.lower() not in MISSING_WORDS]
    lists = [list(map(int, cell.split(","))) for cell in cells if _CHOICES.fullmatch(cell)]
    if len(lists) < len(cells) or any(len(set(ticks)) < len(ticks) for ticks in lists):
        return None
    if (sizes := set(map(len, lists))) == {1}:
        return None
    rising = sizes != {2} and all(ticks == sorted(ticks) for ticks in lists)
    if "." in provenance.marks or max(sizes) > 2 or (rising and provenance.typed):
        return replace(text, like_numbers=True, note="holds lists of codes, so it is a factor.")
    if rising and provenance.sep == ",":
        remedy = f"For decimals, pass {option('decimal', ',')}."
        return Trouble("holds decimals or lists of codes:", pl.col("has_comma"), remedy)
    return None


def _digits(seen: CellCensus, text: Conversion) -> Conversion | Trouble:
    """Somebody chose text for these whole numbers, or a mark did that has since been blanked."""
    distinct, missing = len(seen.numbers), seen.counts["missing"]
    padded = any(cell.startswith("0") and cell != "0" for cell in seen.numbers)
    name_rows = distinct == min(seen.counts["filled"], MOST_NUMBERS) and not missing
    if padded or name_rows or distinct <= (FEW_LEVELS if missing else _MONTHS):
        return replace(text, note="holds whole numbers as text, so it is a factor.")
    remedy = "If it is a measurement, convert it, as with pd.to_numeric."
    return Trouble("holds many whole numbers as text:", pl.col("filled"), remedy)


def _levels(seen: CellCensus, provenance: Provenance, options: ReadOptions) -> Conversion | None:
    """How to read a known factor so that two spellings of one value are one level."""
    if seen.every("number") and not seen.counts["huge"]:
        numbers = _numbers(seen, provenance, options)
        return numbers if isinstance(numbers, Conversion) else None
    if seen.every("date") and isinstance(dates := _dates(seen, options), Conversion):
        return Conversion("text", spelling_of=dates, date_order=dates.order)
    return None


def _numbers(
    seen: CellCensus, provenance: Provenance, options: ReadOptions
) -> Conversion | Trouble:
    mark = options.decimal_mark or _decimal_mark(seen, provenance, options)
    if isinstance(mark, Trouble):
        return mark
    trait = "point" if mark == "." else "comma"
    if not seen.every(trait):
        return Trouble(
            f"has numbers with the decimal mark '{mark}', except for",
            pl.col("filled") & ~pl.col(trait),
            "Write all of its numbers the same way.",
        )
    unlike = mark == "," and "." in provenance.marks and not options.decimal_mark
    note = "is read with decimal commas." if unlike else ""
    if merged := merged_units(seen):
        note = f"is read as if {listing(map(repr, merged))} were one unit."
    return Conversion("number", decimal=mark, units=taken_off(seen), note=note)


def _decimal_mark(seen: CellCensus, provenance: Provenance, options: ReadOptions) -> str | Trouble:
    counts = seen.counts
    if not (seen.every("point") and seen.every("comma")):
        return "." if counts["point"] >= counts["comma"] else ","
    if counts["has_comma"]:
        # 1,250 beside 980 says more than some other column's 1,2 does.
        settled = provenance.decimal_commas and not counts["digits"]
        return "," if settled else _two_ways(",", "has_comma")
    if counts["has_point"] and provenance.points_may_group:
        return _two_ways(".", "has_point")
    return "."


def _two_ways(mark: str, trait: str) -> Trouble:
    return Trouble(
        f"can be read two ways, as '{mark}' may mark thousands or decimals:",
        pl.col(trait),
        f"Pass {option('thousands', mark)} or {option('decimal', mark)}.",
    )


def _mostly_dates(seen: CellCensus, words: list[str]) -> bool:
    if seen.counts["date"] * 2 > seen.counts["filled"]:
        return True
    if seen.counts["date"] < 2:
        return False
    return date_fields(pl.Series(words, dtype=pl.String))["first"].count() * 2 > len(words) + len(
        seen.numbers
    )


def _dates(seen: CellCensus, options: ReadOptions) -> Conversion | Trouble:
    counts = seen.counts
    if not seen.every("date"):
        return Trouble(
            "holds dates except for",
            pl.col("filled") & ~pl.col("date"),
            "Correct it, or pass it as na= (--na) if it marks a missing value.",
        )
    if counts["short_year"] and not options.dates:
        return Trouble(
            "has dates with two-digit years, which can be read several ways:",
            pl.col("short_year"),
            f"Give their order, such as {option('dates', 'dmy')} or {option('dates', 'mdy')}; "
            "years are then taken to lie in 1969 to 2068.",
        )
    # The option is about the columns in doubt. It leaves 2024-01-31 and 31 Jan 2024 as they are.
    applies = counts["short_year"] or counts[options.dates or ""]
    orders = (options.dates,) if options.dates and applies else DATE_ORDERS
    order = max(orders, key=lambda order: counts[order])
    if not seen.every(order):
        return Trouble(
            f"has dates in the order '{order}' except for",
            pl.col("filled") & ~pl.col(order),
            "Write all of its dates the same way.",
        )
    if sum(map(seen.every, orders)) > 1 and counts["day_is_not_month"]:
        return Trouble(
            "has dates that can be read day first or month first:",
            pl.col("day_is_not_month"),
            f"Pass {option('dates', 'dmy')} or {option('dates', 'mdy')}.",
        )
    if 0 < counts["zoned"] < counts["filled"]:
        rarer = pl.col("zoned") == (counts["zoned"] * 2 <= counts["filled"])
        return Trouble(
            "mixes times with an offset from UTC and times without one:",
            pl.col("filled") & rarer,
            "Give every time its offset, or none.",
        )
    return Conversion(
        "datetime" if counts["timed"] else "date", order=order, zoned=counts["zoned"] > 0
    )


def _unread_times(words: list[str]) -> Trouble | None:
    if sum(map(is_plainly_time, words)) * 2 <= len(words):
        return None
    return Trouble(
        "holds dates or durations in a spelling that is not read:",
        pl.col("filled") & ~pl.col("date"),
        "Write dates like 2024-01-31 or 2024-01-31 14:30+01:00, and durations as numbers.",
    )


def _with_units(
    seen: CellCensus, words: list[str], look: Look, provenance: Provenance, options: ReadOptions
) -> Conversion | Trouble | None:
    """The numbers without the unit that all of them have, or the trouble with their units."""
    if not (affixes := common_affixes(seen, words)):
        return None
    units, given = tuple(filter(None, affixes)), (provenance.read_with or options).units
    bare = look(options := replace(options, units=(*options.units, *units)))
    if mixed := mixed_units(bare, given):
        measured = len(words) > min(seen.counts["filled"] / 4, _MOST_DOSES)
        return replace(mixed, units=options.units, is_quantity=measured)
    if seen.numbers or not bare.every("number") or affixes[0] in TEXT_MARKS:
        return left_on(seen, units, given)
    if isinstance(found := _numbers(bare, provenance, options), Trouble):
        return replace(found, units=options.units)
    return replace(
        found, note=f"is read as numbers, without the {listing(map(repr, units))} on each."
    )


def _are_codes(seen: CellCensus, words: list[str]) -> bool:
    """Tickets or invoices, of which only some have letters. A stray mark has few spellings."""
    codes, counts = len(list(filter(_CODE.fullmatch, words))), seen.counts
    varied = codes > FEW_LEVELS or (codes > 1 and codes * 2 > counts["filled"] - counts["number"])
    return varied and codes * 2 > len(words) and counts["digits"] == counts["number"] > 0


def _stray(seen: CellCensus, words: list[str], na: tuple[str, ...]) -> Trouble | None:
    """Mostly numbers, by rows or by distinct values. One number among levels is just a level."""
    others = [word for word in words if not MISSING_MARK.fullmatch(word)]
    logicals = {word.lower() for word in others}
    if logicals and logicals <= {"true", "false"} and not seen.numbers:
        remedy = _as_missing(list(filter(MISSING_MARK.fullmatch, words)), na)
        where = pl.col("filled") & ~pl.col("logical")
        return Trouble("is logical except for the text", where, remedy)
    numbers, near = len(seen.numbers), len(list(filter(NEARLY_A_NUMBER.fullmatch, words)))
    by_rows = seen.counts["number"] * 2 > seen.counts["filled"]
    mostly = numbers > len(others) or (numbers >= 2 and by_rows)
    nearly = near > 0 and numbers + 2 * near > len(words) and seen.varies(numbers + near)
    if not (mostly or nearly):
        return None
    remedy = _as_missing(words, na)
    if any(re.search(r"\d", word) for word in others):
        # A bound or an estimate is not missing, and to drop it would bias the fit
        remedy = "Write it as a plain number."
    if any(map(has_unit, words)):
        remedy = "Write it as a plain number, in the unit of the others."
    if re.fullmatch(r"\([\d.,]+\)|[\d.,]*\d-", words[0]):
        remedy = "If it is negative, write it with a leading minus sign."
    # Many decimals, or a value for nearly every row, would make no useful factor.
    rows, whole = seen.counts["number"], seen.counts["digits"]
    measured = numbers > FEW_LEVELS and (whole < rows or numbers > 0.9 * rows)
    where = pl.col("filled") & ~pl.col("number")
    return Trouble("is numeric except for the text", where, remedy, is_quantity=measured)


def _are_named_levels(name: str, seen: CellCensus, words: list[str]) -> bool:
    """A few repeated whole numbers beside a word, as in cylinders 4, 6, 8 and rotary."""
    few = len(seen.numbers) <= min(FEW_LEVELS, seen.counts["digits"] / 3)
    whole = seen.counts["digits"] == seen.counts["number"]
    # A second header repeats the name.
    return few and whole and name not in words and not any(map(_NO_LEVEL.search, words))


def _as_missing(words: list[str], given: tuple[str, ...]) -> str:
    na = option("na", *given, *words[:_MARKS_ADVISED])
    if words[1:]:
        return f"Correct them, or pass {na} if they mark missing values."
    return f"Correct it, or pass {na} if it marks a missing value."


def _clock_times(seen: CellCensus, words: list[str]) -> Trouble | None:
    times = len(list(filter(_CLOCK.fullmatch, words)))
    if times * 2 <= len(words) or not seen.varies(times):
        return None
    return Trouble(
        "holds times of day or durations:", pl.col("filled"), "Write them as numbers, in one unit."
    )


def _spelling_clash(seen: CellCensus) -> Trouble | None:
    if len(seen.words) >= max(
        min(MOSTLY_DISTINCT * seen.counts["filled"], MOST_WORDS), FEW_LEVELS + 1
    ):
        return None  # identifiers, in which case counts
    first: dict[str, str] = {}
    for word in seen.words:
        plain = _FINAL_PERIOD.sub("", word.translate(_NARROW))
        twin = first.setdefault(plain.casefold(), word)
        if twin != word and "NA" not in (twin, word):
            how = "case" if twin.casefold() == word.casefold() else "width or a period"
            return Trouble(
                f"has levels that differ only in {how}, {listing(map(repr, (twin, word)))}:",
                pl.col("cell") == word,
                "Spell them the same way.",
            )
    return None
