"""SQL that means the same in SQLite, DuckDB and PostgreSQL. A missing value is NULL.

Databases turn text into numbers and dates in their own ways, and some do so whatever it says.
So each column has a condition, and a row that fails one gets no prediction.
"""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from lmpick.errors import OptionError
from lmpick.show.export.expressions import (
    LONGEST_SUM,
    MISSING_TEXTS,
    Binding,
    Expression,
    Language,
    Operand,
    Outcomes,
)

FIFTEEN_DIGITS = 5e-15
MARCH_OF_YEAR_0 = 719_468  # days before 1970
DIGITS = "0123456789"
LOGICALS = {"true": 1, "1": 1, "1.0": 1, "false": 0, "0": 0, "0.0": 0}
NO_SUCH_DAYS = ("02-30", "02-31", "04-31", "06-31", "09-31", "11-31")
UTC = ("", "Z", "UTC", "+00", "+0000")
# MySQL would take every name in double quotes for text. It cannot parse this, and quotes it.
NOT_FOR_MYSQL = "CAST(1 AS VARCHAR) <> 'for MySQL, use dialect=mysql'"


def quoted(text: str, mark: str = "'") -> str:
    if "\0" in text:
        raise OptionError(f"SQL cannot hold the text {text!r}.")
    return mark + text.replace(mark, mark * 2) + mark


def _listed(texts: Iterable[str]) -> str:
    return f"({', '.join(map(quoted, texts))})"


def _part(text: str, start: int | str, length: int = 99) -> str:
    return f"SUBSTR({text}, {start}, {length})"


def _all(tests: Sequence[str]) -> str:
    if len(tests) <= LONGEST_SUM:
        return " AND ".join(tests)
    starts = range(0, len(tests), LONGEST_SUM)
    return _all([f"({_all(tests[at : at + LONGEST_SUM])})" for at in starts])


