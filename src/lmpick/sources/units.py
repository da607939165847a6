"""Currency signs and units on numbers, as opposed to the letters of codes."""

import re
from collections import Counter

import polars as pl

from lmpick.errors import listing
from lmpick.sources.census import FEW_LEVELS, CellCensus
from lmpick.sources.conversions import Trouble
from lmpick.sources.dates import MONTHS
from lmpick.sources.numbers import MINUS
from lmpick.sources.options import option

Affixes = tuple[str, str]  # what stands before a number, and what after it

TEXT_MARKS = ("'", "\u2019", '="')  # with which a spreadsheet keeps digits as text
_AFFIXED = re.compile(
    rf"[+\-{MINUS}]?([^0-9]*?)[+\-{MINUS}]?([0-9](?:[0-9.,' \u00a0]*[0-9])?)([^0-9]*(?:[a-z][23])?)"
)
_CURRENCY_SIGN = re.compile(r"[$¢£¥\u20a0-\u20bf]")
_SIGN_OF_QUANTITY = re.compile(rf"{_CURRENCY_SIGN.pattern}|[%‰°]")
# What stands before an amount. Any other word there, as in `Site 12`, makes a code.
_CURRENCY = re.compile(
    r"(?:[Kk]r|S?Fr|Rs|Rp|RM|zł|Kč|Ft)\.?|EUR|USD|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD"
    r"|NZD|SEK|NOK|DKK|PLN|CZK|HUF|RUB|BRL|MXN|ZAR|KRW|SGD|HKD|TRY|AED|IDR|NGN|KES"
)
_UNIT = re.compile(rf"[^\W\d_]|{_SIGN_OF_QUANTITY.pattern}")
_NO_UNIT = "()<>≤≥~≈±=*+- "
_YEAR = re.compile(r"(?:18|19|20)[0-9]{2}")
_FEW_UNITS = 3


def common_affixes(seen: CellCensus, words: list[str]) -> Affixes | None:
    """Those of quantities such as `$12` or `3.5 kg`; None for labels such as `A12` or `2Story`."""
    matches = [match for word in words if (match := _AFFIXED.fullmatch(word))]
    kinds = Counter((match[1].strip(), match[3].strip()) for match in matches)
    if len(matches) * 2 <= len(words):
        return None
    (before, after), distinct = kinds.most_common(1)[0]
    if not (before or after) or after in ("-", ")", "th"):
        return None
    if _SIGN_OF_QUANTITY.search(before + after):
        return before, after
    if len(kinds) > 1 and _are_labels(matches, [suffix for _, suffix in kinds]):
        return None
    decimals = any("." in match[2] or "," in match[2] for match in matches)
    leads = before in ("", *TEXT_MARKS) or _CURRENCY.fullmatch(before)
    varied = seen.varies(distinct) or (len(kinds) <= _FEW_UNITS and len(matches) > FEW_LEVELS)
    measured = varied and (leads or (decimals and re.fullmatch("[A-Z]{3}", before)))
    return (before, after) if measured else None


def _are_labels(matches: list[re.Match[str]], suffixes: list[str]) -> bool:
    """As `2019 Spring`, `12 Jan`, `7 Elm St`, the plot `3.NL` and the seat `12A` are."""
    has_main_unit = Counter(match[3] for match in matches).most_common(1)[0][1] * 3 > len(matches)
    letters = len(suffixes) > _FEW_UNITS and set(suffixes) - set("KMBTG")
    return (
        all(_YEAR.fullmatch(match[2]) for match in matches)
        or (
            len(suffixes) > FEW_LEVELS
            and all(match[2].isdecimal() for match in matches)
            and not has_main_unit
        )
        or all(suffix.strip("-/. ").lower() in MONTHS for suffix in suffixes)
        or all(re.match(r"[._]\w", suffix) for suffix in suffixes)
        or (bool(letters) and all(re.fullmatch("[A-Z]", suffix) for suffix in suffixes))
    )


def has_unit(word: str) -> bool:
    match = _AFFIXED.fullmatch(word)
    return bool(match and _units_in(match))


def _units_in(match: re.Match[str]) -> list[str]:
    before, after = match[1].strip(_NO_UNIT), match[3].strip(_NO_UNIT)
    return list(filter(_UNIT.search, [before if _is_currency(before) else "", after]))


def _is_currency(unit: str) -> bool:
    return bool(_CURRENCY_SIGN.search(unit) or _CURRENCY.fullmatch(unit))


def taken_off(seen: CellCensus) -> tuple[str, ...]:
    """The units that the options took off these numbers, the commonest first."""
    traits = (trait.partition(" ") for trait, count in seen.counts.most_common() if count)
    return tuple(unit for kind, _, unit in traits if kind == "unit")


def merged_units(seen: CellCensus) -> tuple[str, ...]:
    """Those that were taken off, unless each number that had any had them all."""
    units = tuple(filter(_UNIT.search, taken_off(seen)))
    shared = all(seen.counts[f"unit {unit}"] == seen.counts["has_unit"] for unit in units)
    return units if units[1:] and not shared else ()


def mixed_units(bare: CellCensus, given: tuple[str, ...]) -> Trouble | None:
    """`bare` is the census with the commonest unit taken off."""
    known = [unit.strip(_NO_UNIT) for unit in taken_off(bare)]
    matches = filter(None, map(_AFFIXED.fullmatch, bare.words))
    others = [unit for match in matches for unit in _units_in(match) if unit not in known]
    if not (known and (others or merged_units(bare))):
        return None
    units, remedy = list(dict.fromkeys([*known, *others])), "Convert them to one unit."
    if len({unit.lower().rstrip(".").removesuffix("s") for unit in units}) == 1:
        every = dict.fromkeys([*given, *units])
        remedy = f"If they spell the same unit, pass {option('units', *every)}."
    return Trouble(
        f"has numbers in different units, {listing(map(repr, units))}:",
        pl.col("cell").str.contains("[0-9]") & ~pl.col(f"unit {taken_off(bare)[0]}"),
        remedy,
    )


def left_on(seen: CellCensus, units: tuple[str, ...], given: tuple[str, ...]) -> Trouble:
    """A unit that only some cells have. On a few of them, it may mark the exceptions."""
    remedy = f"Pass {option('units', *dict.fromkeys([*given, *units]))} to take it off"
    if not seen.numbers or units[0] in TEXT_MARKS or _is_currency(units[0]):
        remedy += "."
    elif seen.counts["number"] * 2 < seen.counts["filled"]:
        remedy += ", if the numbers without it are in the same unit."
    else:
        remedy = "Write them as plain numbers, in the unit of the others."
    where = pl.col("filled") & ~pl.col("number")
    return Trouble("has a currency sign or a unit on its numbers:", where, remedy)
