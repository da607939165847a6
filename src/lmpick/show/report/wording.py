"""How the page spells names and numbers, wherever it shows them."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from lmpick.errors import listing
from lmpick.show.document import number
from lmpick.show.plots.names import unquoted

NAMED = 3


@dataclass(frozen=True)
class Claim:
    """A sentence of the first screen. Each number in it stands in the section that it links to."""

    text: str
    section: str


def readable(text: str) -> str:
    """Without back-ticks, except in advice that is to be typed."""
    words, option, code = text.partition("needs={")
    return unquoted(words) + option + code


def grouped(figure: str) -> str:
    """The same digits, with commas between the thousands."""
    return re.sub(r"^-?\d{5,}", lambda whole: f"{int(whole[0]):,}", figure)


def stable(value: float, std_error: float | None, like: float | None = None) -> str:
    """To the first digit of the standard error, but with two or three digits of its own.

    A figure that is to be compared with another, `like`, is rounded at the same place.
    """
    size = abs(value if like is None else like)
    if not 1e-4 <= size < 1e10:
        return number(value, 2)
    first = math.floor(math.log10(size))
    place = math.floor(math.log10(min(std_error, size))) if std_error else first - 2
    place = min(max(place, first - 2), first - 1, math.floor(math.log10(abs(value) or size)) - 1)
    return f"{round(value, -place):,.{max(0, -place)}f}"


def some(names: Sequence[str]) -> str:
    return listing([*names[:NAMED], "others"] if len(names) > NAMED + 1 else names, NAMED + 1)
