"""Linear combinations of coefficients, and equations between them, read from text."""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lmpick.arrays import Floats
from lmpick.design.design import INTERCEPT, Design
from lmpick.design.naming import bracketed_names, distinct_names
from lmpick.errors import OptionError, listing, suggestion

NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
AFTER_NAME = re.compile(r"\s*([-+*/=)<>!]|$)")
UNKNOWN = re.compile(r"(`[^`]*`|\([^()]*\)|[^-+*/=()<>!])+")
MOST_BRACKETS = 100


class Spellings:
    """The ways to write each coefficient: as printed, and with or without back-ticks or spaces.

    A level may be bracketed, as in `q1[2]`, and must be where the printed name is shared.
    """

    def __init__(self, design: Design) -> None:
        self.design, self.printed = design, distinct_names(design)
        self.places = {
            name: place
            for names in (bracketed_names(design), self.printed)
            for place, name in enumerate(names)
        }
        self.loose: dict[str, int | None] = {}
        for name, place in self.places.items():
            self.loose[_squeezed(name)] = None if _squeezed(name) in self.loose else place
        if design.formula.intercept:
            self.loose.setdefault("Intercept", 0)
        self.longest = max(map(len, self.places), default=0)

    def match(self, text: str, start: int) -> tuple[int, int] | None:
        """The coefficient named at `start`, and where its name ends. Levels may hold signs."""
        stops = range(min(len(text), start + 2 * self.longest + 16), start, -1)
        pieces = [text[start:stop] for stop in stops if AFTER_NAME.match(text, stop)]
        for piece in pieces:
            if NUMBER.fullmatch(piece.strip()) or piece.count("`") % 2:
                continue
            place = self.places.get(piece, self.places.get(piece.replace("`", "")))
            if place is None:
                place = self.loose.get(_squeezed(piece))
            if place is not None:
                return place, start + len(piece)
        return None


@dataclass
class _Reader:
    """A value is a multiplier for each coefficient, and then a constant."""

    spellings: Spellings
    text: str
    at: int = 0
    depth: int = 0

    def sides(self) -> list[Floats]:
        with np.errstate(all="ignore"):
            sides = [self.sum()]
            while self.took("==") or self.took("="):
                sides.append(self.sum())
        if self.text.startswith(("<", ">", "!"), self.at):
            raise self.error("Only equations can be tested, as in 'a = b'.")
        if self.at < len(self.text):
            raise self.error(f"'{self.text[self.at :]}' is out of place.")
        if not np.isfinite(sides).all():
            raise self.error("It divides by zero, or a number is too large.")
        return sides

    def took(self, sign: str) -> bool:
        self.at = len(self.text) - len(self.text[self.at :].lstrip())
        found = self.text.startswith(sign, self.at)
        self.at += len(sign) if found else 0
        return found

    def sum(self) -> Floats:
        total = self.product()
        while sign := 1 if self.took("+") else -1 if self.took("-") else 0:
            total = total + sign * self.product()
        return total

    def product(self) -> Floats:
        value = self.signed()
        while (times := self.took("*")) or self.took("/"):
            other = self.signed()
            if times and not value[:-1].any():
                value, other = other, value
            if other[:-1].any():
                raise self.error(
                    "Coefficients can only be added, and multiplied by numbers. "
                    "An interaction is written a:b."
                )
            value = value * other[-1] if times else value / other[-1]
        return value

    def signed(self) -> Floats:
        sign = 1
        while (minus := self.took("-")) or self.took("+"):
            sign = -sign if minus else sign
        return sign * self.atom()

    def atom(self) -> Floats:
        value = np.zeros(len(self.spellings.printed) + 1)
        if named := self.spellings.match(self.text, self.at):
            place, self.at = named
            value[place] = 1.0
        elif number := NUMBER.match(self.text, self.at):
            self.at = number.end()
            if AFTER_NAME.match(self.text, self.at):
                value[-1] = float(number[0])
            else:
                value = float(number[0]) * self.nested(whole=False)  # "2 a", as car allows
        elif self.took("("):
            value = self.nested(whole=True)
            if not self.took(")"):
                raise self.error("A bracket is not closed.")
        else:
            raise self.unknown()
        return value

    def nested(self, whole: bool) -> Floats:
        self.depth += 1
        if self.depth > MOST_BRACKETS:
            raise self.error("It nests too deeply.")
        value = self.sum() if whole else self.signed()
        self.depth -= 1
        return value

    def unknown(self) -> OptionError:
        if not (found := UNKNOWN.match(self.text, self.at)):
            return self.error("A coefficient or a number is missing.")
        name, design = found[0].strip(), self.spellings.design
        own = self.spellings.printed[design.formula.intercept :]
        for label, span in zip(design.formula.labels, design.spans, strict=True):
            if _squeezed(label) == _squeezed(name):
                names = listing(own[span.start : span.stop], 8)
                return self.error(f"{label} is a term. Its coefficients are {names}.")
        pairs = zip(design.names, self.spellings.printed, strict=True)
        if shared := [own for plain, own in pairs if _squeezed(plain) == _squeezed(name)]:
            return self.error(f"{name} names several coefficients. Write {' or '.join(shared)}.")
        if name == INTERCEPT:
            return self.error("The model has no intercept.")
        return self.error(
            f"There is no coefficient '{name}'. {suggestion(name, self.spellings.printed)}"
        )

    def error(self, cause: str) -> OptionError:
        return OptionError(f"Cannot read '{self.text}'. {cause}")


def combination(spellings: Spellings, text: str) -> Floats:
    """A multiplier for each coefficient, and then a constant."""
    reader = _Reader(spellings, text)
    value, *others = reader.sides()
    if others:
        raise reader.error("An estimate takes no '='. To test an equation, use test.")
    if not value[:-1].any():
        raise reader.error("It depends on no coefficient.")
    return value


def equations(spellings: Spellings, text: str) -> list[Floats]:
    """Combinations that are said to be zero. `a = b = c` has two, and a lone `a` means `a = 0`."""
    reader = _Reader(spellings, text)
    sides = reader.sides()
    found = [left - right for left, right in pairwise(sides)] or sides
    if not all(value[:-1].any() for value in found):
        raise reader.error("It depends on no coefficient.")
    return found


def _squeezed(name: str) -> str:
    """Without back-ticks, or spaces beside punctuation."""
    return re.sub(r"\s*(\W)\s*", r"\1", name.replace("`", "").strip())
