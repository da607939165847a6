"""A formula for a column of an Excel table. A missing value is an error value, such as #N/A."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from lmpick.errors import OptionError
from lmpick.show.export.expressions import (
    LARGEST_EXPONENT,
    MISSING_TEXTS,
    Binding,
    Expression,
    Language,
    Operand,
    Outcomes,
)

LONGEST_FORMULA = 8192  # characters; this and the next three are Excel's limits
LONGEST_TEXT = 255
MOST_ARGUMENTS = 255
LARGEST = 9.99999999999999e307
SERIAL_OF_1970 = 25_569
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def _cell(name: str) -> str:
    return "[@[" + re.sub(r"([\[\]#'@])", r"'\1", name) + "]]"


def _quoted(text: str) -> str:
    if len(text) > LONGEST_TEXT:
        raise OptionError(f"Excel allows {LONGEST_TEXT} characters in a level, and not {text!r}.")
    return '"' + text.replace('"', '""') + '"'


class Excel(Language):
    title, space, missing_text = "Excel", "", "NA()"
    spellings: Mapping[str, str] = {"floor": "INT", "coalesce": "IFERROR"}

    @cached_property
    def _counted(self) -> list[str]:
        """Numbers without which there is no prediction. One count checks them all."""
        columns = self.design.schema.columns
        numbers = [name for name, column in columns.items() if column.kind == "number"]
        return [name for name in numbers if name in self.essential][:MOST_ARGUMENTS]

    def literal(self, value: float) -> str:
        """Excel keeps 15 digits of a number in a formula."""
        return f"{max(-LARGEST, min(value, LARGEST)):.15G}"

    def column(self, name: str) -> Expression:
        cell, kind = _cell(name), self.design.schema.columns[name].kind
        if name not in self.essential:  # or a number stored as text would pass for a missing one
            typed = f"ISLOGICAL({cell})," * (kind == "logical") + f"ISNUMBER({cell})"
            words = ",".join(map(_quoted, MISSING_TEXTS))
            self.require(f'OR({typed},IFERROR(TRIM({cell}),"")={{{words}}})')
        if kind == "logical":
            return self.atom(f'IF({cell}="",NA(),IF({cell},1,0))')
        # Left to itself, a blank cell would count as zero.
        value = self.atom(cell if name in self._counted else f"IF(ISNUMBER({cell}),{cell},NA())")
        if kind == "number":
            return value
        days = self._date(value)
        if kind == "date":
            return days
        return replace(self.call("round", days * 86_400, 3), calendar=days.calendar)

    def iso_date(self, name: str) -> Expression:
        cell = _cell(name)
        parts = f"DATE(MID({cell},1,4),MID({cell},6,2),MID({cell},9,2))"
        return self._date(self.atom(f"IF(ISNUMBER({cell}),INT({cell}),{parts})"))

    def date_of(self, year: Expression, month: Expression, day: Expression) -> Expression:
        return self._date(self.call("date", year, month, day))

    def choose(self, test: Expression, yes: Operand, no: Operand) -> Expression:
        return self.call("if", test, yes, no)

    def only_if(self, test: Expression, value: Expression) -> Expression:
        return value  # the failure is an error value, and so a missing value already

    def exponential(self, x: Expression) -> Expression:
        return self.call("exp", x)  # an overflow is an error value, and an underflow is zero

    def logistic(self, x: Expression) -> Expression:
        return self.of(1) / (
            self.call("exp", self.call("min", self.of(0) - x, LARGEST_EXPONENT)) + 1
        )

    def is_missing(self, value: Expression) -> Expression:
        return self.call("iserror", value)

    def by_text(self, name: str, outcomes: Outcomes) -> Expression:
        text, cases = _cell(name), dict(outcomes.by_level)
        if any(map(ISO_DATE.fullmatch, cases)):  # a spreadsheet holds such levels as numbers
            text = f'IF(ISNUMBER({text}),TEXT({text},"yyyy-mm-dd"),{text}&"")'
        if all(level == " ".join(level.split()) for level in cases):
            text = f"TRIM({text})"
        if outcomes.missing.text != outcomes.other.text:
            cases = {"": outcomes.missing, "NA": outcomes.missing} | cases
        keys, values = list(map(_quoted, cases)), list(cases.values())
        # `=` and MATCH ignore letter case, and MATCH takes * and ? for patterns.
        return self._lookup(lambda listed: f"EXACT({text},{listed})", keys, values, outcomes.other)

    def same_text(self, one: str, other: str) -> Expression:
        a, b = (f"TRIM({_cell(name)})" for name in (one, other))
        return self.atom(f'IF(OR({a}="",{b}=""),NA(),EXACT({a},{b}))')

    def by_number(
        self, x: Expression, cases: Mapping[float, Expression], other: Expression
    ) -> Expression:
        keys, subject = list(map(self.literal, cases)), x.within(Binding.SUM)
        return self._lookup(lambda listed: f"({subject}={listed})", keys, [*cases.values()], other)

    def finished(self, value: Expression) -> str:
        if self.conditions:
            value = self.choose(
                self.call("and", *map(self.atom, self.conditions)), value, self.missing
            )
        if self._counted:
            count = self.call("count", *(self.atom(_cell(name)) for name in self._counted))
            value = self.choose(count.compared("<", len(self._counted)), self.missing, value)
        if len(text := f"={value}") > LONGEST_FORMULA:
            raise OptionError(
                f"This model's formula has {len(text):,} characters, and Excel allows "
                f"{LONGEST_FORMULA:,}. Use fewer terms or levels (max_size=, rare=), or write "
                "the predictions to a file with lmpick predict."
            )
        return text

    def _date(self, serial: Expression) -> Expression:
        calendar = self.call("year", serial), self.call("month", serial)
        return replace(serial - SERIAL_OF_1970, calendar=calendar)

    def _lookup(
        self,
        matches: Callable[[str], str],
        keys: Sequence[str],
        values: Sequence[Expression],
        other: Expression,
    ) -> Expression:
        step = MOST_ARGUMENTS - 2
        for start in range(0, len(keys), step):
            own = keys[start : start + step]
            places = ",".join(str(place + 1) for place in range(len(own)))
            place = self.atom(f"SUMPRODUCT({matches('{' + ','.join(own) + '}')}*{{{places}}})")
            other = self.call("choose", place + 1, other, *values[start : start + step])
        return other
