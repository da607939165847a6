"""A formula's expression, written in a language. It follows `Evaluator` step for step."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from lmpick.design.evaluate import Evaluator, Schema, moment_of
from lmpick.design.fills import SEE_MISSING, levelled_column
from lmpick.design.functions.base import items
from lmpick.design.values import MISSING, TIME_UNITS, Labels, Numbers, as_labels
from lmpick.formula.syntax import Bracket, Call, Chain, Name, Node, Text, Unary, names_in, spell
from lmpick.show.export.arithmetic import at_least, operation
from lmpick.show.export.expressions import Expression, Language, Outcomes
from lmpick.show.export.functions import WRITERS, Usage, refusal
from lmpick.show.export.values import Levelled, Written, levels_of_number

TESTS = {"==": "=", "!=": "<>", "<": "<", "<=": "<=", ">": ">", ">=": ">="}


@dataclass(frozen=True)
class Translation:
    schema: Schema
    language: Language

    @cached_property
    def shapes(self) -> Evaluator:
        """On no rows, it still knows each expression's kind, levels and constants."""
        return Evaluator(self.schema, self.schema.no_rows())

    @property
    def unfilled(self) -> "Translation":
        return replace(self, schema=self.schema.as_stored)

    def __call__(self, node: Node) -> Written:
        if self._is_constant(node):
            value = self._constant(node)
            if isinstance(value, Labels):
                level = value.values[0]
                return Levelled(lambda found: found.missing if level is None else found.of(level))
            return self.language.of(value.values[0])
        match node:
            case Name():
                return self._clamped(self._filled(node), node.name)
            case Bracket():
                return self(node.inner)
            case Unary(operator="!"):
                return self.language.indicator(self.number(node.operand).compared("=", 0))
            case Unary():
                return self.language.of(-1 if node.operator == "-" else 1) * self.number(
                    node.operand
                )
            case Chain():
                return self._chain(node)
        assert isinstance(node, Call)
        return self._call(node)

    def number(self, node: Node) -> Expression:
        value = self(node)
        assert isinstance(value, Expression)  # or the model could not have been fitted
        return value

    def unclamped(self, node: Node) -> tuple[Expression, tuple[float, float] | None]:
        """A column with the range that it is yet to be held within. Anything else is as ever."""
        limits = self.schema.ranges.get(node.name) if isinstance(node, Name) else None
        if limits is None or limits[0] == limits[1]:
            return self.number(node), None
        return replace(self, schema=replace(self.schema, ranges={})).number(node), limits

    def levels(self, node: Node) -> Levelled:
        return self._as_levels(self(node), self.kind(node))

    def kind(self, node: Node) -> str:
        shape = self.shapes(node)
        return shape.kind if isinstance(shape, Numbers) else "text"

    def is_missing(self, node: Node) -> Expression:
        language, value = self.language, self(node)
        if isinstance(value, Levelled):
            return value.pick(Outcomes({}, language.of(0), language.of(1))).truth
        if not isinstance(value, Expression):
            raise refusal(language, node, "a test for missing values in several columns")
        return language.is_missing(value)

    def _is_constant(self, node: Node) -> bool:
        return self.schema.columns.keys().isdisjoint(names_in(node))

    def _constant(self, node: Node) -> Numbers | Labels:
        return Evaluator(self.schema, pl.DataFrame({"row": [0]}))(node)

    def _as_levels(self, value: Written, kind: str) -> Levelled:
        if isinstance(value, Expression):
            return levels_of_number(value, kind)
        assert isinstance(value, Levelled)
        return value

    def _filled(self, node: Name) -> Written:
        name, language = node.name, self.language
        kind, fill = self.schema.columns[name].kind, self.schema.fills.get(name)
        value: Written
        if kind == "text":
            value = Levelled(lambda outcomes: language.by_text(name, outcomes), name)
        else:
            value = language.column(name)
        if name in self.schema.factors or isinstance(fill, str):
            value = self._as_levels(value, kind)
        if fill is None:
            return value
        if isinstance(value, Levelled):
            return value.filled(MISSING)
        assert isinstance(value, Expression)
        filled = language.call("coalesce", value, float(fill))
        if value.calendar is None:
            return filled
        day = np.datetime64(int(float(fill) // (1 if kind == "date" else 86_400)), "D").item()
        year, month = value.calendar
        known = (
            language.call("coalesce", year, day.year),
            language.call("coalesce", month, day.month),
        )
        return replace(filled, calendar=known)

    def _clamped(self, value: Written, name: str) -> Written:
        if name not in self.schema.ranges or not isinstance(value, Expression):
            return value
        low, high = self.schema.ranges[name]
        return self.language.choose(value.compared(">", high), high, at_least(value, low))

    def _call(self, call: Call) -> Written:
        if call.function not in WRITERS:
            raise refusal(self.language, call, f"{call.function}()")
        column = levelled_column(call)
        if column is not None and self.schema.fills.get(column.name) != MISSING:
            column = None
        own = self.unfilled if column or call.function in SEE_MISSING else self
        value = WRITERS[call.function](Usage(own.shapes.use(call), own, self.language))
        if column is None:
            return value
        assert isinstance(value, Levelled)
        if "levels" not in own.shapes.use(call).given:
            return value.filled(MISSING)
        # A value outside the listed levels is missing too, and that one is not filled.
        lacking, choose = own.is_missing(column), self.language.choose
        return Levelled(lambda found: choose(lacking, found.of(MISSING), value.pick(found)))

    def _chain(self, chain: Chain) -> Expression:
        language, steps = self.language, chain.rest
        (symbol, last), rest = steps[-1], steps[:-1]
        first = replace(chain, rest=rest) if rest else chain.first
        if symbol in TESTS:
            return self._compared(first, symbol, last)
        if symbol == "%in%":
            members = [member for item in items(last) for member in self.shapes.members(item)]
            hits = language.total([self._compared(first, "==", member) for member in members])
            return language.indicator(language.call("coalesce", hits, 0).compared(">", 0))
        if any(earlier == "%in%" for earlier, _ in rest):
            return operation(self.number(first), symbol, self.number(last))
        value = self.number(chain.first)
        for symbol, operand in steps:
            value = operation(value, symbol, self.number(operand))
        return value

    def _compared(self, first: Node, symbol: str, second: Node) -> Expression:
        language, kind = self.language, self.kind(first)
        left, right = self(first), self(second)
        if kind in TIME_UNITS and isinstance(second, Text):
            right = language.of(moment_of(second, kind))
        if isinstance(left, Expression) and isinstance(right, Expression):
            return language.indicator(left.compared(TESTS[symbol], right))
        same, different = map(language.of, (1, 0) if symbol == "==" else (0, 1))
        for fixed, varied in [(second, first), (first, second)]:
            if self._is_constant(fixed):
                level = as_labels(self._constant(fixed), spell(fixed)).values[0]
                if level is None:
                    return language.missing
                return self.levels(varied).pick(
                    Outcomes({level: same}, different, language.missing)
                )
        if (one := self.levels(first).column) and (other := self.levels(second).column):
            return language.choose(language.same_text(one, other), same, different)
        raise refusal(language, first, "a comparison of two factors that are filled or computed")
