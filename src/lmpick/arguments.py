"""Checks of the kinds of argument that many calls take."""

import math
from collections.abc import Iterable
from numbers import Integral, Real

from lmpick.errors import OptionError

Names = str | Iterable[str]


def names(given: Names | None, option: str) -> tuple[str, ...]:
    listed = [] if given is None else [given] if isinstance(given, str) else given
    found = tuple(listed) if isinstance(listed, Iterable) else (listed,)
    if all(isinstance(name, str) for name in found):
        return found
    raise OptionError(f"{option} takes names of terms, not {given!r}.")


def check_whole(option: str, value: object, least: int) -> None:
    if not (isinstance(value, Integral) and within(value, least, math.inf)):
        raise OptionError(f"{option} is a whole number from {least}, not {value!r}.")


def within(value: object, low: float, high: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and low <= float(value) <= high
