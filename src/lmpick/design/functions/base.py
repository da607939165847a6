"""What a formula function is, and how it reads its arguments."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from lmpick.arrays import Bools, Floats
from lmpick.design.values import Value
from lmpick.formula.syntax import Call, Constant, Node, Number, Text, Unary, names_in, spell
from lmpick.limits import MAX_COLUMNS

Learned = Any  # JSON values, so that they travel to workers and into a saved model


class Evaluate(Protocol):
    """The values of expressions on one batch of rows."""

    def __call__(self, node: Node) -> Value: ...

    def numbers(self, node: Node) -> Floats: ...

    def single(self, node: Node) -> Value: ...

    def constants(self, node: Node) -> Floats: ...

    def fixed(self, values: Floats, node: Node) -> Floats: ...


@dataclass(frozen=True)
class Again:
    """A summary's answer when it needs another pass, in which `Use.asked` is the question."""

    question: Any


class Summary(Protocol):
    """What one call needs to know of some rows. `learned` may answer `Again`."""

    def __add__(self, later: Self) -> Self: ...

    def learned(self, call: Call) -> Learned: ...


@dataclass(frozen=True)
class Use:
    """One call of a function, on one batch."""

    call: Call
    given: Mapping[str, Node]  # by parameter
    evaluate: Evaluate
    learned: Learned = None  # while it is None, only the result's shape and NaNs matter
    asked: Any = None  # the question of the last pass's `Again`
    whole: Learned = None  # while a fold learns, what the call learned from all the rows
    used: Bools | None = None  # while it learns, the rows that the model uses

    def numbers(self, parameter: str = "x") -> Floats:
        return self.evaluate.numbers(self.given[parameter])

    def value(self, parameter: str = "x") -> Value:
        return self.evaluate(self.given[parameter])

    def constants(self, parameter: str) -> Floats:
        return self.evaluate.constants(self.given[parameter])

    def literals(self, parameter: str) -> list[str | float]:
        """Levels or labels: quoted text, and numbers such as `c(2, 4)` or `1:3`."""
        found: list[str | float] = []
        for item in items(self.given[parameter]):
            if isinstance(item, Number | Text | Constant | Unary) or names_in(item):
                found.append(literal(item))
            else:
                found += self.evaluate.constants(item).tolist()
        return found


@dataclass(frozen=True)
class Function:
    parameters: tuple[str, ...]  # in R's order; an optional one ends in "?"; "..." is any number
    apply: Callable[[Use], Value]
    summarise: Callable[[Use], Summary] | None = None
    learns: Callable[[Mapping[str, Node]], bool] = lambda given: True  # with these arguments
    keeps_span: bool = False  # beside an intercept, what it learns changes only the basis
    learns_levels: bool = False  # it learns only which levels occur, and a fold keeps those
    makes_factor: bool = False  # its `x` is read as levels

    def bind(self, call: Call) -> dict[str, Node]:
        """A call's arguments by parameter name, matched as R matches them. Dots are "..1" on."""
        names = [name.rstrip("?") for name in self.parameters]
        named = {_in_full(keyword, names): value for keyword, value in call.arguments if keyword}
        unnamed = [value for keyword, value in call.arguments if not keyword]
        dots = [f"..{number + 1}" for number in range(len(unnamed) or 1)] if "..." in names else []
        free = dots or [name for name in names if name not in named]
        bound = named | dict(zip(free, unnamed, strict=False))
        needed = set(dots) or set(names) & set(self.parameters)
        complete = needed <= set(bound) <= {*names, *dots} - {"..."}
        if not complete or len(bound) < len(call.arguments):
            raise call.place.error(f"The form is {call.function}({', '.join(names)}).")
        return bound


def _in_full(keyword: str, names: list[str]) -> str:
    """A keyword may be cut short, as long as it fits one parameter alone."""
    fitting = [name for name in names if name.startswith(keyword)]
    return fitting[0] if len(fitting) == 1 else keyword


def items(node: Node) -> list[Node]:
    """The members of `c(...)`, or a lone value."""
    listed = isinstance(node, Call) and node.function == "c" and node.arguments
    return [item for _, item in listed] if listed else [node]


def literal(node: Node) -> str | float:
    match node:
        case Number() | Text():
            return node.value
        case Constant():
            return node.word
        case Unary(operator="-", operand=Number(value=value)):
            return -value
    raise node.place.error('A level is a number or quoted text, such as 4 or "low".')


def switch(node: Node | None, default: bool) -> bool:
    if node is None:
        return default
    if spell(node) not in ("TRUE", "T", "FALSE", "F"):
        raise node.place.error("This argument must be TRUE or FALSE.")
    return spell(node).startswith("T")


def whole_number(node: Node | None, default: int, what: str, least: int, most: int) -> int:
    if node is None:
        return default
    if not (isinstance(node, Number) and least <= node.value <= most and node.value.is_integer()):
        raise node.place.error(f"{what} is a whole number from {least} to {most:,}.")
    return int(node.value)


def sequence(start: float, stop: float, step: float | None, node: Node) -> Floats:
    """R's `seq` and `:`, which forgive a last step that overshoots by rounding alone."""
    step = (1.0 if stop >= start else -1.0) if step is None else step
    if np.isnan([start, stop, step]).any():
        raise node.place.error(
            "The data cannot decide how long a list is. Write seq(from, to, length.out = n)."
        )
    if not step or not 0 <= (steps := (stop - start) / step + 1e-10) < MAX_COLUMNS:
        raise node.place.error(f"The steps must reach the end, and in at most {MAX_COLUMNS:,}.")
    values: Floats = start + np.arange(int(steps) + 1.0) * step
    return values.clip(min(start, stop), max(start, stop))
