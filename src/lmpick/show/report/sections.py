"""The sections about a model, whether or not a search chose it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import polars as pl

from lmpick.design.functions import made_factors
from lmpick.design.functions.dates import FUNCTIONS as CALENDAR
from lmpick.diagnostics.box_cox import box_cox
from lmpick.diagnostics.checks.columns import too_many_columns
from lmpick.diagnostics.collinearity import vif
from lmpick.diagnostics.influence import influence, press
from lmpick.errors import counted
from lmpick.explore.description import summarise
from lmpick.formula.syntax import Call, Name, Node, names_in
from lmpick.inference.grid import Grid
from lmpick.model.anova import deletions
from lmpick.model.penalised import PenalisedModel
from lmpick.passes.discreet import as_modelled
from lmpick.show.document import Heading, Paragraph, TableView, number, paragraph
from lmpick.show.equation import equation
from lmpick.show.plots import coefficients, held_out, penalised, resampling, residuals
from lmpick.show.plots.chart import Chart
from lmpick.show.plots.power import box_cox as power_picture
from lmpick.show.plots.serial import serial
from lmpick.show.report.accuracy import accuracy
from lmpick.show.report.answer import Answer
from lmpick.show.report.evidence import Evidence, part, picture, tried
from lmpick.show.report.page import Content, Omitted, Section
from lmpick.show.views import model_penalised as penalised_view
from lmpick.show.views import view
from lmpick.show.views.explore import column_tables
from lmpick.show.views.model import errors_phrase, method_line
from lmpick.show.views.rows import rows_used, shapes
from lmpick.show.views.validation import validation_view
from lmpick.validation.held_out import HeldOut

ROWS_LISTED = 5
DROPPED = (
    "The share is the R²{} lost when every term with that predictor is dropped. What correlated "
    "predictors explain jointly is in no share, so the shares need not add up to R²."
)
MOVED = (
    "The share is the variance of that predictor's part of the equation, over the sum of all "
    "those variances. The penalty spreads an effect over correlated predictors."
)
CHANGED = (
    "A change compares the mean predictions when that predictor alone is changed in a sample of "
    "the rows: between its highest and lowest common level, or from its 10th to its 90th "
    "percentile, or over its whole range if that shows nothing. It has no size where that leads "
    "outside the data."
)
WITHIN = "Beside fixed effects, the range is narrowed to the number's spread within their levels."


def predictors(evidence: Evidence, answer: Answer) -> Section:
    blocks, model = list[Content]([paragraph(answer.choice.text)]), evidence.model
    if answer.predictors:
        lines = [(one.name, one.percent, one.direction) for one in answer.predictors]
        names = ["predictor", "share", f"predicted {answer.outcome.predicted}"]
        kind = " (within the fixed effects)" * bool(model.design.formula.absorbed)
        if not model.family.is_linear:
            kind = f" (of the deviance{', approximately' * (model.training is None)})"
        method = [
            MOVED if evidence.shrunk else DROPPED.format(kind),
            CHANGED * bool(model.training),
            WITHIN * bool(model.training and model.design.formula.absorbed),
        ]
        caption = f"The predictors of {answer.outcome.name}, by how much each matters:"
        frame = pl.DataFrame(lines, names, orient="row")[:, : 3 if model.training else 2]
        blocks += [TableView(frame, caption, figures=("share",)), paragraph(*method)]
    return Section("predictors", "All predictors", blocks)


def fitted_equation(evidence: Evidence) -> str:
    """With a line for each time that it takes as a number."""
    if (model := evidence.model).saturated:
        return ""
    grid = Grid(model)
    units = {"date": "days since 1970-01-01", "datetime": "seconds since 1970-01-01 00:00 UTC"}
    nodes = [grid.design.formula.variables[k] for term in grid.design.formula.terms for k in term]
    times = (
        f"{name} counts {units[column.kind]}"
        for name, column in grid.design.schema.columns.items()
        if column.kind in units and name not in grid.factors and _as_number(name, nodes)
    )
    return "\n".join([equation(model), *times])


def _as_number(name: str, nodes: list[Node]) -> bool:
    """Not so where only a part of it is used, as its month."""
    return any(
        name in names_in(node) and not (isinstance(node, Call) and node.function in CALENDAR)
        for node in nodes
    )


def data(evidence: Evidence) -> Section:
    model = evidence.model

    def columns() -> Iterator[Content]:
        data, design = model.data("A summary of the columns"), model.design.trimmed()
        factors = dict.fromkeys(made_factors(design.formula.nodes), ()) | {**design.schema.factors}
        used = replace(data.dataset, source=as_modelled(data.rows, model.design), factors=factors)
        found = summarise(used.with_options(weights=None), list(design.schema.columns))
        yield Heading("The model's columns, over the rows used")
        if design.schema.fills.keys() & model.row_counts.filled.keys():
            yield paragraph("These are the values before any were filled.")
        # Its count of complete rows would be of the raw columns, and not of the model's.
        yield from column_tables(found)

    if model.saturated:
        used = paragraph(*rows_used(model), too_many_columns(model))
        return Section("data", "Data and rows used", [used])
    used = paragraph(*rows_used(model), *shapes(model.design), *model.notes, _assumed(evidence))
    return Section("data", "Data and rows used", [used, *part("summary of columns", columns)])


def _assumed(evidence: Evidence) -> str:
    if (found := evidence.series) is None:
        return ""
    return (
        f"The residuals are correlated in the order of {found.test.order} (r = "
        f"{found.test.correlation:.2f}), so this report takes the rows as a series in time. Its "
        "tests and intervals use HAC errors, which allow for that."
    )


def validation(evidence: Evidence) -> Section:
    blocks, search = list[Content](), evidence.search
    if evidence.fixed_terms:
        blocks += [*_held_out(evidence.held_out), *_leaving_one_out(evidence)]
    if search is not None:
        found = search.validation
        if search.regained:
            rows = counted(search.choice.sample.n, "row")
            blocks.append(Heading(f"The whole search, on the {rows} that have every candidate"))
        blocks += _held_out(found, drawn=not search.regained)
        if isinstance(found, HeldOut):
            own, full, _ = found.losses
            if full and own > 1.0005 * full:
                label = found.scheme.sample.family.measures[0].label
                blocks.append(
                    paragraph(
                        f"The search's {label} is {own / full - 1:.1%} above the full model's."
                    )
                )
            if not evidence.shrunk:
                blocks += picture("error by size", lambda: resampling.validation(found))
    return Section("validation", "Validation", [*blocks, paragraph(accuracy(evidence)[1])])


def _held_out(found: HeldOut | Omitted, drawn: bool = True) -> Iterator[Content]:
    if isinstance(found, Omitted):
        yield found
        return
    yield from validation_view(found, advising=False)
    if drawn and found.size:
        charts = [held_out.calibration]
        charts += [held_out.roc] * ("events" in found.scheme.sample.family.offers)
        yield from picture("calibration", lambda: side_by_side([chart(found) for chart in charts]))


def side_by_side(charts: list[Chart]) -> Chart:
    panels = [panel for chart in charts for panel in chart.panels]
    notes = [*dict.fromkeys(note for chart in charts for note in chart.notes)]
    return replace(charts[0], panels=panels, notes=notes)


def _leaving_one_out(evidence: Evidence) -> Iterator[Content]:
    """Only where it is of the same thing as the table above it."""
    model, found = evidence.model, evidence.held_out
    alike = isinstance(found, HeldOut) and not found.scheme.response_scale and evidence.independent
    if alike and "press" in model.family.offers and not math.isnan(squares := press(model)):
        error = number(math.sqrt(squares / model.total_weight))
        yield paragraph(f"With each row left out in turn, in place of folds, the rmse is {error}.")


def estimates(evidence: Evidence) -> list[Section]:
    """A search among subsets has its valid intervals instead."""
    model, blocks = evidence.model, list[Content]()
    if isinstance(model, PenalisedModel):
        # The interval is on the scale of the equation.
        notes = paragraph(
            method_line(model), penalised_view.interval_note(model), penalised_view.SHRUNK
        )
        blocks += [penalised_view.estimates(model), notes]
        if evidence.predictors:
            blocks += picture("picture of the estimates", lambda: penalised.coefficients(model))
    elif evidence.search is not None:
        return []
    elif model.searched:
        why = paragraph(
            "A search chose these terms, so the usual tests and intervals do not hold, and are "
            "left out. The report of the selection has valid ones."
        )
        blocks += [why, TableView(model.coefficients(0.95)["term", "estimate"], "Estimates:", "NA")]
    else:
        told = {*rows_used(model), *shapes(model.design), *model.notes}  # in the section on data
        blocks += [
            paragraph(*(line for line in one.lines if line not in told))
            if isinstance(one, Paragraph)
            else one
            for one in view(model)
        ]
        if evidence.predictors:
            drawn = partial(coefficients.coefficients, evidence.sample, scaled=True)
            caption = f"Dropping one term{errors_phrase(model)}:"
            blocks += (
                []
                if model.exact and model.separation
                else picture("picture of the estimates", drawn)
            )
            blocks += part("tests of terms", lambda: [TableView(deletions(model), caption)])
    return [Section("estimates", "Estimates", blocks)]


def diagnostics(evidence: Evidence) -> Section:
    model, sample, checks = evidence.model, evidence.sample, evidence.checks

    def influential() -> Iterator[Content]:
        rows = influence(model, ROWS_LISTED)
        source = model.data("influence").rows
        labels = source.labels(rows["row"].to_numpy()).alias("row")
        shown = ["fitted", "residual", "leverage", "student_residual", "cooks_distance"]
        yield TableView(rows.select(labels, *shown), "The most influential rows:", "NA")

    def inflation() -> Iterator[Content]:
        if len(model.design.spans) > 1:
            caption = "Variance inflation; for a term with one df, a gvif above 10 is high:"
            yield TableView(vif(model), caption, "NA")
            if len(model.design.spans) > len(evidence.predictors):
                yield paragraph(
                    "Curves and interactions inflate these figures harmlessly, so the check "
                    "above leaves them out."
                )

    blocks: list[Content] = [checks] if isinstance(checks, Omitted) else [*view(checks)]
    if evidence.shrunk:
        why = "A penalised model has no leverages, so the usual checks of fit are not made."
        return Section("diagnostics", "Diagnostics", [*blocks, paragraph(why)])
    if model.exact:
        why = "The fit is exact, so it has no residuals to check."
        return Section("diagnostics", "Diagnostics", [*blocks, paragraph(why)])
    blocks += picture("pictures of residuals", lambda: residuals.diagnostics(sample))
    options = None if model.training is None else model.training.dataset.options
    if (
        evidence.found("serial_correlation")
        or evidence.order
        or (options and options.robust == "HAC")
    ):
        blocks += picture("picture of serial correlation", lambda: serial(sample))
    blocks += [
        *part("table of influence", influential),
        *part("table of variance inflation", inflation),
    ]
    return Section("diagnostics", "Diagnostics", [*blocks, *_power(evidence)])


def _power(evidence: Evidence) -> list[Content]:
    """Only where a finding asks for a transformation, and the response allows one."""
    model = evidence.model
    wanted = evidence.found("curvature", "unequal_variance", "non_normal")
    # Its interval takes the rows as independent.
    wanted &= "box_cox" in model.family.offers and evidence.independent
    if evidence.found("binary_response") or not isinstance(model.design.formula.response, Name):
        wanted = False
    profile = tried("power", lambda: box_cox(model, 0.95)) if wanted else None
    if profile is None or isinstance(profile, Omitted):
        return []
    drawn = picture("picture of the power", lambda: power_picture(profile))
    return [Heading("Would a transformation help?"), *view(profile), *drawn]
