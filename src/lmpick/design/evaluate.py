"""The value of a formula's expression on a batch of rows, with R's arithmetic and logic."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import reduce

import numpy as np
import polars as pl

from lmpick.arrays import Bools, Floats
from lmpick.design.basis import Basis
from lmpick.design.values import (
    EPOCH,
    GAP_LEVEL,
    TIME_UNITS,
    Labels,
    Numbers,
    Value,
    as_labels,
    from_series,
    level_label,
)
from lmpick.errors import suggestion
from lmpick.formula.syntax import (
    CONSTANTS,
    Bracket,
    Call,
    Chain,
    Constant,
    Name,
    Node,
    Number,
    Text,
    Unary,
    names_in,
    spell,
)
from lmpick.limits import MAX_DEGREE
from lmpick.sources.base import Column

FACTOR_MAKERS = ("factor", "as.factor", "C", "relevel", "addNA")
IMPLICIT = ("T", "F", "pi")  # these mean what they mean in R, unless a column is so named
ELEMENTWISE: dict[str, Callable[[Floats], Floats]] = {
    **{name: getattr(np, name) for name in ["log2", "log10", "log1p", "exp", "expm1", "sqrt"]},
    **{name: getattr(np, name) for name in ["abs", "sign", "floor", "sin", "cos", "tan"]},
    "ceiling": np.ceil,
    "as.numeric": np.asarray,
    "offset": np.asarray,
}
PARAMETERS = {
    **dict.fromkeys([*ELEMENTWISE, "I", "is.na", "as.factor", "C", "addNA"], ("x",)),
    "log": ("x", "base"),
    "pmin": ("x", "y"),
    "pmax": ("x", "y"),
    "ifelse": ("test", "yes", "no"),
    "factor": ("x", "levels"),
    "relevel": ("x", "ref"),
    "poly": ("x", "degree", "raw"),
    "scale": ("x", "center", "scale"),
}
OPTIONAL = {"base", "levels", "degree", "raw", "center", "scale"}
ARITHMETIC: dict[str, Callable[[Floats, Floats], Floats]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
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
    bases: Mapping[str, Basis] = field(default_factory=dict)  # by the text of the call


def arguments(call: Call) -> dict[str, Node]:
    """A call's arguments by parameter name, matched as R matches them."""
    if call.function not in PARAMETERS:
        raise call.place.error(
            f"There is no function '{call.function}'. {suggestion(call.function, PARAMETERS)}"
        )
    parameters = PARAMETERS[call.function]
    named = {keyword: value for keyword, value in call.arguments if keyword}
    free = [name for name in parameters if name not in named]
    bound = named | dict(zip(free, (v for k, v in call.arguments if not k), strict=False))
    complete = set(parameters) - OPTIONAL <= set(bound) <= set(parameters)
    if not complete or len(bound) < len(call.arguments):
        raise call.place.error(f"The form is {call.function}({', '.join(parameters)}).")
    return bound


def degree_to_learn(node: Node) -> int:
    """The degree of the basis that this call learns from the data; 0 if it learns none."""
    if not (isinstance(node, Call) and node.function in ("poly", "scale")):
        return 0
    given = arguments(node)
    if node.function == "scale":
        return 1
    return 0 if _flag(given.get("raw"), False) else _degree(given.get("degree"))


