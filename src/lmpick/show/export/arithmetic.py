"""R's operators and its functions of numbers, from the few that every language has."""

import math
from collections.abc import Callable

from lmpick.show.export.expressions import Binding, Expression


def operation(left: Expression, symbol: str, right: Expression) -> Expression:
    return OPERATORS[symbol](left, right)


def logarithm(x: Expression) -> Expression:
    return x.language.call("ln", x.language.only_if(x.compared(">", 0), x))


def at_least(x: Expression, low: Expression | float) -> Expression:
    return x.language.choose(x.compared("<", low), low, x)


def truncated(x: Expression) -> Expression:
    return _call("sign")(x) * _call("abs")(x).floor


def rounded(x: Expression, digits: Expression) -> Expression:
    """The nearer of the two candidates, and the even one on a tie."""
    language = x.language
    unit = (
        language.call("power", 10, (digits + 0.5).floor)
        if digits.constant is None
        else language.of(10.0 ** math.floor(digits.constant + 0.5))
    )
    below, above = (x * unit).floor, _ceiling(x * unit)
    down, up = below / unit, above / unit
    # Zero is a tie, which the parity of the lower candidate breaks.
    side = language.call("sign", (x - down) - (up - x)) * 2 + _remainder(below, language.of(2))
    return language.choose(side.compared("<=", 0), down, up)


def _call(name: str) -> Callable[[Expression], Expression]:
    return lambda x: x.language.call(name, x)


def _ceiling(x: Expression) -> Expression:
    return x.language.of(0) - (x.language.of(0) - x).floor


def _remainder(x: Expression, y: Expression) -> Expression:
    return x - y * (x / y).floor


def _power(x: Expression, y: Expression) -> Expression:
    language = x.language
    if y.constant is None or y.constant == 0:
        # Some languages have no 0^0, and others fail on a root of a negative number.
        whole = language.indicator(y.compared("=", y.floor)) * language.indicator(x.truth)
        defined = language.indicator(x.compared(">", 0)) + whole
        defined += language.indicator(x.compared("=", 0)) * language.indicator(y.compared(">", 0))
        power = language.call("power", language.only_if(defined.truth, x), y)
        return language.choose(y.compared("=", 0), 1, power)
    if y.constant < 0 or not y.constant.is_integer():
        symbol = "<>" if y.constant.is_integer() else ">" if y.constant < 0 else ">="
        x = language.only_if(x.compared(symbol, 0), x)
    return language.call("power", x, y)


def _logic(deciding: int) -> Callable[[Expression, Expression], Expression]:
    """One side that is `deciding` settles the result, even if the other is a missing value."""

    def apply(left: Expression, right: Expression) -> Expression:
        language = left.language
        both = [x if x.test else language.indicator(x.truth) for x in (left, right)]
        known = language.total([language.call("coalesce", x, 1 - deciding) for x in both])
        settled = known.compared("<>", 2 * (1 - deciding))
        return language.choose(settled, deciding, both[0] * both[1])

    return apply


def _arc(name: str) -> Callable[[Expression], Expression]:
    return lambda x: _call(name)(x.language.only_if(_call("abs")(x).compared("<=", 1), x))


def _near_zero(x: Expression, exact: Expression, series: Expression) -> Expression:
    """Where 1 + x would lose the digits of x."""
    return x.language.choose(_call("abs")(x).compared("<", 1e-6), series, exact)


OPERATORS: dict[str, Callable[[Expression, Expression], Expression]] = {
    "+": lambda x, y: x + y,
    "-": lambda x, y: x - y,
    "*": lambda x, y: x * y,
    "/": lambda x, y: x / y,
    "^": _power,
    "%%": _remainder,
    "%/%": lambda x, y: (x / y).floor,
    "&": _logic(0),
    "|": _logic(1),
}
OF_ONE_NUMBER: dict[str, Callable[[Expression], Expression]] = {
    **{name: _call(name) for name in ["abs", "floor", "sin", "cos", "tan", "atan", "asinh"]},
    "sign": lambda x: x.language.call("sign", x).joined("*", 1, Binding.PRODUCT),  # not an integer
    "exp": lambda x: x.language.exponential(x),
    "asin": _arc("asin"),
    "acos": _arc("acos"),
    "ceiling": _ceiling,
    "log2": lambda x: logarithm(x) / math.log(2),
    "log10": lambda x: x.language.call("log10", x.language.only_if(x.compared(">", 0), x)),
    "log1p": lambda x: _near_zero(x, logarithm(x + 1), x - x * x / 2),
    "expm1": lambda x: _near_zero(x, x.language.exponential(x) - 1, x + x * x / 2),
    "sqrt": lambda x: _call("sqrt")(x.language.only_if(x.compared(">=", 0), x)),
    "qlogis": lambda p: logarithm(p / (p.language.of(1) - p)),
    "plogis": lambda x: x.language.logistic(x),
    "offset": lambda x: x,
}