class Sql(Language):
    title, space, missing_text = "SQL", " ", "NULL"
    spellings: Mapping[str, str] = {}
    text_type = "VARCHAR"
    exactly = ""  # what makes a comparison of text heed case and accents
    names_may_be_text = True  # SQLite takes an unknown name in double quotes for text

    def literal(self, value: float) -> str:
        """Always with an exponent: without one it would be an integer or a decimal."""
        text = repr(max(-sys.float_info.max, min(value, sys.float_info.max)))
        return text if "e" in text else text.removesuffix(".0") + "e0"

    def string(self, text: str) -> str:
        return quoted(text)

    def is_number(self, column: str, text: str) -> list[str]:
        """SQLite casts any text to some number, but finds the two equal only if it is one."""
        return [f"{column} = {self._double(column)}"]

    def without_leading(self, text: str, characters: str) -> str:
        return f"LTRIM({text}, '{characters}')"

    def column(self, name: str) -> Expression:
        kind, text = self.design.schema.columns[name].kind, self._text(name)
        if kind == "number":
            value = self._double(column := quoted(name, '"'))
            tests = [*self.is_number(column, text), f"ABS({value}) < 1e308"]
            if self.names_may_be_text and not name.strip(DIGITS + ".eE+- "):
                tests.append(f"{text} <> {quoted(name)}")
            return self._checked(name, tests, value)
        if kind == "logical":
            cases = [(quoted(word), number) for word, number in LOGICALS.items()]
            if name not in self.essential:
                self._require(name, [f"LOWER({text}) IN {_listed(LOGICALS)}"])
            return self._case(f"LOWER({text})", cases, self.missing)
        if kind == "date":
            midnight = f"{self.without_leading(_part(text, 11), ' T0:.')} = ''"
            return self._date(name, [midnight])
        return self._moment(name)

    def iso_date(self, name: str) -> Expression:
        return self._date(name, [])

    def date_of(self, year: Expression, month: Expression, day: Expression) -> Expression:
        # Years start in March here, so that a leap day comes last.
        whole = (year + (month - 3) / 12).floor
        before = {float(m): self.of((153 * ((m - 3) % 12) + 2) // 5) for m in range(1, 13)}
        leaps = (whole * 365.25).floor - (whole / 100).floor + (whole / 400).floor
        days = leaps + self.by_number(month, before, self.missing) + day - (MARCH_OF_YEAR_0 + 1)
        return replace(days, calendar=(year, month))

    def choose(self, test: Expression, yes: Operand, no: Operand) -> Expression:
        return self._case(f"({test})", [("TRUE", yes), ("FALSE", no)], self.missing)

    def only_if(self, test: Expression, value: Expression) -> Expression:
        return self._case("", [(test.text, value)], self.missing)

    def is_missing(self, value: Expression) -> Expression:
        return Expression(self, f"{value.within(Binding.ATOM)} IS NULL", Binding.TEST)

    def by_text(self, name: str, outcomes: Outcomes) -> Expression:
        text = self._level(name, padded=any(level != level.strip() for level in outcomes.by_level))
        cases = [(self.string(level), value) for level, value in outcomes.by_level.items()]
        if outcomes.missing.text != outcomes.other.text:
            text, cases = f"COALESCE({text}, '')", [("''", outcomes.missing), *cases]
        return self._case(text, cases, outcomes.other)

    def same_text(self, one: str, other: str) -> Expression:
        sides = (f"NULLIF({self._level(name)}, '')" for name in (one, other))
        return Expression(self, " = ".join(sides), Binding.TEST)

    def by_number(
        self, x: Expression, cases: Mapping[float, Expression], other: Expression
    ) -> Expression:
        if all(key.is_integer() for key in cases):
            return self._case(x.text, [(self.literal(k), v) for k, v in cases.items()], other)
        near = (self.call("abs", x - k).compared("<=", abs(k) * FIFTEEN_DIGITS).text for k in cases)
        return self._case("", zip(near, cases.values(), strict=True), other)

    def finished(self, value: Expression) -> str:
        return self._on_condition([NOT_FOR_MYSQL, *self.conditions], value)

    def _on_condition(self, tests: Sequence[str], value: Expression) -> str:
        return f"CASE WHEN {_all(tests)} THEN {value} END" if tests else value.text

    def _text(self, name: str, *, padded: bool = False) -> str:
        text = "CAST(" + quoted(name, '"') + f" AS {self.text_type})"
        return text if padded else f"TRIM({text})"

    def _level(self, name: str, *, padded: bool = False) -> str:
        """Where an unknown level has a prediction, nothing else may pass for one."""
        text, levels = self._text(name, padded=padded) + self.exactly, self.design.text_levels[name]
        if dated := self.design.schema.columns[name].date_order:  # midnight is spelt as a date
            text = f"REPLACE({text}, ' 00:00:00', '')"
        if name in self.only_known or padded:
            return text
        # NA is missing in a file and a level in a frame. TRIM leaves tabs and the ends of lines.
        doubtful = sorted({"NA", *([name] if self.names_may_be_text else [])} - levels)
        ends = [_part(text, place, 1) for place in (1, f"LENGTH({text})")]
        tests = [f"{end} >= ' ' AND {end} <> {self.string(chr(0xA0))}" for end in ends]
        tests += [f"{text} <> {self.string(word)}" for word in doubtful]
        if any(map(str.isdigit, levels)) and not any(level.endswith(".0") for level in levels):
            tests.append(f"{text} NOT LIKE '%.0'")  # such a level, stored as a float
        if dated:
            tests.append(f"({text} LIKE '____-__-__' OR {text} LIKE '____-__-__ __:__:__')")
        self.require(f"(COALESCE({text}, '') = '' OR {_all(tests)})")
        return text

    def _lacking(self, name: str) -> str:
        return f"COALESCE(LOWER({self._text(name)}), '') IN {_listed(MISSING_TEXTS)}"

    def _require(self, name: str, tests: Sequence[str]) -> None:
        """That a column passes these tests, or is missing where the model can do without it."""
        if name in self.essential:
            self.require(*tests)
        else:  # only CASE promises not to try the tests on a missing value
            self.require(
                f"CASE WHEN {self._lacking(name)} THEN 1 WHEN {_all(tests)} THEN 1 END = 1"
            )

    def _checked(self, name: str, tests: Sequence[str], value: Expression) -> Expression:
        self._require(name, tests)
        if name in self.essential:
            return value
        return self._case("", [(f"NOT {self._lacking(name)}", value)], self.missing)

    def _date(self, name: str, further: Sequence[str]) -> Expression:
        """From the text, since no function of dates is common to the databases."""
        text = self._text(name)
        tests = [
            f"{text} LIKE '____-__-__%'",
            self._only(f"REPLACE({_part(text, 1, 10)}, '-', '')", DIGITS),
            f"{_part(text, 6, 2)} BETWEEN '01' AND '12'",
            f"{_part(text, 9, 2)} BETWEEN '01' AND '31'",
            f"{_part(text, 6, 5)} NOT IN {_listed(NO_SUCH_DAYS)}",
            *further,
        ]
        self._require(name, tests)
        fields = (self._field(_part(text, *place)) for place in [(1, 4), (6, 2), (9, 2)])
        year, month, day = fields
        if name not in self.essential:  # a word for a missing value is too short to have a month
            year = self._case("", [(f"LENGTH({text}) > 9", year)], self.missing)
        return self.date_of(year, month, day)

    def _moment(self, name: str) -> Expression:
        """Seconds may be left out, and at midnight the whole clock. No offset means UTC."""
        text, zoned = self._text(name), self.design.schema.columns[name].zoned is not False
        ending = self.without_leading(_part(text, 17), DIGITS + ":.")
        zone = f"REPLACE(TRIM({ending}), ':', '')"
        known = f"{zone} IN {_listed(UTC)}"
        if zoned:
            signed = f"{_part(zone, 1, 1)} IN ('+', '-') AND LENGTH({zone}) IN (3, 5)"
            known = f"({known} OR {signed} AND {self._only(_part(zone, 2), DIGITS)})"
        clock = [
            f"{_part(text, 11, 1)} IN (' ', 'T')",
            f"{_part(text, 12, 5)} LIKE '__:__'",
            self._only(_part(text, 12, 5), DIGITS + ":"),
            f"{_part(text, 17, 1)} IN ('', ':', ' ', '+', '-', 'Z')",
            known,
        ]
        days = self._date(name, [f"(LENGTH({text}) = 10 OR {_all(clock)})"])
        seconds = _part(f"REPLACE({_part(text, 17)}, {ending}, '')", 2)
        hour, minute, second = (
            self.call("coalesce", self._field(field), 0)
            for field in (_part(text, 12, 2), _part(text, 15, 2), seconds)
        )
        since_midnight = hour * 3600 + minute * 60 + second
        if not zoned:
            return replace(days * 86_400 + since_midnight, calendar=days.calendar)
        hours, minutes = (self._field(_part(zone, place, 2)) for place in (2, 4))
        ahead = hours * 3600 + self.call("coalesce", minutes, 0) * 60
        signs = [("'+'", ahead), ("'-'", ahead * -1)]
        since_midnight -= self._case(_part(zone, 1, 1), signs, self.of(0))
        assert days.calendar is not None
        day = self._field(_part(text, 9, 2)) + (since_midnight / 86_400).floor
        return replace(days * 86_400 + since_midnight, calendar=self._carried(*days.calendar, day))

    def _carried(
        self, year: Expression, month: Expression, day: Expression
    ) -> tuple[Expression, Expression]:
        """The year and month of a day that an offset may have moved just outside its own."""
        leaps = [(y / 4).floor - (y / 100).floor + (y / 400).floor for y in (year, year - 1)]
        short = {2.0: leaps[0] - leaps[1] + 28} | dict.fromkeys([4.0, 6.0, 9.0, 11.0], self.of(30))
        months = (
            year * 12 + month - 1 + ((day - 1) / self.by_number(month, short, self.of(31))).floor
        )
        return (months / 12).floor, months - (months / 12).floor * 12 + 1

    def _only(self, text: str, characters: str) -> str:
        return f"{self.without_leading(text, characters)} = ''"

    def _double(self, text: str) -> Expression:
        return self.atom(f"CAST({text} AS DOUBLE PRECISION)")

    def _field(self, text: str) -> Expression:
        return self._double(f"NULLIF({text}, '')")

    def _case(
        self, subject: str, cases: Iterable[tuple[str, Operand]], other: Expression
    ) -> Expression:
        if not (parts := [f"WHEN {key} THEN {self.of(value)}" for key, value in cases]):
            return other
        if other.text != self.missing_text:
            parts.append(f"ELSE {other}")
        return self.atom(" ".join(filter(None, ["CASE", subject, *parts, "END"])))
