"""Undoing the transform of a response, so that predictions are in the column's own units."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl
from scipy import special

from lmpick.arrays import Floats
from lmpick.design.design import Design
from lmpick.design.evaluate import Evaluator, Schema
from lmpick.design.functions import arguments
from lmpick.design.functions.polynomials import scaling
from lmpick.errors import OptionError
from lmpick.formula.syntax import Bracket, Call, Chain, Name, Node, Unary, names_in, spell

SCALES = ("model", "response", "link")
LOG_BASES = {"log": math.e, "log1p": math.e, "log2": 2.0, "log10": 10.0}
UNCHANGED = ("I", "as.numeric")


def on_response_scale(scale: str) -> bool:
    if scale not in SCALES:
        raise OptionError(f"scale is 'model', 'response' or 'link', not {scale!r}.")
    return scale == "response"


@dataclass(frozen=True)
class Line:
    slope: float = 1.0
    shift: float = 0.0

    def __call__(self, values: Floats) -> Floats:
        return self.slope * values + self.shift

    def then(self, later: "Line") -> "Line":
        return Line(later.slope * self.slope, later.slope * self.shift + later.shift)


@dataclass(frozen=True)
class SmearingSums:
    """Of some rows' residuals. They add."""

    weight: float
    exponentials: float
    residuals: float
    squares: float

    def __add__(self, later: "SmearingSums") -> "SmearingSums":
        return SmearingSums(*(a + vars(later)[name] for name, a in vars(self).items()))


@dataclass(frozen=True)
class BackTransform:
    """The column is `after(curve(before(z)))`, where z is the response as the formula writes it.

    For its mean, add up `sums` over the rows of the fit, and give them to `smeared`.
    """

    before: Line = Line()
    curve: Literal["exp", "square", "logistic"] | None = None
    after: Line = Line()

    def __call__(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            inner = self.before(values)
            if self.curve == "exp":
                inner = np.exp(inner)
            elif self.curve == "logistic":
                inner = special.expit(inner)
            elif self.curve == "square":
                inner = np.maximum(inner, 0) ** 2  # no root is negative
            return self.after(inner)

    def stretch(self, values: Floats) -> Floats:
        """The size of the derivative."""
        return np.abs(self.derivatives(values)[0])

    def derivatives(self, values: Floats) -> tuple[Floats, Floats]:
        """The first and the second."""
        inner, slope = self.before(values), self.before.slope * self.after.slope
        with np.errstate(over="ignore"):
            if self.curve == "exp":
                first = second = np.exp(inner)
            elif self.curve == "logistic":
                first = special.expit(inner) * special.expit(-inner)
                second = -first * np.tanh(inner / 2)
            elif self.curve == "square":
                first, second = 2 * np.maximum(inner, 0), 2.0 * (inner > 0)
            else:
                first, second = np.ones_like(inner), np.zeros_like(inner)
            return slope * first, slope * self.before.slope * second

    @property
    def rises(self) -> bool:
        return self.before.slope * self.after.slope > 0

    def sums(self, residuals: Floats, weights: Floats | None) -> SmearingSums:
        errors = self.before.slope * residuals
        weights = np.ones(len(errors)) if weights is None else weights
        exponentials = weights @ np.exp(errors) if self.curve == "exp" else 0.0
        totals = weights.sum(), exponentials, weights @ errors, weights @ errors**2
        return SmearingSums(*map(float, totals))

    def smeared(self, sums: SmearingSums) -> "BackTransform":
        """Duan's estimate: the weighted mean, over the residuals e, of this transform of z + e."""
        if self.curve == "exp":
            return replace(self, after=Line(sums.exponentials / sums.weight).then(self.after))
        if self.curve is None:
            return self
        mean = sums.residuals / sums.weight
        variance = sums.squares / sums.weight - mean**2
        before, after = self.before.then(Line(1, mean)), Line(1, variance).then(self.after)
        return BackTransform(before, "square", after)

    def then(self, line: Line) -> "BackTransform":
        if self.curve is None:
            return replace(self, before=self.before.then(line))
        return replace(self, after=self.after.then(line))


def back_transform(design: Design) -> BackTransform:
    if (found := known_back_transform(design)) is None:
        raise OptionError(
            f'scale="response" (--scale response) cannot undo {spell(design.formula.response)}. '
            "It undoes one log, log1p, log2, log10 or sqrt of one column, scale, and arithmetic "
            "with constants. For another, work on the model's scale, and undo each estimate and "
            "the ends of its interval yourself."
        )
    return found


def known_back_transform(design: Design) -> BackTransform | None:
    node, schema, found = design.formula.response, design.schema, BackTransform()
    while not isinstance(node, Name):
        match node:
            case Bracket():
                node = node.inner
            case Unary(operator="+" | "-"):
                found, node = found.then(Line(-1 if node.operator == "-" else 1)), node.operand
            case Chain() if step := _arithmetic(node, schema):
                found, node = found.then(step[0]), step[1]
            case Call() if undone := _undone(node, schema, found):
                found, node = undone, arguments(node)["x"]
            case _:
                return None
    return found


def _undone(call: Call, schema: Schema, found: BackTransform) -> BackTransform | None:
    given = arguments(call)
    if call.function in UNCHANGED:
        return found
    if call.function == "scale":
        origin, centre, size = scaling(given, schema.learned[spell(call)])
        return found.then(Line(size, origin + centre))
    if found.curve is not None:
        return None
    if call.function == "sqrt":
        return replace(found, curve="square")
    base = _constant(given["base"], schema) if "base" in given else LOG_BASES.get(call.function)
    if call.function not in LOG_BASES or base is None:
        return None
    after = Line(1, -1) if call.function == "log1p" else Line()
    return BackTransform(found.before.then(Line(math.log(base))), "exp", after)


def _arithmetic(chain: Chain, schema: Schema) -> tuple[Line, Node] | None:
    """The line that undoes the last operation, and the operand that it leaves."""
    (symbol, right), earlier = chain.rest[-1], chain.rest[:-1]
    if symbol not in ("+", "-", "*", "/"):  # a comparison may hold text
        return None
    left = replace(chain, rest=earlier) if earlier else chain.first
    if (c := _constant(right, schema)) is not None:
        lines, rest = {"+": Line(1, -c), "-": Line(1, c), "/": Line(c)}, left
    elif (c := _constant(left, schema)) is not None:
        lines, rest = {"+": Line(1, -c), "-": Line(-1, c)}, right
    else:
        return None
    if symbol == "*" and c:
        return Line(1 / c), rest
    return (lines[symbol], rest) if symbol in lines else None


def _constant(node: Node, schema: Schema) -> float | None:
    if not schema.columns.keys().isdisjoint(names_in(node)):
        return None
    return float(Evaluator(schema, pl.DataFrame({"row": [0]})).numbers(node)[0])
