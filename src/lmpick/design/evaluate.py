"""The value of a formula's expression on a batch of rows, with R's arithmetic and logic."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import lru_cache, reduce

import numpy as np
import polars as pl

from lmpick.arrays import Bools, Floats
from lmpick.design.fills import SEE_MISSING, Fill, filled, levelled_column
from lmpick.design.functions import arguments, function_of, learning_calls
from lmpick.design.functions.base import Learned, Use, items, sequence
from lmpick.design.values import (
    DTYPES,
    EPOCH,
    MISSING,
    TIME_UNITS,
    Labels,
    Numbers,
    Value,
    as_labels,
    as_numbers,
    from_series,
    level_label,
    logical,
)
from lmpick.formula.syntax import (
    CONSTANTS,
    Bracket,
    Call,
    Chain,
    Constant,
    Name,
    Node,
    Number,
    Place,
    Text,
    Unary,
    children,
    names_in,
    spell,
)
from lmpick.sources.base import Column

IMPLICIT = ("T", "F", "pi")  # these mean what they mean in R, unless a column is so named
ARITHMETIC: dict[str, Callable[[Floats, Floats], Floats]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
_EMPTY = {kind: pl.Series(dtype=dtype) for kind, dtype in DTYPES.items()}
COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


@dataclass(frozen=True)
class Schema:
    """What gives an expression its meaning, apart from the rows."""

    columns: Mapping[str, Column]
    factors: Mapping[str, tuple[str, ...]]  # columns declared to be factors, and their first levels
    learned: Mapping[str, Learned] = field(default_factory=dict)  # by the text of the call
    fills: Mapping[str, Fill] = field(default_factory=dict)  # by column; see `fills`
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # to clamp columns to
    # While a fold learns them anew, what the calls learned from all the rows.
    whole: Mapping[str, Learned] = field(default_factory=dict, compare=False, kw_only=True)

    @property
    def as_stored(self) -> "Schema":
        """With no value filled in or clamped."""
        return replace(self, fills={}, ranges={})

    def shapes(self) -> "Evaluator":
        """On no rows, it still knows each expression's kind, levels and constants."""
        numbers = [name for name, column in self.columns.items() if column.kind == "number"]
        ready = dict.fromkeys(numbers, Numbers(np.zeros(0)))
        others = {name: column for name, column in self.columns.items() if name not in ready}
        return Evaluator(self, replace(self, columns=others).no_rows(), ready)

    def no_rows(self) -> pl.DataFrame:
        return pl.DataFrame([_EMPTY[c.kind].alias(name) for name, c in self.columns.items()])


