"""The table of coefficients, in the forms that a paper asks for."""

from typing import Protocol

import polars as pl

from lmpick.design.design import Design
from lmpick.design.response import BackTransform, known_back_transform
from lmpick.errors import OptionError
from lmpick.inference.profile import profile_limits
from lmpick.inference.standardised import in_deviations
from lmpick.model.families import Family
from lmpick.model.record import Model
from lmpick.tables import table

INTERVALS = ("wald", "profile")
NO_RATIOS = (
    "exponentiate is for coefficients that are logarithms of ratios: those of a logistic or a "
    "count model, or of a response log(y)."
)
ON_RATIO_SCALE = "^(estimate|conf_low|conf_high)$"


class Specified(Protocol):
    @property
    def family(self) -> Family: ...

    @property
    def design(self) -> Design: ...


def ratio_name(model: Specified) -> str:
    """What the exponential of a coefficient is; empty if it means nothing."""
    if not model.family.is_linear:
        return model.family.ratio
    back = known_back_transform(model.design) or BackTransform()
    logged = back.curve == "exp" and back.before.slope == 1 and not back.after.shift
    return "ratio of geometric means" if logged else ""


def as_ratios(model: Specified, coefficients: pl.DataFrame) -> pl.DataFrame:
    """The standard error and the test stay those of the coefficient."""
    if not ratio_name(model):
        raise OptionError(NO_RATIOS)
    return coefficients.with_columns(pl.col(ON_RATIO_SCALE).exp())


def coefficient_table(
    model: Model,
    level: float = 0.95,
    *,
    standardised: bool = False,
    exponentiate: bool = False,
    intervals: str = "wald",
) -> pl.DataFrame:
    if standardised or intervals == "profile":
        model.require_unpenalised("standardised" if standardised else "A profile interval")
    if intervals not in INTERVALS:
        raise OptionError(f"intervals is 'wald' or 'profile', not {intervals!r}.")
    if exponentiate and standardised and model.family.is_linear and ratio_name(model):
        raise OptionError("A standardised coefficient of least squares is no logarithm of a ratio.")
    if standardised and intervals == "profile" and not model.family.is_linear:
        raise OptionError("For standardised profile intervals, write scale(x) in the formula.")
    found = in_deviations(model, level) if standardised else model.coefficients(level)
    if intervals == "profile" and not standardised:
        low, high = profile_limits(model, level)
        found = found.with_columns(table({"conf_low": low, "conf_high": high}))
    return as_ratios(model, found) if exponentiate else found
