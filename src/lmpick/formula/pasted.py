"""What a formula means when it comes from a paper, a word processor or R code."""

import re

from lmpick.errors import FormulaError
from lmpick.formula.syntax import Place, quote_name

LOOKALIKES = {
    **dict.fromkeys("∼˜～〜⁓", "~"),
    **dict.fromkeys("−‐‑‒–—－", "-"),
    **dict.fromkeys("∗＊", "*"),
    **dict.fromkeys("÷∕⁄", "/"),
    "＋": "+",
    "∶": ":",
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
}
TIMES = "×⋅"
INVISIBLE = "\u200b\u2060\ufeff"  # spaces of no width

_WORD = re.compile(r"[\w.]*")
_INDEX = re.compile(r"""\[\s*(?:[,\["'0-9-]|c\()""")


def plain_operator(place: Place) -> str:
    """The operator that a look-alike stands for, unless it could be part of a name."""
    character, before, after = _surroundings(place)
    if LOOKALIKES[character] != "~" and before and after:
        raise place.error(
            f"'{character}' (U+{ord(character):04X}) could be an operator or part of a name here. "
            f"Write {before} {LOOKALIKES[character]} {after}, or "
            f"{quote_name(before + character + after)} for a column."
        )
    return LOOKALIKES[character]


def stray_character(place: Place, otherwise: str) -> FormulaError:
    """The error for a character that starts no token. `otherwise` is the general advice."""
    character, before, after = _surroundings(place)
    if character in "`'\"“”„‘’":
        return place.error(f"The quotation mark {character} is never closed.")
    if character in TIMES:
        return place.error(
            f"'{character}' is not an operator. Write a:b for an interaction, a * b for it and "
            f"both of its terms, or I(a * b) for a product. {otherwise}"
        )
    if character == "$" and before and (after or place.text.startswith("`", place.stop)):
        return place.error(
            f"'{before}$' names a data frame, and the data are given apart from the formula. "
            f"Leave it out, and name the column alone{f': {after}' if after else ''}."
        )
    if character == "[" and before:
        cause = (
            f"'{before}[' picks from a data frame or a vector, which a formula cannot do. "
            "Name each column, as in 'y ~ a + b', and choose rows before fitting."
        )
        if "|" in place.text[: place.start] and not _INDEX.match(place.text, place.start):
            return place.error(
                f"Slopes cannot be absorbed. For one in each level of {before}, write "
                f"factor({before}):{after or 'x'} among the terms, before the bar."
            )
        return place.error(
            cause if _INDEX.match(place.text, place.start) else f"{cause} {otherwise}"
        )
    return place.error(f"{character!r} has no meaning in a formula. {otherwise}")


def _surroundings(place: Place) -> tuple[str, str, str]:
    """The character at a place, and the words that touch it on its left and right."""
    start = place.start
    while start and _WORD.fullmatch(place.text[start - 1]):
        start -= 1
    after = _WORD.match(place.text, place.stop)
    assert after is not None
    return place.text[place.start], place.text[start : place.start], after[0]