@dataclass(frozen=True)
class Evaluator:
    schema: Schema
    batch: pl.DataFrame
    ready: Mapping[str, Value] = field(default_factory=dict)  # columns that need no reading

    def __call__(self, node: Node) -> Value:
        if isinstance(node, Name):
            value = filled(self.column(node), self.schema.fills.get(node.name), node.name)
            return _clamped(value, self.schema.ranges.get(node.name))
        with np.errstate(all="ignore"):
            return self.compute(node)

    def compute(self, node: Node) -> Value:
        match node:
            case Number():
                return self.constant(node.value)
            case Constant():
                value = self.constant(CONSTANTS[node.word])
                return value if node.word == "Inf" else replace(value, kind="logical")
            case Text():
                return Labels(pl.Series([node.value]).new_from_index(0, len(self.batch)))
            case Bracket():
                return self(node.inner)
            case Unary(operator="!"):
                values = self.numbers(node.operand)
                return logical(values == 0, np.isnan(values))
            case Unary():
                return Numbers(self.numbers(node.operand) * (-1 if node.operator == "-" else 1))
            case Chain():
                return reduce(
                    lambda left, step: self.binary(left, node.first, *step),
                    node.rest,
                    self(node.first),
                )
            case Call():
                return self.called(node)
        raise node.place.error("A dot stands for columns only among the terms, outside any call.")

    @property
    def unfilled(self) -> "Evaluator":
        schema = self.schema
        return replace(self, schema=schema.as_stored) if schema.fills or schema.ranges else self

    def outside(self, place: Place) -> dict[str, Bools]:
        """The rows in which each column is clamped, for those that have any."""
        found = {}
        for name, (low, high) in self.schema.ranges.items():
            values = self.column(Name(place, name)).values
            if (rows := (values < low) | (values > high)).any():
                found[name] = np.asarray(rows)
        return found

    def called(self, call: Call) -> Value:
        value = function_of(call).apply(self.use(call))
        if (column := self._with_missing_level(call)) is None:
            return value
        # The level is added afterwards, since a list of levels or labels would not name it.
        labels, lacking = as_labels(value, column.name), self.column(column).is_missing()
        if not lacking.any():
            return labels
        return replace(labels, values=labels.values.set(pl.Series(lacking), MISSING))

    def _with_missing_level(self, call: Call) -> Name | None:
        column = levelled_column(call) if self.schema.fills else None
        return column if column and self.schema.fills.get(column.name) == MISSING else None

    def constant(self, value: float) -> Numbers:
        return Numbers(np.full(len(self.batch), value, dtype=np.float64))

    def constants(self, node: Node) -> Floats:
        """Numbers that belong to no row, such as knots. Those yet to be learned are NaN."""
        values = _Lists(self.schema, pl.DataFrame({"": [0]})).numbers(node)
        pending = any(spell(call) not in self.schema.learned for call in learning_calls([node]))
        if np.isnan(values).any() and not pending:
            raise node.place.error("A number here is missing or undefined.")
        return values

    def fixed(self, values: Floats, node: Node) -> Floats:
        """What a call gives that is the same for every row."""
        if len(values) > 1:
            raise node.place.error(
                f"{spell(node)} gives {len(values)} numbers, so it can only list knots or breaks."
            )
        return self.constant(values[0]).values

    def column(self, node: Name) -> Value:
        name = node.name
        if name not in self.schema.columns:
            if name == "pi":
                return self.constant(np.pi)
            return replace(self.constant(name == "T"), kind="logical")
        value = self.ready.get(name) or from_series(
            self.batch.get_column(name), self.schema.columns[name].levels
        )
        if name not in self.schema.factors:
            return value
        labels = as_labels(value, name)
        named = tuple(level_label(level, labels.numeric) for level in self.schema.factors[name])
        return replace(labels, first=named + labels.first, insisted=named)

    def numbers(self, node: Node) -> Floats:
        return as_numbers(self(node), node)

    def single(self, node: Node) -> Value:
        value = self(node)
        if isinstance(value, Numbers):
            as_numbers(value, node)
        return value

    def binary(self, left: Value, first: Node, symbol: str, second: Node) -> Value:
        if symbol in ARITHMETIC:
            right = self(second)
            if symbol == "-":
                _check_one_unit(left, right, first, second)
            return Numbers(ARITHMETIC[symbol](as_numbers(left, first), as_numbers(right, second)))
        if symbol in COMPARISONS:
            return self.compare(left, first, symbol, second)
        if symbol == "%in%":
            members = [member for item in items(second) for member in self.members(item)]
            matches = [self.compare(left, first, "==", member).values == 1 for member in members]
            return logical(np.logical_or.reduce(matches), False)
        if symbol == ":":
            raise second.place.error("':' joins terms, outside any call. For a product, use '*'.")
        one, other = as_numbers(left, first), self.numbers(second)
        unknown = np.isnan(one) | np.isnan(other)
        if symbol == "&":
            false = (one == 0) | (other == 0)
            return logical(~false, unknown & ~false)
        true = (np.abs(one) > 0) | (np.abs(other) > 0)
        return logical(true, unknown & ~true)

    def members(self, node: Node) -> list[Node]:
        """A list such as `1:3` written out; anything else as it is."""
        ranged = isinstance(node, Chain) and node.rest[0][0] == ":"
        if (ranged or (isinstance(node, Call) and node.function == "seq")) and not names_in(node):
            return [Number(node.place, value) for value in self.constants(node).tolist()]
        return [node]

    def compare(self, left: Value, first: Node, symbol: str, second: Node) -> Numbers:
        right = self.single(second)
        if isinstance(left, Numbers) and left.kind in TIME_UNITS and isinstance(second, Text):
            right = self.constant(moment_of(second, left.kind))
        if isinstance(left, Numbers) and isinstance(right, Numbers):
            _check_one_unit(left, right, first, second)
            holds = COMPARISONS[symbol](as_numbers(left, first), right.values)
            return logical(holds, left.is_missing() | right.is_missing())
        if symbol not in ("==", "!="):
            raise first.place.through(second.place).error(f"Levels have no '{symbol}'.")
        if isinstance(left, Numbers):
            as_numbers(left, first)
        one, other = as_labels(left, spell(first)), as_labels(right, spell(second))
        equal = COMPARISONS[symbol](one.values, other.values)
        return Numbers(equal.cast(pl.Float64).to_numpy(), "logical")

    def use(self, call: Call) -> Use:
        text, given = _parsed(call, call.place)
        learned, whole = self.schema.learned.get(text), self.schema.whole.get(text)
        sees_missing = call.function in SEE_MISSING or self._with_missing_level(call)
        evaluate = self.unfilled if sees_missing else self
        return Use(call, given, evaluate, learned, whole=whole)


