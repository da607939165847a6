"""The errors that a user's input can cause, and the wording that they share."""

import json
import sys
import warnings
from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class LmpickError(Exception):
    """Base of every error that a user's input can cause."""


class FormulaError(LmpickError):
    """A formula cannot be read, or does not suit the data."""


class DataError(LmpickError):
    """The data cannot be read, or cannot support the model."""


class OptionError(LmpickError):
    """An option has an impossible value, or contradicts another."""


class ExecutorError(LmpickError):
    """The executor or Dask cluster cannot be reached, or failed before its work was done."""


class LmpickWarning(UserWarning):
    """A result is as R gives it, but rests on something that the data cannot vouch for."""


def warn(message: str) -> None:
    """At the line that called lmpick, however deep in it the cause is found."""
    frame, level = sys._getframe(), 1  # noqa: SLF001
    while frame.f_back and str(frame.f_globals.get("__package__")).split(".")[0] == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, LmpickWarning, stacklevel=level)


def listing(items: Iterable[object], most: int = 5, total: int | None = None) -> str:
    """`a, b and c`; past `most` items, `a, b and 7 more`. `total` counts items not passed in."""
    words = [str(item) for item in items]
    hidden = (len(words) if total is None else total) - len(words[:most])
    words = words[:most] + ([f"{hidden:,} more"] if hidden > 0 else [])
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def quoted(text: str) -> str:
    """As Python reads it back, for advice that names a column."""
    return json.dumps(text, ensure_ascii=False)


def counted(number: int, noun: str) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def rows_named(numbers: Sequence[int], total: int | None = None) -> str:
    """`row 7`, `rows 7 and 18`. Row numbers start at 1 and do not count the header."""
    return f"row{'' if (total or len(numbers)) == 1 else 's'} {listing(numbers, total=total)}"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists them when none is near."""
    names = list(known)
    by_folded = {other.casefold(): other for other in reversed(names)}
    near = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.55)
    if near:
        return f"Did you mean '{by_folded[near[0]]}'?"
    return f"Choose from {listing(names, 12)}." if names else "There is none to choose from."


def printable(text: str) -> str:
    """Control characters spelt out, so that data cannot steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
