"""How numbers, and gaps among them, are written."""

import re

import polars as pl

from lmpick.sources.options import ReadOptions

# In lower case. These are gaps among numbers, dates and logicals, and levels in a text column.
GAP_WORDS = ("na", "n/a", "nan", "null", "#n/a", ".", "<na>", "nat")
UNCALCULATED = "#UNCALCULATED!"  # stands in for a formula that was saved without its value
MINUS = "\u2212"
_SPACES = " \u00a0\u202f\u2009"
_APOSTROPHES = "'\u2019"
_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"

# The spellings that mean a decimal under one mark and thousands under the other.
TWO_WAYS = {mark: rf"^[+\-{MINUS}]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}$" for mark in ".,"}


def is_gap_word(cells: pl.Expr) -> pl.Expr:
    return cells.str.to_lowercase().is_in(GAP_WORDS)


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
    unit = "|".join(pl.escape_regex(unit) for unit in sorted(options.units, key=len, reverse=True))
    return cells.str.replace(rf"^([+\-{MINUS}]?)(?:{unit})\s*", "${1}").str.replace(
        rf"\s*(?:{unit})$", ""
    )


def decimal_mark_shown(cells: pl.Series) -> str:
    """The decimal mark of those cells that can be read only one way; "" for none or both."""
    marked = cells.filter(cells.str.contains("[0-9][.,][0-9]"))
    shown = [
        mark
        for mark, other in (".,", ",.")
        if (
            marked.str.contains(
                rf"^[+\-{MINUS}]?(?:[0-9]+(?:[{other}][0-9]{{3}})*[{mark}][0-9]+"
                rf"|[1-9][0-9]{{0,2}}(?:[{other}][0-9]{{3}}){{2,}})$"
            )
            & ~marked.str.contains(TWO_WAYS[mark])
        ).any()
    ]
    return shown[0] if len(shown) == 1 else ""


def looks_numeric(cell: str) -> bool:
    """A loose test, good enough to tell a row of values from a row of names."""
    return bool(re.fullmatch(rf"[+\-{MINUS}]?[.,]?[0-9][0-9.,{_SPACES}]*{_EXPONENT}", cell))


def _group_marks(decimal: str, options: ReadOptions) -> str:
    if options.thousands:
        return {" ": _SPACES, "'": _APOSTROPHES}.get(options.thousands, options.thousands)
    return ("," if decimal == "." else ".") + _SPACES + _APOSTROPHES
