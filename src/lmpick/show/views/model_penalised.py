"""The view of a penalised model. It shows no p-value, since none would hold."""

import numpy as np
import polars as pl

from lmpick.errors import counted
from lmpick.formula.syntax import Name, spell
from lmpick.model.penalised import TITLES, PenalisedModel
from lmpick.show.document import Code, Element, TableView, figure, number, paragraph
from lmpick.show.views.base import view
from lmpick.show.views.model import method_line
from lmpick.show.views.rows import rows_used, shapes

MOST_TERMS, MOST_COEFFICIENTS = 60, 30  # that are printed
SHRUNK = "The coefficients are shrunk on purpose, so they have no standard errors or p-values."
BLENDED = "the weighted mean of a lasso, a ridge fit, and a fit that expects a few large effects"


def formula_view(model: PenalisedModel) -> Code:
    count = len(model.design.spans)
    if count <= MOST_TERMS:
        return Code(model.design.formula.text)
    return Code(
        f"{model.design.with_terms(range(MOST_TERMS)).formula.text} + ... ({count:,} terms)"
    )


def penalty_phrase(model: PenalisedModel) -> str:
    penalty, title = model.penalty, TITLES[model.penalty.method]
    if penalty.value is None:
        return f"{title}: {BLENDED}"
    mixture = f" and mixture {penalty.mixture:g}" if penalty.method == "elastic_net" else ""
    return f"{title} with penalty {number(penalty.value)}{mixture}"


def size_phrase(model: PenalisedModel) -> str:
    stats = model.stats
    theta = "" if getattr(stats, "theta", None) is None else f", θ {number(stats.theta)}"
    share = "" if model.family.is_linear else " (of the deviance)"
    if model.design.formula.absorbed:
        share = f", within R² {figure('r_squared', stats.within_r_squared)}"
    return f"Size {stats.size:,}, R² {figure('r_squared', stats.r_squared)}{share}{theta}"


def estimates(model: PenalisedModel) -> TableView:
    """Those that are not zero; of many, the strongest."""
    strengths, first = model.strengths, int(model.intercept)
    order = np.argsort(-strengths, kind="stable")[: min(model.totals.size, MOST_COEFFICIENTS)]
    per_sd = pl.Series(
        "per_sd", [None] * first + [*(model.fitted.slopes * model.spreads)], pl.Float64
    )
    frame = model.coefficients(0.95).with_columns(per_sd)[
        [*range(first), *(np.sort(order) + first)]
    ]
    which = "Coefficients that are not zero"
    if len(order) < model.totals.size:
        which = f"The {len(order)} strongest of {counted(model.totals.size, 'coefficient')}"
    within = " within the absorbed levels" * bool(model.design.formula.absorbed)
    return TableView(frame, f"{which}, per unit and per standard deviation{within}:")


def interval_note(model: PenalisedModel) -> str:
    if not model.penalty.reaches:
        return ""
    weight = " at weight 1" if model.design.weights else ""
    reach = number(model.penalty.reach(0.95))
    response = model.design.formula.response
    of = "" if isinstance(response, Name) else f" for {spell(response)}"
    return f"From held-out residuals, a 95% prediction interval{of}{weight} is the fit ± {reach}."


def about(model: PenalisedModel) -> list[str]:
    """What the model is of, and what was decided for the user."""
    return [method_line(model), *shapes(model.design), *rows_used(model), *model.notes]


@view.register
def _(model: PenalisedModel) -> list[Element]:
    return [
        formula_view(model),
        paragraph(f"{penalty_phrase(model)}.", f"{size_phrase(model)}.", *about(model)),
        estimates(model),
        paragraph(interval_note(model), SHRUNK),
    ]
