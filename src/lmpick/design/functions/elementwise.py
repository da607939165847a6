"""Functions of each row's own numbers."""

from collections.abc import Callable

import numpy as np
import polars as pl

from lmpick.arrays import Floats
from lmpick.design.functions.base import Function, Use
from lmpick.design.values import Labels, Numbers, Value, as_labels, as_numbers, logical
from lmpick.formula.syntax import spell

OF_ONE_NUMBER: dict[str, Callable[[Floats], Floats]] = {
    **{name: getattr(np, name) for name in ["log2", "log10", "log1p", "exp", "expm1", "sqrt"]},
    **{name: getattr(np, name) for name in ["abs", "sign", "floor", "sin", "cos", "tan"]},
    "ceiling": np.ceil,
    **{name: getattr(np, "arc" + name[1:]) for name in ["asin", "acos", "atan", "asinh"]},
    "qlogis": lambda p: np.log(p / (1 - p)),
    "plogis": lambda x: 1 / (1 + np.exp(-x)),
    "offset": np.asarray,
}


def _of_numbers(compute: Callable[..., Floats], *parameters: str) -> Function:
    return Function(parameters, lambda use: Numbers(compute(*map(use.numbers, parameters))))


def _log(use: Use) -> Numbers:
    base = np.log(use.numbers("base")) if "base" in use.given else 1.0
    return Numbers(np.log(use.numbers()) / base)


def _round(use: Use) -> Numbers:
    """As R 4 does: the nearer of the two candidates as doubles, and the even one on a tie."""
    values = use.numbers()
    digits = np.floor(use.numbers("digits") + 0.5) if "digits" in use.given else 0.0
    unit = 10.0**digits
    below = np.floor(values * unit)
    down, up = below / unit, np.ceil(values * unit) / unit
    lower = (values - down < up - values) | ((values - down == up - values) & (below % 2 == 0))
    already = (np.abs(values) * unit >= 1e15) | np.isinf(unit)
    return Numbers(np.where(already, values, np.where(lower, down, up)))


def _ifelse(use: Use) -> Value:
    holds, values = use.numbers("test"), [use.value("yes"), use.value("no")]
    if any(isinstance(value, Labels) for value in values):
        first, second = (
            as_labels(use.evaluate.single(node), spell(node)).values
            for node in [use.given["yes"], use.given["no"]]
        )
        texts = first.zip_with(pl.Series(holds != 0), second)
        return Labels(texts.set(pl.Series(np.isnan(holds)), None))
    yes, no = map(as_numbers, values, [use.given["yes"], use.given["no"]])
    is_logical = all(isinstance(value, Numbers) and value.kind == "logical" for value in values)
    picked = np.where(np.isnan(holds), np.nan, np.where(holds != 0, yes, no))
    return Numbers(picked, "logical" if is_logical else "number")


FUNCTIONS = {
    **{name: _of_numbers(compute, "x") for name, compute in OF_ONE_NUMBER.items()},
    "pmin": _of_numbers(np.minimum, "x", "y"),
    "pmax": _of_numbers(np.maximum, "x", "y"),
    "log": Function(("x", "base?"), _log),
    "round": Function(("x", "digits?"), _round),
    "ifelse": Function(("test", "yes", "no"), _ifelse),
    "I": Function(("x",), Use.value),
    "is.na": Function(("x",), lambda use: logical(use.value().is_missing(), False)),
}
