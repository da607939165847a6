"""How each formula function is written out. One that is not here is refused by name."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from lmpick.design.basis import Basis
from lmpick.design.functions import function_of
from lmpick.design.functions.base import Use, switch
from lmpick.design.functions.curves import curve_of
from lmpick.design.functions.dates import MONTHS, day_number
from lmpick.design.functions.intervals import Cutting, intervals_of
from lmpick.design.functions.polynomials import scaling
from lmpick.design.functions.splines import spline_of
from lmpick.design.values import GAP_LEVEL, Labels, Numbers, as_labels, level_label
from lmpick.errors import OptionError
from lmpick.formula.syntax import Node, Text, spell
from lmpick.show.export import curves
from lmpick.show.export.arithmetic import OF_ONE_NUMBER, at_least, logarithm, rounded, truncated
from lmpick.show.export.expressions import Expression, Language, Outcomes
from lmpick.show.export.sql import MARCH_OF_YEAR_0
from lmpick.show.export.values import Levelled, Written, named_numbers

FROM_THURSDAY = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")


class Translate(Protocol):
    def __call__(self, node: Node) -> Written: ...

    def number(self, node: Node) -> Expression: ...

    def unclamped(self, node: Node) -> tuple[Expression, tuple[float, float] | None]: ...

    def levels(self, node: Node) -> Levelled: ...

    def kind(self, node: Node) -> str: ...

    def is_missing(self, node: Node) -> Expression: ...


@dataclass(frozen=True)
class Usage:
    """One call of a function, to be written out."""

    use: Use  # the same call, on no rows
    translate: Translate
    language: Language

    def number(self, parameter: str = "x") -> Expression:
        return self.translate.number(self.use.given[parameter])

    def levels(self, parameter: str = "x") -> Levelled:
        return self.translate.levels(self.use.given[parameter])

    def text(self, parameter: str, default: str) -> str:
        node = self.use.given.get(parameter)
        return node.value if isinstance(node, Text) else default

    @property
    def gives_levels(self) -> bool:
        return isinstance(function_of(self.use.call).apply(self.use), Labels)


def refusal(language: Language, node: Node, what: str) -> OptionError:
    return OptionError(
        f"{language.title} cannot be written for {what}, in {spell(node)}. "
        "Make it a column of the data, and fit the model to that."
    )


def _of_one(compute: Callable[[Expression], Expression]) -> Callable[[Usage], Written]:
    return lambda usage: compute(usage.number())


def _log(usage: Usage) -> Expression:
    natural = logarithm(usage.number())
    if "base" not in usage.use.given:
        return natural
    base = usage.number("base")
    return natural / (math.log(base.constant) if base.constant else logarithm(base))


def _pmin(usage: Usage) -> Expression:
    x, y = usage.number(), usage.number("y")
    return usage.language.choose(x.compared("<", y), x, y)


def _round(usage: Usage) -> Expression:
    digits = usage.number("digits") if "digits" in usage.use.given else usage.language.of(0)
    return rounded(usage.number(), digits)


def _ifelse(usage: Usage) -> Written:
    language, test = usage.language, usage.number("test").truth
    if not usage.gives_levels:
        return language.choose(test, usage.number("yes"), usage.number("no"))
    yes, no = usage.levels("yes"), usage.levels("no")

    def pick(outcomes: Outcomes) -> Expression:
        found = language.choose(test, yes.pick(outcomes), no.pick(outcomes))
        if outcomes.missing.text == language.missing_text:
            return found
        return language.choose(language.is_missing(test), outcomes.missing, found)

    return Levelled(pick)


def _scale(usage: Usage) -> Expression:
    origin, centre, size = scaling(usage.use.given, usage.use.learned)
    short = float(f"{origin:.15g}")  # the digits that Excel keeps
    return (usage.number() - short - (centre + (origin - short))) / size


def _poly(usage: Usage) -> Written:
    if usage.use.learned:
        return curves.orthogonal(usage.number(), Basis(**usage.use.learned))
    return curves.powers(usage.number())


def _curve(usage: Usage) -> Written:
    x, limits = usage.translate.unclamped(usage.use.given["x"])
    return curves.piecewise(x, curve_of(usage.use.learned), limits)


def _cut(usage: Usage) -> Written:
    language, x, cutting = usage.language, usage.number(), Cutting.of(usage.use.given)
    breaks, labels = intervals_of(usage.use)

    def placed(values: Sequence[Expression], outside: Expression) -> Expression:
        ends, all_values = breaks.tolist(), [outside, *values, outside]
        if cutting.closed:  # the end that the intervals leave open belongs to its neighbour
            at, beyond = (0, "<") if cutting.right else (-1, ">")
            all_values.pop(at)
            if math.isfinite(end := ends.pop(at)):
                all_values[at] = language.choose(x.compared(beyond, end), outside, values[at])
        for at in (0, -1):
            if ends and math.isinf(ends[at]):
                del ends[at], all_values[at]
        return language.by_interval(x, ends, all_values, "<=" if cutting.right else "<")

    if not usage.gives_levels:
        return placed([language.of(place + 1) for place in range(len(labels))], language.missing)

    def pick(outcomes: Outcomes) -> Expression:
        found = placed([outcomes.of(label) for label in labels], outcomes.missing)
        if outcomes.missing.text == language.missing_text:
            return found
        return language.choose(language.is_missing(x), outcomes.missing, found)

    return Levelled(pick)


def _factor(usage: Usage) -> Levelled:
    use, factor = usage.use, usage.levels()
    if "levels" in use.given:
        numeric = as_labels(use.value(), "x").numeric
        levels = [level_label(level, numeric) for level in use.literals("levels")]
    elif "labels" in use.given:
        levels = use.learned["levels"]
    else:
        return factor
    names = levels
    if "labels" in use.given:
        names = [level_label(name, False) for name in use.literals("labels")]
        if len(names) == 1 < len(levels):
            names = [f"{names[0]}{number + 1}" for number in range(len(levels))]
    return factor.renamed(dict(zip(levels, names, strict=True)), drop_others="levels" in use.given)


def _interaction(usage: Usage) -> Levelled:
    factors = [usage.levels(name) for name in usage.use.given if name.startswith("..")]
    return Levelled(lambda outcomes: _crossed(factors, usage.text("sep", "."), outcomes))


def _crossed(factors: Sequence[Levelled], separator: str, outcomes: Outcomes) -> Expression:
    """A level may hold the separator, so every way to split a joined level is tried."""
    if len(factors) == 1:
        return factors[0].pick(outcomes)
    rests: dict[str, dict[str, Expression]] = {}
    for level, value in outcomes.by_level.items():
        for at in range(1, len(level)):
            if level.startswith(separator, at):
                rests.setdefault(level[:at], {})[level[at + len(separator) :]] = value

    def later(by_level: dict[str, Expression]) -> Expression:
        return _crossed(factors[1:], separator, replace(outcomes, by_level=by_level))

    by_first = {first: later(by_level) for first, by_level in rests.items()}
    return factors[0].pick(Outcomes(by_first, later({}), outcomes.missing))


def _as_number(usage: Usage) -> Expression:
    use, language = usage.use, usage.language
    if isinstance(value := use.value(), Numbers):
        x = replace(usage.number(), calendar=None)
        return truncated(x) if use.call.function == "as.integer" else x
    levels = dict.fromkeys(value.first) if value.complete else use.learned["levels"]
    places = {level: language.of(place) for place, level in enumerate(levels, 1)}
    return usage.levels().pick(Outcomes(places, language.missing, language.missing))


def _as_date(usage: Usage) -> Expression:
    use, language = usage.use, usage.language
    if (kind := usage.translate.kind(use.given["x"])) == "text":
        column = usage.levels().column
        if column is None or usage.text("format", "%Y-%m-%d") != "%Y-%m-%d":
            raise refusal(language, use.call, "as.Date() of text that is not like 2024-03-31")
        return language.iso_date(column)
    x = usage.number()
    if kind == "number" and "format" in use.given:
        if usage.text("format", "") != "%Y%m%d":
            raise refusal(language, use.call, "as.Date() of numbers that are not like 20240331")
        year, months = (x / 10_000).floor, (x / 100).floor
        return language.date_of(year, months - year * 100, x - months * 100)
    if kind == "number":
        return x.floor + day_number(usage.text("origin", ""), None)
    return replace((x / (1 if kind == "date" else 86_400)).floor, calendar=x.calendar)


def _calendar(usage: Usage) -> tuple[Expression, Expression]:
    if (days := _as_date(usage)).calendar is not None:
        return days.calendar
    # Count from a March, as if every century had its leap day.
    count = days + MARCH_OF_YEAR_0
    centuries = ((count * 4 + 3) / 146_097).floor
    count += (centuries * 0.75 + 0.75).floor
    years = ((count * 4 + 3) / 1461).floor
    months = (((count - (years * 365.25).floor) * 5 + 2) / 153).floor
    late = (months / 10).floor
    return years + late, months + 3 - late * 12


def _month(usage: Usage) -> Written:
    month = _calendar(usage)[1]
    return named_numbers(month, dict(enumerate(MONTHS, 1))) if usage.gives_levels else month


def _weekdays(usage: Usage) -> Levelled:
    days, length = _as_date(usage), 3 if switch(usage.use.given.get("abbreviate"), False) else None
    names = {number: name[:length] for number, name in enumerate(FROM_THURSDAY)}
    return named_numbers(days - (days / 7).floor * 7, names)


def _learned_number(usage: Usage) -> Expression:
    return usage.language.of(usage.use.learned["values"][0])


WRITERS: dict[str, Callable[[Usage], Written]] = {
    **{name: _of_one(compute) for name, compute in OF_ONE_NUMBER.items()},
    "I": lambda usage: usage.translate(usage.use.given["x"]),
    "log": _log,
    "pmin": _pmin,
    "pmax": lambda usage: at_least(usage.number(), usage.number("y")),
    "round": _round,
    "ifelse": _ifelse,
    "is.na": lambda usage: usage.language.indicator(
        usage.translate.is_missing(usage.use.given["x"])
    ),
    "scale": _scale,
    "poly": _poly,
    **dict.fromkeys(["ns", "bs"], lambda u: curves.piecewise(u.number(), spline_of(u.use))),
    "curve": _curve,
    "cut": _cut,
    **dict.fromkeys(["factor", "ordered", "as.factor", "as.ordered", "C", "relevel"], _factor),
    "addNA": lambda usage: usage.levels().filled(GAP_LEVEL),
    "interaction": _interaction,
    **dict.fromkeys(["as.numeric", "as.integer"], _as_number),
    "as.Date": _as_date,
    "year": lambda usage: _calendar(usage)[0],
    "month": _month,
    "weekdays": _weekdays,
    **dict.fromkeys(["mean", "sd", "median", "quantile", "min", "max"], _learned_number),
}