def _clamped(value: Value, limits: tuple[float, float] | None) -> Value:
    """An infinite value stays the fault that it is."""
    if limits is None or not isinstance(value, Numbers):
        return value
    values = value.values
    held = np.minimum(np.maximum(values, limits[0]), limits[1])
    return Numbers(np.where(np.isinf(values), values, held), value.kind)


@lru_cache(maxsize=1024)
def _parsed(call: Call, place: Place) -> tuple[str, Mapping[str, Node]]:
    """Kept, for those who predict row by row. Equal calls differ in the place of their errors."""
    return spell(call), arguments(call)


class _Lists(Evaluator):
    """Expressions that list numbers, as `c(0, median(x), Inf)` and `1:3 / 4` do."""

    def compute(self, node: Node) -> Value:
        if isinstance(node, Call) and node.function == "c" and node.arguments:
            parts = [self(item) for item in items(node)]
            if all(isinstance(part, Labels) for part in parts):  # for as.Date
                return Labels(pl.concat(as_labels(part, "c").values for part in parts))
            return Numbers(np.concatenate(list(map(as_numbers, parts, items(node)))))
        if isinstance(node, Call) and node.function in ("ifelse", "pmin", "pmax", "log", "round"):
            self._check_lengths([self(child) for child in children(node)], node)
        return super().compute(node)

    def fixed(self, values: Floats, node: Node) -> Floats:
        return values

    def column(self, node: Name) -> Value:
        if node.name in self.schema.columns:
            raise node.place.error(
                f"Fixed numbers are needed here, such as c(10, 20) or median({spell(node)}), "
                "and not a column."
            )
        return super().column(node)

    def binary(self, left: Value, first: Node, symbol: str, second: Node) -> Value:
        if symbol == ":":
            start, stop = as_numbers(left, first)[0], self.numbers(second)[0]
            return Numbers(sequence(start, stop, None, second))
        if symbol not in ARITHMETIC:
            raise second.place.error(f"'{symbol}' does not give a list of numbers.")
        self._check_lengths([left, self(second)], second)
        return super().binary(left, first, symbol, second)

    def _check_lengths(self, values: list[Value], node: Node) -> None:
        if len({len(value.values) for value in values} - {1}) > 1:
            raise node.place.error("These lists differ in length.")


def _check_one_unit(left: Value, right: Value, first: Node, second: Node) -> None:
    if {value.kind for value in (left, right) if isinstance(value, Numbers)} == TIME_UNITS.keys():
        raise first.place.through(second.place).error(
            "One side counts days, and the other seconds. Put as.Date() around the one with times."
        )


def moment_of(node: Text, kind: str) -> float:
    try:
        moment = datetime.fromisoformat(node.value)
    except ValueError:
        raise node.place.error('A date is written as "2024-03-31".') from None
    epoch = EPOCH.replace(tzinfo=UTC) if moment.tzinfo else EPOCH
    return (moment - epoch) / TIME_UNITS[kind]