@dataclass(frozen=True)
class Evaluator:
    schema: Schema
    batch: pl.DataFrame

    def __call__(self, node: Node) -> Value:
        if isinstance(node, Name):
            return self.column(node)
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
                return Labels(pl.repeat(node.value, len(self.batch), eager=True))
            case Bracket():
                return self(node.inner)
            case Unary(operator="!"):
                values = self.numbers(node.operand)
                return _logical(values == 0, np.isnan(values))
            case Unary():
                return Numbers(self.numbers(node.operand) * (-1 if node.operator == "-" else 1))
            case Chain():
                return reduce(
                    lambda left, step: self.binary(left, node.first, *step),
                    node.rest,
                    self(node.first),
                )
            case Call():
                return self.call(node, arguments(node))
        raise node.place.error("A dot stands for columns only among the terms, outside any call.")

    def constant(self, value: float) -> Numbers:
        return Numbers(np.full(len(self.batch), value, dtype=np.float64))

    def column(self, node: Name) -> Value:
        name = node.name
        if name not in self.schema.columns:
            if name == "pi":
                return self.constant(np.pi)
            return replace(self.constant(name == "T"), kind="logical")
        value = from_series(self.batch.get_column(name), self.schema.columns[name].levels)
        if name not in self.schema.factors:
            return value
        labels = as_labels(value, name)
        named = tuple(level_label(level, labels.numeric) for level in self.schema.factors[name])
        return replace(labels, first=named + labels.first, insisted=named)

    def numbers(self, node: Node) -> Floats:
        return _numbers(self(node), node)

    def single(self, node: Node) -> Value:
        value = self(node)
        if isinstance(value, Numbers):
            _numbers(value, node)
        return value

    def binary(self, left: Value, first: Node, symbol: str, second: Node) -> Value:
        if symbol in ARITHMETIC:
            return Numbers(ARITHMETIC[symbol](_numbers(left, first), self.numbers(second)))
        if symbol in COMPARISONS:
            return self.compare(left, first, symbol, second)
        if symbol == "%in%":
            matches = [self.compare(left, first, "==", item).values == 1 for item in _items(second)]
            return _logical(np.logical_or.reduce(matches), False)
        if symbol == ":":
            raise second.place.error("':' joins terms, outside any call. For a product, use '*'.")
        one, other = _numbers(left, first), self.numbers(second)
        unknown = np.isnan(one) | np.isnan(other)
        if symbol == "&":
            false = (one == 0) | (other == 0)
            return _logical(~false, unknown & ~false)
        true = (np.abs(one) > 0) | (np.abs(other) > 0)
        return _logical(true, unknown & ~true)

    def compare(self, left: Value, first: Node, symbol: str, second: Node) -> Numbers:
        right = self.single(second)
        if isinstance(left, Numbers) and left.kind in TIME_UNITS and isinstance(second, Text):
            right = self.constant(_moment(second, left.kind))
        if isinstance(left, Numbers) and isinstance(right, Numbers):
            holds = COMPARISONS[symbol](_numbers(left, first), right.values)
            return _logical(holds, left.gaps() | right.gaps())
        if symbol not in ("==", "!="):
            raise first.place.through(second.place).error(f"Levels have no '{symbol}'.")
        if isinstance(left, Numbers):
            _numbers(left, first)
        one, other = as_labels(left, spell(first)), as_labels(right, spell(second))
        equal = COMPARISONS[symbol](one.values, other.values)
        return Numbers(equal.cast(pl.Float64).to_numpy(), "logical")

    def call(self, node: Call, given: dict[str, Node]) -> Value:
        function = node.function
        if function in ELEMENTWISE:
            return Numbers(ELEMENTWISE[function](self.numbers(given["x"])))
        if function in FACTOR_MAKERS:
            return self.factor(node, given)
        match function:
            case "I":
                return self(given["x"])
            case "is.na":
                return _logical(self(given["x"]).gaps(), False)
            case "log":
                base = np.log(self.numbers(given["base"])) if "base" in given else 1.0
                return Numbers(np.log(self.numbers(given["x"])) / base)
            case "pmin" | "pmax":
                extreme = np.minimum if function == "pmin" else np.maximum
                return Numbers(extreme(self.numbers(given["x"]), self.numbers(given["y"])))
            case "ifelse":
                return self.ifelse(given["test"], given["yes"], given["no"])
            case "poly":
                return self.poly(node, given)
        return self.scale(node, given)

    def ifelse(self, test: Node, *branches: Node) -> Numbers:
        holds, values = self.numbers(test), [self(branch) for branch in branches]
        yes, no = map(_numbers, values, branches)
        logical = all(isinstance(value, Numbers) and value.kind == "logical" for value in values)
        picked = np.where(np.isnan(holds), np.nan, np.where(holds != 0, yes, no))
        return Numbers(picked, "logical" if logical else "number")

    def factor(self, node: Call, given: dict[str, Node]) -> Labels:
        labels = as_labels(self.single(given["x"]), spell(given["x"]))
        if node.function == "addNA":
            return replace(labels, values=labels.values.fill_null(GAP_LEVEL))
        listed = given.get("levels") or given.get("ref")
        if listed is None:
            return labels
        named = tuple(level_label(_literal(item), labels.numeric) for item in _items(listed))
        if node.function == "relevel":
            if len(named) > 1:
                raise listed.place.error("relevel() takes one level, the new baseline.")
            return replace(labels, first=named + labels.first, insisted=named)
        inside = labels.values.set(~labels.values.is_in(named).fill_null(False), None)
        return replace(labels, values=inside, first=named)

    def poly(self, node: Call, given: dict[str, Node]) -> Numbers:
        values, degree = self.numbers(given["x"]), _degree(given.get("degree"))
        if basis := self.schema.bases.get(spell(node)):
            return Numbers(basis.columns(values))
        if degree_to_learn(node):  # not learned yet: only the shape and the gaps matter
            return Numbers(np.column_stack([values] * degree))
        return Numbers(np.column_stack([values**power for power in range(1, degree + 1)]))

    def scale(self, node: Call, given: dict[str, Node]) -> Numbers:
        values = self.numbers(given["x"])
        centred, scaled = _flag(given.get("center"), True), _flag(given.get("scale"), True)
        basis = self.schema.bases.get(spell(node))
        if basis is None:
            return Numbers(values)
        mean, spread = basis.origin + basis.centres[0], basis.spreads[0]
        if centred:
            values = (values - basis.origin) - basis.centres[0]
        size = np.hypot(spread, 0 if centred else mean) * (basis.count / (basis.count - 1)) ** 0.5
        return Numbers(values / size if scaled else values)


