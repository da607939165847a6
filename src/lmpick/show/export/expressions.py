"""Arithmetic as text, and what each language must be able to say.

Every value is a number or missing, and a missing one spreads through arithmetic as NaN does.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

from lmpick.design.design import Design
from lmpick.formula.syntax import Call, Chain, Name, Node, names_in, walk

LONGEST_SUM = 40  # a database parses a sum to a tree as deep as it is long, and limits the depth
LARGEST_EXPONENT = 700  # exp() of more, of either sign, is at the end of the floats
MISSING_TEXTS = ("", "na", "nan")  # among numbers, dates and logicals; in lower case
# These can have a value in a row where their argument is missing.
SURVIVE_MISSING = {"ifelse", "is.na", "addNA", "&", "|", "%in%", "^"}
SURVIVE_MISSING |= {"mean", "sd", "median", "quantile", "min", "max", "range"}


def _spreads_missing(node: Node) -> bool:
    parts = list(walk(node))
    calls = [part.function for part in parts if isinstance(part, Call)]
    symbols = [symbol for part in parts if isinstance(part, Chain) for symbol, _ in part.rest]
    return SURVIVE_MISSING.isdisjoint([*calls, *symbols])


class Binding(IntEnum):
    """How tightly an expression holds together."""

    TEST = 0
    SUM = 1
    PRODUCT = 2
    ATOM = 3


@dataclass(frozen=True)
class Expression:
    language: "Language"
    text: str
    binding: Binding = Binding.ATOM
    constant: float | None = None
    test: "Expression | None" = None  # of a 0 or 1, the comparison that it comes from
    calendar: "tuple[Expression, Expression] | None" = None  # a date's year and month

    def __str__(self) -> str:
        return self.text

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"

    def joined(self, symbol: str, other: "Operand", binding: Binding) -> "Expression":
        left = self.within(max(binding, Binding.SUM))
        right, space = self.language.of(other).within(binding + 1), self.language.space
        return Expression(self.language, f"{left}{space}{symbol}{space}{right}", binding)

    def __add__(self, other: "Operand") -> "Expression":
        other = self.language.of(other)
        if other.constant is not None and other.constant <= 0:
            return self.joined("-", -other.constant, Binding.SUM) if other.constant else self
        if other.binding == Binding.PRODUCT and other.text.startswith("-"):
            return self.joined("-", replace(other, text=other.text[1:]), Binding.SUM)
        return self.joined("+", other, Binding.SUM)

    def __sub__(self, other: "Operand") -> "Expression":
        other = self.language.of(other)
        if other.constant is not None:
            return self + -other.constant
        return self.joined("-", other, Binding.SUM)

    def __mul__(self, other: "Operand") -> "Expression":
        other = self.language.of(other)
        if 1 in (self.constant, other.constant):
            return other if self.constant == 1 else self
        return self.joined("*", other, Binding.PRODUCT)

    def __truediv__(self, other: "Operand") -> "Expression":
        other = self.language.of(other)
        if other.constant == 1:
            return self
        divisor = other if other.constant else self.language.only_if(other.compared("<>", 0), other)
        return self.joined("/", divisor, Binding.PRODUCT)

    def compared(self, symbol: str, other: "Operand") -> "Expression":
        """A test, which only `choose` and `indicator` take."""
        return self.joined(symbol, other, Binding.TEST)

    @property
    def truth(self) -> "Expression":
        return self.test or self.compared("<>", 0)

    @property
    def floor(self) -> "Expression":
        return self.language.call("floor", self)


Operand = Expression | float


@dataclass(frozen=True)
class Outcomes:
    """What to give for each level of a factor, for any other level, and for a missing value."""

    by_level: Mapping[str, Expression]
    other: Expression
    missing: Expression

    def of(self, level: str) -> Expression:
        return self.by_level.get(level, self.other)


class Language(ABC):
    """Writes expressions of one design's columns."""

    title: str
    space: str
    missing_text: str
    spellings: Mapping[str, str]  # of the functions whose name is not ours in capitals

    def __init__(self, design: Design) -> None:
        self.design = design
        self.conditions: dict[str, None] = {}  # in order, and each once

    def require(self, *tests: str) -> None:
        """A row that fails one of these gets no prediction: `finished` tests them first."""
        self.conditions |= dict.fromkeys(tests)

    @cached_property
    def essential(self) -> frozenset[str]:
        """The columns without which a row has no prediction."""
        formula = self.design.formula
        nodes = formula.nodes[1:]
        names = {name for node in nodes if _spreads_missing(node) for name in names_in(node)}
        return frozenset(names - self.design.schema.fills.keys())

    @cached_property
    def only_known(self) -> frozenset[str]:
        """The columns in which any value but a level of the fit leaves no prediction."""
        design = self.design
        return frozenset(
            node.name
            for label, node in design.formula.variables.items()
            if isinstance(node, Name) and not (design.codings[label].pooled or design.penalised)
        )

    @property
    def missing(self) -> Expression:
        return self.atom(self.missing_text)

    def atom(self, text: str) -> Expression:
        return Expression(self, text)

    def of(self, value: Operand) -> Expression:
        if isinstance(value, Expression):
            return value
        if value != value:
            return self.missing
        # A negative number is bracketed after any sign, since two minus signs start a comment.
        binding = Binding.PRODUCT if value < 0 else Binding.ATOM
        return Expression(self, self.literal(float(value) + 0.0), binding, float(value))

    def call(self, function: str, *arguments: Operand) -> Expression:
        listed = f",{self.space}".join(self.of(argument).text for argument in arguments)
        return self.atom(f"{self.spellings.get(function, function.upper())}({listed})")

    def indicator(self, test: Expression) -> Expression:
        return Expression(self, self.choose(test, 1, 0).text, test=test)

    def total(self, parts: Sequence[Expression]) -> Expression:
        if len(parts) > LONGEST_SUM:
            starts = range(0, len(parts), LONGEST_SUM)
            return self.total([self.total(parts[at : at + LONGEST_SUM]) for at in starts])
        return sum(parts[1:], parts[0]) if parts else self.of(0)

    def exponential(self, x: Expression) -> Expression:
        """Zero where it would underflow, and missing where it would overflow."""
        return self._by_size(x, self.call("exp", x), self.missing)

    def logistic(self, x: Expression) -> Expression:
        inverse = self.call("exp", self.of(0) - x) + 1
        return self._by_size(x, self.of(1).joined("/", inverse, Binding.PRODUCT), 1)

    def beyond(self, x: Expression, size: float) -> Expression:
        """The sign of x, or 0 if it is within this size. It is written only once."""
        return self.call("sign", (x / (2 * size) + 0.5).floor)

    def _by_size(self, x: Expression, moderate: Expression, large: Operand) -> Expression:
        """Some databases end a whole query at one overflow or underflow."""
        cases = {0.0: moderate, -1.0: self.of(0), 1.0: self.of(large)}
        return self.by_number(self.beyond(x, LARGEST_EXPONENT), cases, self.missing)

    def by_interval(
        self, x: Expression, ends: Sequence[float], values: Sequence[Expression], symbol: str
    ) -> Expression:
        """The value after as many ends as x has passed; `symbol` tests that it has not."""
        if not ends:
            return values[0]
        half = len(ends) // 2
        return self.choose(
            x.compared(symbol, ends[half]),
            self.by_interval(x, ends[:half], values[: half + 1], symbol),
            self.by_interval(x, ends[half + 1 :], values[half + 1 :], symbol),
        )

    @abstractmethod
    def literal(self, value: float) -> str: ...

    @abstractmethod
    def column(self, name: str) -> Expression:
        """As a number; dates count days and times count seconds, from 1970."""

    @abstractmethod
    def iso_date(self, name: str) -> Expression:
        """Of a text column that starts with a date such as 2024-03-31."""

    @abstractmethod
    def date_of(self, year: Expression, month: Expression, day: Expression) -> Expression: ...

    @abstractmethod
    def choose(self, test: Expression, yes: Operand, no: Operand) -> Expression:
        """A missing value if the test meets one."""

    @abstractmethod
    def only_if(self, test: Expression, value: Expression) -> Expression:
        """For an argument outside whose range a function fails."""

    @abstractmethod
    def is_missing(self, value: Expression) -> Expression:
        """A test."""

    @abstractmethod
    def by_text(self, name: str, outcomes: Outcomes) -> Expression: ...

    @abstractmethod
    def same_text(self, one: str, other: str) -> Expression:
        """A test of two columns."""

    @abstractmethod
    def by_number(
        self, x: Expression, cases: Mapping[float, Expression], other: Expression
    ) -> Expression:
        """Numbers match to 15 digits, as levels do. A missing x gives `other`, or no value."""

    @abstractmethod
    def finished(self, value: Expression) -> str: ...
