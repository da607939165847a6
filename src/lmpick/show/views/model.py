"""Views of a fit and of its diagnostics."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

import numpy as np
import polars as pl

from lmpick.design.design import MOST_PRINTED
from lmpick.diagnostics.events import separation_note
from lmpick.diagnostics.quantiles import EXACT_UP_TO, residual_quantiles
from lmpick.errors import counted, listing
from lmpick.inference.coefficients import Specified, as_ratios, coefficient_table, ratio_name
from lmpick.inference.hypotheses import term_test
from lmpick.model.aliasing import unidentified_note
from lmpick.model.estimates import WaldTest
from lmpick.model.families import Statistics
from lmpick.model.record import Model
from lmpick.model.term_tests import TermTest
from lmpick.show.document import Code, Element, TableView, filled, number, p_value, paragraph
from lmpick.show.views.base import view
from lmpick.show.views.rows import rows_used, shapes

SEARCHED = "A search chose these terms, so the p-values and intervals above are too optimistic."
CUT_SHORT = "The search stopped at a limit of time or effort, so a better model may exist."
STARS = {0.001: "***", 0.01: "**", 0.05: "*", 0.1: "."}


def errors_phrase(model: Model) -> str:
    """For the end of a caption."""
    return f", with {model.covariance} errors" if model.covariance else ""


def overall_test(model: Model) -> str:
    if "sums_of_squares" not in model.family.offers:
        return _against_the_null(model)
    stats, df = model.stats, int(model.qty.df)
    if stats.f is not None:
        test = f"F {number(stats.f)} on {stats.df_model} and {df:,} degrees of freedom"
        return f"{test}, p {p_value(stats.f_p)}{errors_phrase(model)}"
    if not (model.covariance and stats.df_model):
        return ""
    cause = f"{model.covariance} errors cannot test these coefficients all at once"
    if stats.df_model > df != stats.df_residual:
        cause = f"{df + 1:,} clusters cannot test {stats.df_model:,} coefficients at once"
    return f"There is no overall F: {cause}."


def _against_the_null(model: Model) -> str:
    if model.covariance or model.bias_reduced or not model.totals.size:
        return ""
    test = TermTest.of_gain(model, model.totals.explained, model.totals.size).test
    return f"Against the null model, {in_words(test)}"


def in_words(test: WaldTest) -> str:
    if np.isinf(test.df_residual):
        figure = f"χ² {number(test.f * test.df)} on {counted(test.df, 'degree')}"
    else:
        figure = f"F {number(test.f)} on {test.df:,} and {int(test.df_residual):,} degrees"
    return f"{figure} of freedom, p {p_value(test.p)}"


def undefined_errors(model: Model) -> str:
    if not model.covariance:
        return ""
    if np.isnan(model.qty.covariance).all():
        return "A row has leverage one, so HC2 and HC3 errors are undefined; HC0 and HC1 are not."
    estimates = model.estimates
    places = np.flatnonzero(np.isnan(estimates.std_errors) & np.isfinite(estimates.values))
    if not len(places):
        return ""
    cause = "the residuals show nothing of it, as when a level is one cluster or one row"
    if model.qty.negative is not None:
        cause = "its two-way variance is not positive, as can happen with few clusters of one kind"
    names = listing(model.design.names[i] for i in places)
    return f"There is no {model.covariance} error for {names}: {cause}."


def factor_line(model: Model, position: int) -> str:
    """What stands for the coefficients of a factor with many levels."""
    design, test = model.design, term_test(model, position)
    if not test.df:
        joint = "the data identify none of them"
    elif np.isnan(test.f):
        joint = f"{model.covariance or 'the'} errors cannot test them all at once"
    else:
        joint = f"jointly {in_words(test)}"
    count = len(design.spans[position])
    return f"{design.formula.labels[position]}: {count:,} coefficients, not shown; {joint}."


def without_long_factors(table: TableView, factors: Mapping[str, list[str]]) -> list[Element]:
    """A table of coefficients, with one line in place of each factor of many levels."""
    names = table.frame["term"]
    own = {label: names.is_in(found) & names.is_unique() for label, found in factors.items()}
    hidden = reduce(or_, own.values(), names.is_null())
    lines = (
        f"{label}: {counted(int(rows.sum()), 'coefficient')}, not shown."
        for label, rows in own.items()
        if rows.any()
    )
    return [replace(table, frame=table.frame.filter(~hidden)), paragraph(*lines)]


def method_line(model: Model) -> str:
    """Empty for least squares."""
    family = model.family
    if family.is_linear:
        return ""
    firth = " with Firth's correction" if model.bias_reduced else ""
    return f"{family.title}{firth}. A coefficient is the logarithm of the {family.ratio}."


@dataclass(frozen=True)
class Printout:
    model: Model
    level: float
    exponentiate: bool | None = None  # by default, under a link
    intervals: str = "wald"


@dataclass(frozen=True)
class Printed:
    elements: list[Element]


@view.register
def _(printout: Printout) -> list[Element]:
    return fit_view(**vars(printout))


@view.register
def _(printed: Printed) -> list[Element]:
    return printed.elements


def with_ratios(model: Specified, coefficients: pl.DataFrame) -> tuple[pl.DataFrame, str]:
    """The estimate and its test stay, and the interval is the ratio's. With the ratios' name."""
    found, ratio = as_ratios(model, coefficients), ratio_name(model)
    column = "ratio" if model.family.is_linear else ratio.replace(" ", "_")
    found.insert_column(found.columns.index("conf_low"), found["estimate"].alias(column))
    return found.with_columns(coefficients["estimate"]), ratio.replace("ratio", "ratios")


def _coefficients(model: Model, level: float, exponentiate: bool, intervals: str) -> TableView:
    found = coefficient_table(model, level, intervals=intervals)
    stars = [
        next((s for cut, s in STARS.items() if p is not None and p < cut), "") for p in found["p"]
    ]
    found.insert_column(5, pl.Series(" ", stars, dtype=pl.String))
    errors = f"{model.covariance} standard errors and " if model.covariance else ""
    limits = f"{100 * level:g}%{' profile' * (intervals == 'profile')} intervals"
    if exponentiate:
        found, ratios = with_ratios(model, found)
        limits += f" for the {ratios}"
    crowded = model.design.many_levelled(MOST_PRINTED)
    hidden = [column + model.intercept for i in crowded for column in model.design.spans[i]]
    shown = found.filter(~pl.int_range(pl.len()).is_in(hidden))
    return TableView(shown, f"Coefficients, with {errors}{limits}:", null="NA")


@view.register
def fit_view(
    model: Model, level: float = 0.95, exponentiate: bool | None = None, intervals: str = "wald"
) -> list[Element]:
    stats, weights = model.stats, model.design.weights
    names = ("min", "q1", "median", "q3", "max")
    quantiles = [number(value) for value in residual_quantiles(model)]
    sampled = " (quartiles from a sample)" if stats.n > EXACT_UP_TO else ""
    residuals = "Weighted residuals" if weights else "Residuals"
    residuals = residuals if model.family.is_linear else "Deviance residuals"
    crowded = model.design.many_levelled(MOST_PRINTED)
    uncentred = "" if model.intercept else " (uncentred, with no intercept)"
    if absorbed := model.design.formula.absorbed:
        uncentred = f", within R² {number(stats.within_r_squared)}"
    causes = "the absorbed factors and earlier columns" if absorbed else "earlier columns"
    ratios = not model.family.is_linear if exponentiate is None else exponentiate
    table = _coefficients(model, level, ratios, intervals)
    legend = "Stars: " + ", ".join(f"{mark} p < {cut}" for cut, mark in STARS.items())
    return [
        Code(model.design.formula.text),
        paragraph(
            method_line(model), separation_note(model), *shapes(model.design), *rows_used(model)
        ),
        paragraph(
            f"{residuals}{sampled}:",
            ", ".join(f"{name} {value}" for name, value in zip(names, quantiles, strict=True)),
        ),
        table if model.design.names else paragraph(),
        paragraph(*(factor_line(model, position) for position in crowded)),
        paragraph(
            legend if model.design.names else "",
            (
                f"Aliased, as {causes} determine them: {listing(model.aliased, 20)}."
                if model.aliased
                else ""
            ),
            unidentified_note(model) if model.aliased else "",
        ),
        paragraph(
            *(filled(line, vars(stats), uncentred=uncentred) for line in model.family.summary),
            overall_test(model),
            f"AIC {stats.aic:.2f}, BIC {stats.bic:.2f}" if stats.aic is not None else "",
        ),
        paragraph(
            undefined_errors(model),
            (
                "The fit is exact, so its standard errors and tests are rounding error."
                if model.exact and model.separation is None
                else ""
            ),
            *model.family.remarks(model.totals, bool(model.covariance)),
            model.covariance_note,
            *model.notes,
            CUT_SHORT if model.cut_short else "",
            SEARCHED if model.searched else "",
        ),
    ]


@view.register
def _(stats: Statistics) -> list[Element]:
    values = vars(stats)
    texts = [
        str(value) if isinstance(value, int) else number(value, 7) for value in values.values()
    ]
    return [TableView(pl.DataFrame({"statistic": list(values), "value": texts}))]