def _numbers(value: Value, node: Node) -> Floats:
    if isinstance(value, Labels):
        what = "holds levels" if names_in(node) else "is text"
        raise node.place.error(f"Numbers are needed here, but {spell(node)} {what}.")
    if value.values.ndim > 1:
        raise node.place.error("poly() gives several columns, so it cannot stand here.")
    return value.values


def _logical(holds: Bools, unknown: Bools | bool) -> Numbers:
    return Numbers(np.where(unknown, np.nan, holds), "logical")


def _items(node: Node) -> list[Node]:
    listed = isinstance(node, Call) and node.function == "c" and node.arguments
    return [item for _, item in listed] if listed else [node]


def _literal(node: Node) -> str | float:
    match node:
        case Number() | Text():
            return node.value
        case Constant():
            return node.word
        case Unary(operator="-", operand=Number(value=value)):
            return -value
    raise node.place.error('A level is a number or quoted text, such as 4 or "low".')


def _flag(node: Node | None, default: bool) -> bool:
    if node is None:
        return default
    if spell(node) not in ("TRUE", "T", "FALSE", "F"):
        raise node.place.error("This argument is TRUE or FALSE.")
    return spell(node).startswith("T")


def _degree(node: Node | None) -> int:
    if node is None:
        return 1
    if not (isinstance(node, Number) and node.value in range(1, MAX_DEGREE + 1)):
        raise node.place.error(f"The degree is a whole number from 1 to {MAX_DEGREE}.")
    return int(node.value)


def _moment(node: Text, kind: str) -> float:
    try:
        moment = datetime.fromisoformat(node.value)
    except ValueError:
        raise node.place.error('A date is written as "2024-03-31".') from None
    epoch = EPOCH.replace(tzinfo=UTC) if moment.tzinfo else EPOCH
    return (moment - epoch) / TIME_UNITS[kind]
