"""How numbers, and missing values among them, are written."""

import re

import polars as pl

from lmpick.sources.options import ReadOptions

# In lower case. These are missing among numbers, dates and logicals, and levels in a text column.
MISSING_WORDS = ("na", "n/a", "nan", "null", "#n/a", ".", "<na>", "nat")
MISSING_MARK = re.compile(r"(?i)[-\u2013\u2014?._]+|#\S+[!?]|Err:\d+|n\.[ad]\.?")
# Words with which surveys and laboratories say that there is no value.
MEANS_MISSING = re.compile(
    r"""(?ix) \b(?: n/?a | nan | null | dk | dna | dnf | niu | iap | nsp | miss(?:ing)? | refus\w*
    | declin\w* | skip\w* | blank | unknown | unsure | inapp\w* | invalid | omitted | withh\w*
    | suppress\w* | absent | pending | (?:do|does|did|can|could)\ ?(?:n.?t|not) | can.?t
    | no\ (?:answer|response|data|opinion|reply) | non-?response
    | not\ (?:\w+\ )?(?:appl\w+|ask\w*|answer\w*|avail\w*|ascert\w*|stated|known|sure|reported
        |recorded|collected|say|in\ universe)
    | keine\ angabe | wei\w+\ nicht | verweig\w* | fehlend\w* | ne\ sait | manquant\w*
    | no\ (?:sabe|contesta) )\b"""
)
NEARLY_A_NUMBER = re.compile(r"[(<>≤≥~≈±\u2013]?=? ?[+-]?\d[\d.,]* ?[)*+-]?")
UNCALCULATED = "#UNCALCULATED!"  # stands in for a formula that was saved without its value
MINUS = "\u2212"
_SPACES = " \u00a0\u202f\u2009"
_APOSTROPHES = "'\u2019"
_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"

_LOOSE = rf"[+\-{MINUS}]?[.,]?[0-9][0-9.,'{_SPACES}]*{_EXPONENT}"
_AMOUNT = re.compile(rf"-?(?:[^\w\s]|[A-Z]{{3}} )? ?{_LOOSE}[^\d:/-]{{0,4}}")


def is_missing_word(cells: pl.Expr) -> pl.Expr:
    return cells.str.to_lowercase().is_in(MISSING_WORDS)


def is_number(cells: pl.Expr, decimal: str, options: ReadOptions) -> pl.Expr:
    """Whether each cell is a number when `decimal` is the decimal mark."""
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{_group_marks(decimal, options)}][0-9]{{3}})+)"
    digits = rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+){_EXPONENT}"
    pattern = rf"^[+\-{MINUS}]?(?:{digits}|(?i:inf|infinity))$"
    return without_units(cells, options).str.contains(pattern)


def to_number(cells: pl.Expr, decimal: str, options: ReadOptions) -> pl.Expr:
    """The correctly rounded value of cells that pass `is_number`."""
    marks = dict.fromkeys(_group_marks(decimal, options), "") | {decimal: ".", MINUS: "-"}
    return without_units(cells, options).str.replace_many(marks).cast(pl.Float64, strict=False)


def without_units(cells: pl.Expr, options: ReadOptions) -> pl.Expr:
    if not options.units:
        return cells
    before, after = unit_patterns(options)
    return cells.str.replace(before, "${1}").str.replace(after, "${1}")


def unit_patterns(options: ReadOptions) -> tuple[str, str]:
    """For a unit before a number and for one after it. The unit is the second group."""
    unit = "|".join(pl.escape_regex(unit) for unit in sorted(options.units, key=len, reverse=True))
    return rf"^([+\-{MINUS}]?)({unit})\s*", rf"()\s*({unit})$"


def plain_numbers(cells: pl.Series, options: ReadOptions, decimal: str) -> tuple[pl.Series, bool]:
    """The cells as doubles, and whether that needed no judgement. `decimal` may be no mark."""
    if cells.dtype != pl.String:
        return cells, True
    cells = cells.str.strip_chars()
    numbers = (cells.str.replace(",", ".") if decimal == "," else cells).cast(
        pl.Float64, strict=False
    )
    unread = cells.filter(numbers.is_null()).unique()
    plain = (unread.is_in(["", *options.na]) | unread.str.to_lowercase().is_in(MISSING_WORDS)).all()
    return numbers, plain and (decimal == "." or not cells.str.contains(r"\d\.\d").any())


def rough_numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """The amount in each cell, whatever surrounds it."""
    if cells.dtype != pl.String:
        return cells
    bare = cells.str.replace_all(rf"[^0-9eE{decimal}\-]|^[eE]|[eE]\D*$", "")
    return bare.str.replace(",", ".").cast(pl.Float64, strict=False)


def marks_shown(cells: list[str]) -> str:
    """The decimal marks of the cells that can be read only one way."""
    text, shown = "\n".join(cells), ""
    for mark, other in ".,", ",.":
        two_ways = rf"[1-9]\d{{0,2}}[{mark}]\d{{3}}$"
        decimals = rf"\d+(?:[{other}]\d{{3}})*[{mark}]\d+"
        millions = rf"[1-9]\d{{0,2}}(?:[{other}]\d{{3}}){{2,}}"
        if re.search(rf"(?m)^[+\-{MINUS}]?(?!{two_ways})(?:{decimals}|{millions})$", text):
            shown += mark
    return shown


def is_amount(cell: str) -> bool:
    """A number, perhaps with a currency or a unit."""
    return bool(_AMOUNT.fullmatch(cell))


def looks_numeric(cell: str) -> bool:
    """A loose test, good enough to tell a row of values from a row of names."""
    return bool(re.fullmatch(_LOOSE, cell))


def _group_marks(decimal: str, options: ReadOptions) -> str:
    if options.thousands:
        return {" ": _SPACES, "'": _APOSTROPHES}.get(options.thousands, options.thousands)
    return ("," if decimal == "." else ".") + _SPACES + _APOSTROPHES
